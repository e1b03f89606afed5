package nodestate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/nodestate"
)

var (
	steered   = nodestate.SteeringTaint(1, "prod")
	softTaint = corev1.Taint{Key: "spare", Effect: corev1.TaintEffectPreferNoSchedule}
)

func carries(taints ...corev1.Taint) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Spec.Taints = taints }
}

// The core leaves keys with this prefix out of its templates, and a later release must know the key to lift it.
func TestASteeringTaintIsSoftAndKeepsItsKey(t *testing.T) {
	assert.Equal(t, "status-taint.cluster-autoscaler.kubernetes.io/cherry-steering-1=prod:PreferNoSchedule", steered.ToString())
}

func TestWhatSteeringSeesOfANode(t *testing.T) {
	type seen struct {
		taints          int
		by              string
		usersSoft, open bool
	}
	soft := func(key string) corev1.Taint {
		return corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule}
	}
	for name, c := range map[string]struct {
		edit func(*corev1.Node)
		want seen
	}{
		"no taint":               {carries(), seen{open: true}},
		"steered":                {carries(steered, nodestate.SteeringTaint(2, "prod")), seen{taints: 2, by: "prod", open: true}},
		"a user's soft taint":    {carries(softTaint, steered), seen{taints: 1, by: "prod", usersSoft: true, open: true}},
		"a user's status taint":  {carries(soft("status-taint.cluster-autoscaler.kubernetes.io/busy")), seen{usersSoft: true, open: true}},
		"the core's soft taint":  {carries(soft("DeletionCandidateOfClusterAutoscaler")), seen{open: true}},
		"a taint that keeps off": {taint("dedicated"), seen{}},
		"cordoned":               {func(n *corev1.Node) { n.Spec.Unschedulable = true }, seen{}},
		"NotReady":               {status(corev1.ConditionFalse), seen{}},
	} {
		t.Run(name, func(t *testing.T) {
			node := readyNode(c.edit)
			assert.Equal(t, c.want, seen{nodestate.SteeringTaints(node), nodestate.SteeredBy(node), nodestate.HasUsersSoftTaint(node), nodestate.IsOpen(node)})
		})
	}
}
