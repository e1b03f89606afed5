package scenario

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/nodestate"
)

// requested holds what the pods of each node ask for, in thousandths.
type requested map[string]map[corev1.ResourceName]int64

func (r requested) add(node string, pod *corev1.Pod) {
	if r[node] == nil {
		r[node] = map[corev1.ResourceName]int64{}
	}
	for name, amount := range pod.Spec.Containers[0].Resources.Requests {
		r[node][name] += amount.MilliValue()
	}
}

// schedule binds each pod to the least allocated node that fits it, as kube-scheduler does by default.
func (w *world) schedule() {
	pods := w.kube.Pods()
	if w.noScheduler || !slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == "" }) {
		return
	}
	used, nodes := requested{}, w.kube.Nodes()
	for _, pod := range pods {
		used.add(pod.Spec.NodeName, pod)
	}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			continue
		}
		best := w.bestNode(pod, nodes, used)
		if best == "" && len(pod.Status.Conditions) > 0 {
			continue
		}
		used.add(best, pod)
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

func (w *world) bestNode(pod *corev1.Pod, nodes []*corev1.Node, used requested) string {
	best, bestScore := "", math.Inf(-1)
	for _, node := range nodes {
		score, fits := w.fit(pod, node, used[node.Name])
		if fits && score > bestScore && (w.veto == nil || !w.veto(pod, node)) {
			best = node.Name
			bestScore = score
		}
	}
	return best
}

func (w *world) fit(pod *corev1.Pod, node *corev1.Node, used map[corev1.ResourceName]int64) (score float64, fits bool) {
	if node.Spec.Unschedulable || !nodestate.IsReady(node) || !labels.SelectorFromValidatedSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)) {
		return 0, false
	}
	for _, taint := range node.Spec.Taints {
		if slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) }) {
			continue
		}
		if taint.Effect != corev1.TaintEffectPreferNoSchedule {
			return 0, false
		}
		score -= 10
	}
	for name, amount := range pod.Spec.Containers[0].Resources.Requests {
		total := node.Status.Allocatable[name]
		free := total.MilliValue() - used[name] - amount.MilliValue()
		if free < 0 {
			return 0, false
		}
		share := float64(free) / float64(max(1, total.MilliValue()))
		if w.packed {
			share = -share
		}
		score += share
	}
	return score, true
}
