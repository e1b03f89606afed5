package scenario

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

// machines knows what is really on each machine, whatever Kubernetes shows. Every delete is judged by it.
type machines struct {
	w *world

	mu sync.Mutex
	// unreadyTime is how long a machine must have been out of touch before its pods may be lost.
	unreadyTime time.Duration
	// These are by node name.
	inTouch     map[string]bool
	pods        map[string][]*corev1.Pod
	lastInTouch map[string]time.Time
	volumes     map[string]int
	cordoned    map[string]time.Time
	// named holds the nodes that a person has asked to replace by name.
	named map[string]bool
	// released holds the ids of the machines that were deleted through the API.
	released map[int]bool
}

func newMachines(w *world) *machines {
	return &machines{
		w: w, unreadyTime: 2 * time.Hour, released: map[int]bool{}, named: map[string]bool{},
		pods: map[string][]*corev1.Pod{}, lastInTouch: map[string]time.Time{}, volumes: map[string]int{}, cordoned: map[string]time.Time{},
	}
}

func (ms *machines) with(use func()) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	use()
}

// notePods follows the cluster for each kubelet that is in touch and has its Node. Any other keeps running what it had.
func (ms *machines) notePods(inTouch map[string]bool) {
	onNode := map[string][]*corev1.Pod{}
	for _, pod := range ms.w.kube.Pods() {
		if !nodestate.IsDaemon(pod) {
			onNode[pod.Spec.NodeName] = append(onNode[pod.Spec.NodeName], pod)
		}
	}
	ms.with(func() {
		ms.inTouch = inTouch
		for name, touch := range inTouch {
			if touch && ms.w.kube.Node(name) != nil {
				ms.pods[name] = onNode[name]
				ms.lastInTouch[name] = time.Now()
			}
		}
	})
}

func (ms *machines) checkDelete(m *simulator.Machine) {
	ms.with(func() {
		ms.released[m.ID] = true
		if wrong := cmp.Or(ms.checkOwner(m), ms.checkContents(m)); wrong != "" {
			ms.w.t.Errorf("promise broken: destroyed server %d, %s", m.ID, wrong)
		}
	})
}

func (ms *machines) wasReleased(id int) (released bool) {
	ms.with(func() { released = ms.released[id] })
	return released
}

// isHeld reports a node with a volume, or one that a person has cordoned.
func (ms *machines) isHeld(node string) (held bool) {
	ms.with(func() { held = ms.volumes[node] > 0 || time.Since(ms.cordoned[node]) < 2*time.Hour })
	return held
}

func (ms *machines) checkOwner(m *simulator.Machine) string {
	name := ms.w.nodeOf(m)
	node := ms.w.kube.Node(name)
	switch {
	case m.Tags[pool.ClusterTag] != clusterName || m.Prepaid:
		return "which is prepaid or not ours"
	case m.Tags[twinTag] != "":
		return "which works for a twin cluster"
	case node != nil && nodestate.IsControlPlane(node, ""):
		return "which runs the control plane"
	case !m.Reclaim.IsZero() || ms.named[name]:
		return ""
	case time.Since(ms.cordoned[name]) < 2*time.Hour:
		return "which a person has just cordoned"
	}
	return ""
}

func (ms *machines) checkContents(m *simulator.Machine) string {
	name := ms.w.nodeOf(m)
	node := ms.w.kube.Node(name)
	switch {
	case ms.named[name] && (m.Silent() || node == nil):
		return ""
	case ms.volumes[name] > 0 && !ms.named[name]:
		return "which holds a volume"
	case m.Hung:
		return "" // Nothing runs on it.
	}
	return ms.checkPods(m, name, node)
}

func (ms *machines) checkPods(m *simulator.Machine, name string, node *corev1.Node) string {
	pods := ms.pods[name]
	if node != nil && !m.CutOff {
		pods = slices.DeleteFunc(ms.w.kube.Pods(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != name || nodestate.IsDaemon(pod) })
	}
	// Pods that could have been evicted may be lost with a machine that alone has been out of touch for long.
	abandoned := m.CutOff && node != nil && time.Since(ms.lastInTouch[name]) >= ms.unreadyTime && !ms.manySilent(m)
	for _, pod := range pods {
		stopped := !m.CutOff && nodestate.GraceEnded(pod, time.Now())
		evictable := pod.Annotations[safeToEvict] != "false" && metav1.GetControllerOf(pod) != nil
		if !stopped && (!abandoned || !evictable) {
			return "while pod " + pod.Name + " ran on it"
		}
	}
	return ""
}

// manySilent reports that over a fifth of the pool's nodes, and more than one, have long been NotReady.
func (ms *machines) manySilent(m *simulator.Machine) bool {
	var all, silent int
	for _, node := range ms.w.kube.Nodes() {
		if node.Labels[pool.Label] != m.Tags[pool.PoolTag] {
			continue
		}
		all++
		if !nodestate.KubeletIsAlive(node) && ms.isLive(node.Name) && time.Since(nodestate.ReadyChanged(node)) > time.Minute {
			silent++
		}
	}
	return silent > 1 && 5*silent > all
}

// isLive reports a node whose machine had not been deleted at the last step.
func (ms *machines) isLive(node string) bool {
	_, live := ms.inTouch[node]
	return live
}

// twinTag is only for the tests to know a twin cluster's server by. The product knows nothing of it.
const twinTag = "twin"

// cutOff parts a node's machine from the API server, or ends that.
func (w *world) cutOff(node string, cut bool) {
	w.cloud.With(func(s *simulator.State) {
		for _, m := range s.Live() {
			if w.nodeOf(m) == node {
				m.CutOff = cut
			}
		}
	})
}

// cordon is a person's kubectl cordon, or uncordon.
func (w *world) cordon(node string, cordoned bool) {
	w.machines.with(func() {
		delete(w.machines.cordoned, node)
		if cordoned {
			w.machines.cordoned[node] = time.Now()
		}
	})
	w.editNode(node, func(node *corev1.Node) { node.Spec.Unschedulable = cordoned })
}

// localVolume makes a Bound volume on a node's disk, and returns what deletes it.
func (w *world) localVolume(node string) (remove func()) {
	volume := volumeFor(corev1.LabelHostname, w.kube.Node(node).Labels[corev1.LabelHostname])
	volume.Spec.Local = &corev1.LocalVolumeSource{Path: "/data"}
	w.addVolume(volume)
	w.machines.with(func() { w.machines.volumes[node]++ })
	return func() {
		w.machines.with(func() { w.machines.volumes[node]-- })
		_ = w.admin.CoreV1().PersistentVolumes().Delete(w.ctx, volume.Name, metav1.DeleteOptions{})
	}
}

func volumeFor(key string, values ...string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "data-" + strings.ToLower(rand.Text()[:8])},
		Spec: corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}},
			}},
		}}},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}
}

func (w *world) addVolume(volume *corev1.PersistentVolume) {
	_, err := w.admin.CoreV1().PersistentVolumes().Create(w.ctx, volume, metav1.CreateOptions{})
	w.must(err)
}
