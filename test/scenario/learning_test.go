package scenario

import (
	"fmt"
	"testing"

	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/resource"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

// These tests are about what a template must not learn from its nodes, and must not forget.

func TestLabelThatUserDataSetsOverrulesOurs(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "0:10:workers")
		w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) { node.Labels["pool"] = "web" })
		w.existing("workers", nil)
		w.deploy("web", 1, "6", selecting("pool", "web"))
		w.start()
		time.Sleep(3 * time.Minute)
		w.scale("web", 2)
		time.Sleep(30 * time.Minute)
		assert.Equal(t, 2, w.running())
	})
}

func TestEditOfACloudConfigKeepsTheLabelsOfItsNodes(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "0:10:workers")
		w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) { node.Labels["role"] = "web" })
		w.existing("workers", nil)
		w.deploy("web", 1, "6", selecting("role", "web"))
		first := w.start()
		time.Sleep(5 * time.Minute)
		w.must(first.stop())
		w.inTree("os = debian_12_64bit\n")
		w.start()
		time.Sleep(2 * time.Minute)
		w.scale("web", 2)
		time.Sleep(30 * time.Minute)
		assert.Equal(t, 2, w.running())
	})
}

func TestEditOfAPoolKeepsTheDevicesOfItsNodes(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		const device = "example.com/fpga"
		w.pool("workers", "{}")
		w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) {
			node.Status.Capacity[device] = resource.MustParse("1")
			node.Status.Allocatable[device] = resource.MustParse("1")
		})
		w.existing("workers", nil)
		w.deploy("train", 1, "6", requesting(device, "1"))
		w.start()
		time.Sleep(3 * time.Minute)
		w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Labels = map[string]string{"team": "data"} })
		time.Sleep(time.Minute)
		w.scale("train", 2)
		time.Sleep(30 * time.Minute)
		assert.Equal(t, 2, w.running())
	})
}

func TestZoneThatVariesIsStillPromised(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.busyPool(2)
		for i, node := range w.kube.Nodes() {
			w.editNode(node.Name, withLabel(corev1.LabelTopologyZone, fmt.Sprint("zone-", i)))
		}
		w.nodesComeWith(withLabel(corev1.LabelTopologyZone, "zone-0"))
		w.start()
		time.Sleep(2 * time.Minute)
		w.deploy("spread", 1, "6", func(spec *corev1.PodSpec) {
			spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule,
				LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "spread"}},
			}}
		})
		time.Sleep(30 * time.Minute)
		assert.Equal(t, 1, w.bought())
	})
}

func TestTaintOfTheOnlyOldNodeIsNotLearned(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 1}")
		w.setAdjust(func(m *simulator.Machine, node *corev1.Node) {
			if m.ID == 900001 {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "example.com/maintenance", Effect: corev1.TaintEffectNoSchedule})
			}
		})
		w.existing("workers", nil)
		w.start()
		time.Sleep(3 * time.Minute)
		w.deploy("web", 1, "6")
		time.Sleep(30 * time.Minute)
		assert.Equal(t, 1, w.running())
	})
}

func TestLabelThatTiesAVolumeToTheOnlyNodeIsNotLearned(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.busyPool(1)
		w.editNode(w.firstNode(), withLabel("example.com/disk-id", "3f9a"))
		volume := volumeFor("example.com/disk-id", "3f9a")
		volume.Spec.Local = &corev1.LocalVolumeSource{Path: "/data"}
		w.addVolume(volume)
		w.addClaim(&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: volume.Name},
		})
		// The test's scheduler knows no volumes.
		w.veto = func(pod *corev1.Pod, node *corev1.Node) bool {
			return len(pod.Spec.Volumes) > 0 && node.Labels["example.com/disk-id"] == ""
		}
		w.start()
		time.Sleep(5 * time.Minute)
		w.deploy("database", 1, "6", claiming("data"))
		time.Sleep(8 * time.Hour)
		assert.Zero(t, w.bought())
	})
}

func TestDeviceOfOneNodeIsNotLearned(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		const device = "example.com/dongle"
		w.pool("workers", "{}")
		w.busyPool(2)
		w.editNode(w.firstNode(), withResource(device, "1"))
		w.start()
		time.Sleep(5 * time.Minute)
		w.deploy("licensed", 2, "1", requesting(device, "1"))
		time.Sleep(2 * time.Hour)
		assert.Zero(t, w.bought())
	})
}
