// Package backstop stops purchases for pods that they do not help. It does no I/O.
//
// When two servers bought for a pod have joined and it still waits, the template is wrong in a way that has not been learned.
package backstop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cherry-autoscaler/internal/offering"
)

const (
	// maxMisses is how many servers may fail to help before buying stops.
	maxMisses = 2
	// schedulingTime is how long the scheduler gets to use a new node, with time for a driver to report on it.
	schedulingTime = 90 * time.Second
	// stuckTime is how long a pod may seem to fit a node that the scheduler does not give it. It retries every 5 minutes.
	stuckTime = 10 * time.Minute
	// RetryAfter is the time between trials, and how long a family is remembered once none of its pods waits.
	RetryAfter = time.Hour
	// MaxDemands and maxPurchases bound the order record.
	MaxDemands   = 1000
	maxPurchases = 8
)

// Demand follows the purchases for one Family of pods.
type Demand struct {
	// Pod is the namespace and name of the one that has waited longest.
	Pod string `json:"pod"`
	// Purchases are those that have not been judged yet.
	Purchases []Purchase `json:"purchases,omitempty"`
	// Misses counts the servers that joined and did not help. The last was Pool's, at MissedAt.
	Misses   int       `json:"misses,omitempty"`
	MissedAt time.Time `json:"missedAt,omitzero"`
	Pool     string    `json:"pool,omitempty"`
	// StoppedAt is set while nothing is bought for it. Cause is what the scheduler said then.
	StoppedAt time.Time `json:"stoppedAt,omitzero"`
	Cause     string    `json:"cause,omitempty"`
	// Trial allows one server at a time, after a stop.
	Trial bool `json:"trial,omitempty"`
	// ChangedAt is when a change of the nodes last earned it a trial.
	ChangedAt time.Time `json:"changedAt,omitzero"`
	// Seen is the cluster as of the last purchase or stop.
	Seen Fingerprint `json:"seen,omitzero"`
}

// Purchase names the servers of one scale-up, which share their group and the time of their order.
type Purchase struct {
	Pool string `json:"pool"`
	offering.Key
	At time.Time `json:"at"`
	// Unhelpful is as last seen, in case the servers are given back as idle before the verdict.
	Unhelpful int `json:"unhelpful,omitempty"`
}

// Fingerprint changes with the pools' settings, and with what has been learned of their nodes.
type Fingerprint struct {
	Pools string `json:"pools"`
	Nodes string `json:"nodes"`
}

// Outcome is what has become of a purchase's servers.
type Outcome struct {
	// Arriving counts those on their way.
	Arriving int
	// Helped is true if one runs a pod of the family.
	Helped bool
	// Unhelpful counts those that have joined, run none, and are not merely full of other pods. The last joined at JoinedAt.
	Unhelpful int
	JoinedAt  time.Time
	// Gone is true if none of them is left.
	Gone bool
}

// Add notes a purchase.
func (d Demand) Add(p Purchase, seen Fingerprint) Demand {
	d.Purchases = append(slices.Clone(d.Purchases[max(0, len(d.Purchases)+1-maxPurchases):]), p)
	d.Seen = seen
	return d
}

// Stopped reports whether buying has stopped.
func (d Demand) Stopped() bool {
	return !d.StoppedAt.IsZero()
}

// Judge takes in the outcomes of the purchases. While pending is true, a verdict is near and no other purchase should be made.
func (d Demand) Judge(outcomeOf func(Purchase) Outcome, now time.Time) (next Demand, pending bool) {
	purchases := d.Purchases
	d.Purchases = nil
	for _, p := range purchases {
		outcome := outcomeOf(p)
		if outcome.Gone {
			outcome.Unhelpful = p.Unhelpful
		}
		p.Unhelpful = outcome.Unhelpful
		switch {
		case outcome.Helped:
			return Demand{Pod: d.Pod}, false
		case outcome.Arriving > 0 || now.Sub(outcome.JoinedAt) < schedulingTime:
			d.Purchases = append(d.Purchases, p)
			pending = pending || outcome.Unhelpful > 0
		case outcome.Unhelpful > 0:
			d.Misses += outcome.Unhelpful
			d.MissedAt = now
			d.Pool = p.Pool
		}
	}
	return d, pending
}

// Resume lifts a stop: wholly after an edit of the pools, and for one trial after a change of the nodes or after an hour.
// Nodes may change all the time, so that earns at most one trial an hour.
func (d Demand) Resume(seen Fingerprint, now time.Time) Demand {
	trial := Demand{Pod: d.Pod, Misses: maxMisses - 1, MissedAt: now, Pool: d.Pool, Trial: true, ChangedAt: d.ChangedAt, Seen: seen}
	switch {
	case d.Misses > 0 && seen.Pools != d.Seen.Pools:
		return Demand{Pod: d.Pod, Purchases: d.Purchases, Seen: seen}
	case d.Stopped() && now.Sub(d.StoppedAt) >= RetryAfter:
		return trial
	case d.Stopped() && seen.Nodes != d.Seen.Nodes && now.Sub(d.ChangedAt) >= RetryAfter:
		trial.ChangedAt = now
		return trial
	}
	return d
}

// MustStop reports whether buying is to stop now. If the pod seems to fit a node that exists, the core buys no second server.
// Then one miss is enough, once the scheduler has had its time.
func (d Demand) MustStop(seemsToFit bool, now time.Time) bool {
	stuck := seemsToFit && d.Misses > 0 && len(d.Purchases) == 0 && now.Sub(d.MissedAt) > stuckTime
	return !d.Stopped() && (d.Misses >= maxMisses || stuck)
}

// Stop stops buying, and notes the scheduler's reason.
func (d Demand) Stop(cause string, seen Fingerprint, now time.Time) Demand {
	d.StoppedAt = now
	d.Cause = cause
	d.Seen = seen
	return d
}

// Allowance is how many of the family's waiting pods may get a server now.
func (d Demand) Allowance(waiting int, pending bool) int {
	switch {
	case d.Stopped() || pending || (d.Trial && len(d.Purchases) > 0):
		return 0
	case d.Trial:
		return min(waiting, 1)
	}
	return waiting
}

// Expired reports a demand that is of no more use, given that none of its pods waits.
func (d Demand) Expired(now time.Time) bool {
	// A pod that timed out may be made again before its server has joined.
	recent := slices.ContainsFunc(d.Purchases, func(p Purchase) bool { return now.Sub(p.At) < RetryAfter })
	return !recent && (d.Misses == 0 || now.Sub(d.MissedAt) > RetryAfter)
}

// Explain says why nothing is bought for a stopped demand.
func (d Demand) Explain() string {
	return fmt.Sprintf("no more servers are bought for pod %s or its siblings, because it still waits after those bought for it have joined. "+
		"The scheduler says: %s. Buying resumes when the pod, the pool or the nodes change, or with one trial at %s",
		d.Pod, strings.TrimSuffix(cmp.Or(d.Cause, "nothing"), "."), d.StoppedAt.Add(RetryAfter).UTC().Format("15:04 MST"))
}
