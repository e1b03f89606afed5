// Package lifecycle decides about one server: where it stands, what to do with it next, and whether it may be deleted.
// Every function is pure. The fleet gathers the facts and carries out the actions.
//
// A server is deleted only on proof. That its node is missing, silent, cordoned or has no pod right now is none.
package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/profile"
)

// NodeGrace is how long a node may be NotReady or missing and still count as capacity.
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
	Pool  *pool.Pool
	Times Times

	// Node is nil if it has none now. JoinedAs is the name of its node, if it has ever had one.
	Node     *corev1.Node
	JoinedAs string
	// Started is true once the node of an open order can take pods.
	Started bool
	// Suspects are nodes that nothing identifies and that may be this server's.
	Suspects     []*corev1.Node
	ControlPlane bool

	// These are as last recorded, or zero.
	Young       ledger.Young
	LastHour    ledger.LastHour
	Silence     ledger.Silence
	CordonedAt  time.Time
	Hold        ledger.Hold
	Request     ledger.Request
	Replacement ledger.Replacement

	// Unlisted is true once listings are no longer expected to have the order's server.
	Unlisted bool
	// Dropped is true if its order tag names an order of this record that was thought to have no server.
	Dropped bool
	// Inherited is true if it was made before this process took over, so a lost or restored record may have ordered it.
	Inherited bool
	// Forced is true if a person is deleting it with a command, whatever runs on it.
	Forced bool
	// ObjectAnnotation is the value of the replace annotation on its CherryServer.
	ObjectAnnotation string
}

// Times are how long a pool waits for its servers.
type Times struct {
	// Provision runs from the order until the node can take pods.
	Provision time.Duration
	// Startup is the least that a node gets for that from its registration.
	Startup time.Duration
	// Unready is how long a silent server stays.
	Unready time.Duration
}

// Usage is what a server is being used for. It is dear to work out, so it is apart from Machine.
type Usage struct {
	// Pods are those that a drain would have to move, on every Node that might be the server's.
	Pods []*corev1.Pod
	// Volume names one whose data would be lost with the server.
	Volume string
	// OtherNodes names the Nodes beside its own that might be the server's, and that are Ready or have pods.
	OtherNodes []string

	// DrainBlocker says what would stop the drain of a node that is not Ready.
	DrainBlocker string
	// PodVanishedAt is when a pod last left a node that is not Ready, with no sign that it had been stopped.
	PodVanishedAt time.Time
}

// Env is what a decision needs to know beyond the server itself.
type Env struct {
	Now time.Time
	// LeaderSince is when this process took over. BlindUntil is when it last got the cluster back after an outage.
	LeaderSince, BlindUntil time.Time
	// Blind is true while the cluster cannot be reached, so that its cache may be out of date.
	Blind bool
	// ListedAt is when the last good listing began.
	ListedAt time.Time
	// ListingCurrent is true if that was recent and none has failed since.
	ListingCurrent bool
	// APIDown is true while listings fail.
	APIDown           bool
	ScaleDownDisabled bool
	// ObjectsUnread is true until the annotations of the CherryServers are known.
	ObjectsUnread bool
	// RequestsMayBeOld is true at the first look with a record that has lost them. One may date from when its server worked.
	RequestsMayBeOld bool

	// Usage and Census are asked only about servers that may be deleted.
	Usage  func(Machine) Usage
	Census func(pool string) Census
	// Profile is what is expected of a new node.
	Profile func(Machine) profile.Profile
	// KnowsShape reports whether a node of this pool and plan has been seen.
	KnowsShape func(pool, plan string) bool
}

// WatchingSince is the start of this process's unbroken sight of the cluster.
func (e Env) WatchingSince() time.Time {
	return latest(e.LeaderSince, e.BlindUntil)
}

// catchingUp reports that the cache may be showing, all at once, what happened during an outage.
func (e Env) catchingUp() bool {
	return e.Blind || e.Now.Sub(e.BlindUntil) < NodeGrace
}

// canJudge reports that both Cherry and the cluster are in sight. A verdict against a server needs both.
func (e Env) canJudge() bool {
	return e.ListingCurrent && !e.Blind
}

// Deadline is when an order's server must have joined. Time in which nobody could watch does not count.
func (m Machine) Deadline() time.Time {
	deadline := withinPaidHour(m.Order.Placed, m.Order.Placed.Add(m.Times.Provision+m.Order.Unwatched))
	if m.Node != nil {
		return latest(deadline, m.Node.CreationTimestamp.Add(m.Times.Startup))
	}
	return deadline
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
	return offering.Offering{Key: offering.KeyOf(&m.Server.Server), Hardware: m.Server.Hardware}.NodeLabels(m.Pool)
}

// KeepsVolumes reports whether a local volume keeps the server. A person who names the server gives its volumes up.
func (m Machine) KeepsVolumes() bool {
	return !m.Request.Named && (m.Pool == nil || !m.Pool.DeleteLocalVolumes)
}

func (m Machine) volume() string {
	if !m.KeepsVolumes() {
		return ""
	}
	return m.Server.Volume
}

func (m Machine) overdue(now time.Time) bool {
	return m.Order != nil && now.After(m.Deadline())
}

func (m Machine) nodeIsReady() bool {
	return m.Node != nil && nodestate.IsReady(m.Node)
}
