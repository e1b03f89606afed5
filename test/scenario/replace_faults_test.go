package scenario

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubetesting "k8s.io/client-go/testing"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/simulator"
)

func TestNothingIsDrainedWhereNothingCanBeBought(t *testing.T) {
	for name, c := range map[string]struct {
		spec, flag, says string
		prepare          func(*world)
	}{
		"no stock":           {says: "sold out", prepare: func(w *world) { w.stock(simulator.VDS, simulator.Lithuania, 0) }},
		"the pool's cap":     {spec: `maxHourlySpend: "0.60"`, says: "maxHourlySpend"},
		"the cluster's cap":  {flag: "--max-hourly-spend=0.60", says: "--max-hourly-spend"},
		"the cluster's size": {flag: "--max-nodes-total=2", says: "--max-nodes-total"},
		"the core's limits":  {flag: "--cores-total=0:16", says: "exceeded quota"},
		"no scale-down":      {flag: "--scale-down-enabled=false", says: "--scale-down-enabled"},
		"a pause":            {says: "paused", prepare: func(w *world) { w.annotate("workers", ours+"paused", "true") }},
		"a pod that fits no new server": {says: "pod default/web-", prepare: func(w *world) {
			w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Plans = []string{simulator.VPS} })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				if c.flag != "" {
					w.flags = append(w.flags, c.flag)
				}
				w.fullPool(2, c.spec)
				if c.prepare != nil {
					c.prepare(w)
				}
				time.Sleep(6 * time.Minute)
				w.ask(w.serverObjects()[0].Status.Node, "true")
				time.Sleep(40 * time.Minute)
				assert.Equal(t, 2, w.bought())
				assert.Empty(t, w.kube.Evicted())
				assert.Contains(t, w.oldestReason(), c.says)
				assert.Equal(t, 1, w.getPool("workers").Status.Rollout.Blocked)
			})
		})
	}
}

func TestBadImageStopsTheRolloutAtItsFirstServer(t *testing.T) {
	for name, fate := range map[string]simulator.Fate{"no node": simulator.NeverJoins, "never Ready": simulator.JoinsNotReady, "not deployed": simulator.FailsToDeploy} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				p := w.fullPool(3, `disruption: {replaceOn: [Drifted], budgets: [{nodes: "100%"}]}`)
				w.fates(fate, fate, fate)
				w.newImage()
				time.Sleep(3 * time.Hour)
				p.kill()
				w.start()
				time.Sleep(3 * time.Hour)
				assert.Equal(t, 4, w.bought())
				assert.Equal(t, 3, w.live())
				assert.Empty(t, w.kube.Evicted())
				assert.Contains(t, w.healthy(), "False RolloutStopped: the roll-out has stopped: the first new server failed")

				w.fates()
				w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Labels = map[string]string{"mended": "true"} })
				w.await(3*time.Hour, w.onOldImage, 0)
				assert.Equal(t, 7, w.bought())
			})
		})
	}
}

func TestNewNodesThatTakeNoPodsEndTheBuying(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(3, `disruption: {replaceOn: [Drifted], budgets: [{nodes: "100%"}]}`)
		w.nodesComeWith(withTaint("example.com/broken"))
		w.newImage()
		time.Sleep(5 * time.Hour)
		assert.Equal(t, 4, w.bought())
		assert.Equal(t, 3, w.live())
		assert.Empty(t, w.kube.Evicted())
		assert.Contains(t, w.oldestReason(), "taint")
	})
}

func (w *world) forbidDisruptions() (allow func()) {
	budgets := w.admin.PolicyV1().PodDisruptionBudgets("default")
	_, err := budgets.Create(w.ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "default"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
	}, metav1.CreateOptions{})
	w.must(err)
	return func() { w.must(budgets.Delete(w.ctx, "web", metav1.DeleteOptions{})) }
}

