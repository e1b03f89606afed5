package nodeops

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/util/taints"

	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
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
	takeCordon(node, nodestate.HasOthersCordon(node))
	addTaint(node, nodestate.ReleasingTaint)
}

// Uncordon undoes Cordon and the core's drain. A cordon that someone else set stays.
func Uncordon(node *corev1.Node) {
	own := nodestate.HasOwnCordon(node)
	removeTaint(node, nodestate.ReleasingTaint.Key)
	removeTaint(node, nodestate.DrainTaintKey)
	dropCordon(node, own)
}

// FollowDrainTaint sets or lifts our cordon on a node that the core is about to write with or without its taint.
// With cordon false, a drain only taints.
func FollowDrainTaint(node *corev1.Node, wasDraining, cordon bool) {
	by, annotated := node.Annotations[nodestate.CordonAnnotation]
	switch {
	case nodestate.IsReleasing(node):
	case !nodestate.IsDraining(node):
		dropCordon(node, wasDraining && (by == nodestate.CordonedByUs || !annotated))
	case !wasDraining:
		takeCordon(node, node.Spec.Unschedulable || !cordon)
	}
}

// takeCordon cordons a node, unless that is left to others. It notes which of the two holds.
func takeCordon(node *corev1.Node, leftToOthers bool) {
	by := nodestate.CordonedByOthers
	if !leftToOthers {
		by = nodestate.CordonedByUs
		node.Spec.Unschedulable = true
	}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, nodestate.CordonAnnotation, by)
}

func dropCordon(node *corev1.Node, own bool) {
	delete(node.Annotations, nodestate.CordonAnnotation)
	if own {
		node.Spec.Unschedulable = false
	}
}

// LiftGate lets pods onto a new node.
func LiftGate(node *corev1.Node) {
	removeTaint(node, pool.GateTaint.Key)
}

// Steer gives a node exactly count steering taints.
func Steer(count int, cluster string) Edit {
	return func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, nodestate.IsSteeringTaint)
		for n := range count {
			addTaint(node, nodestate.SteeringTaint(n+1, cluster))
		}
	}
}

// SetProviderID gives a node its provider id, unless it has one.
func SetProviderID(id string) Edit {
	return func(node *corev1.Node) {
		node.Spec.ProviderID = cmp.Or(node.Spec.ProviderID, id)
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

func removeTaint(node *corev1.Node, key string) {
	node.Spec.Taints, _ = taints.DeleteTaintsByKey(node.Spec.Taints, key)
}
