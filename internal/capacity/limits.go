package capacity

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// retiredRank marks a group that only holds servers of an offering that has left the pool or the catalogue.
const retiredRank = math.MaxInt

// Reason names an obstacle.
type Reason string

// What can stop a purchase. docs/guides/troubleshooting.md explains them.
const (
	InvalidSpec         Reason = "InvalidSpec"
	PoolDeleting        Reason = "Deleting"
	Paused              Reason = "Paused"
	APIUnavailable      Reason = "APIUnavailable"
	JoinFailures        Reason = "JoinFailures"
	AtMaxSize           Reason = "AtMaxSize"
	TooManyOrders       Reason = "TooManyOrders"
	NotInCatalogue      Reason = "NotInCatalogue"
	OutOfStock          Reason = "OutOfStock"
	OrderRefused        Reason = "OrderRefused"
	SpendCapReached     Reason = "SpendCapReached"
	MonthlySpendReached Reason = "MonthlySpendReached"
	AwaitingTrial       Reason = "AwaitingTrial"
	ClusterUnhealthy    Reason = "ClusterUnhealthy"
)

// Obstacle says why no more can be bought.
type Obstacle struct {
	Reason  Reason
	Message string
}

// IsShared reports an obstacle that the servers of other pools have a part in.
func (o Obstacle) IsShared() bool {
	return o.Reason == MonthlySpendReached || (o.Reason == SpendCapReached && strings.HasPrefix(o.Message, clusterCap))
}

// clusterCap names the spend cap that holds for all pools together.
const clusterCap = "--max-hourly-spend"

// Halt says where the core refuses to scale.
type Halt struct {
	// All, if set, says why it has stopped altogether.
	All string
	// Groups holds the ids of groups that it will not grow.
	Groups []string
}

// Equal reports whether two halts are the same.
func (h Halt) Equal(other Halt) bool {
	return h.All == other.All && slices.Equal(h.Groups, other.Groups)
}

// allowance is the tightest of several limits.
type allowance struct {
	room  int
	limit Obstacle
}

// cut lowers the allowance. The message is made only for a limit that binds.
func (a *allowance) cut(room int, reason Reason, message func() string) {
	room = max(room, 0)
	if room < a.room {
		*a = allowance{room: room, limit: Obstacle{reason, message()}}
	}
}

// stop allows nothing if a condition holds.
func (a *allowance) stop(when bool, reason Reason, message string) {
	if when {
		a.cut(0, reason, func() string { return message })
	}
}

// apportion works out how far each of a pool's groups may grow and shrink.
func (b builder) apportion(p *Pool, cluster allowance) {
	slices.SortFunc(p.Groups, func(x, y *Group) int {
		return cmp.Or(x.ComparePreference(y), offering.ComparePrice(x.Offering, y.Offering), cmp.Compare(x.ID, y.ID))
	})
	shared := b.poolAllowance(p, cluster, min(p.toRepair, p.Rollout.Budget))
	var obstacles []Obstacle
	for _, g := range p.Groups {
		own := b.groupAllowance(shared, g)
		g.Room = own.room
		g.Limit = own.limit
		if len(p.Rollout.Due) > 0 {
			surge := b.groupAllowance(b.poolAllowance(p, cluster, p.Rollout.Budget), g)
			g.SurgeRoom = surge.room
			g.SurgeLimit = surge.limit
		}
		if g.Room == 0 && g.Rank != retiredRank {
			obstacles = append(obstacles, own.limit)
		}
	}
	shareMinimum(p)
	switch {
	case slices.ContainsFunc(p.Groups, func(g *Group) bool { return g.Room > 0 }):
	case shared.room == 0:
		p.Obstacle = shared.limit
	default:
		p.Obstacle = summarise(obstacles)
	}
}

// poolAllowance lets the pool pass its maximum by surge servers.
func (b builder) poolAllowance(p *Pool, cluster allowance, surge int) allowance {
	a := allowance{room: math.MaxInt}
	a.stop(p.Deleting, PoolDeleting, fmt.Sprintf("the pool is being deleted, and waits for %d servers to leave", len(p.Servers)))
	a.stop(p.Broken != "", InvalidSpec, p.Broken)
	a.stop(p.Paused, Paused, "the pool is paused")
	a.stop(b.in.Stale != "", APIUnavailable, b.in.Stale)
	a.stop(b.in.Halted.All != "", ClusterUnhealthy, b.in.Halted.All)
	a.stop(len(p.Offerings) == 0, NotInCatalogue, strings.Join(pool.Problems(p.Problem), "; "))
	a.cut(int(p.MaxSize)+surge-p.Size, AtMaxSize, func() string {
		if p.Members > int(p.MaxSize) && p.Rollout.InProgress == 0 {
			return fmt.Sprintf("the pool's maximum is %d servers, and it has %d; raise maxSize, or wait until its load falls", p.MaxSize, p.Members)
		}
		if p.Silent > 0 {
			return fmt.Sprintf("the pool's maximum is %d servers, and %d silent ones that are kept take up its budget for more", p.MaxSize, p.Silent)
		}
		return fmt.Sprintf("the pool's maximum is %d servers", p.MaxSize)
	})
	a.cut(cluster.room, cluster.limit.Reason, func() string { return cluster.limit.Message })
	return a
}

