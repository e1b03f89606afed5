// Package volumes finds the nodes that hold data which no other node can reach. It does no I/O.
package volumes

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"cherry-autoscaler/internal/nodestate"
)

// Node is a node that may reach a volume.
type Node struct {
	*corev1.Node
	// Staying is true if it is Ready and not on its way out. Only then does it relieve another node of a volume.
	Staying bool
}

// Pinned returns, by node name, a volume whose data would be lost with that node.
func Pinned(all []*corev1.PersistentVolume, nodes []Node) map[string]string {
	pinned, index := map[string]string{}, newNodeIndex(nodes)
	for _, volume := range all {
		if !holdsData(volume) {
			continue
		}
		for _, node := range holders(volume, index) {
			// The first name stays the same from one call to the next, and so does the message that shows it.
			if other, taken := pinned[node.Name]; !taken || volume.Name < other {
				pinned[node.Name] = volume.Name
			}
		}
	}
	return pinned
}

// LabelKeys returns the node labels by which a volume says where it can be reached.
func LabelKeys(volume *corev1.PersistentVolume) (keys []string) {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				keys = append(keys, requirement.Key)
			}
		}
	}
	return keys
}

func holdsData(volume *corev1.PersistentVolume) bool {
	retained := volume.Status.Phase == corev1.VolumeReleased && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain
	return volume.Status.Phase == corev1.VolumeBound || retained
}

// holders returns the nodes that are the last to reach a volume.
func holders(volume *corev1.PersistentVolume, index *nodeIndex) []Node {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil {
		return namedByHostPath(volume, index)
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
	reaches := func(node *corev1.Node) bool {
		matches, _ := selector.Match(node) // A term that cannot be parsed matches nothing, as in the scheduler.
		return matches
	}
	var staying, others []Node
	for node := range index.candidates(affinity.Required) {
		switch {
		case !reaches(node.Node):
		case !node.Staying:
			others = append(others, node)
		case len(staying) == 0:
			staying = append(staying, node)
		case staying[0].Name != node.Name:
			return nil
		}
	}
	last := staying
	if len(last) == 0 {
		last = others
	}
	// A network volume of a region may have only one node there now, and the next one would reach it too.
	onDisk := volume.Spec.Local != nil || volume.Spec.HostPath != nil
	return slices.DeleteFunc(last, func(node Node) bool { return !onDisk && reaches(neighbourOf(node.Node)) })
}

// namedByHostPath handles provisioners that set no node affinity, and note the node in an annotation or a label.
func namedByHostPath(volume *corev1.PersistentVolume, index *nodeIndex) (named []Node) {
	if volume.Spec.HostPath == nil {
		return nil
	}
	for _, metadata := range []map[string]string{volume.Annotations, volume.Labels} {
		for _, value := range metadata {
			named = append(named, index.with(metav1.ObjectNameField, value)...)
		}
	}
	return named
}

// neighbourOf makes up another node of the same pool in the same place.
func neighbourOf(node *corev1.Node) *corev1.Node {
	labels := maps.Clone(node.Labels)
	maps.DeleteFunc(labels, func(key, value string) bool {
		shared := nodestate.IsSharedLabel(key) || value == node.Labels[corev1.LabelTopologyRegion]
		return !shared || nodestate.NamesNode(value, node)
	})
	neighbour := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "neighbour-of-" + node.Name, Labels: labels}}
	metav1.SetMetaDataLabel(&neighbour.ObjectMeta, corev1.LabelHostname, neighbour.Name)
	return neighbour
}
