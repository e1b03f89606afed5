package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
)

// CordonHold is how long a node stays after someone else has cordoned it. That covers a reboot or a look at it.
const CordonHold = 2 * time.Hour

// HoldReason says why a server is kept though it is not seen to do any work.
type HoldReason string

// The reasons. docs/reference/servers.md explains them.
const (
	HoldLocalVolume  HoldReason = "LocalVolume"
	HoldCordoned     HoldReason = "Cordoned"
	HoldSilent       HoldReason = "Silent"
	HoldMayBeInUse   HoldReason = "MayBeInUse"
	HoldManySilent   HoldReason = "ManySilent"
	HoldScaleDownOff HoldReason = "ScaleDownOff"
	HoldUnidentified HoldReason = "Unidentified"
	HoldTwinCluster  HoldReason = "TwinCluster"
	HoldUnjoined     HoldReason = "Unjoined"
	HoldOrphaned     HoldReason = "Orphaned"
)

// remedies says what ends each hold, beside deleting the server by hand.
var remedies = map[HoldReason]string{
	HoldLocalVolume:  "delete the volume or set the pool's deleteLocalVolumes (delete-local-volumes in a cloud-config)",
	HoldCordoned:     "uncordon the node",
	HoldSilent:       "wait",
	HoldMayBeInUse:   "bring its node back",
	HoldManySilent:   "bring the nodes back",
	HoldScaleDownOff: "resume scale-down",
	HoldUnidentified: "give its node the provider id",
	HoldTwinCluster:  "give each cluster a name of its own",
	HoldUnjoined:     "join it or remove its tags",
	HoldOrphaned:     "create its pool or remove its tags",
}

// HoldReasons lists them all.
func HoldReasons() []HoldReason {
	return slices.Sorted(maps.Keys(remedies))
}

// ExplainHold tells a person why a server is kept, since when, and how to let it go.
func ExplainHold(hold ledger.Hold, server int) string {
	since := ""
	if !hold.Since.IsZero() {
		since = " since " + Clock(hold.Since)
	}
	return fmt.Sprintf("kept%s: %s. To end this, %s. To delete the server with all that is on it, run: autoscaler cleanup %d",
		since, hold.Detail, remedies[HoldReason(hold.Reason)], server)
}

// HoldOf says why a server is kept. It returns no hold for one that works, or that is coming or going as it should.
func HoldOf(m Machine, env Env) ledger.Hold {
	var hold ledger.Hold
	switch state := Classify(m, env.Now); state {
	case Running:
		hold = idleHold(m, env)
	case Silent, NodeLost:
		hold = silentHold(m, env)
	case Unjoined, Unidentified, Orphaned:
		hold = UnmanagedHold(m, state)
	default:
	}
	if hold.Reason != "" && hold.Since.IsZero() {
		hold.Since = env.Now
		if hold.Reason == m.Hold.Reason {
			hold.Since = m.Hold.Since
		}
	}
	return hold
}

// idleHold is for a Ready node. One that runs pods needs no other reason to stay.
func idleHold(m Machine, env Env) ledger.Hold {
	if len(m.Server.Others) > 0 {
		if others := env.Usage(m).OtherNodes; len(others) > 0 {
			return ledger.Hold{Reason: string(HoldUnidentified), Detail: "node " + others[0] + " runs pods, and may be its node too"}
		}
	}
	hold := m.ScaleDownHold(env.Now)
	if hold.Reason == "" || len(env.Usage(m).Pods) > 0 {
		return ledger.Hold{}
	}
	return hold
}

// ScaleDownHold says why a node must not be drained, whatever its pods.
func (m Machine) ScaleDownHold(now time.Time) ledger.Hold {
	if volume := m.volume(); volume != "" {
		return ledger.Hold{Reason: string(HoldLocalVolume), Detail: volumeDetail(volume)}
	}
	if m.Node == nil || m.Request.Named || !nodestate.HasOthersCordon(m.Node) {
		return ledger.Hold{}
	}
	since := cmp.Or(m.CordonedAt, now)
	if until := since.Add(CordonHold); now.Before(until) {
		return ledger.Hold{Reason: string(HoldCordoned), Detail: "someone else has cordoned its node, so it stays at least until " + Clock(until), Since: since}
	}
	return ledger.Hold{}
}

func volumeDetail(volume string) string {
	return "only its node can reach volume " + volume
}

// UnmanagedHold is for a server with our tags that the autoscaler can neither use nor prove to be unused.
func UnmanagedHold(m Machine, state State) ledger.Hold {
	hold := func(reason HoldReason, detail string) ledger.Hold {
		return ledger.Hold{Reason: string(reason), Detail: detail}
	}
	switch {
	case state == Orphaned:
		return hold(HoldOrphaned, "no configured pool has its tag")
	case len(m.Suspects) > 0:
		return hold(HoldUnidentified, fmt.Sprintf("node %s may be its node, but neither name, address nor provider id says so", m.Suspects[0].Name))
	case m.Server.JoinMark == pool.MaybeJoined:
		return hold(HoldUnidentified, "a node that nothing identified may have been its node")
	case m.Server.OrderID != "":
		return hold(HoldTwinCluster, fmt.Sprintf(
			"a cluster named %q ordered it, and it has no node here: a second cluster has that name, or this one was restored or rebuilt",
			m.Server.Tags[pool.ClusterTag]))
	}
	return hold(HoldUnjoined, "no node of it has been seen, and it may be doing other work")
}

// followCordon notes when someone else's cordon comes and goes. A cordon outlasts its Node object.
func followCordon(m Machine, now time.Time) []Action {
	cordoned := m.Node != nil && nodestate.HasOthersCordon(m.Node)
	switch {
	case cordoned && m.CordonedAt.IsZero():
		return []Action{Change{Kind: SetCordon, At: now}}
	case !cordoned && m.Node != nil && !m.CordonedAt.IsZero():
		return do(SetCordon)
	}
	return nil
}

// Clock formats a time for people.
func Clock(t time.Time) string {
	return t.UTC().Format("Jan 2 15:04 MST")
}

func latest(times ...time.Time) time.Time {
	return slices.MaxFunc(times, time.Time.Compare)
}
