package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
)

// templateOnly selects what every template has and no node ever will, so that nothing can be learned.
var templateOnly = selecting("cluster-autoscaler.kubernetes.io/template-node", "true")

func TestBuyingStopsForAPodThatTwoServersHaveNotHelped(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		first := w.start()
		w.deploy("stuck", 1, "6", templateOnly)
		time.Sleep(20 * time.Minute)
		require.Equal(t, 2, w.bought())
		assert.Len(t, w.kube.Events("PodNotHelped"), 2, "one on the pod, and one on the pool")
		assert.Contains(t, w.events("PodNotHelped"), "pod default/stuck-00001 or its siblings")
		assert.Contains(t, w.events("PodNotHelped"), schedulersReason)

		first.kill()
		w.start()
		w.scale("stuck", 5)
		w.deploy("web", 3, "6")
		time.Sleep(30 * time.Minute)
		assert.Equal(t, 3, w.running(), "other pods still scale")
		assert.Equal(t, 3, w.bought())

		time.Sleep(190 * time.Minute)
		assert.Equal(t, 6, w.bought(), "one trial an hour")
	})
}

func TestBuyingResumes(t *testing.T) {
	for name, change := range map[string]func(*world){
		"when the pool changes": func(w *world) { w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.MaxSize = 11 }) },
		"when the pod changes": func(w *world) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.workloads["stuck"].spec = podSpec("7", templateOnly)
			w.deletePod("stuck-00001")
		},
		"when the nodes change": func(w *world) {
			for _, node := range w.kube.Nodes() {
				w.editNode(node.Name, withLabel("new", "label"))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{}")
				w.start()
				w.deploy("stuck", 1, "6", templateOnly)
				time.Sleep(20 * time.Minute)
				require.Contains(t, w.healthy(), "False PodNotHelped")
				change(w)
				w.await(time.Minute, w.bought, 3)
			})
		})
	}
}

func TestServerThatAPodOnlySeemsToFitIsGivenBack(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.veto = func(*corev1.Pod, *corev1.Node) bool { return true }
		w.start()
		w.deploy("stuck", 1, "6")
		time.Sleep(time.Hour)
		assert.Contains(t, w.healthy(), schedulersReason)
		assert.Equal(t, 1, w.bought())
		assert.Zero(t, w.live())

		w.mu.Lock()
		w.veto = nil
		w.mu.Unlock()
		w.await(20*time.Minute, w.running, 1)
		time.Sleep(time.Minute)
		assert.Contains(t, w.healthy(), "True")
		assert.NotContains(t, w.record(), "demands")
	})
}

func TestServersThatOtherPodsTookStopNothing(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		taken := 0
		w.nodesComeWith(func(node *corev1.Node) {
			if taken < 4 {
				taken++
				spec := podSpec("6")
				spec.NodeName = node.Name
				w.createPod(metav1.ObjectMeta{Name: "urgent-" + node.Name}, spec)
			}
		})
		w.start()
		w.deploy("web", 1, "6")
		w.await(12*time.Minute, w.running, 5)
		assert.Empty(t, w.events("PodNotHelped"))
	})
}

func TestSmallPodsOnUselessServersDoNotHideTheMisses(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.nodesComeWith(func(node *corev1.Node) { w.bind("small-"+node.Name, node.Name) })
		w.start()
		w.deploy("stuck", 1, "6", templateOnly)
		time.Sleep(time.Hour)
		assert.Equal(t, 2, w.bought())
	})
}

func TestLabelThatKeepsChangingBuysOneTrialAnHour(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 100}")
		w.pool("other", "{minSize: 1, maxSize: 1}")
		w.existing("other", nil)
		other := w.firstNode()
		w.start()
		w.deploy("stuck", 1, "6", templateOnly)
		for i := range 48 {
			w.editNode(other, withLabel("example.com/checked-at", fmt.Sprint(i)))
			time.Sleep(5 * time.Minute)
		}
		assert.LessOrEqual(t, w.bought(), 10, "two, and then at most two an hour")
	})
}

func TestPodThatIsMadeAgainStaysStopped(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 100}")
		w.start()
		for range 24 {
			w.createPod(metav1.ObjectMeta{Name: "task"}, podSpec("6", templateOnly))
			time.Sleep(10 * time.Minute)
			w.forceDeletePod("task")
		}
		assert.LessOrEqual(t, w.bought(), 6, w.healthy())
	})
}

func TestServerThatIsGivenBackBeforeItsVerdictStillCounts(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 100}")
		w.start(noHold, "--scale-down-unneeded-time=20s")
		w.deploy("stuck", 1, "6", templateOnly)
		time.Sleep(50 * time.Minute)
		assert.Equal(t, 2, w.bought())
	})
}
