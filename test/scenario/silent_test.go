package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/simulator"
)

// busyPool has the workload web, with one pod on each of so many servers that joined a day ago.
func (w *world) busyPool(servers int) {
	for range servers {
		w.existing("workers", nil)
	}
	w.deploy("web", servers, "6")
}

func TestSilentServerGoesAfterTwoHours(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.busyPool(3)
		first := w.start()
		time.Sleep(time.Minute)
		node := w.firstNode()
		w.cutOff(node, true)
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 1, w.bought(), "its pod gets another server")
		assert.Equal(t, 3, w.running())
		assert.Contains(t, w.events("ServerKept"), "it goes at Jan 1 02:01 UTC unless it comes back")

		time.Sleep(50 * time.Minute)
		first.kill()
		time.Sleep(time.Hour)
		w.start()
		time.Sleep(55 * time.Minute)
		assert.Equal(t, 4, w.live(), "the hour in which nobody watched does not count")
		w.await(20*time.Minute, w.live, 3)
		w.await(time.Minute, w.nodeCount, 3)
		assert.Equal(t, 1, w.bought())
	})
}

// neverMoreThanOne is a pool that does not even replace a silent server.
const neverMoreThanOne = "{maxSize: 1, disruption: {budgets: [{nodes: 0}]}}"

func TestSilentServerThatComesBackIsUsedAgain(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", neverMoreThanOne)
		w.busyPool(1)
		w.start()
		for range 2 {
			w.cutOff(w.firstNode(), true)
			time.Sleep(90 * time.Minute)
			assert.Contains(t, w.healthy(), "False Silent")
			w.cutOff(w.firstNode(), false)
			w.await(time.Minute, w.running, 1)
			time.Sleep(time.Minute)
			assert.Contains(t, w.healthy(), "True")
		}
		assert.Zero(t, w.calls(simulator.DeleteServer))
	})
}

func TestWhatWouldStopADrainKeepsASilentServer(t *testing.T) {
	for reason, setUp := range map[string]func(*world){
		"NotSafeToEvictAnnotation": func(w *world) { w.deployPrecious("database", 3, "1500m") },
		"NotReplicated":            func(w *world) { w.bind("bare", w.firstNode()) },
		"LocalStorageRequested": func(w *world) {
			w.deploy("cache", 3, "1500m", func(spec *corev1.PodSpec) {
				spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			})
		},
		"NotEnoughPdb": func(w *world) {
			_, err := w.admin.PolicyV1().PodDisruptionBudgets("default").Create(w.ctx, &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Name: "web"},
				Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
			}, metav1.CreateOptions{})
			w.must(err)
		},
		"scale-down-disabled": func(w *world) {
			w.editNode(w.firstNode(), func(node *corev1.Node) {
				node.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
			})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{}")
				w.busyPool(3)
				setUp(w)
				first := w.start()
				time.Sleep(time.Minute)
				node := w.firstNode()
				w.cutOff(node, true)
				time.Sleep(3 * time.Hour)
				assert.Regexp(t, "False MayBeInUse: .*"+reason, w.healthy())
				assert.Equal(t, 1, w.bought(), "its pods get another server")

				first.kill()
				for _, pod := range w.kube.Pods() {
					if pod.Spec.NodeName == node {
						w.forceDeletePod(pod.Name)
					}
				}
				w.start()
				time.Sleep(3 * time.Hour)
				assert.Equal(t, 4, w.live(), "that its pods have left the books does not stop them")
			})
		})
	}
}

func TestPodOfADeletedControllerDoesNotKeepASilentServer(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.pool("workers", "{}")
		w.busyPool(1)
		w.start()
		w.cutOff(w.firstNode(), true)
		w.scale("web", 0)
		w.must(w.admin.AppsV1().ReplicaSets("default").Delete(w.ctx, "web", metav1.DeleteOptions{}))
		w.await(130*time.Minute, w.live, 0)
	})
}

func TestDeadNodeIsReplacedForTheMinimum(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 3}")
		w.start()
		time.Sleep(2 * time.Hour)
		w.cutOff(w.firstNode(), true)
		time.Sleep(5 * time.Minute)
		assert.Equal(t, 3, w.bought())
		w.await(2*time.Minute, w.bought, 4)
		time.Sleep(time.Hour)
		assert.Contains(t, w.healthy(), "False Silent")
		assert.Equal(t, 3, w.getPool("workers").Status.Ready, "no live node goes in its place")
		w.await(70*time.Minute, w.live, 3)
		assert.Equal(t, 4, w.bought())
	})
}

