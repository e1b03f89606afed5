package profile

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// MaxSamples is how many nodes are compared. More would add little, and a place may have thousands.
const MaxSamples = 5

// Evidence is what a place's current nodes show.
type Evidence struct {
	Pool *pool.Pool
	// Template and Software are as in a Profile. Built is true if the nodes' servers carry that Template.
	Template, Software string
	Built              bool
	// Promised are the labels that its template has.
	Promised map[string]string
	// Nodes are Ready and have settled. The newest comes first, and the rest of these fields are about that one.
	Nodes []*corev1.Node
	Pods  []*corev1.Pod
	// TopologyKeys are the labels that its CSI drivers have set, or that tie a local volume to it.
	TopologyKeys []string
	// JustJoined is true if nobody has had time to taint it by hand.
	JustJoined bool
}

// Learn returns what all the nodes have in common. What belongs to one node is left out.
func Learn(e Evidence, previous Profile) Profile {
	learned := Profile{
		Template: e.Template, Software: e.Software, Built: e.Built,
		Labels: commonLabels(e), Taints: commonTaints(e, previous), Resources: commonResources(e.Nodes), Features: commonFeatures(e.Nodes),
	}
	learned.Daemons, learned.Static = systemPods(e.Pods)
	return learned
}

func commonLabels(e Evidence) map[string]string {
	labels := maps.Clone(e.Nodes[0].Labels)
	maps.DeleteFunc(labels, func(key, value string) bool {
		promised, isPromised := e.Promised[key]
		// A node with no hash may be older than the spec's label.
		_, inSpec := e.Pool.Labels[key]
		if (isPromised && value == promised) || (inSpec && !e.Built) || key == pool.MarketLabel || key == corev1.LabelHostname {
			return true
		}
		return !e.nextNodeHas(key, value)
	})
	return labels
}

// nextNodeHas reports whether a label of the newest node says something of the next.
func (e Evidence) nextNodeHas(key, value string) bool {
	ofStorage := slices.Contains(e.TopologyKeys, key)
	if len(e.Nodes) == 1 {
		// With no second node to compare, a label that storage goes by is taken to name the node, unless it is known to be shared.
		return !nodestate.NamesNode(value, e.Nodes[0]) && (!ofStorage || nodestate.IsSharedLabel(key))
	}
	// The next node will be in some zone or rack, and a pod that must spread over them needs the label whatever its value.
	mayVary := nodestate.IsPlaceLabel(key) && (!ofStorage || key == corev1.LabelTopologyZone)
	return !slices.ContainsFunc(e.Nodes, func(node *corev1.Node) bool {
		other, has := node.Labels[key]
		return !has || (other != value && !mayVary)
	})
}

// commonTaints takes a new taint only from nodes as they came. One that a person adds later says nothing of the next node.
func commonTaints(e Evidence, previous Profile) []corev1.Taint {
	// One old node is too little to overrule a pool object, which could list its taints. A cloud-config cannot.
	firstLook := !previous.Known() && (e.Built || len(e.Nodes) > 1 || e.Pool.Object == nil)
	var taints []corev1.Taint
	for _, taint := range e.Nodes[0].Spec.Taints {
		onAll := !slices.ContainsFunc(e.Nodes, func(node *corev1.Node) bool { return !pool.HasTaint(node.Spec.Taints, taint) })
		original := firstLook || e.JustJoined || pool.HasTaint(previous.Taints, taint) || pool.HasTaint(e.Pool.NodeTaints(), taint)
		if onAll && original && isLasting(taint, e.Pool) {
			taints = append(taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return taints
}

// isLasting is false for taints that tell of a node's start, its health or its removal.
func isLasting(taint corev1.Taint, p *pool.Pool) bool {
	domain, _, _ := strings.Cut(taint.Key, "/")
	ofState := domain == "node.kubernetes.io" || domain == "node.cloudprovider.kubernetes.io" ||
		taint.Key == nodestate.ReleasingTaint.Key || strings.HasSuffix(taint.Key, "ClusterAutoscaler") || nodestate.IsStatusTaint(taint)
	return !ofState && !p.IsStartupTaint(taint.Key)
}

// commonResources takes those that most nodes have. It takes the highest amount of each,
// since a device that is unhealthy on one node says little of the next.
func commonResources(nodes []*corev1.Node) corev1.ResourceList {
	common, holders := corev1.ResourceList{}, map[corev1.ResourceName]int{}
	for _, node := range nodes {
		common = quota.Max(common, node.Status.Allocatable)
		for name := range node.Status.Allocatable {
			holders[name]++
		}
	}
	maps.DeleteFunc(common, func(name corev1.ResourceName, amount resource.Quantity) bool {
		// A device's count drops to 0 while its plugin restarts.
		return offering.IsBasic(name) || 2*holders[name] <= len(nodes) || (amount.IsZero() && pool.IsDevice(name))
	})
	return common
}

func commonFeatures(nodes []*corev1.Node) []string {
	return slices.DeleteFunc(slices.Clone(nodes[0].Status.DeclaredFeatures), func(feature string) bool {
		return slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return !slices.Contains(node.Status.DeclaredFeatures, feature) })
	})
}

// systemPods sizes the pods that every node runs. A LimitRange or a webhook may have made them larger than their spec.
func systemPods(pods []*corev1.Pod) (daemons map[string]corev1.ResourceList, static corev1.ResourceList) {
	daemons = map[string]corev1.ResourceList{}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || (!nodestate.IsDaemon(pod) && !nodestate.IsStatic(pod)) {
			continue
		}
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		if name := daemonSetOf(pod); name != "" {
			daemons[name] = requests
		} else {
			static = quota.Add(static, requests)
		}
	}
	return daemons, static
}

func daemonSetOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
		return pod.Namespace + "/" + owner.Name
	}
	return ""
}
