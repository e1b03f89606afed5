package nodestate

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// statusPrefix makes the core leave a taint out of its templates.
	statusPrefix   = "status-taint.cluster-autoscaler.kubernetes.io/"
	steeringPrefix = statusPrefix + "cherry-steering-"
	// candidateTaintKey is the soft taint that the core puts on an unneeded node.
	candidateTaintKey = "DeletionCandidateOfClusterAutoscaler"
)

// SteeringTaint is the nth of the taints that steer pods away from a node. Its value names the cluster whose autoscaler set it.
func SteeringTaint(n int, cluster string) corev1.Taint {
	return corev1.Taint{Key: steeringPrefix + strconv.Itoa(n), Value: cluster, Effect: corev1.TaintEffectPreferNoSchedule}
}

// IsSteeringTaint reports one of those taints.
func IsSteeringTaint(taint corev1.Taint) bool {
	return strings.HasPrefix(taint.Key, steeringPrefix)
}

// IsStatusTaint reports a taint that tells of a node's present state, and says nothing of the next node.
func IsStatusTaint(taint corev1.Taint) bool {
	return strings.HasPrefix(taint.Key, statusPrefix)
}

// SteeringTaints counts those of a node.
func SteeringTaints(node *corev1.Node) (n int) {
	for _, taint := range node.Spec.Taints {
		if IsSteeringTaint(taint) {
			n++
		}
	}
	return n
}

// SteeredBy names the cluster in a node's steering taints, or is empty.
func SteeredBy(node *corev1.Node) string {
	if i := slices.IndexFunc(node.Spec.Taints, IsSteeringTaint); i >= 0 {
		return node.Spec.Taints[i].Value
	}
	return ""
}

// HasUsersSoftTaint reports a PreferNoSchedule taint that no autoscaler has set.
func HasUsersSoftTaint(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule && !IsSteeringTaint(t) && t.Key != candidateTaintKey
	})
}

// IsOpen reports a node that takes pods with no tolerations.
func IsOpen(node *corev1.Node) bool {
	return IsReady(node) && !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule
	})
}
