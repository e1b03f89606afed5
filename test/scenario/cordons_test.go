package scenario

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubetesting "k8s.io/client-go/testing"

	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/simulator"
)

func TestCordonedNodeStaysForTwoHours(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.busyPool(1)
		first := w.start()
		time.Sleep(52 * time.Minute)
		w.cordon(w.firstNode(), true)
		w.scale("web", 0)
		time.Sleep(time.Hour)
		first.kill()
		w.start()
		time.Sleep(59 * time.Minute)
		assert.Equal(t, 1, w.live())
		assert.Contains(t, w.events("ServerKept"), "someone else has cordoned its node, so it stays at least until Jan 1 02:52 UTC")
		w.await(5*time.Minute, w.live, 0)
	})
}

// draining returns the node that the core is draining, or "".
func (w *world) draining() string {
	for _, node := range w.kube.Nodes() {
		if nodestate.IsDraining(node) {
			return node.Name
		}
	}
	return ""
}

func TestRefusedDrainLiftsOnlyOurOwnCordon(t *testing.T) {
	for name, cordoned := range map[string]bool{"a person's": true, "ours": false} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{}")
				w.busyPool(2)
				w.deploy("small", 2, "1")
				w.kube.RefuseEviction("small", true)
				node := w.firstNode()
				w.cordon(node, cordoned)
				w.start(noHold, "--steering=None") // Each node is to get one of the small pods.
				time.Sleep(2 * time.Hour)
				w.scale("web", 0)
				require.True(t, w.eventually(time.Hour, func() bool { return w.draining() != "" }))
				node = w.draining()
				assert.True(t, w.kube.Node(node).Spec.Unschedulable)
				require.True(t, w.eventually(5*time.Minute, func() bool { return w.draining() == "" }))

				assert.Equal(t, cordoned, w.kube.Node(node).Spec.Unschedulable)
				assert.Empty(t, w.kube.Node(node).Annotations)
				assert.Equal(t, 2, w.live())
			})
		})
	}
}

func TestCanceledDeleteLeavesAPersonsCordon(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.existing("workers", nil)
		node := w.firstNode()
		w.cordon(node, true)
		w.fault(simulator.Next(simulator.DeleteServer, 1000, simulator.Fault{Status: 400}))
		w.start()
		time.Sleep(3 * time.Hour)
		require.True(t, nodestate.IsReleasing(w.kube.Node(node)))
		w.bind("pinned", node)
		time.Sleep(time.Minute)
		assert.Empty(t, taintsOf(w.kube.Node(node)))
		assert.True(t, w.kube.Node(node).Spec.Unschedulable)
	})
}

// bind puts a pod on a node by name, which no cordon stops.
func (w *world) bind(pod, node string) {
	spec := podSpec("100m")
	spec.NodeName = node
	w.createPod(metav1.ObjectMeta{Name: pod}, spec)
}

func TestPodThatArrivesWhileDeletesQueueCallsItsDeleteOff(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 50}")
		for range 50 {
			w.existing("workers", nil)
		}
		w.start()
		time.Sleep(54 * time.Minute)
		w.await(2*time.Minute, func() int { return min(1, w.calls(simulator.DeleteServer)) }, 1)
		queued := w.cloud.Live()
		require.Greater(t, len(queued), 40)
		for i, m := range queued[:10] {
			w.bind(fmt.Sprint("late-", i), m.Hostname)
		}
		time.Sleep(5 * time.Minute)
		assert.Equal(t, 10, w.live())
		assert.Equal(t, 10, w.running())
		for _, node := range w.kube.Nodes() {
			assert.Empty(t, taintsOf(node))
			assert.False(t, node.Spec.Unschedulable)
		}
	})
}

func TestEvictionSparesAPodThatWasMadeAgainElsewhere(t *testing.T) {
	for name, start := range map[string]func(*world){
		"the core's drain": func(w *world) { w.start(noHold) },
		"a spot reclaim": func(w *world) {
			w.start("--scale-down-enabled=false")
			w.cloud.With(func(s *simulator.State) { s.TakeBack(s.Machines[0]) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{}")
				w.existing("workers", func(m *simulator.Machine) { m.Spot = true })
				w.deploy("set", 1, "100m")
				w.addNode("elsewhere", true, func(*corev1.Node) {})
				// The pod moves between the autoscaler's last look and its eviction.
				var moved atomic.Bool
				move := func(action kubetesting.Action, _ bool) error {
					if action.GetSubresource() == "eviction" && !moved.Swap(true) {
						w.mu.Lock()
						defer w.mu.Unlock()
						pod := w.kube.Pods()[0].DeepCopy()
						w.forceDeletePod(pod.Name)
						pod.Spec.NodeName = "elsewhere"
						w.createPod(pod.ObjectMeta, pod.Spec)
					}
					return nil
				}
				w.gate.Store(&move)
				start(w)
				w.await(20*time.Minute, w.live, 0)
				assert.True(t, moved.Load())
				assert.Empty(t, w.kube.Evicted())
			})
		})
	}
}
