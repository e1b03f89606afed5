// Package lifecycle decides about one server: where it stands, what to do with it next, and whether it may be deleted.
// Every function is pure. The fleet gathers the facts and carries out the actions.
package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// NodeGrace is how long a Node object may be missing, or lack its labels, without consequence.
const NodeGrace = 5 * time.Minute

// Machine is all that is known of a server, or of an order that has no server yet. It must not be changed through its pointers.
type Machine struct {
	// Server is nil for an order that no reply or listing has shown.
	Server *inventory.Server
	// Order is its open order, and Release the decision to delete it. Either may be nil.
	Order   *ledger.Order
	Release *ledger.Release

	// Ours is true if its tags or its order say so. PoolName is the pool that they name.
	Ours     bool
	PoolName string
	// Pool is nil if no configured pool has that name.
	Pool *pool.Pool
	// ProvisionTime is how long it has to join.
	ProvisionTime time.Duration

	// Node is nil if it has none now. JoinedAs is the name of its node, if it has ever had one.
	Node     *corev1.Node
	JoinedAs string
	// Started is true once the node of an open order can take pods.
	Started bool
	// LacksMetadata is true while that node has yet to get labels or taints from us.
	LacksMetadata bool
	// Suspect is a node that nothing identifies and that may be this server's.
	Suspect      *corev1.Node
	ControlPlane bool
	// Unlisted is true once listings are no longer expected to have the order's server.
	Unlisted bool
	// Requested is true if a person has asked for its delete, whatever runs on it.
	Requested bool
}

// Usage is what a server is being used for. It is dear to work out, so it is apart from Machine.
type Usage struct {
	// Pods are those that a drain would have to move.
	Pods []*corev1.Pod
}

// ID is the server's id, or 0 for an order that has none.
func (m Machine) ID() int {
	if m.Server != nil {
		return m.Server.ID
	}
	return m.Order.Server
}

// Deadline is when an order's server must have joined.
func (m Machine) Deadline() time.Time {
	return m.Order.Placed.Add(m.ProvisionTime)
}

// Protection says why a server of ours is never drained or deleted, or is empty.
func (m Machine) Protection() string {
	switch {
	case m.Server.Prepaid:
		return "it is on a prepaid term"
	case m.ControlPlane:
		return "it runs the control plane"
	}
	return ""
}

// PromisedLabels returns the labels that the core was told the server's node would have.
func (m Machine) PromisedLabels() map[string]string {
	return offering.Offering{Key: offering.KeyOf(&m.Server.Server), Hardware: m.Server.Hardware}.Labels(m.Pool)
}

func (m Machine) overdue(now time.Time) bool {
	return m.Order != nil && now.After(m.Deadline())
}

func (m Machine) nodeAge(now time.Time) time.Duration {
	return now.Sub(m.Node.CreationTimestamp.Time)
}
