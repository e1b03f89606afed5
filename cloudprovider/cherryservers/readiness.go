package cherryservers

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodestate"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/customresources"
	csisnapshot "sigs.k8s.io/cluster-autoscaler/pkg/simulator/csi/snapshot"
	drasnapshot "sigs.k8s.io/cluster-autoscaler/pkg/simulator/dynamicresources/snapshot"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"
)

// readiness is the first hook of each loop, right after the core has listed the nodes.
type readiness struct {
	customresources.CustomResourcesProcessor
	provider *Provider
}

// FilterOutNodesWithUnreadyResources keeps a new node upcoming until it can take the pods that it was bought for.
// Otherwise they would not fit it, and would get a second server.
func (r readiness) FilterOutNodesWithUnreadyResources(ctx context.Context, ca *cacontext.AutoscalingContext, all, ready []*corev1.Node,
	dra *drasnapshot.Snapshot, csi *csisnapshot.Snapshot,
) ([]*corev1.Node, []*corev1.Node) {
	r.provider.fleet.Observe()
	all, ready = r.CustomResourcesProcessor.FilterOutNodesWithUnreadyResources(ctx, ca, all, ready, dra, csi)
	view, now := r.provider.fleet.View(), time.Now()
	upcoming := sets.New[string]()
	for i, node := range all {
		if isUpcoming(view.ServerOf(node), node, now) {
			// The core waits only for a node that is young, and its time for that is shorter than the pool's deadline.
			all[i] = kubeutil.GetUnreadyNodeCopy(node, kubeutil.StartupNodes)
			all[i].CreationTimestamp = metav1.NewTime(now)
			upcoming.Insert(node.Name)
		}
	}
	return all, slices.DeleteFunc(ready, func(node *corev1.Node) bool { return upcoming.Has(node.Name) })
}

// isUpcoming judges by the core's copy of the node, which may be older than the fleet's, or be marked as lacking a driver.
func isUpcoming(s *capacity.Server, node *corev1.Node, now time.Time) bool {
	switch {
	case s == nil || s.Group == nil || s.OrderedAt.IsZero():
		return false
	case s.Settling:
		return true
	case s.Node == nil || now.After(s.Deadline):
		return false
	}
	for key := range s.Promised {
		if !metav1.HasLabel(node.ObjectMeta, key) {
			return true
		}
	}
	outdated := s.Promised != nil && nodestate.Differs(node, s.Node)
	return outdated || (s.State == lifecycle.Running && !nodestate.IsReady(node))
}

// GetNodeResourceTargets does not let a node of no group, with the GPU label and no GPU, block all scaling.
func (r readiness) GetNodeResourceTargets(ctx context.Context, ca *cacontext.AutoscalingContext, node *corev1.Node,
	group cloudprovider.NodeGroup,
) ([]customresources.CustomResourceTarget, caerrors.AutoscalerError) {
	targets, err := r.CustomResourcesProcessor.GetNodeResourceTargets(ctx, ca, node, group)
	if err != nil && group == nil {
		return nil, nil // Such a node has no GPUs to count.
	}
	return targets, err
}

// paddedCSINodes gives an empty CSINode to each node that has none. One such node would fail every loop.
type paddedCSINodes struct {
	storagelisters.CSINodeLister
	nodes corelisters.NodeLister
}

func (l paddedCSINodes) List(selector labels.Selector) ([]*storagev1.CSINode, error) {
	csiNodes, err := l.CSINodeLister.List(selector)
	if err != nil {
		return nil, err
	}
	present := make(map[string]bool, len(csiNodes))
	for _, csiNode := range csiNodes {
		present[csiNode.Name] = true
	}
	nodes, err := l.nodes.List(labels.Everything())
	for _, node := range nodes {
		if !present[node.Name] {
			csiNodes = append(csiNodes, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}})
		}
	}
	return csiNodes, err
}
