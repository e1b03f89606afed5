package costs

import (
	"time"

	"github.com/shopspring/decimal"
)

// hoursInMonth is a twelfth of a year.
const hoursInMonth = 730

// PerHour spreads a monthly price over the hours of an average month.
func PerHour(monthly decimal.Decimal) decimal.Decimal {
	return monthly.DivRound(decimal.NewFromInt(hoursInMonth), places)
}

// HoursLeft is the time until the end of the UTC month, rounded up.
func HoursLeft(now time.Time) int {
	_, end := monthOf(now)
	return int((end.Sub(now) + time.Hour - 1) / time.Hour)
}

func monthOf(now time.Time) (start, end time.Time) {
	year, month, _ := now.UTC().Date()
	start = time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	return start, start.AddDate(0, 1, 0)
}

// Month is what has been spent in this UTC month, in the book's currency.
func (b *Book) Month(now time.Time) decimal.Decimal {
	start, end := monthOf(now)
	first, next := start.Unix()/day, end.Unix()/day
	var total int64
	for key, r := range b.Rows {
		if key.day >= first && key.day < next && key.currency == b.Currency {
			total += r.Total
		}
	}
	return toDecimal(total)
}

// Projection is the month's spend if an hourly cost lasts until its end.
func (b *Book) Projection(running decimal.Decimal, now time.Time) decimal.Decimal {
	return b.Month(now).Add(running.Mul(decimal.NewFromInt(int64(HoursLeft(now)))))
}

// HourlySpend is the cost of the servers that ran at the last charge, prepaid ones included.
func (b *Book) HourlySpend() decimal.Decimal {
	return toDecimal(b.Running)
}

// HourlyFromCredit is the part of HourlySpend that draws on the team's credit.
func (b *Book) HourlyFromCredit() decimal.Decimal {
	return toDecimal(b.Running - b.RunningPrepaid)
}

// SavedProjection is the projection for a reader of a saved book. It takes the servers of the last charge to have run since.
func (b *Book) SavedProjection(now time.Time) decimal.Decimal {
	from, end := monthOf(now)
	if b.ChargedAt.After(from) && b.ChargedAt.Before(end) {
		from = b.ChargedAt
	}
	return b.Projection(b.HourlySpend(), from)
}
