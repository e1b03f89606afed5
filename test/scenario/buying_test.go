package scenario

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/simulator"
)

const (
	bothRegions = "regions: [LT-Siauliai, NL-Amsterdam]"
	vdsFirst    = simulator.VDS + "/" + simulator.Lithuania
	vdsSecond   = simulator.VDS + "/" + simulator.Amsterdam
)

// sizes sells 8 CPUs for 0.10, 32 for 0.30, and 64 at no known price.
func (w *world) sizes() {
	w.cloud.With(func(s *simulator.State) {
		s.Plans = []*simulator.Plan{
			simulator.NewPlan("small", 8, 32, "0.10", 50, simulator.Lithuania),
			simulator.NewPlan("large", 32, 128, "0.30", 50, simulator.Lithuania),
			simulator.NewPlan("unpriced", 64, 256, "0", 50, simulator.Lithuania),
		}
	})
}

func TestChoice(t *testing.T) {
	const broad = "{requirements: {minCPU: 4}}"
	for name, c := range map[string]struct {
		spec  string
		pods  int
		flags []string
		want  map[string]int
	}{
		"small servers are cheaper":    {broad, 2, nil, map[string]int{"small/LT-Siauliai": 2}},
		"a large one is cheaper":       {broad, 5, nil, map[string]int{"large/LT-Siauliai": 1}},
		"the user's order comes first": {"{plans: [large, small]}", 1, nil, map[string]int{"large/LT-Siauliai": 1}},
		"a price limit":                {`{requirements: {maxHourlyPrice: "0.2"}}`, 5, nil, map[string]int{"small/LT-Siauliai": 5}},
		"memory as it is sold":         {"{requirements: {minMemory: 128Gi}}", 1, nil, map[string]int{"large/LT-Siauliai": 1}},
		"an explicit expander wins":    {"{plans: [small, large]}", 2, []string{"--expander=least-nodes"}, map[string]int{"large/LT-Siauliai": 1}},
		"the price expander":           {"{plans: [unpriced, large, small]}", 1, []string{"--expander=price"}, map[string]int{"small/LT-Siauliai": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.sizes()
				w.pool("workers", c.spec)
				w.start(c.flags...)
				w.deploy("web", c.pods, "6")
				w.await(16*time.Minute, w.running, c.pods)
				assert.Equal(t, c.want, w.fleet())
			})
		})
	}
}

func TestUnknownPriceIsNeverZero(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.sizes()
		w.pool("a", "{plans: [unpriced]}")
		w.pool("b", "{plans: [large]}")
		w.pool("capped", `{plans: [unpriced], minSize: 1, maxHourlySpend: "100"}`)
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(time.Minute)
		assert.Equal(t, map[string]int{"large/LT-Siauliai": 1}, w.fleet())
		assert.Contains(t, w.canBuy("capped"), "unknown")
	})
}

func TestDemandSpillsOverWithNoRefusedOrder(t *testing.T) {
	for name, setUp := range map[string]func(*world){
		"within a pool": func(w *world) { w.pool("workers", "{"+bothRegions+"}") },
		"across cloud-config pools": func(w *world) {
			w.inTree("[nodegroupdef \"b\"]\nregion = "+simulator.Amsterdam+"\n", "0:10:a", "0:10:b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				setUp(w)
				w.start()
				time.Sleep(10 * time.Second)
				w.stock(simulator.VDS, simulator.Lithuania, 2)
				w.stock(simulator.VDS, simulator.Amsterdam, 3)
				w.deploy("web", 6, "6")
				w.await(6*time.Second, w.live, 5)
				time.Sleep(5 * time.Minute)
				assert.Equal(t, map[string]int{vdsFirst: 2, vdsSecond: 3}, w.fleet())
				assert.Equal(t, 5, w.calls(simulator.OrderServer))
				assert.Contains(t, w.events("OutOfStock"), "No server is bought for pod default/web")

				w.stock(simulator.VDS, simulator.Lithuania, 1)
				w.await(45*time.Second, w.live, 6)
			})
		})
	}
}

