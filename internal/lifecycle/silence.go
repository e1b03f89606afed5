package lifecycle

import (
	"cmp"
	"fmt"
	"time"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodestate"
)

// vanishWindow is how long before its Node's deletion a pod may have vanished and still be taken to have gone with it.
const vanishWindow = 30 * time.Second

// Census counts a pool's joined servers, and the silent ones among them.
type Census struct {
	Joined, Silent int
}

// Count adds a server.
func (c *Census) Count(m Machine) {
	if m.Server == nil || m.JoinedAs == "" || m.Server.Gone() || m.Server.Ending() {
		return
	}
	c.Joined++
	if m.Order == nil && !m.nodeIsReady() {
		c.Silent++
	}
}

// Widespread reports that so many are silent that the cause is probably not theirs: a partition, or the control plane.
func (c Census) Widespread() bool {
	return c.Silent > 1 && 5*c.Silent > c.Joined
}

// SilentSince is when the node turned NotReady, by its own condition, or was found missing.
func (m Machine) SilentSince(now time.Time) time.Time {
	if m.Silence.Since.IsZero() && m.Node != nil {
		return cmp.Or(nodestate.ReadyChanged(m.Node), now)
	}
	return cmp.Or(m.Silence.Since, now)
}

// IsSilent reports a joined server whose node has been NotReady or missing for too long to count as capacity.
func (m Machine) IsSilent(now time.Time) bool {
	starting := m.Order != nil && m.Node != nil
	return m.JoinedAs != "" && !starting && !m.nodeIsReady() && now.Sub(m.SilentSince(now)) >= NodeGrace
}

// followSilence keeps the record of a silent server current, for as long as the cluster shows what is on it.
func followSilence(m Machine, env Env) []Action {
	next := m.Silence
	if since := m.silenceBegan(env); !since.Equal(next.Since) {
		next.Since = since
		next.Unwatched = env.Now.Sub(since)
	}
	switch {
	case next.Final:
	case m.Node == nil:
		next = afterNodeDeletion(next, m, env)
	default:
		next = withUsage(next, env.Usage(m))
	}
	if next == m.Silence {
		return nil
	}
	return []Action{Change{Kind: SetSilence, Silence: next}}
}

// silenceBegan is later than recorded if the node's condition changed while nobody watched. It may have been Ready in between.
func (m Machine) silenceBegan(env Env) time.Time {
	since := m.SilentSince(env.Now)
	if m.Node == nil {
		return since
	}
	if changed := nodestate.ReadyChanged(m.Node); changed.Before(env.WatchingSince()) {
		return latest(since, changed)
	}
	return since
}

// withUsage notes what a silent node holds. Its kubelet cannot say that a pod has stopped,
// so a pod that leaves the cluster's books may well be running still.
func withUsage(silence ledger.Silence, use Usage) ledger.Silence {
	if silence.Blocker != "" && len(use.Pods) < silence.Pods {
		silence.Final = true
		return silence
	}
	silence.Pods = len(use.Pods)
	silence.Blocker = use.DrainBlocker
	silence.LeftEmpty = false
	return silence
}

// afterNodeDeletion decides whether a Node was seen to be empty when it was deleted.
func afterNodeDeletion(silence ledger.Silence, m Machine, env Env) ledger.Silence {
	use := env.Usage(m)
	witnessed := silence.LeftEmpty || (m.Server.LastNode != nil && !env.catchingUp())
	var found string
	switch {
	case len(use.Pods) > 0:
		found = fmt.Sprintf("while pod %s ran on it", nodestate.PodName(use.Pods[0]))
	case silence.Pods > 0 || use.PodVanishedAt.After(silence.Since.Add(-vanishWindow)):
		found = "while pods may have run on it"
	case use.Volume != "":
		found = "while it held volume " + use.Volume
	case use.DrainBlocker != "":
		found = "while " + use.DrainBlocker
	case !witnessed:
		found = "unobserved, so what runs on it is unknown"
	default:
		silence.LeftEmpty = true
		return silence
	}
	silence.Blocker = "Node " + m.JoinedAs + " was deleted " + found
	silence.Final = true
	return silence
}

// silentHold says why a silent server stays. It returns no hold once there is proof enough to let it go.
func silentHold(m Machine, env Env) ledger.Hold {
	use, silence := env.Usage(m), m.Silence
	hold := func(reason HoldReason, detail string) ledger.Hold {
		if !silence.Final || m.Node != nil {
			detail = "its node is silent, and " + detail
		}
		return ledger.Hold{Reason: string(reason), Detail: detail, Since: m.SilentSince(env.Now)}
	}
	switch {
	case silence.Final:
		return hold(HoldMayBeInUse, silence.Blocker)
	case use.DrainBlocker != "":
		return hold(HoldMayBeInUse, use.DrainBlocker)
	case use.Volume != "":
		return hold(HoldLocalVolume, volumeDetail(use.Volume))
	case len(use.OtherNodes) > 0:
		return hold(HoldUnidentified, "node "+use.OtherNodes[0]+" may be its node")
	case m.Pool == nil || m.Pool.Paused || env.ScaleDownDisabled:
		return hold(HoldScaleDownOff, "scale-down is paused or turned off")
	case env.Census(m.PoolName).Widespread():
		return hold(HoldManySilent, "more than one node and over a fifth of the pool are silent")
	}
	if due := m.silenceEnds(env); env.Now.Before(due) || !m.silenceIsKnown() {
		return hold(HoldSilent, "it goes at "+Clock(due)+" unless it comes back")
	}
	return ledger.Hold{}
}

// silenceIsKnown is false until followSilence has recorded what the server held.
func (m Machine) silenceIsKnown() bool {
	return !m.Silence.Since.IsZero() && (m.Node != nil || m.Silence.LeftEmpty)
}

// silenceEnds is when a silent server has been watched for long enough.
func (m Machine) silenceEnds(env Env) time.Time {
	return latest(
		m.SilentSince(env.Now).Add(m.Silence.Unwatched+m.Times.Unready),
		env.WatchingSince().Add(NodeGrace),
		m.CordonedAt.Add(CordonHold),
		m.Silence.RebootedAt.Add(rebootTime),
	)
}

// giveUpSilent lets a silent server go if nothing holds it. Where its pool allows, a reboot comes first.
func giveUpSilent(m Machine, env Env) []Action {
	if m.Silence.RebootedAt.IsZero() && MayReboot(m, env) {
		return []Action{Reboot}
	}
	if silentHold(m, env).Reason != "" {
		return nil
	}
	return giveUp(m, ledger.Lost, "its node has been silent since "+Clock(m.Silence.Since))
}
