package capacity

import (
	"fmt"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/costs"
	"cherry-autoscaler/internal/offering"
)

// Month is the spend of this calendar month.
type Month struct {
	// Projected adds to Spent what the servers that run now, and those on order, would cost until the month ends.
	Spent, Projected decimal.Decimal
	Limit            decimal.NullDecimal
	// Unknown, if set, says why earlier days are missing from Spent.
	Unknown string
}

func (b builder) projectMonth() {
	running := b.view.Spend.Amount
	for _, s := range b.view.Servers {
		if s.Prepaid && s.Billed && s.Monthly.Valid {
			running = running.Add(costs.PerHour(s.Monthly.Decimal))
		}
	}
	month := b.in.Month
	month.Projected = month.Spent.Add(running.Mul(decimal.NewFromInt(int64(costs.HoursLeft(b.in.Now)))))
	b.view.Month = month
}

// cutToMonth allows a server while the projection leaves room for its first hour. It then counts as running for the next.
// What a pool lacks of its minimum is always allowed.
func (b builder) cutToMonth(a *allowance, g *Group) {
	month := b.view.Month
	if !month.Limit.Valid {
		return
	}
	lacking := g.Pool.Minimum - g.Pool.Members
	if month.Unknown != "" {
		a.cut(lacking, MonthlySpendReached, func() string {
			return "--max-monthly-spend cannot be kept while the month's spend is unknown: " + month.Unknown
		})
	}
	if !g.Price.Valid || b.view.Spend.Unpriced > 0 {
		a.cut(lacking, MonthlySpendReached, func() string {
			return "--max-monthly-spend cannot be kept while the price of " + g.String() + " or of a running server is unknown"
		})
		return
	}
	var affordable int
	if left := month.Limit.Decimal.Sub(month.Projected).Sub(g.Price.Decimal); !left.IsNegative() {
		whole, _ := left.QuoRem(g.Price.Decimal.Mul(decimal.NewFromInt(int64(costs.HoursLeft(b.in.Now)))), 0)
		affordable = int(whole.IntPart()) + 1
	}
	a.cut(max(affordable, lacking), MonthlySpendReached, func() string {
		return fmt.Sprintf("--max-monthly-spend is %s, and the servers that run would use it up, so only minimums are bought",
			offering.Money(month.Limit, b.view.Currency))
	})
}
