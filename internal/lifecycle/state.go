package lifecycle

import (
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/pool"
)

// State is where a server stands. It is worked out from the facts each time, and never stored.
type State int

// The states. docs/explanation/architecture.md has a diagram.
const (
	// Ordering is an order that is queued or being sent.
	Ordering State = iota
	// Unconfirmed is an order whose outcome is unknown.
	Unconfirmed
	// Withdrawn is such an order that is no longer wanted.
	Withdrawn

	// Deploying is a server that Cherry is installing.
	Deploying
	// Booting is a server that runs and has no node yet.
	Booting
	// Starting is a server whose new node cannot take pods yet.
	Starting
	// Running is a server whose node is Ready.
	Running
	// Unready is a server whose node has just turned NotReady.
	Unready
	// Silent is a server whose node has stayed NotReady.
	Silent
	// NodeAbsent is a server whose Node object has just gone, and may come back.
	NodeAbsent
	// NodeLost is a server whose Node object has stayed away.
	NodeLost

	// DeployFailed is a server that Cherry could not install.
	DeployFailed
	// Unwanted is a server of an all-or-nothing scale-up that fell short.
	Unwanted
	// Terminating is a server that Cherry is ending, though we did not ask.
	Terminating
	// Releasing is a server that is being given back because it is not needed, or a person has asked.
	Releasing
	// GivenUp is a server that is being given back because it failed.
	GivenUp
	// Reclaiming is a server that Cherry is taking back, and whose node is being drained.
	Reclaiming
	// Gone is a server that no longer exists.
	Gone

	// Protected is a server that is prepaid or runs the control plane.
	Protected
	// Unjoined is a server with no node here that may be working elsewhere.
	Unjoined
	// Unidentified is an overdue server that may own a node which nothing identifies.
	Unidentified
	// Orphaned is a server whose tag names no configured pool.
	Orphaned
	// Foreign is a server that is not ours, or no longer.
	Foreign
	// Unreadable is a server of which only the id is known.
	Unreadable
)

// Classify is the only place that works out a server's state.
func Classify(m Machine, now time.Time) State {
	switch {
	case m.Server == nil || m.Server.Unknown():
		return classifyOrder(m.Order)
	case m.Server.Gone():
		return Gone
	case !m.Ours || m.neverTagged():
		return Foreign
	case m.Release != nil:
		return classifyRelease(m.Release.Kind)
	}
	return classifyOurs(m, now)
}

// neverTagged reports an order's server that still lacks our tags at its deadline. It may be someone else's of the same name.
func (m Machine) neverTagged() bool {
	return !m.Server.EverTagged && m.overdue(m.Server.SeenAt)
}

func classifyOrder(order *ledger.Order) State {
	switch {
	case order == nil:
		return Unreadable
	case order.Unwanted:
		return Withdrawn
	case order.Sending:
		return Ordering
	}
	return Unconfirmed
}

func classifyRelease(kind ledger.ReleaseKind) State {
	switch kind {
	case ledger.Failed:
		return GivenUp
	case ledger.Reclaimed:
		return Reclaiming
	case ledger.Unneeded, ledger.Requested:
	}
	return Releasing
}

func classifyOurs(m Machine, now time.Time) State {
	switch {
	case m.Server.Ending():
		return Terminating
	case m.Pool == nil:
		return Orphaned
	case m.Protection() != "":
		return Protected
	case m.Order != nil && m.Order.Unwanted:
		return Unwanted
	case m.Node == nil:
		return classifyWithoutNode(m, now)
	case m.Order != nil && !m.Started:
		return Starting
	case m.nodeIsReady():
		return Running
	case m.IsSilent(now):
		return Silent
	}
	return Unready
}

func classifyWithoutNode(m Machine, now time.Time) State {
	switch {
	case m.IsSilent(now):
		return NodeLost
	case m.JoinedAs != "":
		return NodeAbsent
	case m.joinedElsewhere():
		return Unjoined
	case m.Server.Stage == cherry.Failed:
		return DeployFailed
	case m.Order == nil && !m.adoptable(now):
		return Unjoined
	case m.overdue(now) && len(m.Suspects) > 0:
		return Unidentified
	case m.Server.Stage == cherry.Running:
		return Booting
	}
	return Deploying
}

// joinedElsewhere reports a server that is marked as joined, and that this cluster has never seen a node of.
// One that was marked for a suspect is waited for until its deadline.
func (m Machine) joinedElsewhere() bool {
	awaited := m.Order != nil && m.Server.JoinMark == pool.MaybeJoined && len(m.Suspects) > 0
	return m.Server.JoinMark != "" && !awaited
}

// adoptable reports a server with no order that is probably on its way here: from the in-tree provider,
// or from an order that the record has lost. An unknown order from this process's own time is another cluster's.
func (m Machine) adoptable(now time.Time) bool {
	young := now.Sub(m.Server.Created) < m.Times.Provision
	return m.Dropped || (young && (m.Server.OrderID == "" || m.Inherited))
}
