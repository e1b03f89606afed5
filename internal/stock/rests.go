package stock

import (
	"maps"
	"time"

	"k8s.io/client-go/util/flowcontrol"

	"cherry-autoscaler/internal/offering"
)

// minRest keeps a refusal and the loop that it wakes from chasing each other.
const minRest = 10 * time.Second

// Backoff says how long a refused offering rests: for Initial, doubling up to Max. It starts over after Reset.
type Backoff struct {
	Initial, Max, Reset time.Duration
}

// Rests holds the offerings that pools must not order for a while. Calls must not overlap.
type Rests struct {
	// Active holds each rest until Expire finds it over.
	Active map[offering.GroupKey]offering.Rest

	delays *flowcontrol.Backoff
	// refused holds the keys that delays remembers.
	refused map[offering.GroupKey]bool
}

// NewRests returns an empty set of rests.
func NewRests(b Backoff) *Rests {
	longest := max(b.Max, minRest)
	delays := flowcontrol.NewBackOff(min(max(b.Initial, minRest), longest), longest)
	delays.HasExpiredFunc = func(now, refusedAt time.Time, _ time.Duration) bool { return now.Sub(refusedAt) > b.Reset+longest }
	return &Rests{Active: map[offering.GroupKey]offering.Rest{}, delays: delays, refused: map[offering.GroupKey]bool{}}
}

// Resting reports whether an offering rests now.
func (r *Rests) Resting(key offering.GroupKey, now time.Time) bool {
	return now.Before(r.Active[key].Until)
}

// BackOff rests an offering, and reports whether that is new. The refusals of one burst count once.
func (r *Rests) BackOff(key offering.GroupKey, cause string, now time.Time) bool {
	if r.Resting(key, now) {
		return false
	}
	r.delays.Next(key.Name(), now)
	r.refused[key] = true
	r.Active[key] = offering.Rest{Until: now.Add(r.delays.Get(key.Name())), Cause: cause}
	return true
}

// Expire drops the rests that are over, and reports whether there were any.
func (r *Rests) Expire(now time.Time) bool {
	before := len(r.Active)
	maps.DeleteFunc(r.Active, func(key offering.GroupKey, _ offering.Rest) bool { return !r.Resting(key, now) })
	r.delays.GC()
	maps.DeleteFunc(r.refused, func(key offering.GroupKey, _ bool) bool { return r.delays.Get(key.Name()) == 0 })
	return len(r.Active) < before
}

// ForgetPool clears a pool's rests, since an edit may have mended what the API refused.
func (r *Rests) ForgetPool(name string) {
	r.forget(func(key offering.GroupKey) bool { return key.Pool == name })
}

// ForgetRestocked clears the rests of offerings whose stock has risen between two readings.
func (r *Rests) ForgetRestocked(before, after *offering.Catalogue) {
	r.forget(func(key offering.GroupKey) bool {
		old, _ := before.Find(key.Key)
		current, _ := after.Find(key.Key)
		return old.Stock != nil && current.Stock != nil && *current.Stock > *old.Stock
	})
}

func (r *Rests) forget(matches func(offering.GroupKey) bool) {
	for key := range r.refused {
		if matches(key) {
			r.delays.Reset(key.Name())
			delete(r.refused, key)
			delete(r.Active, key)
		}
	}
}
