// Package capacity works out what the fleet has and what it may buy: the View, with each pool's room, minimum and caps.
// Every function is pure.
package capacity

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/backstop"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/profile"
)

// View is the fleet at one moment. Nothing in it is ever changed.
type View struct {
	Cluster string
	// Pools are sorted by name.
	Pools []*Pool
	// Servers holds all servers and open orders of this cluster, in no order.
	Servers []*Server
	// Catalogue is nil until it has been read.
	Catalogue *offering.Catalogue
	Currency  string
	Spend     Spend
	Month     Month
	// ListedAt is zero until the first listing.
	ListedAt time.Time
	// Stale, if set, says why the inventory is not to be relied on.
	Stale  string
	Halted Halt
	// Demands is what the backstop has recorded.
	Demands map[backstop.Family]backstop.Demand
	// Unreachable is true while listings fail.
	Unreachable bool
	BuiltAt     time.Time

	pools                map[string]*Pool
	groups               map[offering.GroupKey]*Group
	byNode, byProviderID map[string]*Server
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
	// Minimum is the fewest servers to keep, with schedules. Lead is how long before it is needed a server must be ordered.
	Minimum int
	Lead    time.Duration
	// Surplus is how many nodes may go before the pool is at its minimum.
	Surplus                 int
	Ready, Arriving, Silent int
	// Stale counts the servers that have drifted or expired.
	Stale    int
	Rollout  Rollout
	Usage    PoolUsage
	Steering Steering
	Spend    Spend
	// Obstacle is set when no group can grow.
	Obstacle    Obstacle
	LastFailure string

	profiles profile.Set
	drifts   map[origin][]string
	// toRepair counts the silent servers for which the pool may pass its maximum.
	toRepair int
}

// Group is one offering of one pool.
type Group struct {
	offering.Offering
	ID   string
	Pool *Pool
	// Members count towards the group's size. Leaving are on their way out, and do not.
	Members, Leaving []*Server
	// Awaited is true while a member has no node, or has only just come. NewestNode is when the latest of their Nodes was made.
	Awaited    bool
	NewestNode time.Time
	// Min is the group's share of the pool's minimum.
	Min int
	// Room is how many more servers can be bought now, and Limit is what stops the one after.
	Room  int
	Limit Obstacle
	// SurgeRoom and SurgeLimit are the same for a server that replaces another. They are set while any is due.
	SurgeRoom  int
	SurgeLimit Obstacle
	// Better are the groups that the pool prefers and could buy, if it replaces on Fallback.
	Better []*Group
	// Learned and Profile are what real nodes have shown.
	Learned offering.Shape
	Profile profile.Profile
	// Demoted is true while its servers keep failing, and the pool prefers any other offering.
	Demoted bool

	failures ledger.Failures
	// silent counts its servers that are kept with a silent node.
	silent int
}

// ComparePreference orders the groups of one pool. Those that tie compete on cost.
func (g *Group) ComparePreference(other *Group) int {
	switch {
	case g.Demoted == other.Demoted:
		return cmp.Compare(g.Rank, other.Rank)
	case g.Demoted:
		return 1
	}
	return -1
}

// LastOrdered is the time of the group's latest purchase.
func (g *Group) LastOrdered() (last time.Time) {
	for _, s := range g.Members {
		if s.OrderedAt.After(last) {
			last = s.OrderedAt
		}
	}
	return last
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

// Differences says where the pool's real nodes contradict its spec.
func (p *Pool) Differences() []string {
	var found []string
	for _, g := range p.Groups {
		found = append(found, g.Profile.Differences(p.Pool, g.Offering)...)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// Unhelped returns the pods for which this pool has stopped buying, by name.
func (v *View) Unhelped(pool string) []backstop.Demand {
	var stopped []backstop.Demand
	for _, demand := range v.Demands {
		if demand.Stopped() && demand.Pool == pool {
			stopped = append(stopped, demand)
		}
	}
	slices.SortFunc(stopped, func(a, b backstop.Demand) int { return cmp.Compare(a.Pod, b.Pod) })
	return stopped
}

// Fingerprint tells the backstop when the pools, or what is known of their nodes, have changed.
func (v *View) Fingerprint() backstop.Fingerprint {
	pools, nodes := fnv.New64a(), fnv.New64a()
	for _, p := range v.Pools {
		fmt.Fprint(pools, p.Config)
		for _, place := range slices.Sorted(maps.Keys(p.profiles)) {
			seen := p.profiles[place]
			fmt.Fprint(nodes, seen.Labels, seen.Taints, seen.Features, slices.Sorted(maps.Keys(seen.Resources)))
		}
	}
	return backstop.Fingerprint{Pools: hex.EncodeToString(pools.Sum(nil)), Nodes: hex.EncodeToString(nodes.Sum(nil))}
}
