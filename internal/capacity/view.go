// Package capacity works out what the fleet has and what it may buy: the View, with each pool's room, minimum and caps.
// Every function is pure.
package capacity

import (
	"maps"
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/offering"
)

// View is the fleet at one moment. Nothing in it is ever changed.
type View struct {
	// Pools are sorted by name.
	Pools []*Pool
	// Servers holds all servers and open orders of this cluster, in no order.
	Servers []*Server
	// Catalogue is nil until it has been read.
	Catalogue *offering.Catalogue
	Currency  string
	Spend     Spend
	// ListedAt is zero until the first listing.
	ListedAt time.Time
	// Stale, if set, says why the inventory is not to be relied on.
	Stale string
	// Halted, if set, says why the core has stopped all scaling.
	Halted string
	// Unreachable is true while listings fail.
	Unreachable bool
	BuiltAt     time.Time

	pools                map[string]*Pool
	groups               map[offering.GroupKey]*Group
	byNode, byProviderID map[string]*Server
}

// Spend is an hourly cost.
type Spend struct {
	Amount decimal.Decimal
	// Unpriced counts servers whose price is unknown, and so is not in the amount.
	Unpriced int
}

// Add counts a server's cost.
func (s *Spend) Add(server *Server) {
	switch {
	case !server.Billed || server.Prepaid:
	case server.Price.Valid:
		s.Amount = s.Amount.Add(server.Price.Decimal)
	default:
		s.Unpriced++
	}
}

// Format gives the amount with its currency, and a plus sign if some prices are unknown.
func (s Spend) Format(currency string) string {
	text := offering.Money(decimal.NewNullDecimal(s.Amount), currency)
	if s.Unpriced > 0 {
		text += " +"
	}
	return text
}

// Server is a server, or an order that has none yet.
type Server struct {
	// Group is set while the server counts towards that group's size.
	Group *Group
	// ID is 0 for an order.
	ID int
	// Order is empty for a server that the autoscaler did not order.
	Order string
	// ProviderID is the one that the server has until its node says otherwise.
	ProviderID string
	Hostname   string
	Pool       string
	offering.Key
	State   lifecycle.State
	Phase   lifecycle.Phase
	Reason  string
	Node    *corev1.Node
	Price   decimal.NullDecimal
	Created time.Time
	Prepaid bool
	// Protection, if set, says why the server is never drained or deleted.
	Protection string
	// Hold, if set, says why it is kept though it is not seen to do any work.
	Hold ledger.Hold
	// Drainable is true if the core may pick its node for scale-down.
	Drainable bool
	// SilentSince is set once its node has been NotReady or missing for too long to count as capacity.
	SilentSince time.Time
	// Billed is false once a delete has been accepted.
	Billed bool
	// Promised holds the labels that a new node is about to get.
	Promised map[string]string
}

// PaidUntil is the end of the started hour. It is zero where that has no meaning.
func (s *Server) PaidUntil(now time.Time) time.Time {
	if s.ID == 0 || s.Prepaid || !s.Billed || s.Created.IsZero() {
		return time.Time{}
	}
	return s.Created.Add(max(0, now.Sub(s.Created)).Truncate(time.Hour) + time.Hour)
}

// Status describes the server for people.
func (s *Server) Status(currency string, now time.Time) v1alpha1.ServerStatus {
	status := v1alpha1.ServerStatus{
		ID: s.ID, Order: s.Order, Hostname: s.Hostname, Pool: s.Pool, Plan: s.Plan, Region: s.Region, Market: string(s.Market),
		Phase: string(s.Phase), Reason: s.Reason, HourlyPrice: offering.Money(s.Price, currency),
		PaidUntil: stamp(s.PaidUntil(now)), Created: stamp(s.Created),
	}
	if s.Hold.Reason != "" {
		daily := decimal.NullDecimal{Decimal: s.Price.Decimal.Mul(decimal.NewFromInt(24)), Valid: s.Price.Valid}
		status.Kept = &v1alpha1.KeptStatus{Reason: s.Hold.Reason, Since: stamp(s.Hold.Since), DailyCost: offering.Money(daily, currency)}
	}
	if s.Prepaid {
		status.HourlyPrice = "prepaid"
	}
	if s.Node != nil {
		status.Node = s.Node.Name
	}
	return status
}

func stamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}

// Pool is a pool with its servers.
type Pool struct {
	*Spec
	// Groups are in order of preference, with those that only hold old servers last.
	Groups  []*Group
	Servers []*Server
	// Kept are the servers that have a Hold.
	Kept []*Server
	// Size counts towards the maximum: every order, and every server that is billed.
	Size int
	// Members counts towards the minimum: capacity, and protected servers that are not silent.
	Members int
	// Surplus is how many nodes may go before the pool is at its minimum.
	Surplus         int
	Ready, Arriving int
	Spend           Spend
	// Obstacle is set when no group can grow.
	Obstacle    Obstacle
	LastFailure string
}

// Group is one offering of one pool.
type Group struct {
	offering.Offering
	ID   string
	Pool *Pool
	// Members count towards the group's size. Leaving are on their way out, and do not.
	Members, Leaving []*Server
	// Min is the group's share of the pool's minimum.
	Min int
	// Room is how many more servers can be bought now, and Limit is what stops the one after.
	Room    int
	Limit   Obstacle
	Learned offering.Shape
}

// Obstacle is the Limit of a group that has no Room, and empty for any other.
func (g *Group) Obstacle() Obstacle {
	if g.Room > 0 {
		return Obstacle{}
	}
	return g.Limit
}

// GroupKey identifies the group for as long as it exists, unlike its id.
func (g *Group) GroupKey() offering.GroupKey {
	return offering.GroupKey{Pool: g.Pool.Name, Key: g.Key}
}

// SameGroups reports whether another view has the same node groups.
func (v *View) SameGroups(other *View) bool {
	return maps.EqualFunc(v.groups, other.groups, func(_, _ *Group) bool { return true })
}

// Pool finds a pool, or returns nil.
func (v *View) Pool(name string) *Pool {
	return v.pools[name]
}

// Group finds a group, or returns nil.
func (v *View) Group(key offering.GroupKey) *Group {
	return v.groups[key]
}

// ServerByID finds a server by Cherry's id, or returns nil.
func (v *View) ServerByID(id int) *Server {
	return v.byProviderID[nodematch.ProviderID(id)]
}

// ServerOf finds the server of a real node, or of a stand-in that has only an instance's id. It does not allocate.
// A server that is gone is still found while its node lingers.
func (v *View) ServerOf(node *corev1.Node) *Server {
	if s := v.byNode[node.Name]; s != nil {
		return s
	}
	// A second Node object of one server, left from a change of name, belongs to none.
	if s := v.byProviderID[node.Spec.ProviderID]; s != nil && (s.Node == nil || node.Name == node.Spec.ProviderID) {
		return s
	}
	return nil
}

// Orphans returns the servers that belong to no configured pool, and their cost.
func (v *View) Orphans() (orphans []*Server, spend Spend) {
	for _, s := range v.Servers {
		if s.State == lifecycle.Orphaned {
			orphans = append(orphans, s)
			spend.Add(s)
		}
	}
	return orphans, spend
}
