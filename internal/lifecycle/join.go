package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
)

const (
	// An order with no reply was not placed once settleListings trusted listings, and settleTime, have passed without it.
	// That is the request's own time-out and three minutes for listings to lag.
	settleTime     = 5 * time.Minute
	settleListings = 3
	// A request over the rate limit is most likely turned away before anything is done. Its order is settled within a minute.
	throttledSettleTime = 35 * time.Second
	// markPatience is how long a node's pods wait while the API refuses the tag that marks its join.
	markPatience = time.Minute
	// markAge is the age up to which a server's join is marked. No restored record is likely to await an older one.
	markAge = 48 * time.Hour
)

// NeverReady is the reason for giving up on a server whose node joined and did not start.
const NeverReady = "its node never became Ready, with its devices and without start-up taints"

// settleOrder closes an order once it is clear that no server came of it.
func settleOrder(m Machine, env Env) []Action {
	order := m.Order
	if m.Unlisted && m.Server == nil && m.overdue(env.Now) {
		return do(CloseOrder)
	}
	if order.Server != 0 || order.Sending || !env.ListingCurrent {
		return nil
	}
	if order.Throttled && env.ListedAt.Sub(order.Answered) > throttledSettleTime {
		return do(DropOrder)
	}
	// Listings that always leave something out must not hold an order for good.
	enoughListings := order.Misses >= settleListings || m.overdue(env.Now.Add(-settleTime))
	if enoughListings && env.ListedAt.Sub(order.Answered) > settleTime {
		return do(DropOrder)
	}
	return nil
}

// awaitJoin follows a server that has no node yet. Only an order that this record made is ever given up.
func awaitJoin(m Machine, env Env) []Action {
	switch {
	case m.Order == nil:
		return do(Adopt)
	case !m.overdue(env.Now):
		return nil
	case m.Order.Unproven && !m.Order.Provable:
		return do(CloseOrder)
	// After a start or an outage, a node that joined unobserved gets time to show up, and an order gets time to be proved.
	case m.Order.Placed.Before(env.WatchingSince()) && env.Now.Sub(env.WatchingSince()) < NodeGrace:
		return nil
	case m.Order.Unproven:
		return do(CloseOrder)
	}
	kind := ledger.NotDeployed
	if m.Server.Stage == cherry.Running {
		kind = ledger.NotJoined
	}
	return giveUp(m, kind, fmt.Sprintf("it did not join within %s", m.Times.Provision))
}

// awaitStart gives up on a node that cannot take pods by its deadline, if it is known to be empty.
// Any other such node is no longer waited for, and is from then on treated as every other.
func awaitStart(m Machine, env Env) []Action {
	if !m.overdue(env.Now) || env.catchingUp() || (m.Node != nil && nodestate.IsGated(m.Node)) {
		return nil
	}
	mayGo := m.Node != nil && m.podsAreKnown(env) && !m.scaleDownIsOff(env) && CheckDelete(m, env) == nil
	if mayGo {
		return giveUp(m, ledger.NotJoined, NeverReady)
	}
	return []Action{Change{Kind: CountFailure, Failure: ledger.NotJoined, Reason: NeverReady}, Change{Kind: CloseOrder}}
}

// podsAreKnown reports that a starting node runs nothing that the cluster does not show.
// Either its kubelet is in touch, or it has been watched since its order and no pod has left it.
func (m Machine) podsAreKnown(env Env) bool {
	watched := !m.Order.Unproven && m.Order.Unwatched == 0 && m.Order.Placed.After(env.WatchingSince())
	return nodestate.KubeletIsAlive(m.Node) || (watched && env.Usage(m).PodVanishedAt.IsZero())
}

// prepareNode gives a node what only the autoscaler can give it.
func prepareNode(m Machine, env Env) []Action {
	var actions []Action
	if m.needsMark(env) {
		actions = append(actions, MarkJoin)
	}
	if m.needsProviderID() {
		actions = append(actions, SetProviderID)
	}
	switch {
	case m.Node != nil && m.Order != nil && m.Pool != nil && m.Order.Labeled != m.Node.UID:
		actions = append(actions, AddMetadata)
	case m.isGated() && m.mayTakePods(env):
		actions = append(actions, LiftGate)
	}
	return actions
}

// needsMark reports a join that is not on the server yet. There it outlasts a restore of etcd, and other clusters see it.
func (m Machine) needsMark(env Env) bool {
	server := m.Server
	wanted := m.MarkValue() != "" || (m.Order != nil && m.Order.Provable)
	awaited := m.Order != nil || (server.OrderID != "" && env.Now.Sub(server.Created) < markAge)
	due := !server.Mark.InFlight && !env.Now.Before(server.Mark.RetryAt) && !env.APIDown
	return wanted && awaited && server.Tagged && server.JoinMark == "" && due
}

// MarkValue is the join mark that the server should have, or is empty. Writing no mark tests whether one could be written.
func (m Machine) MarkValue() string {
	switch {
	case m.JoinedAs != "":
		return pool.Joined
	case m.Order != nil && len(m.Suspects) > 0 && m.Server.Stage == cherry.Running:
		return pool.MaybeJoined
	}
	return ""
}

// needsProviderID reports a kubeadm node that lacks one. It cannot be changed once set, so an address alone is too little.
func (m Machine) needsProviderID() bool {
	if m.Node == nil || m.Node.Spec.ProviderID != "" || m.Pool == nil || m.Pool.Bootstrap.Kubeadm == nil {
		return false
	}
	// A node under another name must have registered with the taint that only our user data sets, and have no rival.
	undisputed := nodestate.IsGated(m.Node) && len(m.Server.Others) == 0 && m.Server.Stage == cherry.Running
	return m.Server.Evidence == nodematch.ByHostname || undisputed
}

func (m Machine) isGated() bool {
	return (m.Node != nil && nodestate.IsGated(m.Node)) || slices.ContainsFunc(m.Suspects, nodestate.IsGated)
}

// mayTakePods reports that Cherry is done with the server, which may reboot and change its address before that,
// and that its join is marked. So a server with no mark has never run a pod. Neither is waited for past the deadline.
func (m Machine) mayTakePods(env Env) bool {
	if m.Order == nil || (m.overdue(env.Now) && env.ListingCurrent) {
		return true
	}
	refusedSince := m.Server.Mark.FailingSince
	refused := !refusedSince.IsZero() && env.ListingCurrent && env.ListedAt.Sub(refusedSince) > markPatience
	return m.Server.Stage == cherry.Running && (m.Server.JoinMark != "" || refused)
}

// completeOrder closes the order of a node that can take pods. Until then the node may need its token.
func completeOrder(m Machine, env Env) []Action {
	switch {
	case m.Order == nil && !env.KnowsShape(m.PoolName, m.Server.Plan):
		return do(LearnShape)
	case m.Order == nil:
		return nil
	case m.overdue(env.Now) || (m.Order.Labeled == m.Node.UID && m.Server.EverTagged && m.mayTakePods(env)):
		return do(LearnShape, CompleteOrder)
	}
	return nil
}
