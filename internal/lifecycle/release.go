package lifecycle

import (
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/nodestate"
)

// DeleteLag is how long a server may stay after an accepted delete before it is sent again.
const DeleteLag = 5 * time.Minute

// continueRelease moves a recorded release on: it cordons or drains the node, and then deletes the server.
func continueRelease(m Machine, state State, env Env) []Action {
	server := m.Server
	switch {
	case m.deleteHadNoEffect():
		return do(ResendDelete)
	case server.Delete.InFlight:
		return nil
	}
	objection := CheckDelete(m, env)
	if !server.Ending() && m.releaseIsVoid(state, objection, env) {
		return []Action{CancelRelease}
	}
	var actions []Action
	switch {
	case m.Node == nil:
	case state == Reclaiming:
		actions = append(actions, Drain)
	case server.Delete.AcceptedAt.IsZero():
		actions = append(actions, Cordon)
	}
	if objection == nil && m.deleteIsDue(env) {
		actions = append(actions, DeleteServer)
	}
	return actions
}

func (m Machine) deleteHadNoEffect() bool {
	accepted := m.Server.Delete.AcceptedAt
	return !accepted.IsZero() && m.Server.Stage != cherry.Terminating && m.Server.SeenAt.Sub(accepted) > DeleteLag
}

// releaseIsVoid reports that the reason for a release no longer holds.
func (m Machine) releaseIsVoid(state State, objection error, env Env) bool {
	switch {
	case m.Protection() != "":
		return true
	case state == Reclaiming:
		// Cherry takes it whatever it holds, unless the notice or the 404 was false.
		return !m.hasSpotNotice(env.Now)
	case !m.Server.EverTagged && m.Node == nil:
		return false // Its tags have yet to show.
	}
	return objection != nil
}

func (m Machine) deleteIsDue(env Env) bool {
	if env.APIDown || env.Blind || m.Server.Stage == cherry.Terminating || env.Now.Before(m.Server.Delete.RetryAt) {
		return false
	}
	return m.Node == nil || nodestate.IsReleasing(m.Node)
}

// disown drops what the record holds about a server that is not ours. A cordon of ours is lifted first.
func disown(m Machine) []Action {
	cordoned := m.Release != nil && m.Node != nil && nodestate.IsReleasing(m.Node) && m.Server.Delete.AcceptedAt.IsZero()
	switch {
	case cordoned && m.Server.Delete.InFlight:
		return nil
	case cordoned:
		return []Action{CancelRelease}
	case m.Node != nil && nodestate.IsGated(m.Node):
		return []Action{LiftGate}
	case m.Order != nil || m.Release != nil || m.JoinedAs != "":
		return do(Disown)
	}
	return nil
}

// finalize closes the books on a gone server, once its Node has been removed and listings have dropped it.
func finalize(m Machine, env Env) []Action {
	switch {
	case m.Order != nil && m.Release == nil:
		return giveUp(m, endedByCherry(m.Order), "it vanished before it was ready")
	case m.Order != nil:
		return do(CloseOrder)
	case m.Release == nil && m.JoinedAs != "":
		return append(lose(m, "it vanished soon after it joined"), Change{Kind: NoteVanished})
	case m.Release == nil || m.Server.Delete.InFlight:
		return nil
	case m.Node != nil && !m.ControlPlane:
		return []Action{DeleteNode}
	case m.Server.ListedAt.Before(env.ListedAt):
		return do(Forget)
	}
	return nil
}
