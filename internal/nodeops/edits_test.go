package nodeops_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
)

var (
	personsTaint = corev1.Taint{Key: "dedicated", Value: "by-hand", Effect: corev1.TaintEffectNoSchedule}
	drainTaint   = corev1.Taint{Key: nodestate.DrainTaintKey, Effect: corev1.TaintEffectNoSchedule}
)

// handEdited has a label, an annotation and a taint that a person set.
func handEdited() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"tier": "by-hand"}, Annotations: map[string]string{"note": "by-hand"}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{personsTaint}},
	}
}

func personCordons(node *corev1.Node) { node.Spec.Unschedulable = true }

func coreDrains(cordon bool) nodeops.Edit {
	return func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, drainTaint)
		nodeops.FollowDrainTaint(node, false, cordon)
	}
}

func coreGivesUp(node *corev1.Node) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t == drainTaint })
	nodeops.FollowDrainTaint(node, true, true)
}

func TestOnlyWhatWeSetIsUndone(t *testing.T) {
	anotherAutoscalerDrains := func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, drainTaint)
		node.Spec.Unschedulable = true
	}
	for name, c := range map[string]struct {
		edits    []nodeops.Edit
		cordoned bool
	}{
		"our release":                          {[]nodeops.Edit{nodeops.Cordon, nodeops.Cordon, nodeops.Uncordon}, false},
		"the core's drain":                     {[]nodeops.Edit{coreDrains(true), coreGivesUp}, false},
		"a drain and then a release":           {[]nodeops.Edit{coreDrains(true), nodeops.Cordon, nodeops.Uncordon}, false},
		"an earlier autoscaler's drain":        {[]nodeops.Edit{anotherAutoscalerDrains, coreGivesUp}, false},
		"a person's cordon alone":              {[]nodeops.Edit{personCordons, nodeops.Uncordon}, true},
		"a person's cordon before a release":   {[]nodeops.Edit{personCordons, nodeops.Cordon, nodeops.Cordon, nodeops.Uncordon}, true},
		"a person's cordon before a drain":     {[]nodeops.Edit{personCordons, coreDrains(true), coreGivesUp}, true},
		"a person's cordon before both":        {[]nodeops.Edit{personCordons, coreDrains(true), nodeops.Cordon, nodeops.Uncordon}, true},
		"theirs during a drain that set none":  {[]nodeops.Edit{coreDrains(false), personCordons, coreGivesUp}, true},
		"theirs after a release that was over": {[]nodeops.Edit{nodeops.Cordon, nodeops.Uncordon, personCordons, nodeops.Uncordon}, true},
	} {
		t.Run(name, func(t *testing.T) {
			node, want := handEdited(), handEdited()
			want.Spec.Unschedulable = c.cordoned
			for _, edit := range c.edits {
				edit(node)
			}
			assert.Equal(t, want, node)
		})
	}
}

func TestTheCoreDoesNotLiftTheCordonOfARelease(t *testing.T) {
	node := handEdited()
	coreDrains(true)(node)
	assert.True(t, node.Spec.Unschedulable)
	nodeops.Cordon(node)
	coreGivesUp(node)
	assert.True(t, node.Spec.Unschedulable)
	assert.Equal(t, []corev1.Taint{personsTaint, nodestate.ReleasingTaint}, node.Spec.Taints)
}

func TestPreparingANodeOverwritesNothing(t *testing.T) {
	node := handEdited()
	node.Spec.Taints = append(node.Spec.Taints, pool.GateTaint)
	added := corev1.Taint{Key: "added", Effect: corev1.TaintEffectNoExecute}
	clashing := corev1.Taint{Key: personsTaint.Key, Value: "ours", Effect: personsTaint.Effect}

	nodeops.AddMetadata(map[string]string{"tier": "ours", "added": "ours"}, []corev1.Taint{clashing, added})(node)
	nodeops.LiftGate(node)
	nodeops.SetProviderID("cherryservers://1")(node)
	nodeops.SetProviderID("cherryservers://2")(node)

	assert.Equal(t, map[string]string{"tier": "by-hand", "added": "ours"}, node.Labels)
	assert.Equal(t, corev1.NodeSpec{ProviderID: "cherryservers://1", Taints: []corev1.Taint{personsTaint, added}}, node.Spec)
}

func TestAskingWhetherAnEditChangesANodeLeavesItAlone(t *testing.T) {
	node := handEdited()
	assert.True(t, nodeops.Edit(nodeops.Cordon).Changes(node))
	assert.False(t, nodeops.Edit(nodeops.Uncordon).Changes(node))
	assert.Equal(t, handEdited(), node)
}

func TestSteerLeavesItsCountAndOthersTaints(t *testing.T) {
	node := handEdited()
	for _, count := range []int{3, 8, 1, 0} {
		nodeops.Steer(count, "prod")(node)
		want := []corev1.Taint{personsTaint}
		for n := 1; n <= count; n++ {
			want = append(want, nodestate.SteeringTaint(n, "prod"))
		}
		assert.Equal(t, want, node.Spec.Taints)
		assert.False(t, nodeops.Steer(count, "prod").Changes(node), "a second time writes nothing")
	}
}
