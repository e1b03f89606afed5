package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/profile"
)

var now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// facts is all that a decision is made from. A case starts from ordered, booting, running, silent or lost, and edits it.
type facts struct {
	Machine
	env    Env
	usage  Usage
	census Census
}

type edit func(*facts)

func (f facts) with(edits ...edit) facts {
	for _, apply := range edits {
		apply(&f)
	}
	if f.Server != nil {
		f.Server.Node = f.Node
	}
	return f
}

func (f facts) environment() Env {
	env := f.env
	env.Usage = func(Machine) Usage { return f.usage }
	env.Census = func(string) Census { return f.census }
	env.Profile = func(Machine) profile.Profile { return profile.Profile{} }
	env.KnowsShape = func(string, string) bool { return true }
	return env
}

// ordered is an order with no server, seen by a leader that has had Cherry and the cluster in sight for days.
func ordered(age time.Duration) facts {
	return facts{
		Machine: Machine{
			Order: &ledger.Order{ID: "o1", Pool: "workers", Placed: ago(age), Answered: ago(age)},
			Ours:  true, PoolName: "workers", Pool: &pool.Pool{Name: "workers"},
			Times: Times{Provision: 30 * time.Minute, Startup: 10 * time.Minute, Unready: 2 * time.Hour},
		},
		env:    Env{Now: now, LeaderSince: ago(100 * time.Hour), ListedAt: now, ListingCurrent: true},
		census: Census{Joined: 10, Silent: 1},
	}
}

// booting is an active server of an open order, with no node.
func booting(age time.Duration) facts {
	f := ordered(age)
	f.Order.Server = 7
	f.Server = &inventory.Server{
		Server: cherry.Server{ID: 7, Stage: cherry.Running, Created: ago(age), Tags: map[string]string{pool.ClusterTag: "prod"}},
		Pool:   "workers", OrderID: "o1", Tagged: true, EverTagged: true, SeenAt: now, ListedAt: now,
	}
	return f
}

// starting is such a server with a marked join and a labeled node that cannot take pods yet.
func starting(age time.Duration) facts {
	f := booting(age).with(marked)
	f.Node = newNode("worker", corev1.ConditionFalse, age)
	f.JoinedAs = "worker"
	f.Order.Labeled = f.Node.UID
	return f
}

// running joined long ago, and has an empty Ready node.
func running() facts {
	return starting(72*time.Hour).with(noOrder, ready)
}

// silent has an empty node that has been watched not to answer for the given time.
func silent(age time.Duration) facts {
	f := running()
	f.Node = newNode("worker", corev1.ConditionUnknown, age)
	f.Server.Node = f.Node
	f.Silence = ledger.Silence{Since: ago(age)}
	return f
}

// lost had a Node that was seen to be empty when it was deleted.
func lost(age time.Duration) facts {
	f := silent(age).with(nodeDeleted)
	f.Silence.LeftEmpty = true
	return f
}

func newNode(name string, status corev1.ConditionStatus, age time.Duration) *corev1.Node {
	since := metav1.NewTime(ago(age))
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: "uid", CreationTimestamp: since},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: since}}},
	}
}

func ready(f *facts)        { f.Node.Status.Conditions[0].Status = corev1.ConditionTrue }
func started(f *facts)      { f.Started = true }
func noOrder(f *facts)      { f.Order = nil }
func noPool(f *facts)       { f.Pool = nil }
func marked(f *facts)       { f.Server.JoinMark = pool.Joined }
func unmarked(f *facts)     { f.Server.JoinMark = "" }
func provable(f *facts)     { f.Order.Provable = true }
func unproven(f *facts)     { f.Order.Unproven = true }
func unwanted(f *facts)     { f.Order.Unwanted = true }
func prepaid(f *facts)      { f.Server.Prepaid = true }
func controlPlane(f *facts) { f.ControlPlane = true }
func notFound(f *facts)     { f.Server.NotFoundAt = now }
func paused(f *facts)       { f.Pool.Paused = true }
func scaleDownOff(f *facts) { f.env.ScaleDownDisabled = true }
func blind(f *facts)        { f.env.Blind = true }
func staleListing(f *facts) { f.env.ListingCurrent = false }
func justElected(f *facts)  { f.env.LeaderSince = ago(time.Minute) }
func requested(f *facts)    { f.Forced = true }
func undrainable(f *facts)  { f.usage.DrainBlocker = "pod shop/db has no controller" }
func secondNode(f *facts)   { f.usage.OtherNodes = []string{"renamed"} }
func manySilent(f *facts)   { f.census = Census{Joined: 10, Silent: 3} }
func gated(f *facts)        { f.Node.Spec.Taints = append(f.Node.Spec.Taints, pool.GateTaint) }
func tainted(f *facts)      { f.Node.Spec.Taints = append(f.Node.Spec.Taints, nodestate.ReleasingTaint) }
func dropsVolumes(f *facts) { f.Pool.DeleteLocalVolumes = true }
func othersCordon(f *facts) { f.Node.Spec.Unschedulable = true }
func noOrderTag(f *facts)   { f.Server.OrderID = "" }
func suspectedNode(f *facts) {
	f.Suspects = []*corev1.Node{newNode("stranger", corev1.ConditionTrue, time.Minute)}
}

func busy(f *facts) {
	f.usage.Pods = []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}}
}

func localVolume(f *facts) {
	f.Server.Volume = "data"
	f.usage.Volume = "data"
}

func untagged(f *facts) {
	f.Server.Tagged = false
	f.Ours = false
}

func nodeDeleted(f *facts) {
	f.Server.LastNode = f.Node
	f.Node = nil
}

func cordonedFor(age time.Duration) edit {
	return func(f *facts) {
		othersCordon(f)
		metav1.SetMetaDataAnnotation(&f.Node.ObjectMeta, nodestate.CordonAnnotation, nodestate.CordonedByOthers)
		f.CordonedAt = ago(age)
	}
}

func stage(s cherry.Stage) edit {
	return func(f *facts) { f.Server.Stage = s }
}

func released(kind ledger.ReleaseKind) edit {
	return func(f *facts) { f.Release = &ledger.Release{Kind: kind} }
}

func spotEndsIn(left time.Duration) edit {
	return func(f *facts) {
		f.Server.Spot = true
		f.Server.Termination = now.Add(left)
	}
}

func deleteAccepted(age time.Duration) edit {
	return func(f *facts) { f.Server.Delete.AcceptedAt = ago(age) }
}
