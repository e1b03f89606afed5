package nodestate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
)

const gpu = "nvidia.com/gpu"

// readyNode returns a Ready node with a GPU, after an edit.
func readyNode(edit func(*corev1.Node)) *corev1.Node {
	node := &corev1.Node{Status: corev1.NodeStatus{
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		Allocatable: corev1.ResourceList{gpu: resource.MustParse("1")},
	}}
	edit(node)
	return node
}

func taint(key string) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}} }
}

func status(s corev1.ConditionStatus) func(*corev1.Node) {
	return func(n *corev1.Node) { n.Status.Conditions[0].Status = s }
}

func noGPU(n *corev1.Node) { n.Status.Allocatable[gpu] = resource.MustParse("0") }

func TestOnlyAKubeletThatReportsIsAlive(t *testing.T) {
	assert.True(t, nodestate.KubeletIsAlive(readyNode(status(corev1.ConditionTrue))))
	assert.True(t, nodestate.KubeletIsAlive(readyNode(status(corev1.ConditionFalse))))
	assert.False(t, nodestate.KubeletIsAlive(readyNode(status(corev1.ConditionUnknown))))
	assert.False(t, nodestate.KubeletIsAlive(&corev1.Node{}))
}

func TestANodeHasStartedOnceItCanTakeItsPods(t *testing.T) {
	p := &pool.Pool{PoolSpec: v1alpha1.PoolSpec{
		GPU: &v1alpha1.GPU{Count: 1, Resource: gpu}, StartupTaints: []v1alpha1.Taint{{Key: "example.com/agent"}},
		Resources: map[string]resource.Quantity{"hugepages-2Mi": resource.MustParse("4Gi")},
	}}
	for name, c := range map[string]struct {
		edit func(*corev1.Node)
		want bool
	}{
		"a lasting taint":           {taint("dedicated"), true},
		"NotReady":                  {status(corev1.ConditionFalse), false},
		"its GPU driver is not up":  {noGPU, false},
		"the pool's start-up taint": {taint("example.com/agent"), false},
		"Cilium's taint":            {taint("node.cilium.io/agent-not-ready"), false},
		"the not-ready taint":       {taint(corev1.TaintNodeNotReady), false},
		"our gate":                  {taint(pool.GateTaint.Key), false},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, nodestate.HasStarted(readyNode(c.edit), p)) })
	}
}

func TestWhichChangesOfANodeMatter(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.Node)
		want bool
	}{
		"a heartbeat":       {func(n *corev1.Node) { n.Status.Conditions[0].LastHeartbeatTime = metav1.Unix(1, 0) }, false},
		"a new object":      {func(n *corev1.Node) { n.UID = "other" }, true},
		"its readiness":     {status(corev1.ConditionUnknown), true},
		"a taint":           {taint("dedicated"), true},
		"a cordon":          {func(n *corev1.Node) { n.Spec.Unschedulable = true }, true},
		"a label":           {func(n *corev1.Node) { n.Labels = map[string]string{"a": "b"} }, true},
		"an annotation":     {func(n *corev1.Node) { n.Annotations = map[string]string{"a": "b"} }, true},
		"an address":        {func(n *corev1.Node) { n.Status.Addresses = []corev1.NodeAddress{{Address: "192.0.2.1"}} }, true},
		"a device's count":  {noGPU, true},
		"its kubelet":       {func(n *corev1.Node) { n.Status.NodeInfo.KubeletVersion = "v1.38.0" }, true},
		"steering":          {carries(steered), false},
		"steering and more": {carries(steered, softTaint), true},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, nodestate.Differs(readyNode(status(corev1.ConditionTrue)), readyNode(c.edit)))
		})
	}
}
