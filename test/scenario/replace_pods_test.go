package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

// This file holds replacements whose pods are particular about where they run, and many replacements at once.

func (w *world) countStage(stage v1alpha1.ReplacementStage) int {
	return len(slices.DeleteFunc(w.serverObjects(), func(obj v1alpha1.CherryServer) bool {
		return obj.Status.Replacement == nil || obj.Status.Replacement.Stage != stage
	}))
}

func TestPodsWithAHardSpreadMoveToOneSuccessor(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		for range 3 {
			w.existing("workers", nil)
		}
		w.deploy("web", 6, "3", stoppingSlowly(time.Minute), func(spec *corev1.PodSpec) {
			spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
				LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
			}}
		})
		old := w.firstNode()
		// As the real scheduler does, this one gives a new node no second pod while the drained node counts as an empty host.
		w.veto = func(_ *corev1.Pod, node *corev1.Node) bool {
			return w.kube.Node(old) != nil && slices.ContainsFunc(w.kube.Pods(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name })
		}
		w.start()
		time.Sleep(2 * time.Minute)
		w.ask(old, "true")
		time.Sleep(15 * time.Minute)
		assert.Nil(t, w.kube.Node(old))
		assert.Equal(t, 1, w.bought())
		assert.Equal(t, 6, w.running())
	})
}

func TestVolumeInUseIsGivenUpOnlyByName(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{deleteLocalVolumes: true}")
		w.existing("workers", nil)
		node := w.firstNode()
		volume := volumeFor(corev1.LabelHostname, w.kube.Node(node).Labels[corev1.LabelHostname])
		volume.Spec.Local = &corev1.LocalVolumeSource{Path: "/data"}
		w.addVolume(volume)
		w.addClaim(&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: volume.Name},
		})
		w.deploy("db", 1, "1", func(spec *corev1.PodSpec) {
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
			spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		})
		w.start()
		w.ask(node, v1alpha1.ReplaceWithPool)
		time.Sleep(30 * time.Minute)
		assert.Zero(t, w.bought())
		assert.Equal(t, 1, w.countStage(v1alpha1.StageSkipped))
		w.scale("db", 0)
		time.Sleep(3 * time.Minute)
		require.NotNil(t, w.kube.Node(node), "its pod is only being restarted")
		w.scale("db", 1)
		time.Sleep(time.Minute)
		w.ask(node, v1alpha1.ReplaceNamed)
		time.Sleep(10 * time.Minute)
		assert.Nil(t, w.kube.Node(node))
		assert.Equal(t, 1, w.bought())
	})
}

func TestRefusedPurchasesLetEveryServerHaveItsTurn(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{}")
		w.busyPool(10)
		w.stock(simulator.VDS, simulator.Lithuania, 0)
		w.start()
		for _, node := range w.kube.Nodes() {
			w.ask(node.Name, v1alpha1.ReplaceWithPool)
		}
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 10, w.countStage(v1alpha1.StageBlocked))
	})
}

func TestReplacementsKeepToTheCoresLimitOnDrains(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.flags = append(w.flags, "--max-drain-parallelism=1")
		w.fullPool(3, "disruption: {budgets: [{nodes: 3}]}", stoppingSlowly(5*time.Minute))
		for _, node := range w.kube.Nodes() {
			w.ask(node.Name, v1alpha1.ReplaceWithPool)
		}
		time.Sleep(6 * time.Minute)
		assert.Equal(t, 1, w.countStage(v1alpha1.StageDraining))
		time.Sleep(20 * time.Minute)
		assert.Equal(t, 6, w.bought())
		assert.Equal(t, 3, w.live())
	})
}

func TestRequestThatALostRecordKnewOfLetsNothingGo(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		p := w.fullPool(1, "")
		w.deployPrecious("job", 1, "1")
		node := w.firstNode()
		w.ask(node, "true")
		time.Sleep(time.Minute)
		w.must(p.stop())
		w.cutOff(node, true)
		w.must(w.admin.CoreV1().ConfigMaps(metav1.NamespaceSystem).Delete(w.ctx, "cherry-autoscaler-orders", metav1.DeleteOptions{}))
		time.Sleep(10 * time.Minute)
		w.start()
		time.Sleep(30 * time.Minute)
		assert.NotNil(t, w.kube.Node(node))
	})
}

func TestEachServerKeepsItsOwnSuccessor(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(2, "disruption: {budgets: [{nodes: 2}]}")
		older, younger := w.serverObjects()[0].Status.Node, w.serverObjects()[1].Status.Node
		w.ask(younger, "true")
		time.Sleep(100 * time.Second)
		w.ask(older, "true")
		time.Sleep(80 * time.Second)
		assert.Nil(t, w.kube.Node(younger), "it does not wait for the other's successor")
		assert.NotNil(t, w.kube.Node(older))
	})
}

func TestPodThatWillNotStopIsNamedAndHoldsNoSpare(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(1, "")
		w.deploy("stuck", 1, "100m", stoppingSlowly(24*time.Hour))
		w.await(time.Minute, w.running, 2)
		w.scale("stuck", 0)
		w.ask(w.firstNode(), "true")
		assert.True(t, w.eventually(30*time.Minute, func() bool { return strings.Contains(w.oldestReason(), "stuck-") }), w.oldestReason())
	})
}

