package scenario

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/simulator"
)

// These are faults that last, or come at one exact moment, which random histories seldom draw.

func TestAcceptedDeleteThatHasNoEffectIsSentAgain(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.inTree("", "0:1:workers")
		w.existing("workers", nil)
		w.fault(simulator.Next(simulator.DeleteServer, 1, simulator.Fault{Status: http.StatusNoContent}))
		w.start(noHold)
		w.await(20*time.Minute, w.live, 0)
	})
}

func TestOrderOutlastsAnOutageRightAfterIt(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.fates(simulator.NeverJoins)
		w.cloud.With(func(s *simulator.State) {
			s.OnOrder = func(*simulator.Machine) { s.OnOrder, s.Fault = nil, simulator.Outage(http.StatusBadGateway) }
		})
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(90 * time.Minute)
		w.fault(nil)
		w.await(5*time.Minute, w.running, 1)
		assert.Equal(t, 1, w.live())
		assert.Equal(t, 2, w.bought())
	})
}

func TestReadyButUnusableNodesStopThePool(t *testing.T) {
	for name, spoil := range map[string]func(*simulator.Machine, *corev1.Node){
		"no device plugin": func(_ *simulator.Machine, node *corev1.Node) { delete(node.Status.Allocatable, "nvidia.com/gpu") },
		"no cloud controller": func(_ *simulator.Machine, node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized", Effect: corev1.TaintEffectNoSchedule}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.stock(simulator.GPUMetal, simulator.Lithuania, 50)
				w.setAdjust(spoil)
				w.pool("gpu", "{plans: ["+simulator.GPUMetal+"], gpu: {count: 2}}")
				w.start()
				w.deploy("train", 1, "1", requesting("nvidia.com/gpu", "1"))
				time.Sleep(3 * time.Hour)
				assert.Equal(t, 3, w.bought(), "each is waited for until its deadline")
				assert.Contains(t, w.canBuy("gpu"), "False JoinFailures")
			})
		})
	}
}

func failing(id, status int) func(simulator.Call) simulator.Fault {
	return func(call simulator.Call) simulator.Fault {
		if call.Route == simulator.GetServer && call.ID == id {
			return simulator.Fault{Status: status}
		}
		return simulator.Fault{}
	}
}

func TestServerThatCannotBeReadStopsNoOther(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.addNode("elsewhere", true, func(node *corev1.Node) { node.Spec.ProviderID = "cherryservers://1" })
		w.fault(failing(1, http.StatusInternalServerError))
		w.pool("workers", "{}")
		w.start(noHold)
		w.deploy("web", 1, "6")
		w.await(10*time.Minute, w.running, 1)
	})
}

func TestDeniedReadDoesNotDropAServerFromTheLimits(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 1, maxSize: 1}")
		denied := failing(w.existing("workers", nil), http.StatusForbidden)
		first := w.start()
		time.Sleep(time.Minute)
		first.kill()
		w.fault(func(call simulator.Call) simulator.Fault {
			fault := denied(call)
			fault.Omit = 1
			return fault
		})
		w.start()
		time.Sleep(4 * time.Minute)
		assert.Zero(t, w.bought())
	})
}

func TestTeamPricesOutlastARejectedKey(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		// The key is rejected before the team has been found, and list prices need no key.
		w.cloud.With(func(s *simulator.State) { s.Key = "another" })
		w.start()
		time.Sleep(20 * time.Minute)
		require.Positive(t, w.calls("GET teams"))
		w.cloud.With(func(s *simulator.State) { s.Key = simulator.Key })
		time.Sleep(10 * time.Minute)
		assert.Zero(t, w.calls("GET plans"))
		assert.Positive(t, w.calls(simulator.ListPlans))
	})
}

func TestCordonWithNoDeleteBehindItIsLifted(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) {
			node.Spec.Unschedulable, node.Spec.Taints = true, []corev1.Taint{{Key: ours + "releasing", Effect: corev1.TaintEffectNoSchedule}}
		})
		w.pool("workers", "{minSize: 1, maxSize: 1}")
		w.existing("workers", nil)
		w.start()
		w.deploy("web", 1, "6")
		w.await(time.Minute, w.running, 1)
	})
}

func TestPausedPoolCanBeDeleted(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{paused: true}")
		w.existing("workers", nil)
		w.start()
		time.Sleep(time.Minute)
		require.NoError(t, w.objects.Delete(w.ctx, w.getPool("workers")))
		w.await(time.Hour, w.live, 0)
	})
}

func TestOrderThatWasNotPlacedFallsBack(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{"+bothRegions+"}")
		w.fault(simulator.Next(simulator.OrderServer, 1, simulator.Fault{Status: http.StatusInternalServerError}))
		w.start()
		w.deploy("web", 1, "6")
		w.await(10*time.Minute, w.running, 1)
		assert.Equal(t, map[string]int{vdsSecond: 1}, w.fleet())
	})
}

func TestAllOrNothingOutlastsACrash(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("[nodegroupdef \"default\"]\nplan = "+simulator.Metal+"\n", "0:10:workers")
		first := w.idle()
		go func() { assert.Error(t, first.group("workers").AtomicIncreaseSize(w.ctx, 10)) }()
		require.True(t, w.eventually(10*time.Second, func() bool { return w.bought() >= 2 }))
		first.kill()
		require.Less(t, w.live(), 10, "the crash leaves a part of the scale-up")
		w.start()
		w.await(7*time.Minute, w.live, 0)
	})
}