func TestBlockedDrainIsShownAndHoldsNoSpare(t *testing.T) {
	for name, c := range map[string]struct {
		block func(*world) (free func())
		says  string
		// unforeseen blockers show only in the drain itself.
		unforeseen bool
	}{
		"a disruption budget": {block: (*world).forbidDisruptions, says: "pod default/web-00001 cannot be evicted (NotEnoughPdb)"},
		"a refused eviction": {unforeseen: true, says: "pod default/web-00001 cannot be evicted", block: func(w *world) func() {
			w.kube.RefuseEviction("web", true)
			return func() { w.kube.RefuseEviction("web", false) }
		}},
		"safe-to-evict": {says: "pod default/job-00001 cannot be evicted (NotSafeToEvictAnnotation)", block: func(w *world) func() {
			w.deployPrecious("job", 1, "1")
			return func() { w.scale("job", 0) }
		}},
		"scale-down-disabled": {says: "scale-down-disabled", block: func(w *world) func() {
			node := w.kube.Pods()[0].Spec.NodeName
			set := func(value string) {
				w.editNode(node, func(n *corev1.Node) {
					metav1.SetMetaDataAnnotation(&n.ObjectMeta, "cluster-autoscaler.kubernetes.io/scale-down-disabled", value)
				})
			}
			set("true")
			return func() { set("false") }
		}},
	} {
		for _, early := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", before the order: ", early), func(t *testing.T) {
				scenario(t, func(t *testing.T, w *world) {
					w.fullPool(1, "")
					node := w.firstNode()
					if !early {
						w.ask(node, "true")
						time.Sleep(time.Minute)
					}
					free := c.block(w)
					time.Sleep(5 * time.Second)
					w.ask(node, "true")
					time.Sleep(10 * time.Minute)
					assert.Contains(t, w.oldestReason(), c.says)
					time.Sleep(70 * time.Minute)
					assert.Equal(t, 1, w.live(), "the spare has gone")
					if early && !c.unforeseen {
						assert.Equal(t, 1, w.bought())
					}
					free()
					assert.True(t, w.eventually(time.Hour, func() bool { return w.kube.Node(node) == nil }))
					assert.LessOrEqual(t, w.bought(), 3)
				})
			})
		}
	}
}

func TestPoolThatIsFullOfWaitingPodsStillRolls(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(2, "maxSize: 2, "+onDrift)
		w.scale("web", 5)
		servers, _ := w.watchPeaks()
		w.newImage()
		w.await(4*time.Hour, w.onOldImage, 0)
		assert.Equal(t, 3, servers())
		assert.Equal(t, 2, w.live())
		assert.Equal(t, 4, w.bought())
	})
}

func TestCrashAtEachStepReplacesOnce(t *testing.T) {
	for step := range int64(36) {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				p := w.fullPool(1, "")
				node := w.firstNode()
				var fuse atomic.Int64
				fuse.Store(step + 1)
				w.gate.Store(new(func(action kubetesting.Action, _ bool) error {
					if verb := action.GetVerb(); verb != "get" && verb != "list" && action.GetResource().Resource != "events" && fuse.Add(-1) == 0 {
						p.kill()
						time.AfterFunc(time.Second, func() { w.start() })
						return errDead
					}
					return nil
				}))
				_, wait := w.watchPeaks()
				w.ask(node, "true")
				time.Sleep(20 * time.Minute)
				assert.Nil(t, w.kube.Node(node))
				assert.Equal(t, 2, w.bought())
				assert.Equal(t, 1, w.live())
				assert.Zero(t, wait())
				assert.True(t, p.dead.Load(), "the crash has happened")
			})
		})
	}
}

func TestSilentNodeInAFullPoolIsReplaced(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(3, "maxSize: 3")
		servers, _ := w.watchPeaks()
		w.cutOff(w.firstNode(), true)
		w.scale("web", 5)
		time.Sleep(15 * time.Minute)
		assert.Equal(t, 3, w.running())
		assert.Equal(t, 4, w.live(), "the silent server stays until there is proof")
		time.Sleep(3 * time.Hour)
		assert.Equal(t, 3, w.live())
		assert.Equal(t, 4, servers())
		assert.Zero(t, w.calls(simulator.RebootServer))
	})
}

func TestSilentServerIsRebootedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		hang   func(*simulator.Machine)
		bought int
	}{
		"it comes back":   {func(m *simulator.Machine) { m.Hung = true }, 1},
		"it stays silent": {func(m *simulator.Machine) { m.CutOff = true }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				p := w.fullPool(1, "maxSize: 1, disruption: {reboot: true}")
				w.cloud.With(func(s *simulator.State) { c.hang(s.Live()[0]) })
				time.Sleep(7 * time.Minute)
				assert.Equal(t, 1, w.calls(simulator.RebootServer))
				p.kill()
				w.start()
				time.Sleep(3 * time.Hour)
				assert.Equal(t, 1, w.calls(simulator.RebootServer))
				assert.Equal(t, c.bought, w.bought())
				assert.Equal(t, 1, w.live())
				assert.Equal(t, 1, w.running())
			})
		})
	}
}

func TestRequestLetsGoOfAKeptServer(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(1, "")
		w.deployPrecious("job", 1, "1")
		node := w.firstNode()
		w.cutOff(node, true)
		time.Sleep(3 * time.Hour)
		assert.Contains(t, w.healthy(), "MayBeInUse")
		w.ask(node, v1alpha1.ReplaceWithPool)
		time.Sleep(10 * time.Minute)
		assert.NotNil(t, w.kube.Node(node), "a request for the pool gives up nothing")
		w.ask(node, v1alpha1.ReplaceNamed)
		time.Sleep(2 * time.Minute)
		assert.Nil(t, w.kube.Node(node))
		assert.Contains(t, w.events(fleet.EventReleased), "a person has asked")
	})
}

func TestRequestLetsGoOfAServerWithNoNode(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{}")
		w.existing("workers", func(m *simulator.Machine) { m.Fate = simulator.NeverJoins })
		w.start()
		time.Sleep(time.Hour)
		obj := w.serverObjects()[0]
		obj.Annotations = map[string]string{v1alpha1.ReplaceAnnotation: "true"}
		w.must(w.objects.Update(w.ctx, &obj))
		w.await(2*time.Minute, w.live, 0)
		assert.Zero(t, w.bought())
	})
}

func TestServerThatFallsSilentAfterARequestIsKept(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(1, "")
		w.deployPrecious("job", 1, "1")
		node := w.firstNode()
		w.ask(node, "true")
		time.Sleep(time.Minute)
		w.cutOff(node, true)
		time.Sleep(4 * time.Hour)
		assert.NotNil(t, w.kube.Node(node))
		assert.Contains(t, w.healthy(), "MayBeInUse")
	})
}

// BenchmarkRollout rolls 50 busy servers of all ages at the default budget.
func BenchmarkRollout(b *testing.B) {
	const servers = 50
	onFakeTime(b, func(w *world) {
		w.tick = 5 * time.Second
		w.pool("workers", fmt.Sprintf("{maxSize: %d, plans: [%s], %s}", servers, simulator.Metal, onDrift))
		w.start()
		w.deploy("web", 0, "10")
		for i := range servers {
			w.scale("web", 3*(i+1))
			time.Sleep(time.Hour / servers)
		}
		w.await(time.Hour, w.running, 3*servers)
		most, wait := w.watchPeaks()
		began, before := time.Now(), w.paidTime()
		w.newImage()
		w.await(24*time.Hour, w.onOldImage, 0)
		extra := w.paidTime() - before - servers*time.Since(began)
		b.ReportMetric(extra.Hours()/servers, "extra-hours/server")
		b.ReportMetric(time.Since(began).Hours(), "hours")
		b.ReportMetric(wait().Seconds(), "longest-pod-wait-s")
		b.ReportMetric(float64(most()), "most-servers")
		b.ReportMetric(float64(w.bought()-servers), "orders")
	})
}

// paidTime sums the started hours of the servers that have gone, and the age of those that run.
func (w *world) paidTime() (paid time.Duration) {
	w.cloud.With(func(s *simulator.State) {
		for _, m := range s.Machines {
			if m.Live() {
				paid += time.Since(m.Created)
			} else {
				paid += time.Duration(m.Hours()) * time.Hour
			}
		}
	})
	return paid
}
