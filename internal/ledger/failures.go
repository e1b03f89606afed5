package ledger

import (
	"maps"
	"time"

	"cherry-autoscaler/internal/offering"
)

// failuresLast is how long an offering's failures are remembered after the last one. Losses also stay while servers are silent.
const failuresLast = 6 * time.Hour

// Failures counts servers in a row that failed.
type Failures struct {
	// Count is of those that never started. The next that starts resets it.
	Count int `json:"count"`
	// Losses is of those that started and then died young or were reclaimed. The next that lasts resets it.
	Losses int       `json:"losses,omitempty"`
	Last   time.Time `json:"last"`
	Reason string    `json:"reason"`
	// Config is the fingerprint of the pool's settings under which they failed.
	Config string `json:"config"`
}

// Total counts both kinds.
func (f Failures) Total() int {
	return f.Count + f.Losses
}

// FailureKind says how a server failed, which tells whether its offering or its pool is to blame.
type FailureKind int

// The kinds of failure.
const (
	// NotDeployed is Cherry's doing, and counts against the offering.
	NotDeployed FailureKind = iota
	// NotJoined may be due to the pool's settings, and counts against both.
	NotJoined
	// Lost counts against the offering.
	Lost
)

// Failure is one server's.
type Failure struct {
	Kind   FailureKind
	Group  offering.GroupKey
	Reason string
	// Config is the pool's fingerprint, and OrderedAt the time of the server's order.
	Config    string
	OrderedAt time.Time
}

// FailuresOf returns a pool's failures. Those under other settings no longer count.
func (r *Record) FailuresOf(pool, config string) Failures {
	return current(r.Failures[pool], config)
}

// OfferingFailuresOf returns those of one offering in a pool.
func (r *Record) OfferingFailuresOf(group offering.GroupKey, config string) Failures {
	if len(r.OfferingFailures) == 0 {
		return Failures{}
	}
	return current(r.OfferingFailures[group.Name()], config)
}

func current(f *Failures, config string) Failures {
	if f == nil || f.Config != config {
		return Failures{}
	}
	return *f
}

// CountFailure adds a failure, and returns the offering's sum.
func (r *Record) CountFailure(f Failure, now time.Time) Failures {
	ofPool, ofOffering := r.FailuresOf(f.Group.Pool, f.Config), r.OfferingFailuresOf(f.Group, f.Config)
	switch f.Kind {
	case NotJoined:
		ofPool.Count++
		ofOffering.Count++
	case NotDeployed:
		ofOffering.Count++
	case Lost:
		// One partition or one spot storm takes many servers at once. Only the loss of a replacement shows a pattern.
		if ofOffering.Losses > 0 && f.OrderedAt.Before(ofOffering.Last.Add(-lossLag)) {
			return ofOffering
		}
		ofOffering.Losses++
	}
	for _, sum := range []*Failures{&ofPool, &ofOffering} {
		sum.Last = now
		sum.Reason = f.Reason
		sum.Config = f.Config
	}
	r.Failures[f.Group.Pool] = &ofPool
	r.OfferingFailures[f.Group.Name()] = &ofOffering
	r.Touch()
	return ofOffering
}

// lossLag allows for a replacement that was ordered a moment before the loss was counted.
const lossLag = 15 * time.Second

// NoteStarted ends the runs of servers that never started.
func (r *Record) NoteStarted(group offering.GroupKey) {
	delete(r.Failures, group.Pool)
	if f := r.OfferingFailures[group.Name()]; f != nil {
		f.Count = 0
	}
	r.Touch()
}

// NoteLasted ends the run of an offering's losses, unless one came after this server's order.
func (r *Record) NoteLasted(group offering.GroupKey, orderedAt time.Time) {
	if f := r.OfferingFailures[group.Name()]; f != nil && orderedAt.After(f.Last.Add(-lossLag)) {
		f.Losses = 0
		r.Touch()
	}
}

func (r *Record) expireFailures(now time.Time) {
	maps.DeleteFunc(r.OfferingFailures, func(_ string, f *Failures) bool {
		stillLost := f.Losses > 0 && len(r.Silences) > 0
		return f.Total() == 0 || (now.Sub(f.Last) > failuresLast && !stillLost)
	})
}
