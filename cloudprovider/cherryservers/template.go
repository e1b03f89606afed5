package cherryservers

import (
	"context"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodeinfosprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	calabels "sigs.k8s.io/cluster-autoscaler/pkg/utils/labels"
	podutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"cherry-autoscaler/api/v1alpha1"
)

// groupAnnotation ties a template node, and the core's copies of it, to its group. No real node has it.
const groupAnnotation = v1alpha1.Group + "/template-of"

func (g *nodeGroup) TemplateNodeInfo(context.Context) (*framework.NodeInfo, error) {
	return framework.NewNodeInfo(g.templateNode(), nil), nil
}

func (g *nodeGroup) templateNode() *corev1.Node {
	state := g.atRefresh.Load()
	node := state.Node(state.Pool.Pool, state.Learned)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, groupAnnotation, g.id)
	return node
}

// templates corrects the templates that the core takes from a group's existing nodes, and caches for years.
type templates struct {
	nodeinfosprovider.TemplateNodeInfoProvider
	provider *Provider
}

func (t templates) Process(ctx context.Context, ca *cacontext.AutoscalingContext, nodes []*corev1.Node, daemonSets []*appsv1.DaemonSet,
	taintConfig taints.TaintConfig, now time.Time,
) (map[string]*framework.NodeInfo, caerrors.AutoscalerError) {
	infos, err := t.TemplateNodeInfoProvider.Process(ctx, ca, nodes, daemonSets, taintConfig, now)
	for id, sample := range infos {
		g := t.provider.groups.Load().byID[id]
		if g == nil || sample.Node().Annotations[groupAnnotation] != "" {
			continue
		}
		fixed, fixErr := simulator.SanitizedTemplateNodeInfoFromNodeInfo(ctx, g.correct(sample), id, daemonSets, true, taintConfig)
		if fixErr != nil {
			klog.FromContext(ctx).Error(fixErr, "Using an existing node as the template", "group", id)
			continue
		}
		calabels.UpdateDeprecatedLabels(fixed.Node().Labels)
		infos[id] = fixed
	}
	return infos, err
}

// correct makes a template from a sample node. A pool object says what its next node will be, and the sample adds
// only what no spec can: drivers, static pods and device resources. A cloud-config pool keeps its labels and taints
// in its user data, so there the sample leads.
func (g *nodeGroup) correct(sample *framework.NodeInfo) *framework.NodeInfo {
	node, seen := g.templateNode(), sample.Node()
	node.Name = seen.Name
	if g.atRefresh.Load().Pool.Object == nil {
		maps.Copy(node.Labels, seen.Labels)
		node.Spec.Taints = seen.Spec.Taints
		node.Status.Capacity, node.Status.Allocatable = seen.Status.Capacity, seen.Status.Allocatable
	}
	for name, amount := range seen.Status.Allocatable {
		promised, ok := node.Status.Allocatable[name]
		fewerDevices := !isBasic(name) && amount.Sign() > 0 && amount.Cmp(promised) < 0
		if !ok || fewerDevices {
			node.Status.Capacity[name], node.Status.Allocatable[name] = seen.Status.Capacity[name], amount
		}
	}
	// A driver's topology labels come with it.
	if sample.CSINode != nil {
		for _, driver := range sample.CSINode.Spec.Drivers {
			for _, key := range driver.TopologyKeys {
				if _, ok := node.Labels[key]; !ok && seen.Labels[key] != "" {
					node.Labels[key] = seen.Labels[key]
				}
			}
		}
	}

	info := framework.NewNodeInfo(node, sample.LocalResourceSlices)
	info.CSINode = sample.CSINode
	for _, pod := range sample.Pods() {
		if podutil.IsMirrorPod(pod.Pod) || g.atRefresh.Load().Pool.Object == nil {
			info.AddPod(pod)
		}
	}
	return info
}

func isBasic(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || name == corev1.ResourcePods
}
