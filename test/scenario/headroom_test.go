package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

const (
	// wholeServer is a request that leaves no quarter of an 8-CPU server free.
	wholeServer = "7"
	twoGPUs     = "plans: [" + simulator.GPUMetal + "], gpu: {count: 2}"
)

// trickle starts a small pod anew every so often, which keeps a pool expecting more.
func (w *world) trickle(pods int, gap time.Duration, options ...podOption) {
	w.deploy("trickle", 0, "450m", options...)
	for range pods {
		time.Sleep(gap - 2*time.Minute)
		w.scale("trickle", 0)
		time.Sleep(2 * time.Minute)
		w.scale("trickle", 1)
	}
}

func TestBalancedKeepsAServerOnlyAfterRepeatedBursts(t *testing.T) {
	for name, tt := range map[string]struct {
		spec          string
		bursts, keeps int
		restart       bool
	}{
		"one burst":                 {spec: "{}", bursts: 1},
		"repeated bursts":           {spec: "{}", bursts: 11, keeps: 1},
		"and a crash after them":    {spec: "{}", bursts: 11, keeps: 1, restart: true},
		"the same with no headroom": {spec: "{headroom: None}", bursts: 11},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", tt.spec)
				first := w.startUnhurried()
				w.deploy("job", 0, wholeServer)
				for range tt.bursts {
					time.Sleep(time.Minute)
					w.scale("job", 1)
					time.Sleep(3 * time.Minute)
					w.scale("job", 0)
					time.Sleep(6 * time.Minute)
				}
				if tt.restart {
					first.kill()
					w.startUnhurried()
				}
				time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(65 * time.Minute)))
				assert.Equal(t, tt.keeps, w.live())
				w.await(time.Hour, w.live, 0)
				assert.Empty(t, w.events("BoughtAhead"))
				if tt.spec == "{}" {
					assert.LessOrEqual(t, w.bought(), 2, "at most one for each hour of bursts")
				}
			})
		})
	}
}

func TestBalancedOrdersNothingForAFullPool(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.existing("workers", nil)
		w.deploy("web", 1, "6200m")
		w.startUnhurried()
		w.trickle(24, 5*time.Minute, requesting(corev1.ResourceCPU, "1100m"))
		status := w.getPool("workers").Status.Headroom
		assert.Equal(t, &v1alpha1.HeadroomStatus{Level: "Balanced", Wanted: "0.25", Held: "0.00", Resource: "cpu"}, status)
		assert.Zero(t, w.bought())
	})
}

func TestHeadroomIsBoughtOnceAndGivenBack(t *testing.T) {
	for _, level := range []string{"Fast", "Instant"} {
		t.Run(level, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{headroom: "+level+"}")
				p := w.startUnhurried()
				time.Sleep(5 * time.Minute)
				assert.Zero(t, w.bought(), "a pool that has had no pod expects none")

				w.deploy("web", 1, wholeServer)
				w.await(2*time.Minute, w.bought, 2)
				for range 2 { // One crash comes while the server is on its way, and one after.
					p.kill()
					p = w.startUnhurried()
					time.Sleep(10 * time.Minute)
				}
				assert.Equal(t, 2, w.bought())
				assert.Len(t, w.kube.Events("BoughtAhead"), 1)
				assert.Contains(t, w.events("BoughtAhead"), "0.2674 EUR")
				assert.Equal(t, &v1alpha1.HeadroomStatus{Level: level, Wanted: "0.75", Held: "1.00", Resource: "cpu"}, w.getPool("workers").Status.Headroom)
				assert.InDelta(t, 0.75, p.gauge(t, "headroom_wanted_servers", "workers"), 0)
				assert.InDelta(t, 1, p.gauge(t, "headroom_held_servers", "workers"), 0)

				w.scale("web", 2)
				assert.Len(t, w.nodesRunning("web"), 2, "the next pod waits for nothing")
				w.await(2*time.Minute, w.bought, 3)
				w.scale("web", 0)
				w.await(2*time.Hour, w.live, 0)
				time.Sleep(15 * time.Minute)
				assert.Equal(t, 3, w.bought(), "an idle pool stays at zero")
			})
		})
	}
}

func TestHeadroomFollowsTheResourceThatBinds(t *testing.T) {
	for name, tt := range map[string]struct {
		spec, amount string
		binds        corev1.ResourceName
		servers      int
	}{
		"half of the memory": {amount: "14Gi", binds: corev1.ResourceMemory, servers: 1},
		"all of the memory":  {amount: "28Gi", binds: corev1.ResourceMemory, servers: 2},
		"one GPU of two":     {spec: twoGPUs, amount: "1", binds: "nvidia.com/gpu", servers: 1},
		"both GPUs":          {spec: twoGPUs, amount: "2", binds: "nvidia.com/gpu", servers: 2},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{headroom: Fast, "+tt.spec+"}")
				w.startUnhurried()
				w.deploy("web", 1, "100m", requesting(tt.binds, tt.amount), tolerating("nvidia.com/gpu"))
				time.Sleep(25 * time.Minute)
				assert.Equal(t, 1, w.running())
				assert.Equal(t, tt.servers, w.bought())
				assert.Equal(t, string(tt.binds), w.getPool("workers").Status.Headroom.Resource)
			})
		})
	}
}

