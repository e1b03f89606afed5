package ledger

import (
	"slices"
	"time"

	"cherry-autoscaler/api/v1alpha1"
)

// joinsKept is how many of a pool's latest times to join are remembered.
const joinsKept = 10

// Request is a person's request to replace a server. It lasts for as long as the annotation does.
type Request struct {
	Since time.Time `json:"since"`
	// Named is true if the server was asked for by itself, and not with its whole pool.
	Named bool `json:"named,omitempty"`
	// LetGo is true if it was named while it was not working, so that the person cannot have expected a drain.
	LetGo bool `json:"letGo,omitempty"`
}

// Replacement follows a server from the start of its replacement until it is gone.
type Replacement struct {
	Reason v1alpha1.ReplaceReason `json:"reason"`
	// Config is the pool's fingerprint at the start of the attempt.
	Config string `json:"config,omitempty"`
	// Successors are the ids of the orders that were placed for it. There are none if its pods fit elsewhere.
	Successors []string `json:"successors,omitempty"`
	// LeaveBy is the end of the paid hour in which it is meant to go. It is zero for "as soon as can be".
	LeaveBy time.Time `json:"leaveBy,omitzero"`
	// DueAt is when its drain was first due, or when the attempt was called off.
	DueAt time.Time `json:"dueAt,omitzero"`
	// Failure says why a successor failed, or why the attempt was called off.
	Failure string `json:"failure,omitempty"`
	// Parked is true once an attempt was called off. It then holds neither its successors nor a place in the budget.
	Parked bool `json:"parked,omitempty"`
	// Setbacks counts the attempts that wasted a server. No other is bought before RetryAt.
	Setbacks int       `json:"setbacks,omitempty"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
}

// Active reports a replacement that is under way.
func (r Replacement) Active() bool {
	return r.Reason != "" && !r.Parked
}

// ActiveFor reports a replacement that is under way for this reason.
func (r Replacement) ActiveFor(reason v1alpha1.ReplaceReason) bool {
	return r.Active() && r.Reason == reason
}

// Stop is the last failure of a server that was bought to replace another.
type Stop struct {
	// Config is the fingerprint of the pool's settings under which it failed.
	Config string    `json:"config"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// ClusterVersion is the API server's version, such as 1.37.2, and when that was first seen.
type ClusterVersion struct {
	Version string    `json:"version"`
	Since   time.Time `json:"since"`
}

// SetRequest replaces what is known of the request for a server. The zero value ends it.
func (r *Record) SetRequest(server int, request Request) {
	delete(r.Requests, server)
	if !request.Since.IsZero() {
		r.Requests[server] = request
	}
	r.Touch()
}

// SetReplacement replaces what is known of a server's replacement. The zero value ends it.
func (r *Record) SetReplacement(server int, replacement Replacement) {
	delete(r.Replacements, server)
	if replacement.Reason != "" {
		r.Replacements[server] = replacement
	}
	r.Touch()
}

// FailSuccessor notes that an order's server has failed, if it was bought to replace another. The order may be nil.
func (r *Record) FailSuccessor(order *Order, reason string, now time.Time) {
	for server, replacement := range r.Replacements {
		if order != nil && replacement.Active() && slices.Contains(replacement.Successors, order.ID) {
			replacement.Failure = reason
			r.SetReplacement(server, replacement)
			r.Stops[order.Pool] = Stop{Config: order.Config, Reason: reason, At: now}
		}
	}
}

// NoteJoinTime keeps how long an order took to become a Ready node, unless some of that time went unwatched.
func (r *Record) NoteJoinTime(order *Order, took time.Duration) {
	if order.Unwatched > 0 || order.Unproven {
		return
	}
	times := append(slices.Clone(r.JoinTimes[order.Pool]), took.Round(time.Second))
	r.JoinTimes[order.Pool] = times[max(0, len(times)-joinsKept):]
	r.Touch()
}

// SetClusterVersion notes the API server's version.
func (r *Record) SetClusterVersion(version string, now time.Time) {
	if version != r.ClusterVersion.Version {
		r.ClusterVersion = ClusterVersion{Version: version, Since: now}
		r.Touch()
	}
}
