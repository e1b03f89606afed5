package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"cherry-autoscaler/internal/nodestate"
)

const (
	// An order with no reply was not placed once settleListings trusted listings, and settleTime, have passed without it.
	// That is the request's own time-out and three minutes for listings to lag.
	settleTime     = 5 * time.Minute
	settleListings = 3
	// nodeLostLimit is how long a joined server may be without a Node before it counts as leaked.
	nodeLostLimit = time.Hour
	// spotNotice is how near a termination date must be to mean that a spot server is being taken back.
	spotNotice = 15 * time.Minute
)

// NeverReady is the reason for giving up on a server whose node joined and did not start.
const NeverReady = "its node never became Ready, with its GPUs and without start-up taints"

// Env is what a decision needs to know beyond the server itself.
type Env struct {
	Now time.Time
	// LeaderSince is when this process took over.
	LeaderSince time.Time
	// ListedAt is when the last good listing began.
	ListedAt time.Time
	// ListingCurrent is true if that was recent and none has failed since. A verdict against a server needs it.
	ListingCurrent bool
	// APIDown is true while listings fail.
	APIDown bool
	// Usage is asked only about servers that may be deleted.
	Usage func(Machine) Usage
	// KnowsShape reports whether a node of this pool and plan has been seen.
	KnowsShape func(pool, plan string) bool
}

// Step returns what to do next about a server. After a Change, the fleet asks again.
func Step(m Machine, env Env) []Action {
	switch state := Classify(m, env.Now); state {
	case Ordering, Unreadable:
		return nil
	case Unconfirmed, Withdrawn:
		return settleOrder(m, env)
	case Deploying, Booting, Starting, Running, Unready, NodeAbsent, NodeLost, DeployFailed, Unwanted, Unjoined, Unidentified:
		return slices.Concat(liftStrayCordon(m), followNode(m, state, env), verdict(m, state, env))
	case Terminating:
		return followTermination(m, env)
	case Releasing, GivenUp, Reclaiming:
		return continueRelease(m, state, env)
	case Protected, Orphaned:
		return slices.Concat(liftStrayCordon(m), leaveAlone(m, env))
	case Foreign:
		return disown(m)
	case Gone:
		return finalize(m, env)
	}
	return nil
}

// settleOrder closes an order once it is clear that no server came of it.
func settleOrder(m Machine, env Env) []Action {
	order := m.Order
	if m.Unlisted && m.Server == nil && m.overdue(env.Now) {
		return do(CloseOrder)
	}
	if order.Server != 0 || order.Sending || !env.ListingCurrent {
		return nil
	}
	// Listings that always leave something out must not hold an order for good.
	enoughListings := order.Misses >= settleListings || m.overdue(env.Now.Add(-settleTime))
	if enoughListings && env.ListedAt.Sub(order.Answered) > settleTime {
		return do(DropOrder)
	}
	return nil
}

// followNode prepares a new node, and completes its order once it can take pods.
func followNode(m Machine, state State, env Env) []Action {
	switch {
	case m.Node == nil:
		return nil
	case m.Order == nil && state == Running && !env.KnowsShape(m.PoolName, m.Server.Plan):
		return do(LearnShape)
	case m.Order == nil:
		return nil
	case state == Running && m.readyToComplete(env.Now):
		return do(LearnShape, CompleteOrder)
	case m.Order.Token != "":
		return do(RevokeToken)
	}
	return []Action{AddMetadata}
}

// readyToComplete waits a while for the node's labels and the server's tags.
func (m Machine) readyToComplete(now time.Time) bool {
	waitsForMetadata := m.LacksMetadata && m.nodeAge(now) < NodeGrace
	waitsForTags := !m.Server.EverTagged && !m.overdue(now)
	return !waitsForMetadata && !waitsForTags
}

// verdict decides whether a pool's server must go. One with a working node is left to the core.
func verdict(m Machine, state State, env Env) []Action {
	switch {
	case !env.ListingCurrent:
		return nil
	case m.hasSpotNotice(env.Now):
		return do(Reclaim)
	case state == Unwanted:
		return []Action{Change{Kind: GiveBack, Reason: "its all-or-nothing scale-up fell short"}}
	case state == DeployFailed:
		return giveUp(m, failedDeployment, true)
	case state == Deploying || state == Booting:
		return awaitJoin(m, env)
	case state == Starting:
		return awaitStart(m, env)
	case state == NodeLost && !m.Pool.Paused && env.Now.Sub(m.Server.NodeLostAt) > nodeLostLimit:
		return giveUp(m, fmt.Sprintf("its Node has been missing for %s", nodeLostLimit), false)
	}
	return nil
}

func (m Machine) hasSpotNotice(now time.Time) bool {
	return m.Server.Spot && !m.Server.Termination.IsZero() && m.Server.Termination.Sub(now) < spotNotice
}

func awaitJoin(m Machine, env Env) []Action {
	if m.Order == nil {
		// It is the in-tree provider's, or its order was thought not to have been placed.
		return do(Adopt)
	}
	// After a start, a node that joined unobserved gets time to show up again.
	watched := m.Order.Placed.After(env.LeaderSince) || env.Now.Sub(env.LeaderSince) > NodeGrace
	if watched && m.overdue(env.Now) {
		return giveUp(m, fmt.Sprintf("it did not join within %s", m.ProvisionTime), true)
	}
	return nil
}

// awaitStart ends what the core would not: it stops altogether when many nodes are unready,
// as a large scale-up with a broken network plugin leaves them.
func awaitStart(m Machine, env Env) []Action {
	if m.Pool.Paused || m.nodeAge(env.Now) <= m.ProvisionTime || nodestate.ScaleDownDisabled(m.Node) || len(env.Usage(m).Pods) > 0 {
		return nil
	}
	return giveUp(m, NeverReady, true)
}

// followTermination handles a server that Cherry is ending unasked.
func followTermination(m Machine, env Env) []Action {
	switch {
	case m.Pool == nil || m.Protection() != "":
		return leaveAlone(m, env)
	case !env.ListingCurrent:
		return nil
	case m.JoinedAs == "":
		return giveUp(m, "Cherry terminated it before it joined", !m.Server.Spot)
	}
	return do(Reclaim)
}

// leaveAlone stops following the order of a server that will not be deleted whatever becomes of it.
func leaveAlone(m Machine, env Env) []Action {
	if m.Order != nil && (m.Node != nil || m.overdue(env.Now)) {
		return do(CloseOrder)
	}
	return nil
}

// liftStrayCordon lifts a cordon of ours that has no release behind it, which a crash between the two leaves.
func liftStrayCordon(m Machine) []Action {
	if m.Node != nil && m.Server.Tagged && nodestate.IsReleasing(m.Node) {
		return []Action{Uncordon}
	}
	return nil
}
