package scenario

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

// onFakeTime runs a benchmark's body as a scenario. Fake time needs a *testing.T, which only RunTests hands out.
func onFakeTime(b *testing.B, run func(w *world)) {
	b.Helper()
	all := func(_, _ string) (bool, error) { return true, nil }
	if !testing.RunTests(all, []testing.InternalTest{{Name: b.Name(), F: func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { inWorld(t, func(_ *testing.T, w *world) { run(w) }) })
	}}}) {
		b.FailNow()
	}
	b.ReportMetric(0, "ns/op")
}

// span is the time from a route's first request to its last reply. It fails on any 429.
func (w *world) span(route string) (first, last time.Time) {
	w.cloud.With(func(s *simulator.State) {
		first, last = s.Span(route)
		require.Zero(w.t, s.Throttled())
	})
	return first, last
}

func BenchmarkOrder(b *testing.B) {
	for _, count := range []int{20, 200} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			onFakeTime(b, func(w *world) {
				w.stock(simulator.VDS, simulator.Lithuania, count)
				w.pool("workers", "{maxSize: 200}")
				w.start()
				time.Sleep(time.Minute)
				w.deploy("web", count, "6")
				w.await(5*time.Minute, w.running, count)
				first, last := w.span(simulator.OrderServer)
				b.ReportMetric(last.Sub(first).Seconds(), "s")
				b.ReportMetric(float64((count-1)/4+7), "floor-s")
			})
		})
	}
}

func BenchmarkConcurrentDeletes(b *testing.B) {
	onFakeTime(b, func(w *world) {
		w.inTree("", "0:10:workers")
		for range 10 {
			w.existing("workers", nil)
		}
		group := w.idle().group("workers")
		time.Sleep(5 * time.Second)
		began := time.Now()
		for _, err := range deleteEach(group, w.kube.Nodes()) {
			w.must(err)
		}
		w.span("")
		b.ReportMetric(time.Since(began).Seconds(), "s")
	})
}

func BenchmarkDeleteThroughTheLoop(b *testing.B) {
	onFakeTime(b, func(w *world) {
		w.inTree("", "0:20:workers")
		for range 20 {
			w.existing("workers", nil)
		}
		w.start()
		time.Sleep(54 * time.Minute)
		for !slices.ContainsFunc(w.kube.Nodes(), func(n *corev1.Node) bool { return n.Spec.Unschedulable }) {
			time.Sleep(10 * time.Millisecond)
		}
		cordoned := time.Now()
		w.await(time.Minute, w.nodeCount, 0)
		first, last := w.span(simulator.DeleteServer)
		b.ReportMetric(last.Sub(cordoned).Seconds(), "s-from-cordon")
		b.ReportMetric(last.Sub(first).Seconds(), "s-from-first-delete")
	})
}

func BenchmarkIdleRequests(b *testing.B) {
	for _, perPool := range []int{9, 50} {
		b.Run(fmt.Sprint(10*perPool), func(b *testing.B) {
			onFakeTime(b, func(w *world) {
				w.populate(10, perPool, 1)
				w.start()
				time.Sleep(time.Minute)
				before := w.calls("")
				time.Sleep(30 * time.Minute)
				b.ReportMetric(float64(w.calls("")-before)/30, "requests/min")
			})
		})
	}
}

func BenchmarkPodToOrder(b *testing.B) {
	onFakeTime(b, func(w *world) {
		w.pool("workers", "{maxSize: 20}")
		w.start()
		var worst time.Duration
		for i := range 20 {
			time.Sleep(time.Minute + time.Duration(i)*777*time.Millisecond)
			began := time.Now()
			w.deploy(fmt.Sprint("web-", i), 1, "6")
			for w.bought() == i {
				time.Sleep(10 * time.Millisecond)
			}
			worst = max(worst, time.Since(began))
		}
		b.ReportMetric(worst.Seconds(), "worst-s")
	})
}

// populate fills pools with busy nodes of all ages, and then stops the fake controllers, whose work would be measured too.
func (w *world) populate(pools, perPool, podsPerNode int) {
	w.frozen = true
	for p := range pools {
		name := fmt.Sprint("pool-", p)
		w.pool(name, fmt.Sprintf("{maxSize: %d}", 2*perPool))
		for i := range perPool {
			var node *corev1.Node
			w.existing(name, func(m *simulator.Machine) { m.Created = m.Created.Add(time.Duration(i*pools+p) * 7 * time.Second) })
			w.cloud.With(func(s *simulator.State) {
				node = simulator.NewNode(s.Machines[len(s.Machines)-1], simulator.Boot{Labels: map[string]string{pool.Label: name}})
			})
			w.addNode(node.Name, true, func(n *corev1.Node) {
				*n = *node
				n.CreationTimestamp = metav1.NewTime(time.Now().Add(-12 * time.Hour))
			})
			for j := range podsPerNode {
				spec := podSpec(fmt.Sprint(6000/podsPerNode, "m"))
				spec.NodeName = node.Name
				w.createPod(metav1.ObjectMeta{Name: fmt.Sprint(node.Name, "-", j)}, spec)
			}
		}
	}
	w.admin.ClearActions()
}

// shares sums a profile's last column by the owner of the frame nearest to each leaf.
func shares(t testing.TB, data []byte) map[string]float64 {
	p, err := profile.ParseData(data)
	require.NoError(t, err)
	sums := map[string]float64{}
	for _, s := range p.Sample {
		sums[ownerOf(s)] += float64(s.Value[len(s.Value)-1])
	}
	return sums
}