func TestDrainThatKeepsFailingIsTriedEverLessOften(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(1, "")
		node := w.firstNode()
		w.addNode("elsewhere", true, func(node *corev1.Node) { node.Status.Allocatable = w.kube.Nodes()[0].Status.Allocatable })
		w.kube.RefuseEviction("web", true)
		drains, draining := 0, false
		w.ask(node, "true")
		w.eventually(6*time.Hour, func() bool {
			was := draining
			if draining = taints.HasToBeDeletedTaint(w.kube.Node(node)); draining && !was {
				drains++
			}
			return false
		})
		assert.InDelta(t, 6, drains, 1)
	})
}

func TestTheSamePodIsNamedForAsLongAsItBlocks(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(1, "")
		w.deployPrecious("job", 8, "100m")
		w.await(time.Minute, w.running, 9)
		w.ask(w.firstNode(), "true")
		time.Sleep(time.Minute)
		first := w.oldestReason()
		assert.Contains(t, first, "cannot be evicted")
		assert.False(t, w.eventually(5*time.Minute, func() bool { return w.oldestReason() != first }))
	})
}

func TestNamedServerThatNothingCanReplaceHoldsUpNoOther(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.flags = append(w.flags, "--scan-interval=1m")
		w.fullPool(2, "")
		pinned, other := w.kube.Nodes()[0], w.kube.Nodes()[1].Name
		w.deploy("pinned", 1, "100m", selecting(corev1.LabelHostname, pinned.Labels[corev1.LabelHostname]))
		w.await(time.Minute, w.running, 3)
		w.ask(pinned.Name, v1alpha1.ReplaceNamed)
		w.ask(other, v1alpha1.ReplaceWithPool)
		assert.True(t, w.eventually(30*time.Minute, func() bool { return w.kube.Node(other) == nil }))
	})
}

func TestNamedServerIsFirstAgainOnceItCanBeReplaced(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.flags = append(w.flags, "--scan-interval=1m")
		w.fullPool(5, "")
		named, others := w.kube.Nodes()[0], w.kube.Nodes()[1:]
		w.deploy("pinned", 1, "100m", selecting(corev1.LabelHostname, named.Labels[corev1.LabelHostname]))
		w.await(time.Minute, w.running, 6)
		w.ask(named.Name, v1alpha1.ReplaceNamed)
		for _, node := range others {
			w.ask(node.Name, v1alpha1.ReplaceWithPool)
		}
		time.Sleep(3 * time.Minute)
		w.scale("pinned", 0)
		require.True(t, w.eventually(time.Hour, func() bool { return w.kube.Node(named.Name) == nil }))
		left := slices.DeleteFunc(others, func(node *corev1.Node) bool { return w.kube.Node(node.Name) == nil })
		assert.GreaterOrEqual(t, len(left), 2, "it gives way only while it is refused")
	})
}

func TestAnotherPoolsRollOutGivesANamedServerNoMoreTurns(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.flags = append(w.flags, "--scan-interval=1m", "--frequent-loops-enabled=false")
		w.pool("big", "{maxSize: 20, labels: {tier: big}, disruption: {budgets: [{nodes: 10}]}}")
		w.fullPool(2, "labels: {tier: small}", selecting("tier", "small"))
		pinned, other := w.kube.Nodes()[0], w.kube.Nodes()[1].Name
		w.deploy("pinned", 1, "100m", selecting(corev1.LabelHostname, pinned.Labels[corev1.LabelHostname]))
		w.deploy("big", 15, "6", selecting("tier", "big"))
		w.await(30*time.Minute, w.running, 18)
		w.ask(pinned.Name, v1alpha1.ReplaceNamed)
		w.ask(other, v1alpha1.ReplaceWithPool)
		for _, node := range w.kube.Nodes() {
			if node.Labels["tier"] == "big" {
				w.ask(node.Name, v1alpha1.ReplaceWithPool)
				time.Sleep(time.Minute)
			}
		}
		assert.Nil(t, w.kube.Node(other), "it still waits for its turn")
	})
}

func TestNothingIsBoughtForPodsThatWillFitAnothersSuccessor(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("base", "{minSize: 1}")
		w.pool("workers", "{}")
		w.existing("base", nil)
		old := w.firstNode()
		w.existing("workers", nil)
		w.cordon(old, true)
		w.deploy("web", 1, "6")
		w.start()
		w.await(time.Minute, w.running, 1)
		w.cordon(old, false)
		time.Sleep(time.Minute)
		busy := w.kube.Pods()[0].Spec.NodeName
		w.ask(old, v1alpha1.ReplaceWithPool)
		time.Sleep(20 * time.Second)
		w.ask(busy, v1alpha1.ReplaceWithPool)
		time.Sleep(20 * time.Minute)
		assert.Nil(t, w.kube.Node(busy))
		assert.Equal(t, 1, w.bought(), "only the pool's minimum needs a server")
		assert.Equal(t, 1, w.running())
	})
}
