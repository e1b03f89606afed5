package fleet

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// retiredRank marks a group that only holds servers of an offering that has left the pool or the catalogue.
const retiredRank = math.MaxInt

// Reason names an obstacle.
type Reason string

// What can stop a purchase. docs/troubleshooting.md explains them.
const (
	InvalidSpec     Reason = "InvalidSpec"
	PoolDeleting    Reason = "Deleting"
	Paused          Reason = "Paused"
	APIUnavailable  Reason = "APIUnavailable"
	JoinFailures    Reason = "JoinFailures"
	AtMaxSize       Reason = "AtMaxSize"
	TooManyOrders   Reason = "TooManyOrders"
	NotInCatalogue  Reason = "NotInCatalogue"
	OutOfStock      Reason = "OutOfStock"
	OrderRefused    Reason = "OrderRefused"
	SpendCapReached Reason = "SpendCapReached"
)

// Obstacle says why no more can be bought.
type Obstacle struct {
	Reason  Reason
	Message string
}

// IsFault is false for no obstacle, and for a limit that the user set.
func (o Obstacle) IsFault() bool {
	return o.Reason != "" && o.Reason != AtMaxSize && o.Reason != SpendCapReached
}

// allowance is the tightest of several limits.
type allowance struct {
	room  int
	limit Obstacle
}

// cut lowers the allowance. The message is made only for a limit that binds.
func (a *allowance) cut(room int, reason Reason, message func() string) {
	if room = max(room, 0); room < a.room {
		a.room, a.limit = room, Obstacle{reason, message()}
	}
}

func (a *allowance) stop(when bool, reason Reason, message string) {
	if when {
		a.cut(0, reason, func() string { return message })
	}
}

// apportion works out how far each of a pool's groups may grow and shrink.
func (b viewBuilder) apportion(p *Pool, state *poolState) {
	slices.SortFunc(p.Groups, func(x, y *Group) int {
		return cmp.Or(cmp.Compare(x.Rank, y.Rank), offering.ComparePrice(x.Offering, y.Offering), cmp.Compare(x.ID, y.ID))
	})
	shared := b.poolAllowance(p, state)
	short := int(p.MinSize) - p.Members
	if p.Deleting {
		short, p.Surplus = -p.Members, p.Surplus+int(p.MinSize)
	}
	toBuy, canGrow := max(short, 0), false
	var obstacles []Obstacle
	for _, g := range p.Groups {
		a := b.groupAllowance(shared, g, state)
		g.Room, g.Limit = a.room, a.limit
		if g.Room == 0 {
			g.Obstacle = a.limit
			if g.Rank != retiredRank {
				obstacles = append(obstacles, a.limit)
			}
		}
		canGrow = canGrow || g.Room > 0
		// What the pool lacks goes to the first group that can grow. What is left goes to the next in the loop after.
		if g.Min = max(0, len(g.Members)+min(short, 0)); g.Room > 0 {
			g.Min, toBuy = g.Min+min(toBuy, g.Room), 0
		}
	}
	switch {
	case canGrow:
	case shared.room == 0:
		p.Obstacle = shared.limit
	default:
		p.Obstacle = summarise(obstacles)
	}
}

func (b viewBuilder) poolAllowance(p *Pool, state *poolState) allowance {
	a := allowance{room: math.MaxInt}
	a.stop(p.Deleting, PoolDeleting, fmt.Sprintf("the pool is being deleted, and waits for %d servers to leave", len(p.Servers)))
	a.stop(p.Broken != "", InvalidSpec, p.Broken)
	a.stop(p.Paused, Paused, "the pool is paused")
	a.stop(b.Stale != "", APIUnavailable, b.Stale)
	a.stop(len(state.offerings) == 0, NotInCatalogue, strings.Join(pool.Problems(state.problem), "; "))
	if f := b.failuresOf(state); f.Count >= maxFailures {
		trials := 0
		if b.now.After(f.Last.Add(trialPause)) {
			trials = 1 - p.Arriving
		}
		a.cut(trials, JoinFailures, func() string { return stoppedMessage(f) })
	}
	a.cut(int(p.MaxSize)-p.Size, AtMaxSize, func() string { return fmt.Sprintf("the pool's maximum is %d servers", p.MaxSize) })
	a.cut(maxOpenOrders-len(b.rec.Orders), TooManyOrders, func() string { return fmt.Sprintf("at most %d orders may be open", maxOpenOrders) })
	return a
}

func (b viewBuilder) groupAllowance(a allowance, g *Group, state *poolState) allowance {
	if a.stop(g.Rank == retiredRank, NotInCatalogue, "the offering has left the pool or the catalogue"); a.room == 0 {
		return a
	}
	if g.Stock != nil {
		a.cut(*g.Stock-b.taken[g.Key], OutOfStock, func() string { return g.String() + " is sold out" })
	}
	if c := b.cooling[GroupKey{state.Name, g.Key}]; b.now.Before(c.until) {
		a.stop(true, OrderRefused, fmt.Sprintf("%s rests until %s: %s", g.Key, c.until.UTC().Format("15:04:05 MST"), c.message))
	}
	b.cutToCap(&a, g, "the pool's maxHourlySpend", state.limit, g.Pool.Spend)
	b.cutToCap(&a, g, "--max-hourly-spend", b.cfg.MaxHourlySpend, b.Spend)
	return a
}

func (b viewBuilder) cutToCap(a *allowance, g *Group, name string, limit decimal.NullDecimal, spend Spend) {
	if !limit.Valid || a.room == 0 {
		return
	}
	if !g.Price.Valid || spend.Unpriced > 0 {
		a.stop(true, SpendCapReached, name+" cannot be kept while the price of "+g.String()+" or of a running server is unknown")
		return
	}
	affordable, _ := limit.Decimal.Sub(spend.Amount).QuoRem(g.Price.Decimal, 0)
	a.cut(int(affordable.IntPart()), SpendCapReached, func() string {
		return fmt.Sprintf("%s is %s, %s is being spent, and %s costs %s", name,
			offering.Money(limit, b.Currency), spend.Format(b.Currency), g.Key, offering.Money(g.Price, b.Currency))
	})
}

// summarise joins the obstacles of a pool's groups. A spend cap leads, since the user can lift it.
func summarise(obstacles []Obstacle) Obstacle {
	const shown = 3
	order := []Reason{SpendCapReached, OrderRefused, OutOfStock}
	slices.SortStableFunc(obstacles, func(a, b Obstacle) int {
		return cmp.Compare(slices.Index(order, a.Reason), slices.Index(order, b.Reason))
	})
	var messages []string
	for _, o := range obstacles[:min(len(obstacles), shown)] {
		messages = append(messages, o.Message)
	}
	if more := len(obstacles) - shown; more > 0 {
		messages = append(messages, fmt.Sprintf("%d more offerings cannot be bought either", more))
	}
	return Obstacle{obstacles[0].Reason, strings.Join(messages, "; ")}
}