func TestRefusedOfferingRestsAndReturnsWhenRestocked(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.cloud.With(func(s *simulator.State) { s.Quirks.FalseStock = 5 })
		w.stock(simulator.VDS, simulator.Lithuania, 0)
		w.stock(simulator.VDS, simulator.Amsterdam, 1)
		w.pool("workers", "{"+bothRegions+"}")
		w.start("--initial-node-group-backoff-duration=10m")
		w.deploy("web", 1, "6")
		w.await(15*time.Second, w.live, 1)
		w.scale("web", 2)
		time.Sleep(3 * time.Minute)
		assert.Equal(t, 3, w.calls(simulator.OrderServer))
		assert.Regexp(t, "False OrderRefused: .*Out of stock", w.canBuy("workers"))

		w.stock(simulator.VDS, simulator.Lithuania, 1)
		w.await(45*time.Second, w.live, 2)
	})
}

func TestOfferingThatHasLeftStillScalesDown(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{plans: ["+simulator.VDS+", "+simulator.ARM+"]}")
		w.existing("workers", func(m *simulator.Machine) { m.Region = simulator.Amsterdam })
		w.existing("workers", func(m *simulator.Machine) { m.Plan = simulator.NewPlan("withdrawn", 8, 32, "0.1", 0) })
		w.start()
		w.deploy("web", 3, "6")
		w.await(10*time.Second, w.bought, 1)
		w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Plans = []string{simulator.ARM} })
		w.await(5*time.Minute, w.running, 3)
		assert.Equal(t, 1, w.bought(), "an order outlasts its offering")
		w.scale("web", 0)
		w.await(time.Hour, w.live, 0)
	})
}

func TestPoolLimitsHoldAcrossGroups(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 3, maxSize: 5, "+bothRegions+"}")
		p := w.idle()
		time.Sleep(time.Second)
		var calls sync.WaitGroup
		for _, id := range []string{vdsFirst, vdsSecond} {
			group := p.group("workers/" + id + "/on-demand")
			calls.Go(func() { assert.NoError(t, group.IncreaseSize(w.ctx, 4)) })
		}
		calls.Wait()
		w.await(3*time.Minute, w.nodeCount, 5)
		p.kill()

		w.start()
		time.Sleep(3 * time.Hour)
		assert.Equal(t, 5, w.bought())
		assert.Equal(t, 3, w.live())
		for _, node := range w.kube.Nodes() {
			assert.False(t, node.Spec.Unschedulable)
		}
	})
}

func TestSpot(t *testing.T) {
	const spot, onDemand = simulator.Metal + "/LT-Siauliai/spot", simulator.Metal + "/LT-Siauliai"
	for name, silent := range map[string]bool{"with notice": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.cloud.With(func(s *simulator.State) {
					s.Quirks.SilentReclaim, s.Quirks.Threads, s.Plan(simulator.Metal).SpotStock[simulator.Lithuania] = silent, true, 1
				})
				w.pool("workers", "{plans: ["+simulator.Metal+"], markets: [spot, on-demand]}")
				w.start()
				w.deploy("web", 2, "20")
				w.await(17*time.Minute, w.running, 2)
				require.Equal(t, map[string]int{spot: 1, onDemand: 1}, w.fleet())
				time.Sleep(time.Minute)
				assert.Equal(t, "0.9648 EUR", w.getPool("workers").Status.HourlySpend)
				node := w.cloud.Live()[0].Hostname
				assert.Equal(t, "spot", w.kube.Node(node).Labels[ours+"market"])

				w.cloud.With(func(s *simulator.State) { s.TakeBack(s.Machines[0]) })
				if !silent {
					w.await(22*time.Second, func() int { return len(w.kube.Evicted()) }, 1)
					assert.True(t, w.kube.Node(node).Spec.Unschedulable)
					w.await(oneLoop, w.bought, 3)
				}
				time.Sleep(20 * time.Minute)
				assert.Equal(t, 2, w.running())
				assert.Equal(t, map[string]int{onDemand: 2}, w.fleet())
				assert.Nil(t, w.kube.Node(node))
			})
		})
	}
}

