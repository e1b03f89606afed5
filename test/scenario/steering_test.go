package scenario

import (
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	kubetesting "k8s.io/client-go/testing"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

// nodesRunning names the nodes that have pods of a workload.
func (w *world) nodesRunning(app string) []string {
	names := map[string]bool{}
	for _, pod := range w.kube.Pods() {
		if pod.Labels["app"] == app && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
			names[pod.Spec.NodeName] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// steeredNodes counts the nodes that have a steering taint.
func (w *world) steeredNodes() (n int) {
	for _, node := range w.kube.Nodes() {
		n += min(1, nodestate.SteeringTaints(node))
	}
	return n
}

// mostlyIdlePool has three servers, and one pod of the workload web.
func (w *world) mostlyIdlePool(spec string) {
	w.pool("workers", spec)
	for range 3 {
		w.existing("workers", nil)
	}
	w.deploy("web", 1, "3")
}

func TestNewPodsGoToServersInUse(t *testing.T) {
	for spec, nodes := range map[string]int{"{}": 1, "{steering: Strong}": 1, "{steering: None}": 3} {
		t.Run(spec, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.mostlyIdlePool(spec)
				w.startUnhurried()
				time.Sleep(2 * time.Minute)
				w.scale("web", 2)
				time.Sleep(time.Minute)
				w.deploy("small", 1, "1")
				used := slices.Concat(w.nodesRunning("web"), w.nodesRunning("small"))
				assert.Len(t, slices.Compact(used), nodes)

				w.deploy("big", 1, "6")
				if nodes == 1 {
					assert.Len(t, w.nodesRunning("big"), 1, "an idle server still takes a pod that needs it")
				}
			})
		})
	}
}

func TestSteeringTaintsEnterNoTemplateAndBuyNothing(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		p := w.startUnhurried()
		w.deploy("web", 2, "6")
		w.await(10*time.Minute, w.steeredNodes, 2)
		time.Sleep(15 * time.Minute)
		template, known := p.Core.TemplateNodeInfoRegistry.GetNodeInfo("workers")
		require.True(t, known)
		assert.Empty(t, template.Node().Spec.Taints)
		assert.NotContains(t, w.record(), "steering")
		assert.Empty(t, p.Fleet.View().Pool("workers").Differences())
		assert.Zero(t, p.Fleet.View().Pool("workers").Stale)

		w.scale("web", 3)
		w.await(5*time.Minute, w.running, 3)
		time.Sleep(5 * time.Minute)
		assert.Equal(t, 3, w.bought())
	})
}

func TestSteeringTaintsComeOff(t *testing.T) {
	retag := func(key string) func(*world, *process) {
		return func(w *world, _ *process) {
			w.cloud.With(func(s *simulator.State) {
				for _, m := range s.Live() {
					m.Tags[key] = "another"
				}
			})
		}
	}
	for name, tt := range map[string]struct {
		change func(*world, *process)
		status string
	}{
		"on a pause": {status: "None: the pool is paused", change: func(w *world, _ *process) { w.annotate("workers", v1alpha1.Group+"/paused", "true") }},
		"when steering is turned off": {status: "None", change: func(w *world, _ *process) {
			w.edit("workers", func(obj *v1alpha1.CherryNodePool) { obj.Spec.Steering = v1alpha1.SteeringNone })
		}},
		"at a clean stop":                 {change: func(w *world, p *process) { w.must(p.stop()) }},
		"from servers of another cluster": {change: retag(pool.ClusterTag)},
		"from servers of no pool":         {change: retag(pool.PoolTag)},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.mostlyIdlePool("{}")
				w.editNode(w.firstNode(), withTaint("example.com/own"))
				p := w.startUnhurried()
				time.Sleep(2 * time.Minute)
				require.Equal(t, 3, w.steeredNodes())
				assert.Equal(t, "Mild", w.getPool("workers").Status.Steering)

				tt.change(w, p)
				time.Sleep(3 * time.Minute)
				assert.Zero(t, w.steeredNodes())
				assert.Contains(t, w.kube.Node(w.firstNode()).Spec.Taints, corev1.Taint{Key: "example.com/own", Effect: corev1.TaintEffectNoSchedule})
				if tt.status != "" {
					assert.Equal(t, tt.status, w.getPool("workers").Status.Steering)
				}
			})
		})
	}
}

func TestOnlyMildSteeringStandsDown(t *testing.T) {
	obstacles := map[string]func(*world) (undo func()){
		"takes any pod": func(w *world) func() {
			w.addNode("stranger", true, func(*corev1.Node) {})
			return func() { w.editNode("stranger", withTaint("example.com/dedicated")) }
		},
		"has a PreferNoSchedule taint": func(w *world) func() {
			w.editNode(w.firstNode(), func(node *corev1.Node) {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "example.com/slow", Effect: corev1.TaintEffectPreferNoSchedule})
			})
			return func() { w.editNode(w.firstNode(), withoutTaint("example.com/slow")) }
		},
	}
	for why, obstruct := range obstacles {
		for _, tt := range []struct {
			mode, status  string
			steered, then int
		}{{"Mild", `^None: node \S+ ` + why, 0, 3}, {"Strong", "^Strong$", 2, 2}} {
			t.Run(tt.mode+" beside a node that "+why, func(t *testing.T) {
				scenario(t, func(t *testing.T, w *world) {
					w.mostlyIdlePool("{steering: " + tt.mode + "}")
					w.startUnhurried()
					time.Sleep(2 * time.Minute)
					undo := obstruct(w)
					time.Sleep(3 * time.Minute)
					assert.Equal(t, tt.steered, w.steeredNodes())
					assert.Regexp(t, tt.status, w.getPool("workers").Status.Steering)

					undo()
					time.Sleep(time.Minute)
					assert.Equal(t, tt.then, w.steeredNodes())
					assert.Equal(t, tt.mode, w.getPool("workers").Status.Steering)
				})
			})
		}
	}
}

func TestSteeringWritesLittleInAQuietHour(t *testing.T) {
	for name, pods := range map[string]int{"busy servers": 6, "idle servers": 2} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				const servers = 6
				w.pool("workers", "{minSize: 6}")
				for i := range servers {
					w.existing("workers", func(m *simulator.Machine) { m.Created = m.Created.Add(time.Duration(i) * 10 * time.Minute) })
				}
				w.deploy("web", pods, "6")
				w.startUnhurried()
				time.Sleep(3 * time.Minute)
				require.Equal(t, servers, w.steeredNodes())

				var writes atomic.Int64
				w.gate.Store(new(func(action kubetesting.Action, done bool) error { //nolint:unparam // It only counts.
					if done && isWrite(action) && action.GetResource().Resource == "nodes" {
						writes.Add(1)
					}
					return nil
				}))
				time.Sleep(time.Hour)
				assert.LessOrEqual(t, writes.Load(), int64(2*(servers-pods)), "a busy node needs none, and an idle one two for each paid hour")
			})
		})
	}
}
