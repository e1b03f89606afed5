package ledger

import "time"

// Failures counts servers in a row that did not join.
type Failures struct {
	Count  int       `json:"count"`
	Last   time.Time `json:"last"`
	Reason string    `json:"reason"`
	// Config is the fingerprint of the pool's settings under which they failed.
	Config string `json:"config"`
}

// FailuresOf returns a pool's failures. Those under other settings no longer count.
func (r *Record) FailuresOf(pool, config string) Failures {
	if f := r.Failures[pool]; f != nil && f.Config == config {
		return *f
	}
	return Failures{}
}

// CountFailure adds one failure to a pool, and returns the sum.
func (r *Record) CountFailure(pool, config, reason string, now time.Time) Failures {
	sum := Failures{Count: r.FailuresOf(pool, config).Count + 1, Last: now, Reason: reason, Config: config}
	r.Failures[pool] = &sum
	r.Touch()
	return sum
}

// ClearFailures ends a pool's run of failures.
func (r *Record) ClearFailures(pool string) {
	delete(r.Failures, pool)
	r.Touch()
}