// clusterAllowance holds for all pools together.
func (b builder) clusterAllowance() allowance {
	a := allowance{room: math.MaxInt}
	a.cut(ledger.MaxOpenOrders-len(b.in.Record.Orders), TooManyOrders, func() string {
		return fmt.Sprintf("at most %d orders may be open", ledger.MaxOpenOrders)
	})
	// When most nodes fall silent, new servers may well be unable to join. One shows whether they can.
	var silent, arriving int
	var lastSilenced time.Time
	for _, s := range b.view.Servers {
		if s.Phase.Arriving() {
			arriving++
		}
		if !s.SilentSince.IsZero() && !s.Phase.Leaving() {
			silent++
			if s.SilentSince.After(lastSilenced) {
				lastSilenced = s.SilentSince
			}
		}
	}
	if silent > max(1, b.in.ReadyWorkers) && !b.in.Record.LastJoin.After(lastSilenced) {
		a.cut(1-arriving, AwaitingTrial, func() string {
			return fmt.Sprintf("%d nodes are silent, which is most of the cluster, so one trial server must join before more are bought", silent)
		})
	}
	return a
}

func (b builder) groupAllowance(a allowance, g *Group) allowance {
	a.stop(g.Rank == retiredRank, NotInCatalogue, "the offering has left the pool or the catalogue")
	if a.room == 0 {
		return a
	}
	b.cutForFailures(&a, g)
	a.stop(slices.Contains(b.in.Halted.Groups, g.ID), ClusterUnhealthy, "too many nodes of "+g.ID+" are unready for the core to add more")
	if g.Stock != nil {
		a.cut(*g.Stock-b.in.Supply.Taken[g.Key], OutOfStock, func() string { return g.String() + " is sold out" })
	}
	if rest := b.in.Supply.Rests[g.GroupKey()]; b.in.Now.Before(rest.Until) {
		a.stop(true, OrderRefused, fmt.Sprintf("%s rests until %s: %s", g.Key, rest.Until.UTC().Format("15:04:05 MST"), rest.Cause))
	}
	b.cutToCap(&a, g, "the pool's maxHourlySpend", g.Pool.SpendCap, g.Pool.Spend)
	b.cutToCap(&a, g, clusterCap, b.in.SpendCap, b.view.Spend)
	b.cutToMonth(&a, g)
	return a
}

func (b builder) cutToCap(a *allowance, g *Group, name string, limit decimal.NullDecimal, spend Spend) {
	if !limit.Valid || a.room == 0 {
		return
	}
	if !g.Price.Valid || spend.Unpriced > 0 {
		a.stop(true, SpendCapReached, name+" cannot be kept while the price of "+g.String()+" or of a running server is unknown")
		return
	}
	affordable, _ := limit.Decimal.Sub(spend.Amount).Sub(spend.Released).QuoRem(g.Price.Decimal, 0)
	a.cut(int(affordable.IntPart()), SpendCapReached, func() string {
		currency := b.view.Currency
		spent := spend.Format(currency) + " is being spent"
		if spend.Released.IsPositive() {
			spent += ", " + offering.Money(decimal.NewNullDecimal(spend.Released), currency) + " more is paid this hour for servers that have gone"
		}
		return fmt.Sprintf("%s is %s, %s, and %s costs %s", name, offering.Money(limit, currency), spent, g.Key, offering.Money(g.Price, currency))
	})
}

// summarise joins the obstacles of a pool's groups. A spend cap leads, since the user can lift it.
// Failures come last, since a pool has stopped only when all of its offerings have failed.
func summarise(obstacles []Obstacle) Obstacle {
	const shown = 3
	order := []Reason{SpendCapReached, MonthlySpendReached, AwaitingTrial, OrderRefused, OutOfStock, ClusterUnhealthy, JoinFailures}
	slices.SortStableFunc(obstacles, func(a, b Obstacle) int {
		return cmp.Compare(slices.Index(order, a.Reason), slices.Index(order, b.Reason))
	})
	var messages []string
	obstacles = slices.Compact(obstacles)
	for _, o := range obstacles[:min(len(obstacles), shown)] {
		messages = append(messages, o.Message)
	}
	if more := len(obstacles) - shown; more > 0 {
		messages = append(messages, fmt.Sprintf("further offerings that cannot be bought: %d", more))
	}
	return Obstacle{obstacles[0].Reason, strings.Join(messages, "; ")}
}
