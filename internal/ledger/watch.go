package ledger

import (
	"maps"
	"time"
)

const (
	// maxGap is the longest pause between two looks at the cluster that still counts as watching it.
	maxGap = 2 * time.Minute
	// While a clock runs, WatchedAt is saved this often. After a crash, the time since the last save counts as unwatched.
	orderHeartbeat, silenceHeartbeat = time.Minute, 10 * time.Minute
	// droppedFor is how long a dropped order is remembered.
	droppedFor = 24 * time.Hour
)

// Silence follows a joined server whose node is NotReady or missing.
type Silence struct {
	Since time.Time `json:"since"`
	// Unwatched is the part of the time since then in which no leader could look. It does not count against the server.
	Unwatched time.Duration `json:"unwatched,omitempty"`
	// Pods counts the pods that were on the node at the last look.
	Pods int `json:"pods,omitempty"`
	// Blocker says what on it would have stopped a drain.
	Blocker string `json:"blocker,omitempty"`
	// Final means that the cluster no longer shows what is on the machine, so the Blocker stays until the node is Ready.
	Final bool `json:"final,omitempty"`
	// LeftEmpty means that its Node was seen to be empty when it was deleted.
	LeftEmpty bool `json:"leftEmpty,omitempty"`
	// RebootedAt is when its one reboot was decided on.
	RebootedAt time.Time `json:"rebootedAt,omitzero"`
}

// Hold says why a server is kept though it is not seen to do any work.
type Hold struct {
	Reason string    `json:"reason"`
	Detail string    `json:"detail"`
	Since  time.Time `json:"since"`
}

// Watch notes a look at the cluster. If the last one was long ago, it stops all clocks for that time, and returns true.
func (r *Record) Watch(now time.Time) (gap bool) {
	last := r.WatchedAt
	r.WatchedAt = now
	crossed := func(period time.Duration) bool { return !now.Truncate(period).Equal(last.Truncate(period)) }
	if (len(r.Orders) > 0 && crossed(orderHeartbeat)) || (len(r.Silences) > 0 && crossed(silenceHeartbeat)) {
		r.Touch()
	}
	maps.DeleteFunc(r.Dropped, func(_ string, at time.Time) bool { return now.Sub(at) > droppedFor })
	r.expireFailures(now)
	if now.Sub(last) <= maxGap {
		return false
	}
	for _, o := range r.Orders {
		o.Unwatched += min(now.Sub(last), now.Sub(o.Placed))
	}
	for id, silence := range r.Silences {
		silence.Unwatched += now.Sub(last)
		r.Silences[id] = silence
	}
	return true
}

// SetSilence replaces what is known of a server's silence. The zero value ends it.
func (r *Record) SetSilence(server int, silence Silence) {
	delete(r.Silences, server)
	if !silence.Since.IsZero() {
		r.Silences[server] = silence
	}
	r.Touch()
}

// SetCordon notes when someone else's cordon on a server's node was first seen. The zero time ends it.
func (r *Record) SetCordon(server int, since time.Time) {
	delete(r.Cordons, server)
	if !since.IsZero() {
		r.Cordons[server] = since
	}
	r.Touch()
}

// SetHolds replaces all holds.
func (r *Record) SetHolds(holds map[int]Hold) {
	if !maps.Equal(holds, r.Holds) {
		r.Holds = holds
		r.Touch()
	}
}

// Drop closes an order that seems to have no server, and remembers it in case one shows up after all.
func (r *Record) Drop(o *Order) {
	r.Close(o)
	if !o.Unproven && len(r.Dropped) < MaxOpenOrders {
		r.Dropped[o.ID] = o.Placed
	}
}

// Prove ends the doubt about a server's order, if a write of its tags was all that was lacking.
func (r *Record) Prove(server int) {
	if o := r.OrderOf(server); o != nil && o.Provable {
		o.Unproven = false
		o.Provable = false
		r.Touch()
	}
}
