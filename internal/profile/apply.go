package profile

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	resourcehelper "k8s.io/component-helpers/resource"

	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

const (
	// agentTime is how long a Ready node gets for agents to set labels and lift taints that no setting names.
	agentTime = 5 * time.Minute
	// busyDeviceTime is how long one that runs pods gets for its devices. An empty one has until its deadline.
	busyDeviceTime = 30 * time.Minute
)

// Apply corrects a template node.
func (p Profile) Apply(node *corev1.Node) {
	if !p.Known() {
		// A new kubelet is taken to have every feature. Too few would keep a pod waiting for good, and too many cost one server.
		for _, feature := range features.AllFeatures {
			node.Status.DeclaredFeatures = append(node.Status.DeclaredFeatures, feature.Name())
		}
		slices.Sort(node.Status.DeclaredFeatures)
		return
	}
	node.Status.DeclaredFeatures = p.Features
	maps.Copy(node.Labels, p.Labels)
	// A taint of the spec that the pool's own nodes have all lost is one that an agent lifts.
	declared := slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return p.Built || pool.HasTaint(p.Taints, t) })
	node.Spec.Taints = append(declared, p.Taints...)
	for name, amount := range p.Resources {
		if p.Built || !amount.IsZero() {
			node.Status.Capacity[name] = amount
			node.Status.Allocatable[name] = amount
		}
	}
}

// Shortfall returns how much more than its DaemonSet's spec a template's pod will really request.
func (p Profile) Shortfall(pod *corev1.Pod) corev1.ResourceList {
	seen := p.Daemons[daemonSetOf(pod)]
	if len(seen) == 0 {
		return nil
	}
	return quota.RemoveZeros(quota.SubtractWithNonNegativeResult(seen, resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})))
}

// Newcomer is a node that has just become Ready.
type Newcomer struct {
	Node *corev1.Node
	Pool *pool.Pool
	// Age is the time since then. Busy is true if it runs a pod that a drain would move.
	Age  time.Duration
	Busy bool
}

// Settled reports whether a node is what its template promised, or has had the time to become so.
// Until then it counts as on its way, so that its pods get no second server.
func (p Profile) Settled(n Newcomer) bool {
	for name := range p.Resources {
		if amount := n.Node.Status.Allocatable[name]; amount.IsZero() && pool.IsDevice(name) {
			return n.Busy && n.Age > busyDeviceTime
		}
	}
	if n.Age > agentTime {
		return true
	}
	for key := range p.Labels {
		if _, has := n.Node.Labels[key]; !has {
			return false
		}
	}
	expected := p.Taints
	if !p.Built {
		expected = slices.Concat(p.Taints, n.Pool.LastingTaints())
	}
	return n.Busy || !slices.ContainsFunc(n.Node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && isLasting(t, n.Pool) && !pool.HasTaint(expected, t)
	})
}

// Differences says where real nodes contradict a pool's spec. What they merely have beyond it is no difference, but for taints.
func (p Profile) Differences(spec *pool.Pool, o offering.Offering) []string {
	if !p.Known() {
		return nil
	}
	var found []string
	declared := o.Node(spec, offering.Shape{})
	for key, value := range p.Labels {
		if wanted, has := declared.Labels[key]; has && wanted != value {
			found = append(found, fmt.Sprintf("nodes have the label %s=%s, not %s", key, value, wanted))
		}
	}
	found = append(found, p.taintDifferences(declared.Spec.Taints)...)
	for name, amount := range p.Resources {
		if wanted, has := declared.Status.Allocatable[name]; has && p.overrules(amount, wanted) {
			found = append(found, fmt.Sprintf("nodes have %s of %s, not %s", amount.String(), name, wanted.String()))
		}
	}
	return found
}

func (p Profile) overrules(seen, declared resource.Quantity) bool {
	return !seen.Equal(declared) && (p.Built || !seen.IsZero())
}

func (p Profile) taintDifferences(declared []corev1.Taint) (found []string) {
	for _, taint := range p.Taints {
		if !slices.Contains(declared, taint) {
			found = append(found, "nodes have the taint "+taint.ToString()+", which the pool does not list")
		}
	}
	for _, taint := range declared {
		if p.Built && !pool.HasTaint(p.Taints, taint) {
			found = append(found, "nodes lose the taint "+taint.ToString()+", so it belongs under startupTaints")
		}
	}
	return found
}
