package lifecycle

import (
	"fmt"

	"cherry-autoscaler/internal/nodestate"
)

// Phase is a state as users see it.
type Phase string

// The phases. docs/reference/servers.md explains them.
const (
	PhaseOrdering    Phase = "Ordering"
	PhaseUnconfirmed Phase = "Unconfirmed"
	PhaseDeploying   Phase = "Deploying"
	PhaseJoining     Phase = "Joining"
	PhaseReady       Phase = "Ready"
	PhaseNotReady    Phase = "NotReady"
	PhaseNodeMissing Phase = "NodeMissing"
	PhaseFailed      Phase = "Failed"
	PhaseReclaimed   Phase = "Reclaimed"
	PhaseDeleting    Phase = "Deleting"
	PhaseKept        Phase = "Kept"
	PhaseUnjoined    Phase = "Unjoined"
	PhaseOrphaned    Phase = "Orphaned"
)

// Phases lists them all.
var Phases = []Phase{
	PhaseOrdering, PhaseUnconfirmed, PhaseDeploying, PhaseJoining, PhaseReady, PhaseNotReady, PhaseNodeMissing,
	PhaseFailed, PhaseReclaimed, PhaseDeleting, PhaseKept, PhaseUnjoined, PhaseOrphaned,
}

// Arriving reports a server on its way in.
func (p Phase) Arriving() bool {
	return p == PhaseOrdering || p == PhaseUnconfirmed || p == PhaseDeploying || p == PhaseJoining
}

// Leaving reports a server on its way out.
func (p Phase) Leaving() bool {
	return p == PhaseFailed || p == PhaseReclaimed || p == PhaseDeleting
}

// traits gives each state's phase, and whether a server in it counts as capacity.
var traits = [...]struct {
	phase    Phase
	capacity bool
}{
	Ordering:     {PhaseOrdering, true},
	Unconfirmed:  {PhaseUnconfirmed, true},
	Withdrawn:    {PhaseDeleting, false},
	Deploying:    {PhaseDeploying, true},
	Booting:      {PhaseJoining, true},
	Starting:     {PhaseJoining, true},
	Running:      {PhaseReady, true},
	Unready:      {PhaseNotReady, true},
	Silent:       {PhaseNotReady, false},
	NodeAbsent:   {PhaseNodeMissing, true},
	NodeLost:     {PhaseNodeMissing, false},
	DeployFailed: {PhaseFailed, false},
	Unwanted:     {PhaseDeleting, false},
	Terminating:  {PhaseDeleting, false},
	Releasing:    {PhaseDeleting, false},
	GivenUp:      {PhaseFailed, false},
	Reclaiming:   {PhaseReclaimed, false},
	Gone:         {PhaseDeleting, false},
	Protected:    {PhaseKept, false},
	Unjoined:     {PhaseUnjoined, false},
	Unidentified: {PhaseUnjoined, false},
	Orphaned:     {PhaseOrphaned, false},
	Foreign:      {},
	Unreadable:   {},
}

// Phase is empty for a server that users are not shown.
func (s State) Phase() Phase {
	return traits[s].phase
}

// IsCapacity reports whether the server counts towards its node group's size, so that no other is bought in its place.
func (s State) IsCapacity() bool {
	return traits[s].capacity
}

const failedDeployment = "Cherry reports a failed deployment"

// Explain says why a server is in its state, where that needs saying.
func Explain(m Machine, state State) string {
	switch state {
	case Unconfirmed:
		return "its outcome is unknown, so it counts as placed until listings settle it"
	case Withdrawn:
		return "it is given back if it was placed"
	case Starting:
		return explainStart(m)
	case Unready:
		return fmt.Sprintf("its node is not Ready; after %.0f minutes of that it no longer counts, and another server may be bought", NodeGrace.Minutes())
	case NodeAbsent, NodeLost:
		return "Node " + m.JoinedAs + " is missing"
	case DeployFailed:
		return failedDeployment
	case Releasing, GivenUp, Reclaiming:
		if refusal := m.Server.Delete.Refusal; refusal != "" {
			return m.Release.Reason + "; the delete is being retried: " + refusal
		}
		return m.Release.Reason
	case Protected:
		return m.Protection()
	default:
	}
	return ""
}

func explainStart(m Machine) string {
	for _, taint := range m.Node.Spec.Taints {
		if nodestate.IsReady(m.Node) && m.Pool.IsStartupTaint(taint.Key) {
			return "its node still has the start-up taint " + taint.Key
		}
	}
	return "its node has registered, and is not yet Ready with all of its devices"
}
