package scenario

import (
	"net/http"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/simulator"
)

func TestFailingOfferingYieldsToTheNext(t *testing.T) {
	for name, fate := range map[string]simulator.Fate{"deploys fail": simulator.FailsToDeploy, "servers never join": simulator.NeverJoins} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{"+bothRegions+"}")
				w.cloud.With(func(s *simulator.State) {
					s.Fate = func(m *simulator.Machine) simulator.Fate {
						return map[string]simulator.Fate{simulator.Lithuania: fate}[m.Region]
					}
				})
				w.start("--max-node-provision-time=10m")
				w.deploy("web", 4, "6")
				w.await(20*time.Minute, w.running, 4)
				assert.Equal(t, map[string]int{vdsSecond: 4}, w.fleet())
				assert.Contains(t, w.canBuy("workers"), "True")
				assert.Contains(t, w.events("OfferingStopped"), vdsFirst)
				assert.Empty(t, w.events("PoolStopped"))
			})
		})
	}
}

func TestPoolStopsWhenAllItsOfferingsHaveFailed(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{"+bothRegions+"}")
		w.cloud.With(func(s *simulator.State) {
			s.Fate = func(*simulator.Machine) simulator.Fate { return simulator.FailsToDeploy }
		})
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(50 * time.Minute)
		assert.Equal(t, 6, w.bought())
		assert.Regexp(t, "False JoinFailures: .*LT-Siauliai.*NL-Amsterdam", w.canBuy("workers"))
	})
}

func TestNodesThatDieYoungStopThePool(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.nodesComeWith(func(node *corev1.Node) {
			name := node.Name
			time.AfterFunc(5*time.Minute, func() { w.cutOff(name, true) })
		})
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(90 * time.Minute)
		assert.LessOrEqual(t, w.bought(), 4)
		assert.Contains(t, w.events("PoolStopped"), "its node fell silent soon after it joined")
		time.Sleep(150 * time.Minute)
		assert.LessOrEqual(t, w.bought(), 6)
	})
}

func TestOnePartitionOfYoungServersStopsNothing(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 20}")
		w.start()
		w.deploy("web", 10, "6")
		time.Sleep(10 * time.Minute)
		for _, node := range w.kube.Nodes()[:4] {
			w.cutOff(node.Name, true)
		}
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 10, w.running())
		assert.Empty(t, w.events("OfferingStopped"))
	})
}

// highestHourlyBill is the most that the hours which were started and not yet over ever came to.
func (w *world) highestHourlyBill() (highest decimal.Decimal) {
	w.cloud.With(func(s *simulator.State) {
		for _, ordered := range s.Machines {
			var sum decimal.Decimal
			for _, m := range s.Machines {
				if !m.Created.After(ordered.Created) && m.Created.Add(time.Duration(m.Hours())*time.Hour).After(ordered.Created) {
					sum = sum.Add(m.Price())
				}
			}
			highest = decimal.Max(highest, sum)
		}
	})
	return highest
}

func TestSpotStormFallsBackWithinTheCap(t *testing.T) {
	for name, silent := range map[string]bool{"with notice": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{plans: ["+simulator.Metal+`], markets: [spot, on-demand], maxHourlySpend: "1.00"}`)
				w.cloud.With(func(s *simulator.State) {
					s.Quirks.SilentReclaim = silent
					s.Plan(simulator.Metal).Deploy = 2 * time.Minute
					s.OnOrder = func(m *simulator.Machine) {
						if m.Spot {
							time.AfterFunc(3*time.Minute, func() { w.cloud.With(func(s *simulator.State) { s.TakeBack(m) }) })
						}
					}
				})
				first := w.start()
				w.deploy("web", 1, "6")
				time.Sleep(30 * time.Minute)
				first.kill()
				w.start()
				time.Sleep(210 * time.Minute)
				assert.Equal(t, map[string]int{simulator.Metal + "/" + simulator.Lithuania: 1}, w.fleet())
				assert.Equal(t, 1, w.running())
				assert.Equal(t, 3, w.bought())
				assert.LessOrEqual(t, w.highestHourlyBill().InexactFloat64(), 1.0)
			})
		})
	}
}

func TestThrottledOrderHoldsItsPlaceForAMinuteAtMost(t *testing.T) {
	for name, placed := range map[string]bool{"not placed": false, "placed all the same": true} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{"+bothRegions+"}")
				w.cloud.With(func(s *simulator.State) { s.Quirks.ListLag = 30 * time.Second })
				w.fault(simulator.Next(simulator.OrderServer, 1, simulator.Fault{Status: http.StatusTooManyRequests, After: placed}))
				w.start()
				w.deploy("web", 1, "6")
				w.await(oneLoop, func() int { return w.calls(simulator.OrderServer) }, 1)
				w.await(time.Minute, w.bought, 1)
				w.await(3*time.Minute, w.running, 1)
				assert.Equal(t, map[string]int{vdsFirst: 1}, w.fleet())
			})
		})
	}
}

func TestTrialsThatDieDoNotPileUp(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 50}")
		w.nodesComeWith(func(node *corev1.Node) {
			name := node.Name
			time.AfterFunc(5*time.Minute, func() { w.cutOff(name, true) })
		})
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(16 * time.Hour)
		assert.LessOrEqual(t, w.live(), 4, w.canBuy("workers"))
	})
}

func TestNodesThatDieBeforeTheyAreReadyAreGivenUp(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.fates(simulator.JoinsNotReady, simulator.JoinsNotReady)
		w.start()
		w.deploy("web", 2, "6")
		w.await(5*time.Minute, w.nodeCount, 2)
		for _, node := range w.kube.Nodes() {
			w.cutOff(node.Name, true)
		}
		time.Sleep(8 * time.Hour)
		assert.Equal(t, 2, w.live(), w.healthy())
	})
}