// lifetimes returns how long each deleted server was had.
func (w *world) lifetimes() (spans []time.Duration) {
	w.cloud.With(func(s *simulator.State) {
		for _, m := range s.Machines {
			if !m.Live() {
				spans = append(spans, m.Deleted.Sub(m.Created))
			}
		}
	})
	return spans
}

func assertInWindow(t *testing.T, spans []time.Duration, count int, hours time.Duration) {
	t.Helper()
	require.Len(t, spans, count)
	for _, span := range spans {
		assert.True(t, span >= hours-10*time.Minute && span < hours, "released after %s", span)
	}
}

func TestPaidHour(t *testing.T) {
	begin := func(w *world, spec string, pods int, cpu string) {
		w.pool("workers", spec)
		w.start()
		w.deploy("web", pods, cpu)
		time.Sleep(5 * time.Minute)
	}
	t.Run("an idle server stays schedulable", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w, "{}", 1, "6")
			w.scale("web", 0)
			time.Sleep(40 * time.Minute)
			assert.True(t, nodestate.IsOpen(w.kube.Nodes()[0]))
			assert.Len(t, w.kube.Events("Held"), 1)
			w.scale("web", 1)
			w.await(time.Second, w.running, 1)
			time.Sleep(30 * time.Minute)
			w.scale("web", 0)
			time.Sleep(time.Hour)
			assertInWindow(t, w.lifetimes(), 1, 2*time.Hour)
		})
	})
	t.Run("one that turns idle late still makes it, beside a scale-up", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w, "{"+bothRegions+"}", 1, "6")
			time.Sleep(51 * time.Minute)
			w.deploy("elsewhere", 1, "6", selecting(corev1.LabelTopologyRegion, simulator.Amsterdam))
			w.scale("web", 0)
			time.Sleep(10 * time.Minute)
			assertInWindow(t, w.lifetimes(), 1, time.Hour)
		})
	})
	t.Run("thirty empty ones", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w, "{maxSize: 30}", 30, "6")
			w.scale("web", 0)
			time.Sleep(time.Hour)
			assertInWindow(t, w.lifetimes(), 30, time.Hour)
		})
	})
	t.Run("thirty that need a drain", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w, "{maxSize: 31}", 31, "6")
			w.deploy("small", 31, "200m")
			w.scale("web", 0)
			time.Sleep(time.Hour)
			assertInWindow(t, w.lifetimes(), 30, time.Hour)
			assert.Equal(t, 31, w.running())
		})
	})
	t.Run("held ones do not use up the room above the minimum", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			for range 100 {
				w.existing("workers", func(m *simulator.Machine) { m.Created = time.Now().Add(-5 * time.Minute) })
			}
			w.existing("workers", func(m *simulator.Machine) { m.Created = time.Now().Add(-45 * time.Minute) })
			begin(w, "{minSize: 100, maxSize: 101}", 0, "1")
			time.Sleep(10 * time.Minute)
			assertInWindow(t, w.lifetimes(), 1, time.Hour)
		})
	})
	t.Run("a pool can switch it off", func(t *testing.T) {
		scenario(t, func(_ *testing.T, w *world) {
			begin(w, "{paidHourHold: false}", 1, "6")
			w.scale("web", 0)
			w.await(11*time.Minute, w.live, 0)
		})
	})
}

