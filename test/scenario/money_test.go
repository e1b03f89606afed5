package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

func (w *world) billedHours() (hours int64) {
	w.cloud.With(func(s *simulator.State) { hours, _ = s.Bill() })
	return hours
}

func TestFailedJoinCostsOneHour(t *testing.T) {
	for name, fate := range map[string]simulator.Fate{"no node": simulator.NeverJoins, "a node that is never Ready": simulator.JoinsNotReady} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, w *world) {
				w.fates(fate)
				w.start()
				w.deploy("web", 1, "6")
				w.await(65*time.Minute, w.running, 1)
				assertInWindow(t, w.lifetimes(), 1, time.Hour)
			})
		})
	}
}

func TestDrainStartsEarlyEnoughForSlowPods(t *testing.T) {
	for _, grace := range []time.Duration{2 * time.Minute, 10 * time.Minute, time.Hour} {
		for _, idleAt := range []time.Duration{10 * time.Minute, 56 * time.Minute, 58 * time.Minute} {
			t.Run(fmt.Sprint(grace, " idle at ", idleAt), func(t *testing.T) {
				scenario(t, func(t *testing.T, w *world) {
					w.pool("workers", "{}")
					w.start()
					w.deploy("web", 2, "6")
					time.Sleep(5 * time.Minute)
					w.deploy("slow", 2, "1", stoppingSlowly(grace))
					time.Sleep(idleAt - 5*time.Minute)
					w.scale("web", 0)
					time.Sleep(2 * time.Hour)
					spans := w.lifetimes()
					require.Len(t, spans, 1)
					assert.Greater(t, spans[0]%time.Hour, 45*time.Minute)
					if idleAt < 30*time.Minute {
						assert.Less(t, spans[0], time.Hour)
					}
				})
			})
		}
	}
}

func TestDrainThatRunsIntoANewHourKeepsTheServerForIt(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.busyPool(2)
		w.deploy("small", 2, "1")
		w.kube.RefuseEviction("small", true)
		w.start()
		time.Sleep(57*time.Minute + 45*time.Second)
		w.scale("web", 0)
		time.Sleep(2*time.Minute + 16*time.Second)
		require.NotEmpty(t, w.draining())
		w.kube.RefuseEviction("small", false)
		time.Sleep(30 * time.Minute)
		assert.Len(t, w.kube.Evicted(), 1)
		assert.Empty(t, w.draining())
		assert.Equal(t, 2, w.live())
		w.await(30*time.Minute, w.live, 1)
	})
}

func TestServerWithNoUsableTimeIsDatedByItsOrder(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.cloud.With(func(s *simulator.State) { s.Quirks.ZonelessTimes = true })
		w.pool("workers", "{}")
		first := w.start()
		w.deploy("web", 0, "6")
		for i := range 5 {
			w.scale("web", 1)
			time.Sleep(5 * time.Minute)
			w.scale("web", 0)
			if i == 2 {
				first.kill()
				w.start()
			}
			time.Sleep(4 * time.Minute)
		}
		time.Sleep(time.Hour)
		assertInWindow(t, w.lifetimes(), 1, time.Hour)
	})
}

func TestSpotIsNeverPrepaid(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.cloud.With(func(s *simulator.State) { s.Quirks.SpotUnit = true })
		w.pool("workers", "{}")
		w.existing("workers", func(m *simulator.Machine) { m.Spot = true })
		w.start()
		w.await(time.Hour, w.live, 0)
	})
}

func TestChurnCannotPassACap(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.start(noHold, "--scale-down-unneeded-time=10s", "--max-hourly-spend=0.60")
		w.deploy("web", 0, "6")
		for range 10 {
			w.scale("web", 1)
			time.Sleep(3 * time.Minute)
			w.scale("web", 0)
			time.Sleep(2 * time.Minute)
		}
		assert.EqualValues(t, 2, w.billedHours())
		assert.Contains(t, w.canBuy("workers"), "0.5348 EUR more is paid this hour for servers that have gone")
		w.scale("web", 1)
		w.await(15*time.Minute, w.running, 1)
	})
}

