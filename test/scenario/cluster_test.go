package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/simulator"
)

// What Kubernetes takes to notice a dead node, to evict its pods, and to collect the pods of a deleted node.
const (
	unreadyAfter = 40 * time.Second
	evictAfter   = 5 * time.Minute
	collectAfter = time.Minute
)

// workload is a ReplicaSet.
type workload struct {
	owner    *appsv1.ReplicaSet
	spec     corev1.PodSpec
	replicas int
	made     int
}

type podOption func(*corev1.PodSpec)

func requesting(name corev1.ResourceName, amount string) podOption {
	return func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount) }
}

func selecting(key, value string) podOption {
	return func(spec *corev1.PodSpec) { spec.NodeSelector[key] = value }
}

func tolerating(key string) podOption {
	return func(spec *corev1.PodSpec) {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

func podSpec(cpu string, options ...podOption) corev1.PodSpec {
	spec := corev1.PodSpec{NodeSelector: map[string]string{}, Containers: []corev1.Container{{
		Name: "main", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
	}}}
	for _, option := range options {
		option(&spec)
	}
	return spec
}

// deploy starts a workload.
func (w *world) deploy(name string, replicas int, cpu string, options ...podOption) {
	owner, err := w.admin.AppsV1().ReplicaSets("default").Create(w.ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(1))},
	}, metav1.CreateOptions{})
	w.must(err)
	w.mu.Lock()
	w.workloads[name] = &workload{owner: owner, spec: podSpec(cpu, options...)}
	w.mu.Unlock()
	w.scale(name, replicas)
}

func (w *world) scale(name string, replicas int) {
	w.mu.Lock()
	w.workloads[name].replicas = replicas
	w.mu.Unlock()
	w.step()
}

// control plays the controllers, the scheduler and the kubelets.
func (w *world) control() {
	for {
		select {
		case <-w.kube.changed:
			time.Sleep(20 * time.Millisecond)
		case <-time.After(w.tick):
		case <-w.ctx.Done():
			return
		}
		w.step()
	}
}

// step ignores write conflicts with the autoscaler: the next step tries again.
func (w *world) step() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.frozen {
		return
	}
	alive, _ := w.kubelets.Sync(w.ctx, w.kube.Pods())
	w.reap(alive)
	w.replicate()
	w.schedule()
	if w.onStep != nil {
		w.onStep()
	}
	w.admin.ClearActions()
	for _, p := range w.processes {
		p.kube.ClearActions()
	}
}

func (w *world) deletePod(name string) {
	_ = w.admin.CoreV1().Pods("default").Delete(w.ctx, name, metav1.DeleteOptions{})
}

// reap handles dead nodes and the pods of missing ones.
func (w *world) reap(alive map[string]bool) {
	silent := map[string]time.Time{}
	since := func(name string) time.Duration {
		if silent[name] = w.silent[name]; silent[name].IsZero() {
			silent[name] = time.Now()
		}
		return time.Since(silent[name])
	}
	for _, node := range w.kube.Nodes() {
		if !alive[node.Name] && node.Annotations[outsider] == "" && since(node.Name) > unreadyAfter && nodestate.IsReady(node) {
			node = node.DeepCopy()
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.Now()}}
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule})
			_, _ = w.admin.CoreV1().Nodes().Update(w.ctx, node, metav1.UpdateOptions{})
		}
	}
	for _, pod := range w.kube.Pods() {
		name := pod.Spec.NodeName
		if name != "" && ((w.kube.Node(name) == nil && since(name) > collectAfter) || (!silent[name].IsZero() && since(name) > evictAfter)) {
			w.deletePod(pod.Name)
		}
	}
	w.silent = silent
}

func (w *world) replicate() {
	owned := map[string][]*corev1.Pod{}
	for _, pod := range w.kube.Pods() {
		owned[pod.Labels["app"]] = append(owned[pod.Labels["app"]], pod)
	}
	for _, name := range slices.Sorted(maps.Keys(w.workloads)) {
		load, pods := w.workloads[name], owned[name]
		// Waiting pods go first, then the youngest.
		slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return min(len(b.Spec.NodeName), 1) - min(len(a.Spec.NodeName), 1) })
		for _, pod := range pods[min(load.replicas, len(pods)):] {
			w.deletePod(pod.Name)
		}
		for range load.replicas - len(pods) {
			load.made++
			w.createPod(metav1.ObjectMeta{
				Name: fmt.Sprintf("%s-%05d", name, load.made), Labels: map[string]string{"app": name},
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(load.owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))},
			}, load.spec)
		}
	}
}

func (w *world) createPod(meta metav1.ObjectMeta, spec corev1.PodSpec) {
	meta.Namespace = "default"
	_, _ = w.admin.CoreV1().Pods("default").Create(w.ctx, &corev1.Pod{ObjectMeta: meta, Spec: spec, Status: corev1.PodStatus{Phase: corev1.PodPending}}, metav1.CreateOptions{})
}

// schedule binds each pod to the least allocated node that fits it, as kube-scheduler does by default.
func (w *world) schedule() {
	pods, used := w.kube.Pods(), map[string]map[corev1.ResourceName]int64{}
	if w.noScheduler || !slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == "" }) {
		return
	}
	take := func(node string, pod *corev1.Pod) {
		if used[node] == nil {
			used[node] = map[corev1.ResourceName]int64{}
		}
		for name, amount := range pod.Spec.Containers[0].Resources.Requests {
			used[node][name] += amount.MilliValue()
		}
	}
	for _, pod := range pods {
		take(pod.Spec.NodeName, pod)
	}
	nodes := w.kube.Nodes()
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			continue
		}
		best, bestScore := "", math.Inf(-1)
		for _, node := range nodes {
			if score, fits := w.fit(pod, node, used[node.Name]); fits && score > bestScore {
				best, bestScore = node.Name, score
			}
		}
		if best == "" && len(pod.Status.Conditions) > 0 {
			continue
		}
		pod = pod.DeepCopy()
		pod.Spec.NodeName, pod.Status.Conditions = best, nil
		if take(best, pod); best == "" {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
		}
		_, _ = w.admin.CoreV1().Pods("default").Update(w.ctx, pod, metav1.UpdateOptions{})
	}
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

// authenticate lets a kubelet in if its token is valid. A server with none is taken to have other credentials.
func (w *world) authenticate(_ context.Context, _ string, boot simulator.Boot) (kubernetes.Interface, error) {
	if boot.Token == "" || boot.Token == staticToken {
		return w.admin, nil
	}
	id, secret, _ := strings.Cut(boot.Token, ".")
	obj, err := w.kube.tracker.Get(secretsResource, metav1.NamespaceSystem, "bootstrap-token-"+id)
	if err != nil {
		return nil, err
	}
	data := obj.(*corev1.Secret).Data
	expires, err := time.Parse(time.RFC3339, string(data["expiration"]))
	if err != nil || string(data["token-secret"]) != secret || time.Now().After(expires) {
		return nil, errors.New("the token is not valid")
	}
	return w.admin, nil
}
