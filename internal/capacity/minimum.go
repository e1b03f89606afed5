package capacity

import (
	"slices"
	"time"
)

const (
	// defaultLead covers the slowest deploy seen, until a pool's own servers have shown how long they take.
	defaultLead = 30 * time.Minute
	// leadMargin allows for the age of a view, and for a server that is a little slower than any before it.
	leadMargin = 2 * time.Minute
)

// leadOf is how far ahead a pool must order, given how long its latest servers took to join.
func leadOf(joinTimes []time.Duration) time.Duration {
	if len(joinTimes) == 0 {
		return defaultLead
	}
	return slices.Max(joinTimes) + leadMargin
}

// minimumOf is the fewest servers to have now. A schedule counts from the time at which its servers must be ordered.
// A pool that is being deleted keeps none.
func minimumOf(spec *Spec, lead time.Duration, now time.Time) int {
	if spec.Deleting {
		return 0
	}
	return max(int(spec.MinSize), min(spec.Timing.ScheduledMinimum(now, now.Add(lead)), int(spec.MaxSize)))
}

// shareMinimum gives each group a minimum, such that together they keep the pool's.
// What the pool lacks goes to the first group that can grow. What is left goes to the next in the loop after.
func shareMinimum(p *Pool) {
	if p.SpreadRegions {
		spreadMinimum(p)
		return
	}
	lacking := max(0, p.Minimum-p.Members)
	spare := max(0, p.Members-p.Minimum)
	for _, g := range p.Groups {
		g.Min = max(0, len(g.Members)-spare)
		if g.Room > 0 {
			g.Min += min(lacking, g.Room)
			lacking = 0
		}
	}
}

// spreadMinimum deals the minimum out one server at a time, each to the region that has had the fewest.
// The servers that exist are dealt first, so none is bought only to even the regions out.
func spreadMinimum(p *Pool) {
	left := p.Minimum - p.Members
	for _, g := range p.Groups {
		left += len(g.Members)
	}
	dealt := map[string]int{}
	deal := func(most func(*Group) int) {
		for ; left > 0; left-- {
			open := slices.DeleteFunc(slices.Clone(p.Groups), func(g *Group) bool { return g.Min >= most(g) })
			if len(open) == 0 {
				return
			}
			g := slices.MinFunc(open, func(a, b *Group) int { return dealt[a.Region] - dealt[b.Region] })
			g.Min++
			dealt[g.Region]++
		}
	}
	deal(func(g *Group) int { return len(g.Members) })
	deal(func(g *Group) int { return len(g.Members) + g.Room })
}

// keepForSchedule holds on to the servers that a pool has, from the longest lead on.
// The lead shortens as servers join, which must not let go of those that were just bought by it.
func keepForSchedule(p *Pool, now time.Time) {
	own := p.Members
	for _, s := range p.Servers {
		// A successor only takes another's place.
		if s.Group != nil && s.Replaces != nil && s.Replaces.Group != nil {
			own--
		}
	}
	if kept := min(own, minimumOf(p.Spec, max(p.Lead, defaultLead), now)); kept > p.Minimum {
		p.Surplus -= kept - p.Minimum
		p.Minimum = kept
	}
}
