package lifecycle

import (
	"time"

	"cherry-autoscaler/internal/ledger"
)

// Action is one thing to do about a server. It is a Change or a Call.
type Action interface {
	isAction()
}

// Change is an action on the record or the inventory. The fleet makes it at once, under its lock.
type Change struct {
	Kind ChangeKind
	// Reason is for people.
	Reason string
	// Failure is for CountFailure, Silence for SetSilence, Request for SetRequest, and At for SetCordon.
	Failure ledger.FailureKind
	Silence ledger.Silence
	Request ledger.Request
	At      time.Time
}

// ChangeKind says what a Change does.
type ChangeKind int

// The changes.
const (
	// CloseOrder stops following an order. One with no joined server is remembered, in case that shows up.
	CloseOrder ChangeKind = iota
	// DropOrder closes an order that was not placed, and rests its offering.
	DropOrder
	// CompleteOrder closes the order of a server that has joined.
	CompleteOrder
	// Adopt opens an order for a young server that has none, so that it is waited for.
	Adopt
	// SetSilence and SetCordon record what is known of a silent or cordoned node. The zero value ends it.
	SetSilence
	SetCordon
	// SetRequest records a person's request to replace the server. The zero value ends it.
	SetRequest
	// LearnShape keeps the size of the server's node.
	LearnShape
	// Settle stops waiting for a new node to become what its template promised.
	Settle
	// EndProbation notes that a young server has lasted.
	EndProbation
	// CountFailure counts the server against its offering.
	CountFailure
	// GiveUp decides to delete a server that failed.
	GiveUp
	// GiveBack decides to delete a server that is not wanted.
	GiveBack
	// LetGo decides to delete a kept server that a person has named.
	LetGo
	// Reclaim decides to drain a server that Cherry is taking back.
	Reclaim
	// NoteVanished reports a joined server that has gone without notice.
	NoteVanished
	// ResendDelete forgets that a delete was accepted, because it had no effect.
	ResendDelete
	// Disown reports and forgets a server that is no longer ours.
	Disown
	// Forget drops all that is recorded of a gone server.
	Forget
)

// Call is an action on the cluster or on Cherry. The fleet makes it without its lock. One that fails comes up again.
type Call int

// The calls.
const (
	// AddMetadata gives a new node the labels and taints that its user data left out.
	AddMetadata Call = iota
	// MarkJoin tags the server as joined.
	MarkJoin
	// SetProviderID gives the node the server's provider id.
	SetProviderID
	// LiftGate lets pods onto the node, or onto the suspects.
	LiftGate
	// Cordon keeps pods off the node.
	Cordon
	// Uncordon lifts our cordon.
	Uncordon
	// CancelRelease lifts our cordon, and then calls the delete off.
	CancelRelease
	// Drain cordons the node and evicts its pods.
	Drain
	// Reboot restarts a silent server.
	Reboot
	// DeleteServer gives the server back, if CheckDelete still allows it.
	DeleteServer
	// DeleteNode removes the Node of a gone server.
	DeleteNode
)

func (Change) isAction() {}
func (Call) isAction()   {}

// do makes the actions for changes that need no reason.
func do(kinds ...ChangeKind) []Action {
	actions := make([]Action, len(kinds))
	for i, kind := range kinds {
		actions[i] = Change{Kind: kind}
	}
	return actions
}

// giveUp makes the actions for a failed server. One of this record's own orders counts against its offering.
func giveUp(m Machine, kind ledger.FailureKind, reason string) []Action {
	actions := []Action{Change{Kind: GiveUp, Reason: reason}}
	if m.Order != nil && !m.Order.Unproven {
		actions = append(actions, Change{Kind: CountFailure, Failure: kind, Reason: reason})
	}
	return actions
}

// endedByCherry is the kind of failure of a server that went before it joined. For a spot server that is a reclaim.
func endedByCherry(order *ledger.Order) ledger.FailureKind {
	if order.IsSpot() {
		return ledger.Lost
	}
	return ledger.NotDeployed
}
