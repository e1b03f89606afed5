package lifecycle

import (
	"errors"
	"fmt"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodestate"
)

// ErrNotOurs refuses the delete of a server that lacks this cluster's tags.
var ErrNotOurs = errors.New("it does not carry this cluster's tags")

// CheckDelete is the last check before any delete. It says why the server must stay, or returns nil.
// It trusts no earlier decision, and looks for the proof again.
func CheckDelete(m Machine, env Env) error {
	switch {
	case !m.Server.Tagged:
		return ErrNotOurs
	case m.Forced:
		return nil
	case m.Server.Pool == "":
		return ErrNotOurs
	case m.Protection() != "":
		return errors.New(m.Protection())
	case m.Release != nil && m.Release.Kind == ledger.Requested:
		return checkRequested(m, env)
	case m.givenUpAsSilent():
		return checkSilent(m, env)
	case m.Node == nil && m.JoinedAs == "":
		return checkNeverJoined(m)
	}
	return checkEmpty(m, env)
}

// givenUpAsSilent tells the failure of a server that had finished joining from that of an open order.
func (m Machine) givenUpAsSilent() bool {
	return m.Release != nil && m.Release.Kind == ledger.Failed && m.JoinedAs != "" && m.Order == nil
}

func checkSilent(m Machine, env Env) error {
	if m.nodeIsReady() {
		return errors.New("its node is Ready again")
	}
	if hold := silentHold(m, env); hold.Reason != "" {
		return errors.New(hold.Detail)
	}
	return nil
}

func checkNeverJoined(m Machine) error {
	switch {
	case m.Server.JoinMark != "":
		return errors.New("its tags say that it has joined a cluster")
	case m.Server.Stage == cherry.Failed:
		return nil
	case m.Order == nil || m.Order.Unproven:
		return errors.New("this cluster's record did not follow it from its order")
	case len(m.Suspects) > 0:
		return fmt.Errorf("node %s may be its node", m.Suspects[0].Name)
	}
	return nil
}

func checkEmpty(m Machine, env Env) error {
	use := env.Usage(m)
	switch {
	case len(use.Pods) > 0:
		return fmt.Errorf("pod %s runs on it", nodestate.PodName(use.Pods[0]))
	case len(use.OtherNodes) > 0:
		return fmt.Errorf("node %s may be its node", use.OtherNodes[0])
	case m.Release != nil && m.Release.Kind == ledger.Unneeded && m.scaleDownIsOff(env):
		return errors.New("scale-down has been paused or turned off for it")
	case m.Silence.Final:
		return errors.New(m.Silence.Blocker)
	// Our taint shows that nothing new has come to the node since its kubelet last spoke.
	case m.Node == nil && m.Server.LastNode != nil && !nodestate.IsReleasing(m.Server.LastNode) && !nodestate.IsDraining(m.Server.LastNode):
		return errors.New("its Node was deleted before it was drained")
	}
	if hold := m.ScaleDownHold(env.Now); hold.Reason != "" {
		return errors.New(hold.Detail)
	}
	return nil
}

func (m Machine) scaleDownIsOff(env Env) bool {
	return env.ScaleDownDisabled || (m.Pool != nil && m.Pool.Paused) || (m.Node != nil && nodestate.ScaleDownDisabled(m.Node))
}
