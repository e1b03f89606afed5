package cherryservers

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup"
	"sigs.k8s.io/cluster-autoscaler/pkg/estimator"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/resourcequotas"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
)

// refusalGap is how long a purchase that could not be made is left alone.
const refusalGap = time.Minute

// ownScaleUp is a scale-up that the provider asks the core for. While it runs, the node groups answer by it.
type ownScaleUp struct {
	// groups are the only ones to choose from.
	groups []*capacity.Group
	// succession is set if the purchase replaces a server. It may then pass the pool's maximum by its budget.
	succession *fleet.Succession
}

func (o *ownScaleUp) narrow(groups []cloudprovider.NodeGroup) []cloudprovider.NodeGroup {
	return slices.DeleteFunc(groups, func(group cloudprovider.NodeGroup) bool {
		return !slices.ContainsFunc(o.groups, func(g *capacity.Group) bool { return g.ID == group.Id() })
	})
}

// succession is the replacement that the core is buying for at this moment, or nil.
func (p *Provider) succession() *fleet.Succession {
	if own := p.ownScaleUp.Load(); own != nil {
		return own.succession
	}
	return nil
}

// buyer buys through the core, which picks the offering and keeps its own limits and quotas.
// It stands in for the core's orchestrator only to be given what that is given.
type buyer struct {
	scaleup.Orchestrator
	own      scaleup.Orchestrator
	provider *Provider
	// nodes are those that the core's limits count in this loop.
	nodes []*corev1.Node
}

func (b *buyer) Initialize(ca *cacontext.AutoscalingContext, hooks *processors.AutoscalingProcessors, registry *clusterstate.ClusterStateRegistry,
	estimators estimator.EstimatorBuilder, taintConfig taints.TaintConfig, quotas *resourcequotas.TrackerFactory,
) {
	b.Orchestrator.Initialize(ca, hooks, registry, estimators, taintConfig, quotas)
	b.own.Initialize(ca, hooks, registry, estimators, taintConfig, quotas)
}

// begin notes the snapshot's nodes, before any that is being replaced is taken out of it.
func (b *buyer) begin(ca *cacontext.AutoscalingContext) {
	infos, _ := ca.ClusterSnapshot.ListNodeInfos() // It reads memory.
	b.nodes = b.nodes[:0]
	for _, info := range infos {
		b.nodes = append(b.nodes, info.Node())
	}
}

// buy asks for new servers for some pods. A replacement gets them for all of its pods, or gets none.
func (b *buyer) buy(ctx context.Context, ca *cacontext.AutoscalingContext, request *ownScaleUp, pods []*corev1.Pod) *status.ScaleUpStatus {
	if ca.MaxNodesTotal > 0 && len(b.nodes) >= ca.MaxNodesTotal {
		return &status.ScaleUpStatus{Result: status.ScaleUpLimitedByMaxNodesTotal}
	}
	b.provider.ownScaleUp.Store(request)
	defer b.provider.ownScaleUp.Store(nil)
	// Balancing would hand a part of the purchase to groups that were not chosen, also of other pools.
	if ca.BalanceSimilarNodeGroups {
		ca.BalanceSimilarNodeGroups = false
		defer func() { ca.BalanceSimilarNodeGroups = true }()
	}
	templates := ca.TemplateNodeInfoRegistry.GetNodeInfos()
	result, _ := b.own.ScaleUp(ctx, pods, b.nodes, nil, templates, request.succession != nil) // The result holds the error too.
	for _, info := range result.ScaleUpInfos {
		for range info.NewSize - info.CurrentSize {
			b.nodes = append(b.nodes, templates[info.Group.Id()].Node())
		}
	}
	return result
}

// placeholder is a pod that exists only in a simulation, and that any new node with room takes.
func placeholder(name string, requests corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem, UID: types.UID(name)},
		Spec: corev1.PodSpec{
			Containers:  []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
		},
	}
}
