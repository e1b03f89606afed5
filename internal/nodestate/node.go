// Package nodestate answers questions about a Node and its pods. It does no I/O.
package nodestate

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/kubernetes/pkg/util/taints"

	"cherry-autoscaler/internal/pool"
)

// IsReady reports a node's Ready condition.
func IsReady(node *corev1.Node) bool {
	return readyCondition(node).Status == corev1.ConditionTrue
}

// KubeletIsAlive reports a node whose kubelet is in touch, be it Ready or not.
func KubeletIsAlive(node *corev1.Node) bool {
	return readyCondition(node).Status == corev1.ConditionTrue || readyCondition(node).Status == corev1.ConditionFalse
}

// ReadyChanged is when the Ready condition last changed. It is zero if the node does not say.
func ReadyChanged(node *corev1.Node) time.Time {
	return readyCondition(node).LastTransitionTime.Time
}

var noCondition = &corev1.NodeCondition{}

func readyCondition(node *corev1.Node) *corev1.NodeCondition {
	_, condition := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return cmp.Or(condition, noCondition)
}

// IsGated reports a node that still has the taint with which it waits for its server to be active.
func IsGated(node *corev1.Node) bool {
	return taints.TaintKeyExists(node.Spec.Taints, pool.GateTaint.Key)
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

// HasStarted reports a node that is Ready, has the devices that its pool declares, and has lost its start-up taints.
func HasStarted(node *corev1.Node, p *pool.Pool) bool {
	for name := range p.DeclaredResources() {
		if amount := node.Status.Allocatable[name]; amount.IsZero() && pool.IsDevice(name) {
			return false
		}
	}
	return IsReady(node) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return p.IsStartupTaint(t.Key) || t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeNetworkUnavailable
	})
}

// Differs reports a change in anything of a node that the fleet looks at. A heartbeat is none, nor is steering.
func Differs(old, node *corev1.Node) bool {
	return old.UID != node.UID || readyCondition(old).Status != readyCondition(node).Status || !maps.Equal(old.Annotations, node.Annotations) ||
		!maps.Equal(old.Labels, node.Labels) ||
		!slices.Equal(old.Status.Addresses, node.Status.Addresses) || specDiffers(old.Spec, node.Spec) ||
		old.Status.NodeInfo.KubeletVersion != node.Status.NodeInfo.KubeletVersion ||
		!maps.EqualFunc(old.Status.Allocatable, node.Status.Allocatable, resource.Quantity.Equal)
}

func specDiffers(a, b corev1.NodeSpec) bool {
	if reflect.DeepEqual(a, b) {
		return false
	}
	a.Taints = withoutSteering(a.Taints)
	b.Taints = withoutSteering(b.Taints)
	return !reflect.DeepEqual(a, b)
}

func withoutSteering(all []corev1.Taint) (others []corev1.Taint) {
	for _, taint := range all {
		if !IsSteeringTaint(taint) {
			others = append(others, taint)
		}
	}
	return others
}
