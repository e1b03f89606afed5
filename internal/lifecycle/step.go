package lifecycle

import (
	"slices"
	"time"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodestate"
)

// spotNotice is how near a termination date must be to mean that a spot server is being taken back.
const spotNotice = 15 * time.Minute

// Step returns what to do next about a server. After a Change, the fleet asks again.
func Step(m Machine, env Env) []Action {
	state := Classify(m, env.Now)
	if changes := followRequest(m, env); len(changes) > 0 {
		return changes
	}
	if changes := letGo(m, state, env); len(changes) > 0 {
		return changes
	}
	switch state {
	case Ordering, Unreadable:
		return nil
	case Unconfirmed, Withdrawn:
		return settleOrder(m, env)
	case Deploying, Booting, Starting, Running, Unready, Silent, NodeAbsent, NodeLost, DeployFailed, Unwanted:
		if changes := follow(m, state, env); len(changes) > 0 {
			return changes
		}
		return slices.Concat(verdict(m, state, env), prepareNode(m, env), liftStrayCordon(m))
	case Terminating:
		return followTermination(m, env)
	case Releasing, GivenUp, Reclaiming:
		return continueRelease(m, state, env)
	case Protected, Orphaned, Unjoined, Unidentified:
		return slices.Concat(leaveAlone(m, state, env), prepareNode(m, env), liftStrayCordon(m))
	case Foreign:
		return disown(m)
	case Gone:
		return finalize(m, env)
	}
	return nil
}

// follow brings the record up to date with a pool's server. No verdict is made until that is done.
func follow(m Machine, state State, env Env) []Action {
	changes := slices.Concat(followCordon(m, env.Now), followYoung(m, state, env))
	switch {
	case state == Unready || state == Silent || state == NodeAbsent || state == NodeLost:
		return append(changes, followSilence(m, env)...)
	case m.nodeIsReady() && !m.Silence.Since.IsZero():
		return append(changes, Change{Kind: SetSilence})
	case state == Running:
		return append(changes, completeOrder(m, env)...)
	}
	return changes
}

// verdict decides whether a pool's server must go. One with a working node is left to the core.
func verdict(m Machine, state State, env Env) []Action {
	switch {
	case !env.canJudge():
		return nil
	case m.hasSpotNotice(env.Now):
		return reclaim(m)
	case state == Unwanted:
		return []Action{Change{Kind: GiveBack, Reason: "its all-or-nothing scale-up fell short"}}
	case state == DeployFailed:
		return giveUp(m, ledger.NotDeployed, failedDeployment)
	case state == Deploying || state == Booting:
		return awaitJoin(m, env)
	case m.Order != nil && state != Running:
		return awaitStart(m, env)
	case state == Silent || state == NodeLost:
		return giveUpSilent(m, env)
	}
	return nil
}

func (m Machine) hasSpotNotice(now time.Time) bool {
	return m.Server.Spot && !m.Server.Termination.IsZero() && m.Server.Termination.Sub(now) < spotNotice
}

// followTermination handles a server that Cherry is ending unasked.
func followTermination(m Machine, env Env) []Action {
	switch {
	case m.Pool == nil || m.Protection() != "":
		return leaveAlone(m, Terminating, env)
	case !env.ListingCurrent:
		return nil
	case m.JoinedAs != "":
		return reclaim(m)
	case m.Order != nil:
		return giveUp(m, endedByCherry(m.Order), "Cherry terminated it before it joined")
	}
	return nil
}

// leaveAlone stops following the order of a server that will not be deleted whatever becomes of it.
func leaveAlone(m Machine, state State, env Env) []Action {
	if m.Order != nil && (m.Node != nil || state == Unjoined || m.overdue(env.Now)) {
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
