package capacity

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
)

var (
	softTaint = corev1.Taint{Key: "spare", Effect: corev1.TaintEffectPreferNoSchedule}
	hardTaint = corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}
)

// stranger is a Ready node of no server.
func stranger(name string, age time.Duration, taints ...corev1.Taint) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(now.Add(-age))},
		Spec:       corev1.NodeSpec{Taints: taints},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

func nodesOf(view *View, others ...*corev1.Node) []*corev1.Node {
	for _, s := range view.Servers {
		others = append(others, s.Node)
	}
	return slices.DeleteFunc(others, func(node *corev1.Node) bool { return node == nil })
}

func carrying(taints ...corev1.Taint) change {
	return func(m *lifecycle.Machine) { m.Node.Spec.Taints = taints }
}

func steers(mode v1alpha1.Steering) edit {
	return func(f *fleet) {
		f.Cluster = "prod"
		f.spec.Steer = mode
	}
}

func TestMildSteeringStandsDownWhereItWouldNotBeMild(t *testing.T) {
	const none, mild, strong = v1alpha1.SteeringNone, v1alpha1.SteeringMild, v1alpha1.SteeringStrong
	poolTaint := func(key string) edit {
		return func(f *fleet) { f.spec.Taints = []v1alpha1.Taint{{Key: key, Effect: "NoSchedule"}} }
	}
	fixed := stranger("fixed", time.Hour)
	for name, c := range map[string]struct {
		edits []edit
		other *corev1.Node
		mode  v1alpha1.Steering
		why   string
	}{
		"all nodes are the pool's":      {nil, nil, mild, ""},
		"a tainted control plane":       {nil, stranger("master", time.Hour, hardTaint), mild, ""},
		"a node that is not steered":    {nil, fixed, none, "node fixed takes any pod"},
		"a node not yet matched":        {[]edit{orders(1, north)}, stranger("new", time.Minute), mild, ""},
		"a new node with none on order": {nil, stranger("new", time.Minute), none, "node new takes any pod"},
		"a user's soft taint":           {[]edit{servers(1, north, carrying(softTaint))}, nil, none, "node node-2 has a PreferNoSchedule taint"},
		"a dedicated pool":              {[]edit{poolTaint("dedicated")}, fixed, mild, ""},
		"dedicated, with a soft taint":  {[]edit{poolTaint("dedicated"), servers(1, north, carrying(hardTaint, softTaint))}, nil, none, "node node-2"},
		"only a start-up taint":         {[]edit{poolTaint("node.cilium.io/agent-not-ready")}, fixed, none, "node fixed"},
		"Strong steers all the same":    {[]edit{steers(strong)}, fixed, strong, ""},
		"None":                          {[]edit{steers(none)}, nil, none, ""},
		"a pause":                       {[]edit{steers(strong), func(f *fleet) { f.spec.Paused = true }}, nil, none, "paused"},
		"a pool being deleted":          {[]edit{func(f *fleet) { f.spec.Deleting = true }}, nil, none, "being deleted"},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(append([]edit{steers(mild), servers(1, north)}, c.edits...)...)
			chosen := view.ChooseSteering(nodesOf(view, c.other), now)["workers"]
			assert.Equal(t, c.mode, chosen.Mode)
			assert.Equal(t, c.why == "", chosen.Why == "", chosen.Why)
			assert.Contains(t, chosen.String(), c.why)
		})
	}
}

func TestTheReasonNotToSteerIsTheSameInAnyOrderOfNodes(t *testing.T) {
	view, _ := build(steers(v1alpha1.SteeringMild))
	a, b := stranger("a", time.Hour), stranger("b", time.Hour)
	assert.Equal(t, view.ChooseSteering([]*corev1.Node{a, b}, now), view.ChooseSteering([]*corev1.Node{b, a}, now))
}

func planSteering(view *View, mode v1alpha1.Steering, others ...*corev1.Node) []SteeringChange {
	return view.PlanSteering(nodesOf(view, others...), map[string]Steering{"workers": {Mode: mode}}, now)
}

func TestPodsAreSteeredToServersInUseAndAwayFromThoseThatAreDue(t *testing.T) {
	inUse := func(f *fleet) { f.Usage.Loads = map[int]Load{1: {Used: 0.5}, 3: {Used: 0.5}} }
	view, _ := build(inUse, servers(2, north), servers(1, north, asked))
	changes := planSteering(view, v1alpha1.SteeringMild)
	require.Len(t, changes, 3)
	assert.Equal(t, []string{"node-3", "node-2", "node-1"}, []string{changes[0].Node.Name, changes[1].Node.Name, changes[2].Node.Name})

	for _, c := range changes {
		for n := range c.Taints {
			c.Node.Spec.Taints = append(c.Node.Spec.Taints, nodestate.SteeringTaint(n+1, "prod"))
		}
	}
	assert.Empty(t, planSteering(view, v1alpha1.SteeringMild), "a plan that was carried out")
}

func TestNodesThatTakeNoPodsAreNotSteered(t *testing.T) {
	draining := carrying(corev1.Taint{Key: nodestate.DrainTaintKey, Effect: corev1.TaintEffectNoSchedule})
	for name, c := range map[string]change{"NotReady": silentFor(time.Minute), "leaving": releasing, "gated": carrying(pool.GateTaint), "draining": draining} {
		view, _ := build(servers(1, north, c))
		assert.Empty(t, planSteering(view, v1alpha1.SteeringMild), name)
	}
}

func TestOnlyOurOwnSteeringIsLifted(t *testing.T) {
	ours := nodestate.SteeringTaint(1, "prod")
	view, _ := build(steers(v1alpha1.SteeringNone), servers(1, north, carrying(ours)), servers(1, north, carrying(ours), orphaned), servers(1, north))
	disowned := stranger("disowned", time.Hour, ours)
	changes := planSteering(view, v1alpha1.SteeringNone, disowned, stranger("theirs", time.Hour, nodestate.SteeringTaint(1, "other")))
	assert.Equal(t, []SteeringChange{{Node: disowned}, {Node: view.ServerByID(1).Node}, {Node: view.ServerByID(2).Node}}, changes)
}