func TestHeadroomPassesNoLimit(t *testing.T) {
	for name, tt := range map[string]struct{ spec, flag string }{
		"maxSize":             {spec: "maxSize: 2"},
		"maxHourlySpend":      {spec: "maxHourlySpend: '0.6'"},
		"--max-hourly-spend":  {flag: "=0.6"},
		"--max-monthly-spend": {flag: "=300"},
		"--max-nodes-total":   {flag: "=2"},
		"--cores-total":       {flag: "=0:16"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{headroom: Instant, "+tt.spec+"}")
				if tt.flag != "" {
					w.flags = append(w.flags, name+tt.flag)
				}
				w.deploy("web", 2, wholeServer)
				w.startUnhurried()
				time.Sleep(12 * time.Minute)
				assert.Equal(t, 2, w.running())
				assert.Equal(t, 2, w.bought())
			})
		})
	}
}

func TestHeadroomLeavesTheMonthsMoneyToPods(t *testing.T) {
	// A server costs 199 EUR for all of January.
	for limit, servers := range map[string]int{"300": 1, "450": 2} {
		t.Run(limit, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{headroom: Fast}")
				w.deploy("web", 1, wholeServer)
				w.startUnhurried("--max-monthly-spend=" + limit)
				time.Sleep(6 * time.Minute)
				assert.Equal(t, servers, w.bought())
				assert.Contains(t, w.canBuy("workers"), "True")
			})
		})
	}
}

func TestHeadroomYieldsToAnotherPoolsPods(t *testing.T) {
	for _, limit := range []string{"--max-hourly-spend=0.6", "--max-nodes-total=2", "--cores-total=0:16"} {
		t.Run(limit, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("eager", "{headroom: Fast, labels: {team: eager}}")
				w.pool("other", "{labels: {team: other}}")
				w.startUnhurried(limit)
				w.deploy("web", 1, wholeServer, selecting("team", "eager"))
				w.await(10*time.Minute, w.nodeCount, 2)
				w.deploy("late", 1, wholeServer, selecting("team", "other"))
				w.trickle(4, 20*time.Minute, selecting("team", "eager"))
				assert.Len(t, w.nodesRunning("late"), 1, "the spare server has made way at the end of its hour")
				assert.Equal(t, 3, w.bought())
			})
		})
	}
}

func TestWaitingPodsGetTheLastServerBeforeHeadroom(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("eager", "{headroom: Fast}")
		w.pool("gpu", "{"+twoGPUs+"}")
		w.existing("eager", nil)
		w.startUnhurried("--max-nodes-total=2")
		time.Sleep(time.Minute)
		// The core gathers pods that want a GPU for 30 s, in which the other pool wants headroom.
		w.deploy("train", 1, "1", requesting("nvidia.com/gpu", "1"), tolerating("nvidia.com/gpu"))
		w.deploy("web", 1, wholeServer)
		w.await(20*time.Minute, w.running, 2)
		assert.Empty(t, w.events("BoughtAhead"))
	})
}

func TestUselessHeadroomIsNotBoughtWithoutEnd(t *testing.T) {
	fated := func(fate simulator.Fate) func(*world) {
		return func(w *world) {
			w.cloud.With(func(s *simulator.State) { s.Fate = func(*simulator.Machine) simulator.Fate { return fate } })
		}
	}
	cordoned := func(node *corev1.Node) { node.Spec.Unschedulable = true }
	for name, spoil := range map[string]func(*world){
		"deploys fail":       fated(simulator.FailsToDeploy),
		"servers never join": fated(simulator.NeverJoins),
		"nodes are tainted":  func(w *world) { w.nodesComeWith(withTaint("example.com/broken")) },
		"nodes get cordoned": func(w *world) { w.nodesComeWith(w.later(time.Minute, cordoned)) },
		"nodes are tiny": func(w *world) {
			w.nodesComeWith(func(node *corev1.Node) { node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("200m") })
		},
		"an agent fills each node": func(w *world) {
			w.nodesComeWith(func(node *corev1.Node) {
				spec := podSpec(wholeServer)
				spec.NodeName = node.Name
				w.createPod(metav1.ObjectMeta{Name: "agent-" + node.Name, Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "static"}}, spec)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{headroom: Fast}")
				w.existing("workers", nil)
				w.deploy("web", 1, wholeServer)
				spoil(w)
				w.startUnhurried("--max-node-provision-time=10m")
				time.Sleep(50 * time.Minute)
				assert.Positive(t, w.bought())
				assert.LessOrEqual(t, w.bought(), 3)
			})
		})
	}
}

