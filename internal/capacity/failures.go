package capacity

import (
	"fmt"
	"time"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/offering"
)

const (
	// After demoteAfter servers in a row have failed, a pool prefers its other offerings for trialPause.
	demoteAfter = 2
	// MaxFailures in a row stop that offering, but for one server in each trialPause.
	MaxFailures = 3
	trialPause  = time.Hour
)

// demoted reports an offering that is bought only where no other will do.
func demoted(f ledger.Failures, now time.Time) bool {
	return f.Total() >= demoteAfter && now.Sub(f.Last) <= trialPause
}

// stopped reports an offering that is not bought at all.
func stopped(f ledger.Failures, now time.Time) bool {
	return f.Total() >= MaxFailures && now.Sub(f.Last) <= trialPause
}

// StoppedMessage says why a pool has stopped buying an offering, and when it resumes.
func StoppedMessage(key offering.Key, f ledger.Failures) string {
	return fmt.Sprintf("%d servers of %s in a row have failed (last: %s); buying it resumes when the pool's settings change, or with one trial at %s",
		f.Total(), key, f.Reason, f.Last.Add(trialPause).UTC().Format("15:04 MST"))
}

// cutForFailures limits an offering whose servers keep failing. If they fail to join, the pool's settings may be the cause,
// so its other offerings get one server at a time.
func (b builder) cutForFailures(a *allowance, g *Group) {
	if f := g.failures; f.Total() >= MaxFailures {
		// Trials that die are kept as silent, so they would pile up.
		a.stop(f.Losses >= MaxFailures && g.silent >= MaxFailures, JoinFailures, fmt.Sprintf(
			"%d servers of %s in a row have failed (last: %s); buying it resumes when the pool's settings change, or its %d silent servers are back or deleted",
			f.Total(), g.Key, f.Reason, g.silent))
		trials := 0
		if !stopped(f, b.in.Now) {
			trials = 1 - g.arriving()
		}
		a.cut(trials, JoinFailures, func() string { return StoppedMessage(g.Key, f) })
	}
	if f := b.in.Record.FailuresOf(g.Pool.Name, g.Pool.Config); f.Count >= MaxFailures {
		a.cut(1-g.Pool.Arriving, AwaitingTrial, func() string {
			return fmt.Sprintf("%d servers in a row did not join (last: %s), so one trial server must join before more are bought", f.Count, f.Reason)
		})
	}
}

func (g *Group) arriving() (n int) {
	for _, s := range g.Members {
		if s.Phase.Arriving() {
			n++
		}
	}
	return n
}
