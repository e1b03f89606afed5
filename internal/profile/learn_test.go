package profile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/profile"
)

const fpga corev1.ResourceName = "example.com/fpga"

type labels = map[string]string

func taints(keys ...string) (all []corev1.Taint) {
	for _, key := range keys {
		all = append(all, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return all
}

func amount(name corev1.ResourceName, quantity string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(quantity)}
}

func labeled(l labels) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker-1", Labels: l}}
}

func tainted(keys ...string) *corev1.Node {
	return &corev1.Node{Spec: corev1.NodeSpec{Taints: taints(keys...)}}
}

func having(resources corev1.ResourceList, features ...string) *corev1.Node {
	return &corev1.Node{Status: corev1.NodeStatus{Allocatable: resources, DeclaredFeatures: features}}
}

// workers declares a label, a lasting taint, a start-up taint and a device.
func workers() *pool.Pool {
	none := new(resource.MustParse("0"))
	return &pool.Pool{Name: "workers", PoolSpec: v1alpha1.PoolSpec{
		Labels:        labels{"tier": "web"},
		Taints:        []v1alpha1.Taint{{Key: "dedicated", Effect: "NoSchedule"}},
		StartupTaints: []v1alpha1.Taint{{Key: "example.com/agent", Effect: "NoSchedule"}},
		Resources:     map[string]resource.Quantity{string(fpga): resource.MustParse("2")},
		Reserved:      &v1alpha1.Reserved{CPU: none, Memory: none, EphemeralStorage: none},
	}}
}

func evidence(nodes ...*corev1.Node) profile.Evidence {
	return profile.Evidence{
		Pool: workers(), Template: "v1-a", Built: true, Nodes: nodes,
		Promised: labels{"tier": "web"}, TopologyKeys: []string{"csi.example.com/machine", "csi.example.com/zone"},
	}
}

func TestLearnLabels(t *testing.T) {
	unhashed := evidence(labeled(labels{"tier": "db", "cni": "cilium"}))
	unhashed.Built = false
	for name, c := range map[string]struct {
		evidence profile.Evidence
		want     labels
	}{
		"one that the template lacks":       {evidence(labeled(labels{"tier": "web", "cni": "cilium"})), labels{"cni": "cilium"}},
		"another value than was promised":   {evidence(labeled(labels{"tier": "db"})), labels{"tier": "db"}},
		"an older server does not overrule": {unhashed, labels{"cni": "cilium"}},
		"the host name and the market":      {evidence(labeled(labels{corev1.LabelHostname: "host", pool.MarketLabel: "spot"})), labels{}},
		"a value with the node's name":      {evidence(labeled(labels{"example.com/id": "id-worker-1"})), labels{}},
		"a driver's zone, not its machine": {
			evidence(labeled(labels{"csi.example.com/machine": "11", "csi.example.com/zone": "a"})), labels{"csi.example.com/zone": "a"},
		},
		"only what all nodes share": {
			evidence(labeled(labels{"cni": "cilium", "serial": "1", "debug": ""}), labeled(labels{"cni": "cilium", "serial": "2"})), labels{"cni": "cilium"},
		},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, profile.Learn(c.evidence, profile.Profile{}).Labels) })
	}
}

func TestLearnTaints(t *testing.T) {
	known := profile.Profile{Template: "v1-a", Taints: taints("old")}
	fresh := evidence(tainted("new"))
	fresh.JustJoined = true
	passing := tainted("example.com/agent", "node.cilium.io/agent-not-ready", corev1.TaintNodeUnschedulable,
		nodestate.DrainTaintKey, "DeletionCandidateOfClusterAutoscaler", nodestate.ReleasingTaint.Key, pool.GateTaint.Key)
	for name, c := range map[string]struct {
		evidence profile.Evidence
		previous profile.Profile
		want     []corev1.Taint
	}{
		"those that all nodes have":         {evidence(tainted("new", "debug"), tainted("new")), profile.Profile{}, taints("new")},
		"none of start, health or removal":  {evidence(passing), profile.Profile{}, nil},
		"none that a person adds later":     {evidence(tainted("old", "dedicated", "new")), known, taints("old", "dedicated")},
		"one that a new node has come with": {fresh, known, taints("new")},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, profile.Learn(c.evidence, c.previous).Taints) })
	}
}

func TestLearnResourcesAndFeatures(t *testing.T) {
	first := amount(fpga, "1")
	first[corev1.ResourceCPU] = resource.MustParse("8")
	first["example.com/restarting"] = resource.MustParse("0")
	learned := profile.Learn(evidence(having(first, "A", "B"), having(amount(fpga, "2"), "B", "C")), profile.Profile{})
	assert.Equal(t, amount(fpga, "2"), learned.Resources)
	assert.Equal(t, []string{"B"}, learned.Features)
}

func TestLearnSystemPodsAtTheirRealSize(t *testing.T) {
	pod := func(owner, cpu string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "system", OwnerReferences: []metav1.OwnerReference{{Kind: owner, Name: "agent", Controller: new(true)}}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amount(corev1.ResourceCPU, cpu)}}}},
		}
	}
	static := pod("Node", "250m")
	static.Annotations = labels{corev1.MirrorPodAnnotationKey: ""}
	e := evidence(labeled(nil))
	e.Pods = []*corev1.Pod{pod("DaemonSet", "500m"), pod("ReplicaSet", "4"), static}

	learned := profile.Learn(e, profile.Profile{})
	assert.Equal(t, "250m", learned.Static.Cpu().String())
	shortfall := learned.Shortfall(pod("DaemonSet", "100m"))
	assert.Equal(t, "400m", shortfall.Cpu().String())
	assert.Empty(t, learned.Shortfall(pod("DaemonSet", "1")))
}