func TestBriefSilenceBuysNoHeadroom(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{headroom: Fast}")
		w.existing("workers", nil)
		w.deploy("web", 1, wholeServer)
		w.existing("workers", nil)
		w.startUnhurried()
		time.Sleep(20 * time.Minute) // Until then the core takes an unready node to be starting.
		spare := w.kube.Nodes()[1].Name
		require.NotContains(t, w.nodesRunning("web"), spare)
		w.cutOff(spare, true)
		time.Sleep(3 * time.Minute)
		w.cutOff(spare, false)
		time.Sleep(2 * time.Minute)
		assert.Zero(t, w.bought())
	})
}

// idleStatuses returns the status of each CherryServer that is shown as idle.
func (w *world) idleStatuses() (idle []v1alpha1.ServerStatus) {
	var list v1alpha1.CherryServerList
	w.must(w.objects.List(w.ctx, &list))
	for _, server := range list.Items {
		if server.Status.Idle != nil {
			idle = append(idle, server.Status)
		}
	}
	return idle
}

func TestIdleServerSaysWhyItStays(t *testing.T) {
	for _, tt := range []struct {
		reason, spec, message string
		arrange               func(*world)
	}{
		{reason: "Minimum", spec: "{minSize: 1}", message: "minimum of 1"},
		{reason: "Schedule", spec: "{schedules: [{schedule: '@daily', duration: 1h, minSize: 1}]}", message: "a schedule asks for 1"},
		{reason: "ScaleDownOff", spec: "{paused: true}", message: "paused"},
		{reason: "ScaleDownOff", spec: "{}", message: "turned off", arrange: func(w *world) { w.flags = append(w.flags, "--scale-down-enabled=false") }},
		{reason: "LocalVolume", spec: "{}", message: "volume", arrange: func(w *world) { w.localVolume(w.firstNode()) }},
		{reason: "Headroom", spec: "{headroom: Fast}", message: "as headroom", arrange: func(w *world) { w.deploy("web", 1, wholeServer) }},
		{reason: "Settling", spec: "{minSize: 2}", message: "finished starting", arrange: func(w *world) {
			w.deploy("web", 1, wholeServer)
			w.editNode(w.firstNode(), withResource("example.com/device", "1"))
		}},
		{reason: "Cordoned", spec: "{}", message: "cordoned", arrange: func(w *world) { w.cordon(w.firstNode(), true) }},
		{reason: "Replacing", spec: "{}", message: "waits for the pods of server", arrange: func(w *world) {
			w.deploy("web", 1, wholeServer)
			w.kube.RefuseEviction("web", true)
			w.editNode(w.firstNode(), withReplaceRequest)
		}},
	} {
		t.Run(tt.reason, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.mirror = true
				w.pool("workers", tt.spec)
				w.existing("workers", nil)
				if tt.arrange != nil {
					tt.arrange(w)
				}
				w.startUnhurried()
				time.Sleep(7 * time.Minute)
				idle := w.idleStatuses()
				require.Len(t, idle, 1)
				assert.Equal(t, &v1alpha1.IdleStatus{Reason: tt.reason}, idle[0].Idle)
				assert.Contains(t, idle[0].Reason, tt.message)
			})
		})
	}
}

func TestIdleServerLeavesWhenItSays(t *testing.T) {
	for _, tt := range []struct{ reason, spec string }{
		{"PaidHour", "{}"}, {"PaidHour", "{steering: None}"}, {"UnneededTime", "{paidHourHold: false}"},
	} {
		t.Run(tt.spec, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.mirror = true
				w.pool("workers", tt.spec)
				w.busyPool(1)
				w.startUnhurried()
				time.Sleep(15 * time.Minute)
				assert.Empty(t, w.idleStatuses())
				w.scale("web", 0)
				require.True(t, w.eventually(2*time.Minute, func() bool { return len(w.idleStatuses()) == 1 }))
				status := w.idleStatuses()[0]
				assert.Equal(t, tt.reason, status.Idle.Reason)
				require.NotNil(t, status.Idle.LeavesAt)
				assert.Contains(t, status.Reason, status.Idle.LeavesAt.UTC().Format("15:04"))
				w.await(time.Hour, w.live, 0)
				assert.WithinRange(t, time.Now(), status.Idle.LeavesAt.Time, status.Idle.LeavesAt.Add(90*time.Second))
			})
		})
	}
}
