package cherryservers

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/klog/v2"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodeinfosprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"cherry-autoscaler/api/v1alpha1"
)

// groupAnnotation ties a template node, and the core's copies of it, to its group. No real node has it.
const groupAnnotation = v1alpha1.Group + "/template-of"

// TemplateNodeInfo is the group's next node: what the pool and the catalogue say, corrected by what real nodes have shown.
func (g *nodeGroup) TemplateNodeInfo(context.Context) (*framework.NodeInfo, error) {
	state := g.atRefresh.Load()
	node := state.Node(state.Pool.Pool, state.Learned)
	state.Profile.Apply(node)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, groupAnnotation, g.id)
	info := framework.NewNodeInfo(node, nil)
	if len(state.Profile.Static) > 0 {
		info.AddPod(framework.NewPodInfo(staticPods(state.Profile.Static), nil))
	}
	return info, nil
}

// staticPods stands for all static pods of a node.
func staticPods(requests corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "static-pods", Namespace: metav1.NamespaceSystem, UID: "static-pods", Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "template"},
		},
		Spec: corev1.PodSpec{Overhead: requests},
	}
}

// templates replaces the templates that the core copies from one of a group's nodes, and caches for years.
type templates struct {
	nodeinfosprovider.TemplateNodeInfoProvider
	provider *Provider
}

func (t templates) Process(ctx context.Context, ca *cacontext.AutoscalingContext, nodes []*corev1.Node, daemonSets []*appsv1.DaemonSet,
	taintConfig taints.TaintConfig, now time.Time,
) (map[string]*framework.NodeInfo, caerrors.AutoscalerError) {
	infos, err := t.TemplateNodeInfoProvider.Process(ctx, ca, nodes, daemonSets, taintConfig, now)
	for id, info := range infos {
		g := t.provider.groups.Load().byID[id]
		if g == nil {
			continue
		}
		if info.Node().Annotations[groupAnnotation] == "" {
			own, ownErr := simulator.SanitizedTemplateNodeInfoFromNodeInfo(ctx, g.withDriversOf(ctx, info), id, daemonSets, true, taintConfig)
			if ownErr != nil {
				klog.FromContext(ctx).Error(ownErr, "Using an existing node as the template", "pool", g.key.Pool, "group", id)
				continue
			}
			info = own
		}
		infos[id] = g.withRealDaemons(info)
	}
	return infos, err
}

// withDriversOf returns the group's template with the CSI drivers and DRA devices of a real node, which only the core reads.
func (g *nodeGroup) withDriversOf(ctx context.Context, sample *framework.NodeInfo) *framework.NodeInfo {
	own, _ := g.TemplateNodeInfo(ctx) // It cannot fail.
	node := own.Node()
	node.Name = sample.Node().Name
	info := framework.NewNodeInfo(node, sample.LocalResourceSlices, own.Pods()...)
	info.CSINode = sample.CSINode
	return info
}

// withRealDaemons gives a template's DaemonSet pods the size that they have on real nodes.
func (g *nodeGroup) withRealDaemons(template *framework.NodeInfo) *framework.NodeInfo {
	learned := g.atRefresh.Load().Profile
	if len(learned.Daemons) == 0 {
		return template
	}
	info := framework.NewNodeInfo(template.Node(), template.LocalResourceSlices)
	info.CSINode = template.CSINode
	for _, daemon := range template.Pods() {
		pod := daemon.Pod
		if more := learned.Shortfall(pod); len(more) > 0 {
			pod = pod.DeepCopy()
			pod.Spec.Overhead = quota.Add(pod.Spec.Overhead, more)
		}
		info.AddPod(framework.NewPodInfo(pod, daemon.NeededResourceClaims))
	}
	return info
}
