package scenario

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/parallelize"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/tainttoleration"

	"cherry-autoscaler/internal/nodestate"
)

// schedule binds each waiting pod, oldest first, to the node that kube-scheduler would choose.
func (w *world) schedule() {
	pods := w.kube.Pods()
	if w.noScheduler || !slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == "" }) {
		return
	}
	placed, nodes := map[string][]*corev1.Pod{}, w.kube.Nodes()
	for _, pod := range pods {
		placed[pod.Spec.NodeName] = append(placed[pod.Spec.NodeName], pod)
	}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			continue
		}
		best := w.bestNode(pod, nodes, placed)
		if best == "" && len(pod.Status.Conditions) > 0 {
			continue
		}
		placed[best] = append(placed[best], pod)
		pod = pod.DeepCopy()
		pod.Spec.NodeName = best
		pod.Status.Conditions = nil
		if best == "" {
			pod.Status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: schedulersReason,
			}}
		}
		_, _ = w.admin.CoreV1().Pods("default").Update(w.ctx, pod, metav1.UpdateOptions{})
	}
}

const schedulersReason = "no node is available, says the scheduler"

// bestNode returns "" if none fits. Ties, which kube-scheduler breaks at random, go to the node with fewer pods, and then by name.
func (w *world) bestNode(pod *corev1.Pod, nodes []*corev1.Node, placed map[string][]*corev1.Pod) string {
	var feasible []fwk.NodeInfo
	for _, node := range nodes {
		if admits(node, pod) && hasRoom(node, placed[node.Name], pod) && (w.veto == nil || !w.veto(pod, node)) {
			info := framework.NewNodeInfo(placed[node.Name]...)
			info.SetNode(node)
			feasible = append(feasible, info)
		}
	}
	if len(feasible) == 0 {
		return ""
	}
	return slices.MaxFunc(w.score(pod, feasible), func(a, b fwk.NodeScore) int {
		return cmp.Or(cmp.Compare(a.Score, b.Score), len(placed[b.Name])-len(placed[a.Name]))
	}).Name
}

func admits(node *corev1.Node, pod *corev1.Pod) bool {
	repels := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
	}
	return !node.Spec.Unschedulable && nodestate.IsReady(node) && !slices.ContainsFunc(node.Spec.Taints, repels) &&
		labels.SelectorFromValidatedSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels))
}

func hasRoom(node *corev1.Node, placed []*corev1.Pod, pod *corev1.Pod) bool {
	for name, amount := range pod.Spec.Containers[0].Resources.Requests {
		total := node.Status.Allocatable[name]
		free := total.MilliValue() - amount.MilliValue()
		for _, other := range placed {
			taken := other.Spec.Containers[0].Resources.Requests[name]
			free -= taken.MilliValue()
		}
		if free < 0 {
			return false
		}
	}
	return true
}

// score runs kube-scheduler's own TaintToleration, NodeResourcesFit, BalancedAllocation and PodTopologySpread, at their default weights.
// It leaves out affinity, image locality, and the sampling of nodes in a cluster of over 100. It spreads only the pods that ask for it.
func (w *world) score(pod *corev1.Pod, nodes []fwk.NodeInfo) fwk.NodeScoreList {
	resources := []config.ResourceSpec{{Name: string(corev1.ResourceCPU), Weight: 1}, {Name: string(corev1.ResourceMemory), Weight: 1}}
	strategy := &config.ScoringStrategy{Type: config.LeastAllocated, Resources: resources}
	if w.packed {
		strategy.Type = config.MostAllocated
	}
	total := make(fwk.NodeScoreList, len(nodes))
	add := func(weight int64, plugin fwk.Plugin, err error) {
		w.must(err)
		for i, s := range w.scoreBy(plugin, pod, nodes) {
			total[i] = fwk.NodeScore{Name: s.Name, Score: total[i].Score + weight*s.Score}
		}
	}
	plugin, err := tainttoleration.New(w.ctx, nil, noDevices{}, feature.Features{})
	add(3, plugin, err)
	plugin, err = noderesources.NewFit(w.ctx, &config.NodeResourcesFitArgs{ScoringStrategy: strategy}, noDevices{}, feature.Features{})
	add(1, plugin, err)
	plugin, err = noderesources.NewBalancedAllocation(w.ctx, &config.NodeResourcesBalancedAllocationArgs{Resources: resources}, noDevices{}, feature.Features{})
	add(1, plugin, err)
	if len(pod.Spec.TopologySpreadConstraints) > 0 {
		onNodes := slices.DeleteFunc(slices.Clone(w.kube.Pods()), func(p *corev1.Pod) bool { return w.kube.Node(p.Spec.NodeName) == nil })
		handle := snapshotHandle{snapshot: cache.NewSnapshot(onNodes, w.kube.Nodes())}
		plugin, err = podtopologyspread.New(w.ctx, &config.PodTopologySpreadArgs{DefaultingType: config.ListDefaulting}, handle, feature.Features{})
		add(2, plugin, err)
	}
	return total
}

func (w *world) scoreBy(plugin fwk.Plugin, pod *corev1.Pod, nodes []fwk.NodeInfo) fwk.NodeScoreList {
	state, scorer := framework.NewCycleState(), plugin.(fwk.ScorePlugin)
	if status := plugin.(fwk.PreScorePlugin).PreScore(w.ctx, state, pod, nodes); status.IsSkip() {
		return nil
	}
	scores := make(fwk.NodeScoreList, len(nodes))
	for i, node := range nodes {
		score, status := scorer.Score(w.ctx, state, pod, node)
		w.must(status.AsError())
		scores[i] = fwk.NodeScore{Name: node.Node().Name, Score: score}
	}
	if normalizer := scorer.ScoreExtensions(); normalizer != nil {
		w.must(normalizer.NormalizeScore(w.ctx, state, pod, scores).AsError())
	}
	return scores
}

// snapshotHandle is all that PodTopologySpread needs of the scheduler.
type snapshotHandle struct {
	fwk.Handle
	snapshot *cache.Snapshot
}

func (h snapshotHandle) SnapshotSharedLister() fwk.SharedLister { return h.snapshot }
func (snapshotHandle) Parallelizer() fwk.Parallelizer           { return parallelize.NewParallelizer(1) }

// noDevices is all that the other plugins need of it.
type noDevices struct{ fwk.Handle }

func (noDevices) SharedDRAManager() fwk.SharedDRAManager { return nil }
