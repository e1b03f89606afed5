package nodeops

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/util/taints"

	"cherry-autoscaler/internal/nodestate"
)

// Edit changes a node's metadata or spec in place.
type Edit func(*corev1.Node)

// Changes reports whether the edit would have any effect on a node.
func (edit Edit) Changes(node *corev1.Node) bool {
	edited := &corev1.Node{ObjectMeta: *node.ObjectMeta.DeepCopy(), Spec: *node.Spec.DeepCopy()}
	edit(edited)
	return !equality.Semantic.DeepEqual(edited.ObjectMeta, node.ObjectMeta) || !equality.Semantic.DeepEqual(edited.Spec, node.Spec)
}

// Cordon keeps new pods off a node whose server is to be deleted.
func Cordon(node *corev1.Node) {
	node.Spec.Unschedulable = true
	addTaint(node, nodestate.ReleasingTaint)
}

// Uncordon undoes Cordon, and the taint of the core's drain.
func Uncordon(node *corev1.Node) {
	for _, key := range []string{nodestate.ReleasingTaint.Key, nodestate.DrainTaintKey} {
		if rest, found := taints.DeleteTaintsByKey(node.Spec.Taints, key); found {
			node.Spec.Taints = rest
			node.Spec.Unschedulable = false
		}
	}
}

// AddMetadata gives a node the labels and taints that it lacks. A value that the node has already stays.
func AddMetadata(labels map[string]string, wanted []corev1.Taint) Edit {
	return func(node *corev1.Node) {
		for key, value := range labels {
			if !metav1.HasLabel(node.ObjectMeta, key) {
				metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
			}
		}
		for _, taint := range wanted {
			addTaint(node, taint)
		}
	}
}

func addTaint(node *corev1.Node, taint corev1.Taint) {
	if !taints.TaintExists(node.Spec.Taints, &taint) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}
