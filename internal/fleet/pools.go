package fleet

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// poolSet holds the configured pools by name.
type poolSet map[string]*poolState

// poolState lasts for as long as a pool's settings stay the same.
type poolState struct {
	*capacity.Spec
	// given is the pool as SetPools got it.
	given *pool.Pool
	// shortlist is nil when it must be picked anew.
	shortlist []offering.Offering
	// turn lets one of the pool's orders queue for the rate limit at a time, so that pools take turns.
	turn chan struct{}
}

// has reports whether the set has a pool with exactly these settings.
func (set poolSet) has(p *pool.Pool) bool {
	known := set[p.Name]
	return known != nil && (known.given == p || reflect.DeepEqual(known.given, p))
}

func (set poolSet) same(pools []*pool.Pool) bool {
	return len(pools) == len(set) && !slices.ContainsFunc(pools, func(p *pool.Pool) bool { return !set.has(p) })
}

func (set poolSet) names() []string {
	return slices.Sorted(maps.Keys(set))
}

// dropShortlists has them picked anew, after a change in what is available.
func (set poolSet) dropShortlists() {
	for _, p := range set {
		p.shortlist = nil
	}
}

// specs returns the pools by name with their shortlists, and picks those that are missing.
func (set poolSet) specs(supply capacity.Supply, now time.Time) ([]*capacity.Spec, map[string][]offering.Offering) {
	specs := make([]*capacity.Spec, 0, len(set))
	shortlists := make(map[string][]offering.Offering, len(set))
	for _, name := range set.names() {
		p := set[name]
		if p.shortlist == nil {
			p.shortlist = p.Shortlist(supply, now)
		}
		specs = append(specs, p.Spec)
		shortlists[name] = p.shortlist
	}
	return specs, shortlists
}
