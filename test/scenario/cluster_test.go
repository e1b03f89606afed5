package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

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
	owner       *appsv1.ReplicaSet
	spec        corev1.PodSpec
	annotations map[string]string
	replicas    int
	made        int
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

// stoppingSlowly makes a pod take its whole grace period to stop.
func stoppingSlowly(grace time.Duration) podOption {
	return func(spec *corev1.PodSpec) {
		spec.TerminationGracePeriodSeconds = new(int64(grace.Seconds()))
		spec.Containers[0].Env = []corev1.EnvVar{{Name: simulator.SlowStop}}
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

// deployPrecious starts a workload whose pods must not be evicted.
func (w *world) deployPrecious(name string, replicas int, cpu string, options ...podOption) {
	w.deploy(name, 0, cpu, options...)
	w.mu.Lock()
	w.workloads[name].annotations = map[string]string{safeToEvict: "false"}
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
	inTouch, _ := w.kubelets.Sync(w.ctx, w.kube.Pods())
	w.followHeartbeats(inTouch)
	w.replicate()
	w.schedule()
	w.machines.notePods(inTouch)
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

func (w *world) forceDeletePod(name string) {
	_ = w.admin.CoreV1().Pods("default").Delete(w.ctx, name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
}

// followHeartbeats plays the node life-cycle controller and the pod garbage collector.
// A pod on an unreachable node is only marked as deleted, since no kubelet confirms it.
func (w *world) followHeartbeats(inTouch map[string]bool) {
	silent := map[string]time.Time{}
	since := func(name string) time.Duration {
		silent[name] = cmp.Or(w.silent[name], time.Now())
		return time.Since(silent[name])
	}
	for _, node := range w.kube.Nodes() {
		switch {
		case node.Annotations[outsider] != "":
		case inTouch[node.Name] && !nodestate.KubeletIsAlive(node):
			w.editNode(node.Name, setReady(corev1.ConditionTrue))
		case !inTouch[node.Name] && since(node.Name) > unreadyAfter && nodestate.KubeletIsAlive(node):
			w.editNode(node.Name, setReady(corev1.ConditionUnknown))
		}
	}
	for _, pod := range w.kube.Pods() {
		switch name := pod.Spec.NodeName; {
		case name == "":
		case w.kube.Node(name) == nil && since(name) > collectAfter:
			w.forceDeletePod(pod.Name)
		case !silent[name].IsZero() && since(name) > evictAfter && pod.DeletionTimestamp == nil:
			w.deletePod(pod.Name)
		}
	}
	w.silent = silent
}

func setReady(status corev1.ConditionStatus) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.Now()}}
		withoutTaint(corev1.TaintNodeUnreachable)(node)
		withoutTaint(corev1.TaintNodeNotReady)(node)
		if status != corev1.ConditionTrue {
			withTaint(corev1.TaintNodeUnreachable)(node)
		}
	}
}

func withTaint(key string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
}

func withoutTaint(key string) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	}
}

// editNode changes a Node, if it exists.
func (w *world) editNode(name string, change func(*corev1.Node)) {
	_ = retry.RetryOnConflict(wait.Backoff{Steps: 10}, func() error {
		node := w.kube.Node(name).DeepCopy()
		if node == nil {
			return nil
		}
		change(node)
		_, err := w.admin.CoreV1().Nodes().Update(w.ctx, node, metav1.UpdateOptions{})
		return err
	})
}

func (w *world) replicate() {
	owned := map[string][]*corev1.Pod{}
	for _, pod := range w.kube.Pods() {
		if pod.DeletionTimestamp == nil {
			owned[pod.Labels["app"]] = append(owned[pod.Labels["app"]], pod)
		}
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
				Name: fmt.Sprintf("%s-%05d", name, load.made), Labels: map[string]string{"app": name}, Annotations: load.annotations,
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(load.owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))},
			}, load.spec)
		}
	}
}

func (w *world) createPod(meta metav1.ObjectMeta, spec corev1.PodSpec) {
	meta.Namespace = "default"
	_, _ = w.admin.CoreV1().Pods("default").Create(w.ctx, &corev1.Pod{ObjectMeta: meta, Spec: spec, Status: corev1.PodStatus{Phase: corev1.PodPending}}, metav1.CreateOptions{})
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