func TestSpendCaps(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.sizes()
		w.pool("a", `{plans: [small], maxHourlySpend: "0.30"}`) // In floating point, three times 0.1 is more.
		w.pool("b", "{plans: [small]}")
		w.existing("orphaned", func(m *simulator.Machine) { m.Plan = simulator.NewPlan("small", 1, 1, "0.10", 0) })
		w.fault(simulator.Next(simulator.OrderServer, 2, simulator.Fault{Lost: true, After: true}))
		w.cloud.With(func(s *simulator.State) { s.Quirks.ListLag = 2 * time.Minute })
		w.start("--max-hourly-spend=0.65")
		w.deploy("a", 5, "6", selecting("pool", "a"))
		time.Sleep(time.Minute)
		assert.Equal(t, 3, w.bought())
		assert.Contains(t, w.events("SpendCapReached"), "the pool's maxHourlySpend is 0.30 EUR, 0.30 EUR is being spent")

		w.deploy("b", 5, "6", selecting("pool", "b"))
		time.Sleep(20 * time.Minute)
		w.cloud.With(func(s *simulator.State) { assert.True(t, s.Spend().Equal(decimal.RequireFromString("0.6")), s.Spend()) })
		assert.Contains(t, w.canBuy("b"), "--max-hourly-spend is 0.65 EUR")
	})
}

func TestAllOrNothing(t *testing.T) {
	begin := func(w *world) *process {
		w.stock(simulator.VDS, simulator.Lithuania, 4)
		w.inTree("", "0:10:workers")
		return w.idle()
	}
	t.Run("checks first", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			group := begin(w).group("workers")
			require.ErrorContains(t, group.AtomicIncreaseSize(w.ctx, 5), "only 4 of 5")
			assert.Zero(t, w.calls(simulator.OrderServer))
			require.NoError(t, group.AtomicIncreaseSize(w.ctx, 4))
			assert.Equal(t, 4, w.live())
		})
	})
	for name, fault := range map[string]simulator.Fault{"a refusal": {Status: 400}, "a lost reply": {Lost: true, After: true}} {
		t.Run("rolls back after "+name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				group := begin(w).group("workers")
				w.cloud.With(func(s *simulator.State) { s.Quirks.ListLag, s.Quirks.TagLag = 30*time.Second, time.Minute })
				w.fault(simulator.Next(simulator.OrderServer, 1, fault))
				require.Error(t, group.AtomicIncreaseSize(w.ctx, 4))
				assert.Zero(t, targetSize(t, group))
				require.Positive(t, w.live())
				w.await(5*time.Minute, w.live, 0)
			})
		})
	}
}

func TestBroadPoolsHaveFewGroupsAndStillFallBack(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.cloud.With(func(s *simulator.State) { s.Plans = simulator.LargeCatalogue(100) })
		for i := range 20 {
			w.pool(fmt.Sprint("pool-", i), fmt.Sprintf("{requirements: {}, markets: [spot, on-demand], regions: %s}", yamlList(simulator.Regions)))
		}
		p := w.start()
		time.Sleep(time.Minute)
		for _, pool := range p.Fleet.View().Pools {
			assert.Len(t, pool.Groups, offering.MaxShortlist)
		}
		w.cloud.With(func(s *simulator.State) {
			for _, plan := range s.Plans {
				for _, region := range simulator.Regions[:6] {
					plan.Stock[region], plan.SpotStock[region] = 0, 0
				}
			}
		})
		w.deploy("huge", 1, "67")
		w.await(oneLoop, w.bought, 1)
		assert.Equal(t, map[string]int{"simulated-68c-136gb/JP-Tokyo/spot": 1}, w.fleet())
	})
}

func TestLargeOrderDoesNotHoldUpAnotherPool(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.stock(simulator.VDS, simulator.Lithuania, 300)
		w.pool("large", "{minSize: 200, maxSize: 200}")
		w.pool("small", "{plans: ["+simulator.VPS+"]}")
		w.start()
		time.Sleep(10 * time.Second)
		w.deploy("web", 1, "1", selecting("pool", "small"))
		w.await(5*time.Second, func() int { return w.fleet()[simulator.VPS+"/"+simulator.Lithuania] }, 1)
		assert.Less(t, w.bought(), 100)
	})
}