func TestHalfAPoolDies(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 20}")
		w.busyPool(10)
		w.start()
		time.Sleep(time.Hour)
		for _, node := range w.kube.Nodes()[:5] {
			w.cutOff(node.Name, true)
		}
		time.Sleep(3 * time.Minute)
		assert.Contains(t, w.canBuy("workers"), "False ClusterUnhealthy", "the core halts until they stop counting")
		time.Sleep(7 * time.Minute)
		assert.Equal(t, 10, w.running())
		time.Sleep(6 * time.Hour)
		assert.Equal(t, 15, w.live())
		assert.Regexp(t, "False ManySilent: .*5 servers are kept in all, at 1.337 EUR an hour", w.healthy())
		assert.Contains(t, w.canBuy("workers"), "True")
	})
}

func TestOneTrialComesFirstWhenMostOfTheClusterIsSilent(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 20}")
		w.busyPool(6)
		w.fates(simulator.NeverJoins)
		w.start()
		time.Sleep(time.Minute)
		for _, node := range w.kube.Nodes()[:5] {
			w.cutOff(node.Name, true)
		}
		time.Sleep(50 * time.Minute)
		assert.Equal(t, 1, w.bought())
		assert.Contains(t, w.canBuy("workers"), "False AwaitingTrial")
		w.await(25*time.Minute, w.running, 6)
		assert.Equal(t, 6, w.bought(), "a second trial, and then the rest")
	})
}

func TestDeletedNode(t *testing.T) {
	begin := func(w *world, spec string, flags ...string) *process {
		w.pool("workers", spec)
		w.existing("workers", nil)
		p := w.start(flags...)
		time.Sleep(time.Minute)
		return p
	}
	t.Run("that was seen empty", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			first := begin(w, "{}")
			w.dropNode(w.firstNode())
			time.Sleep(time.Hour)
			require.NoError(t, first.stop())
			w.start()
			time.Sleep(55 * time.Minute)
			assert.Equal(t, 1, w.live())
			w.await(10*time.Minute, w.live, 0)
		})
	})
	for want, remove := range map[string]func(*world){
		"MayBeInUse: .*unobserved": func(w *world) {
			begin(w, "{}").kill()
			w.dropNode(w.firstNode())
			w.start()
		},
		"MayBeInUse: .*held volume": func(w *world) {
			begin(w, "{}")
			w.localVolume(w.firstNode())
			w.dropNode(w.firstNode())
		},
		"MayBeInUse: .*deleted while pod": func(w *world) {
			begin(w, "{maxSize: 1}")
			w.deploy("web", 1, "6")
			time.Sleep(time.Minute)
			w.mu.Lock()
			defer w.mu.Unlock()
			w.forceDeletePod(w.kube.Pods()[0].Name)
			w.dropNode(w.firstNode())
		},
		"ScaleDownOff": func(w *world) {
			begin(w, "{}", "--scale-down-enabled=false")
			w.dropNode(w.firstNode())
		},
		"ScaleDownOff: .*paused": func(w *world) {
			begin(w, "{paused: true}")
			w.dropNode(w.firstNode())
		},
		"ManySilent": func(w *world) {
			w.existing("workers", nil)
			begin(w, "{}")
			w.dropNode(w.firstNode())
			w.dropNode(w.firstNode())
		},
	} {
		t.Run(want, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				remove(w)
				time.Sleep(5 * time.Hour)
				assert.Zero(t, w.calls(simulator.DeleteServer))
				assert.Regexp(t, "False "+want, w.healthy())
			})
		})
	}
}

func TestUnreadyNodesInNoPoolHaltNothing(t *testing.T) {
	bothKinds(t, func(_ *testing.T, w *world) {
		for i := range 6 {
			w.addNode(fmt.Sprint("foreign-", i), true, []func(*corev1.Node){setReady(corev1.ConditionUnknown), withTaint(corev1.TaintNodeDiskPressure)}[i/4])
		}
		w.start()
		time.Sleep(time.Hour)
		w.deploy("web", 1, "6")
		w.await(3*time.Minute, w.running, 1)
	})
}

func TestSilenceThatEndedUnwatchedStartsItsClockAgain(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", neverMoreThanOne)
		w.busyPool(1)
		first := w.start()
		time.Sleep(time.Minute)
		node := w.firstNode()
		w.cutOff(node, true)
		time.Sleep(115 * time.Minute)
		require.NoError(t, first.stop())
		w.cutOff(node, false)
		time.Sleep(3 * time.Hour)
		require.Equal(t, 1, w.running())
		w.cutOff(node, true)
		time.Sleep(time.Minute)
		w.start()
		time.Sleep(20 * time.Minute)
		assert.Equal(t, 1, w.live())
	})
}

func TestDeadNodeOfACloudConfigPoolIsReplacedForTheMinimum(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "3:10:workers")
		for range 3 {
			w.existing("workers", nil)
		}
		w.start()
		time.Sleep(time.Minute)
		w.cutOff(w.firstNode(), true)
		time.Sleep(4 * time.Hour)
		assert.Equal(t, 3, w.live())
	})
}
