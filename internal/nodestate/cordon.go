package nodestate

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/util/taints"

	"cherry-autoscaler/api/v1alpha1"
)

// ReleasingTaint keeps pods off a node whose server is to be deleted. Unlike its own taint, the core never lifts it.
var ReleasingTaint = corev1.Taint{Key: v1alpha1.Group + "/releasing", Effect: corev1.TaintEffectNoSchedule}

// DrainTaintKey is the taint that the core puts on a node while it drains it.
const DrainTaintKey = "ToBeDeletedByClusterAutoscaler"

// A cordon is one flag, which does not say who set it. While a node has one of the two taints above, this annotation does.
const (
	CordonAnnotation = v1alpha1.Group + "/cordoned-by"
	CordonedByUs     = "autoscaler"
	CordonedByOthers = "someone-else"
)

// IsReleasing reports a node that has the ReleasingTaint.
func IsReleasing(node *corev1.Node) bool {
	return taints.TaintExists(node.Spec.Taints, &ReleasingTaint)
}

// IsDraining reports a node that the core is draining.
func IsDraining(node *corev1.Node) bool {
	return taints.TaintKeyExists(node.Spec.Taints, DrainTaintKey)
}

// HasOwnCordon reports a cordon that the autoscaler set. Beside one of its taints, a cordon with no annotation is its own:
// other cluster autoscalers leave them so.
func HasOwnCordon(node *corev1.Node) bool {
	if !IsReleasing(node) && !IsDraining(node) {
		return false
	}
	if by, annotated := node.Annotations[CordonAnnotation]; annotated {
		return by == CordonedByUs
	}
	return node.Spec.Unschedulable
}

// HasOthersCordon reports a cordon that a person or another controller set.
func HasOthersCordon(node *corev1.Node) bool {
	return node.Spec.Unschedulable && !HasOwnCordon(node)
}
