package scenario

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

func (w *world) getPool(name string) *v1alpha1.CherryNodePool {
	w.t.Helper()
	obj := &v1alpha1.CherryNodePool{}
	w.must(w.objects.Get(w.ctx, client.ObjectKey{Name: name}, obj))
	return obj
}

// condition gives one of a pool's conditions as "status reason: message".
func (w *world) condition(name, kind string) string {
	w.t.Helper()
	c := meta.FindStatusCondition(w.getPool(name).Status.Conditions, kind)
	if c == nil {
		return ""
	}
	return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
}

func (w *world) ready(name string) string  { return w.condition(name, v1alpha1.ConditionReady) }
func (w *world) canBuy(name string) string { return w.condition(name, v1alpha1.ConditionCanBuy) }
func (w *world) healthy() string           { return w.condition("workers", v1alpha1.ConditionHealthy) }

func (w *world) calls(route string) (n int) {
	w.cloud.With(func(s *simulator.State) { n = s.Count(route) })
	return n
}

// bought counts the servers that orders have made.
func (w *world) bought() (n int) {
	w.cloud.With(func(s *simulator.State) {
		for _, m := range s.Machines {
			if m.Tags[pool.OrderTag] != "" {
				n++
			}
		}
	})
	return n
}

func (w *world) live() int {
	return len(w.cloud.Live())
}

// fleet counts the live servers by "plan/region", with "/spot" for those.
func (w *world) fleet() map[string]int {
	counts := map[string]int{}
	for _, m := range w.cloud.Live() {
		key := m.Plan.Slug + "/" + m.Region
		if m.Spot {
			key += "/spot"
		}
		counts[key]++
	}
	return counts
}

func (w *world) running() (n int) {
	for _, pod := range w.kube.Pods() {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			n++
		}
	}
	return n
}

func (w *world) tokens() int {
	list, err := w.admin.CoreV1().Secrets(metav1.NamespaceSystem).List(w.ctx, metav1.ListOptions{})
	w.must(err)
	return len(slices.DeleteFunc(list.Items, func(s corev1.Secret) bool { return s.Type != corev1.SecretTypeBootstrapToken }))
}

func (w *world) record() string {
	text := w.storedRecord()
	require.NotEmpty(w.t, text, "there is no order record")
	return text
}

// storedRecord is empty if there is no record.
func (w *world) storedRecord() string {
	record, err := w.admin.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(w.ctx, "cherry-autoscaler-orders", metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return record.Data["record.json"]
}

// eventually lets time pass until a condition holds, and reports whether it did within the limit.
func (w *world) eventually(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(min(max(limit/200, 10*time.Millisecond), 10*time.Second)) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// await lets time pass until a count is reached.
func (w *world) await(limit time.Duration, count func() int, want int) {
	w.t.Helper()
	if !w.eventually(limit, func() bool { return count() == want }) {
		w.t.Fatalf("after %s the count is %d, not %d; servers: %v; record: %s", limit, count(), want, w.fleet(), w.record())
	}
}

func (w *world) nodeCount() int {
	return len(w.kube.Nodes())
}

func (w *world) events(reason string) string {
	return strings.Join(w.kube.Events(reason), "\n")
}

// taintsOf leaves out the taints that steer pods, which every node has by default.
func taintsOf(node *corev1.Node) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), nodestate.IsSteeringTaint)
}