func TestFarDearerPlanIsNotBoughtOnAGuess(t *testing.T) {
	const metal, gpu = simulator.Metal + "/" + simulator.Lithuania, simulator.GPUMetal + "/" + simulator.Lithuania
	begin := func(w *world) {
		w.pool("workers", "{requirements: {minCPU: 16}}")
		w.start()
	}
	t.Run("while the cheaper one is on order", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w)
			w.deploy("web", 1, "4")
			time.Sleep(time.Minute)
			w.deploy("job", 1, "24")
			w.await(16*time.Minute, w.running, 2)
			assert.Equal(t, map[string]int{metal: 1}, w.fleet())
			assert.Contains(t, w.events("UnsureShape"), "job-00001 waits for the first node")
		})
	})
	t.Run("from zero", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w)
			w.deploy("job", 3, "24")
			time.Sleep(10 * time.Minute)
			assert.Equal(t, map[string]int{metal: 1}, w.fleet(), "one shows the size")
			w.await(25*time.Minute, w.running, 3)
			assert.Equal(t, map[string]int{metal: 3}, w.fleet())
		})
	})
	t.Run("unless the guess was right", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			w.cloud.With(func(s *simulator.State) { s.Plan(simulator.Metal).CPUs = 16 })
			begin(w)
			w.deploy("job", 1, "24")
			w.await(35*time.Minute, w.running, 1)
			assert.Equal(t, map[string]int{metal: 1, gpu: 1}, w.fleet())
		})
	})
}

func TestExcludedPlanIsNeverBought(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.sizes()
		w.pool("workers", "{requirements: {excludePlans: [Small, larg]}}")
		w.start()
		w.deploy("web", 1, "1")
		w.await(16*time.Minute, w.running, 1)
		assert.Equal(t, map[string]int{"large/LT-Siauliai": 1}, w.fleet())
		assert.Contains(t, w.events("NotInCatalogue"), `excluded plan "larg" is not in the catalogue (did you mean "large"?)`)
	})
}

func TestCheapestExampleBuysTheCheapest(t *testing.T) {
	for cpu, want := range map[string]string{"1": vdsFirst, "12": simulator.Metal + "/" + simulator.Lithuania + "/spot"} {
		t.Run(cpu, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				var example v1alpha1.CherryNodePool
				w.example("pools/cheapest.yaml", &example)
				require.NoError(t, w.objects.Create(w.ctx, &example))
				w.start("--node-group-auto-discovery=cherryservers")
				w.deploy("web", 1, cpu, tolerating("batch"))
				w.await(16*time.Minute, w.running, 1)
				assert.Equal(t, map[string]int{want: 1}, w.fleet())
			})
		})
	}
}

func TestMinimumIsSpreadOverRegions(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 4, spreadRegions: true, "+bothRegions+"}")
		w.start()
		w.await(3*time.Minute, w.nodeCount, 4)
		assert.Equal(t, map[string]int{vdsFirst: 2, vdsSecond: 2}, w.fleet())

		w.deploy("web", 5, "6", selecting(corev1.LabelTopologyRegion, simulator.Lithuania))
		time.Sleep(2 * time.Hour)
		assert.Equal(t, map[string]int{vdsFirst: 5, vdsSecond: 2}, w.fleet(), "the idle region keeps its share")
		w.scale("web", 0)
		time.Sleep(2 * time.Hour)
		assert.Equal(t, map[string]int{vdsFirst: 2, vdsSecond: 2}, w.fleet())
	})
}

func TestIdleNodeThatTheCoreCallsUnreadyIsGivenBack(t *testing.T) {
	for name, change := range map[string]func(*corev1.Node){
		"a start-up taint":    withTaint(ciliumTaint),
		"disk pressure":       withTaint(corev1.TaintNodeDiskPressure),
		"a GPU label, no GPU": withLabel(pool.GPULabel, "true"),
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, w *world) {
				w.pool("workers", "{}")
				w.existing("workers", nil)
				w.editNode(w.firstNode(), change)
				w.start()
				w.await(4*time.Hour, w.live, 0)
			})
		})
	}
}