func ownerOf(s *profile.Sample) string {
	for _, location := range s.Location {
		for _, line := range location.Line {
			switch name := line.Function.Name; {
			case strings.HasPrefix(name, "cherry-autoscaler/test"), strings.HasPrefix(name, "cherry-autoscaler/internal/simulator"):
				return "harness"
			case strings.HasPrefix(name, "cherry-autoscaler/"):
				return "provider"
			case strings.HasPrefix(name, "sigs.k8s.io/cluster-autoscaler/"):
				return "core"
			}
		}
	}
	return "other"
}

func BenchmarkLargeFleet(b *testing.B) {
	for _, c := range []struct {
		servers, pods int
		// due servers have all expired, and their pods cannot be evicted.
		due bool
	}{{500, 30, false}, {5000, 30, false}, {5000, 10, false}, {5000, 1, false}, {5000, 10, true}} {
		b.Run(fmt.Sprintf("%d servers with %d pods each, due %t", c.servers, c.pods, c.due), func(b *testing.B) {
			const minutes = 5
			var cpu, heap bytes.Buffer
			// The profiler's goroutine must not live on fake time.
			start, started := make(chan bool), make(chan error)
			go func() {
				<-start
				started <- pprof.StartCPUProfile(&cpu)
				<-start
				pprof.StopCPUProfile()
				runtime.GC()
				runtime.GC()
				started <- pprof.WriteHeapProfile(&heap)
			}()
			onFakeTime(b, func(w *world) {
				w.cloud.With(func(s *simulator.State) { s.Quirks.Slim = false })
				w.tick = time.Hour
				w.populate(c.servers/50, 50, c.pods)
				for i := 0; c.due && i < c.servers/50; i++ {
					w.edit(fmt.Sprint("pool-", i), func(p *v1alpha1.CherryNodePool) { p.Spec.Disruption = &v1alpha1.Disruption{ExpireAfter: "1h"} })
				}
				p := w.start("--write-status-configmap=true")
				time.Sleep(time.Minute)
				start <- true
				w.must(<-started)
				time.Sleep(minutes * time.Minute)
				require.Len(w.t, p.Fleet.View().Servers, c.servers)
				start <- true
				w.must(<-started)
			})
			spent := shares(b, cpu.Bytes())
			b.ReportMetric(100*spent["provider"]/(spent["provider"]+spent["core"]), "%-of-loop-cpu")
			b.ReportMetric(spent["provider"]/1e6/minutes, "provider-ms/min")
			b.ReportMetric(spent["core"]/1e6/minutes, "core-ms/min")
			b.ReportMetric(shares(b, heap.Bytes())["provider"]/(1<<20), "MiB-held")
			keepProfile(b, cpu.Bytes())
		})
	}
}

func BenchmarkBroadPools(b *testing.B) {
	w, end := newWorld(b)
	defer end()
	w.cloud.With(func(s *simulator.State) { s.Plans, s.Timing = simulator.LargeCatalogue(100), simulator.Timing{} })
	for i := range 20 {
		w.pool(fmt.Sprint("pool-", i), fmt.Sprintf("{maxSize: 100, requirements: {}, markets: [spot, on-demand], regions: %s}", yamlList(simulator.Regions)))
	}
	p := w.idle("--cherry-api-rate=1000")
	time.Sleep(time.Second)
	loop := func(unit string) {
		began := time.Now()
		require.Nil(b, p.Core.RunOnce(w.ctx, began.Add(time.Minute)))
		b.ReportMetric(float64(time.Since(began).Microseconds())/1000, unit)
	}
	loop("ms/idle-loop")
	w.deploy("web", 100, "3")
	time.Sleep(time.Second)
	loop("ms/loop-with-100-pods")
	require.NotEmpty(b, p.Fleet.View().Servers)
	b.ReportMetric(float64(len(p.Provider.NodeGroups(w.ctx))), "groups")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkLookups(b *testing.B) {
	w, end := newWorld(b)
	defer end()
	w.cloud.With(func(s *simulator.State) { s.Timing = simulator.Timing{} })
	w.populate(100, 50, 0)
	w.addNode("foreign", true, func(*corev1.Node) {})
	p, nodes := w.idle("--cherry-api-rate=1000"), w.kube.Nodes()
	time.Sleep(2 * time.Second)
	for name, call := range map[string]func(*corev1.Node) bool{
		"NodeGroupForNode": func(node *corev1.Node) bool {
			group, _ := p.Provider.NodeGroupForNode(w.ctx, node)
			return group != nil
		},
		"HasInstance": func(node *corev1.Node) bool {
			_, err := p.Provider.HasInstance(w.ctx, node)
			return err == nil
		},
	} {
		const rounds = 400
		var found int
		began := time.Now()
		allocations := testing.AllocsPerRun(rounds-1, func() {
			for _, node := range nodes {
				if call(node) {
					found++
				}
			}
		})
		b.ReportMetric(float64(time.Since(began))/float64(rounds*len(nodes)), "ns/"+name)
		b.ReportMetric(allocations/float64(len(nodes)), "allocs/"+name)
		require.Equal(b, rounds*5000, found)
	}
	b.ReportMetric(0, "ns/op")
}

var profileFile = flag.String("fleet-profile", "", "Keep BenchmarkLargeFleet's last CPU profile in this file.")

func keepProfile(b *testing.B, data []byte) {
	if *profileFile != "" {
		require.NoError(b, os.WriteFile(*profileFile, data, 0o600))
	}
}
