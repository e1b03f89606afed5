package lifecycle

import (
	"errors"
	"fmt"
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/nodestate"
)

// DeleteLag is how long a server may stay after an accepted delete before it is sent again.
const DeleteLag = 5 * time.Minute

// ErrNotOurs refuses the delete of a server that lacks this cluster's tags.
var ErrNotOurs = errors.New("it does not carry this cluster's tags")

// CheckDelete is the last check before any delete. It says why the server must stay, or returns nil.
func CheckDelete(m Machine, use Usage) error {
	switch {
	case !m.Server.Tagged:
		return ErrNotOurs
	case m.Requested:
		return nil
	case m.Server.Pool == "":
		return ErrNotOurs
	case m.Protection() != "":
		return errors.New(m.Protection())
	case len(use.Pods) > 0:
		return fmt.Errorf("pod %s/%s runs on it", use.Pods[0].Namespace, use.Pods[0].Name)
	}
	return nil
}

// continueRelease moves a recorded release on: it cordons or drains the node, and then deletes the server.
func continueRelease(m Machine, state State, env Env) []Action {
	server := m.Server
	switch {
	case m.deleteHadNoEffect():
		return do(ResendDelete)
	case server.Delete.InFlight:
		return nil
	}
	use := env.Usage(m)
	if !server.Ending() && m.hasComeIntoUse(state, use) {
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
	if m.deleteIsDue(use, env) {
		actions = append(actions, DeleteServer)
	}
	return actions
}

func (m Machine) deleteHadNoEffect() bool {
	accepted := m.Server.Delete.AcceptedAt
	return !accepted.IsZero() && m.Server.Stage != cherry.Terminating && m.Server.SeenAt.Sub(accepted) > DeleteLag
}

func (m Machine) hasComeIntoUse(state State, use Usage) bool {
	if m.Protection() != "" {
		return true
	}
	return m.Node != nil && (!m.Server.Tagged || (state != Reclaiming && len(use.Pods) > 0))
}

func (m Machine) deleteIsDue(use Usage, env Env) bool {
	if env.APIDown || m.Server.Stage == cherry.Terminating || env.Now.Before(m.Server.Delete.RetryAt) {
		return false
	}
	return m.Node == nil || (nodestate.IsReleasing(m.Node) && len(use.Pods) == 0)
}

// disown drops what the record holds about a server that is not ours. A cordon of ours is lifted first.
func disown(m Machine) []Action {
	cordoned := m.Release != nil && m.Node != nil && nodestate.IsReleasing(m.Node) && m.Server.Delete.AcceptedAt.IsZero()
	switch {
	case cordoned && m.Server.Delete.InFlight:
		return nil
	case cordoned:
		return []Action{CancelRelease}
	case m.Order != nil || m.Release != nil || m.JoinedAs != "":
		return do(Disown)
	}
	return nil
}

// finalize closes the books on a gone server, once its Node has been removed and listings have dropped it.
func finalize(m Machine, env Env) []Action {
	switch {
	case m.Order != nil && m.Release == nil:
		return giveUp(m, "it vanished before it was ready", !m.Order.IsSpot())
	case m.Order != nil:
		return do(CloseOrder)
	case m.Release == nil && m.JoinedAs != "":
		return do(NoteVanished)
	case m.Release == nil || m.Server.Delete.InFlight:
		return nil
	case m.Node != nil && !m.ControlPlane:
		return []Action{DeleteNode}
	case m.Server.ListedAt.Before(env.ListedAt):
		return do(Forget)
	}
	return nil
}
