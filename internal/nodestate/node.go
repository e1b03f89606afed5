// Package nodestate answers questions about a Node and its pods. It does no I/O.
package nodestate

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/kubernetes/pkg/util/taints"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

// ReleasingTaint keeps pods off a node whose server is to be deleted. Unlike its own taint, the core never lifts it.
var ReleasingTaint = corev1.Taint{Key: v1alpha1.Group + "/releasing", Effect: corev1.TaintEffectNoSchedule}

// DrainTaintKey is the taint that the core puts on a node while it drains it.
const DrainTaintKey = "ToBeDeletedByClusterAutoscaler"

// IsReady reports a node's Ready condition.
func IsReady(node *corev1.Node) bool {
	_, condition := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return condition != nil && condition.Status == corev1.ConditionTrue
}

// IsReleasing reports a node that has the ReleasingTaint.
func IsReleasing(node *corev1.Node) bool {
	return taints.TaintExists(node.Spec.Taints, &ReleasingTaint)
}

// IsControlPlane reports a node with one of the usual control-plane labels, or with the user's own if there is one.
func IsControlPlane(node *corev1.Node, ownLabel string) bool {
	has := func(key string) bool { return metav1.HasLabel(node.ObjectMeta, key) }
	return slices.ContainsFunc(pool.ControlPlaneLabels, has) || (ownLabel != "" && has(ownLabel))
}

// ScaleDownDisabled reports the annotation with which a person keeps a node.
func ScaleDownDisabled(node *corev1.Node) bool {
	return node.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] == "true"
}

// HasStarted reports a node that is Ready, has its pool's GPUs and has lost its start-up taints.
func HasStarted(node *corev1.Node, p *pool.Pool, isStartupTaint func(key string) bool) bool {
	if p.GPU != nil {
		gpus := node.Status.Allocatable[corev1.ResourceName(p.GPU.Resource)]
		if gpus.IsZero() {
			return false
		}
	}
	return IsReady(node) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return isStartupTaint(t.Key) })
}

// Differs reports a change in anything of a node that the fleet looks at. A heartbeat is none.
func Differs(old, node *corev1.Node) bool {
	return old.UID != node.UID || IsReady(old) != IsReady(node) || !maps.Equal(old.Labels, node.Labels) ||
		!slices.Equal(old.Status.Addresses, node.Status.Addresses) || !reflect.DeepEqual(old.Spec, node.Spec)
}
