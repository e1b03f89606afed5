package lifecycle

import (
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/nodestate"
)

// rebootTime is how long bare metal may take to come back from a reboot.
const rebootTime = 10 * time.Minute

func (m Machine) rebootsWhenSilent() bool {
	return m.Pool != nil && m.Pool.Disruption != nil && m.Pool.Disruption.Reboot
}

// AwaitsReboot reports a silent server that a reboot may yet bring back.
func (m Machine) AwaitsReboot(now time.Time) bool {
	return m.rebootsWhenSilent() && now.Before(latest(m.SilentSince(now).Add(NodeGrace), m.Silence.RebootedAt).Add(rebootTime))
}

// MayReboot reports a silent server whose pool allows a reboot. It is false where a person seems to be at work on the server,
// and where the silence is probably not the server's fault.
func MayReboot(m Machine, env Env) bool {
	if !m.rebootsWhenSilent() || !m.IsSilent(env.Now) || m.Protection() != "" || !m.Server.Tagged || m.Server.Stage != cherry.Running {
		return false
	}
	attended := m.Pool.Paused || !m.CordonedAt.IsZero() || (m.Node != nil && nodestate.ScaleDownDisabled(m.Node))
	// After an outage, nodes need some time to report again.
	watched := env.Now.Sub(env.WatchingSince()) >= NodeGrace
	return !attended && watched && len(env.Usage(m).OtherNodes) == 0 && !env.Census(m.PoolName).Widespread()
}
