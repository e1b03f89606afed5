//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

// span is the time of a route's first request and of its last reply. It fails on any 429.
func (c *cluster) span(route string) (first, last time.Time) {
	c.Cloud.With(func(s *simulator.State) {
		first, last = s.Span(route)
		require.Zero(c.t, s.Throttled())
	})
	return first, last
}

// BenchmarkRealClock repeats the main figures with the binary, the real control plane and real sockets.
func BenchmarkRealClock(b *testing.B) {
	c := newCluster(b)
	c.deployTime(15 * time.Second)
	c.Cloud.With(func(s *simulator.State) { s.Timing = simulator.Measured })
	c.install("pools: {workers: {maxSize: 20}}")
	c.deploy("0", "")
	c.startPod("--paid-hour-hold=false", "--scale-down-unneeded-time=10s")
	c.awaitOutput("get cherrynodepool workers", "True")
	time.Sleep(7 * time.Second)

	began := time.Now()
	c.kubectl("scale deployment web --replicas=20")
	c.awaitCount("pods", c.running, 20)
	first, last := c.span(simulator.OrderServer)
	b.ReportMetric(first.Sub(began).Seconds(), "s/pod-to-order")
	b.ReportMetric(last.Sub(first).Seconds(), "s/20-orders")

	c.kubectl("scale deployment web --replicas=0")
	c.await("a cordon", func() bool {
		return slices.ContainsFunc(c.nodes(), func(n corev1.Node) bool { return n.Spec.Unschedulable })
	})
	began = time.Now()
	c.awaitCount("nodes to go", c.nodeCount, 0)
	_, last = c.span(simulator.DeleteServer)
	b.ReportMetric(last.Sub(began).Seconds(), "s/20-deletes-from-cordon")
	b.ReportMetric(0, "ns/op")
}

// populate makes pools of servers with Ready nodes. No kubelet runs for them, so the controller manager is stopped.
func (c *cluster) populate(servers int) {
	c.Halt("kube-controller-manager")
	var values strings.Builder
	values.WriteString("pools:\n")
	for i := range (servers + 49) / 50 {
		fmt.Fprintf(&values, "  pool-%d: {maxSize: 100, plans: [%s], regions: [%s]}\n", i, simulator.Metal, simulator.Lithuania)
	}
	c.install(values.String())
	var nodes []*corev1.Node
	c.Cloud.With(func(s *simulator.State) {
		for i := range servers {
			nodes = append(nodes, simulator.NewNode(s.Add(&simulator.Machine{
				Plan: s.Plan(simulator.Metal), Region: simulator.Lithuania, Fate: simulator.NeverJoins, Created: time.Now().Add(-2 * time.Hour),
				Tags: map[string]string{
					pool.ClusterTag: "prod", pool.PoolTag: fmt.Sprint("pool-", i/50), pool.OrderTag: fmt.Sprint("o", i), pool.JoinedTag: pool.Joined,
				},
			}), simulator.Boot{}))
		}
		s.Timing = simulator.Measured
	})
	var writes errgroup.Group
	writes.SetLimit(16)
	for _, node := range nodes {
		writes.Go(func() error {
			node, err := c.Kube.CoreV1().Nodes().Create(c.t.Context(), node, metav1.CreateOptions{})
			if err == nil {
				node.Spec.Taints = nil // Admission marks a new node as not ready.
				_, err = c.Kube.CoreV1().Nodes().Update(c.t.Context(), node, metav1.UpdateOptions{})
			}
			return err
		})
	}
	require.NoError(c.t, writes.Wait())
}

func (c *cluster) mirrored() int {
	var list metav1.List
	data, err := c.Kube.Discovery().RESTClient().Get().AbsPath("/apis/autoscaling.cherryservers.com/v1alpha1/cherryservers").Param("limit", "1").DoRaw(c.t.Context())
	require.NoError(c.t, err)
	require.NoError(c.t, json.Unmarshal(data, &list))
	return len(list.Items) + int(ptr.Deref(list.RemainingItemCount, 0))
}

// timed reports how long some work takes.
func timed(b *testing.B, unit string, work func()) {
	began := time.Now()
	work()
	b.ReportMetric(time.Since(began).Seconds(), "s/"+unit)
}

func (c *cluster) timeCommands(b *testing.B, commands ...string) {
	for _, args := range commands {
		time.Sleep(time.Second)
		timed(b, strings.Fields(args)[0], func() {
			out, code := c.command(args)
			require.Zero(b, code, out)
		})
	}
}

func BenchmarkBySize(b *testing.B) {
	for _, servers := range []int{10, 500, 5000} {
		b.Run(fmt.Sprint(servers), func(b *testing.B) {
			c := newCluster(b)
			c.populate(servers)
			var r *replica
			timed(b, "start-up", func() {
				r = c.startPod()
				c.awaitLog(r, `"Scaling"`)
			})
			timed(b, "mirror", func() { c.awaitCount("the mirror", c.mirrored, servers) })
			timed(b, "pool-edit-to-order", func() {
				c.kubectl("annotate cherrynodepool workers autoscaling.cherryservers.com/min-size=1")
				c.awaitCount("the order", c.orders, 1)
			})
			c.timeCommands(b, "status", "wait pool-0 --ready=10", "costs")

			// At its minimum, a pool must buy before it drains.
			size := fmt.Sprint(min(servers, 50))
			c.kubectl("annotate cherrynodepool pool-0 autoscaling.cherryservers.com/min-size=" + size)
			c.awaitOutput("get cherrynodepool pool-0 --output=jsonpath={.status.minSize}", size)
			first := c.Cloud.Live()[0].Hostname
			timed(b, "annotation-to-order", func() {
				c.kubectl("annotate node " + first + " " + v1alpha1.ReplaceAnnotation + "=true")
				c.awaitCount("the order", c.orders, 2)
			})
			c.timeCommands(b, "replace --pool=pool-0 --wait=false --yes")

			r.Kill() // It would share the rate limit with what follows. Its lease still holds the commands to 1 request a second.
			c.timeCommands(b, "validate", "plans", "cleanup --dry-run")
			timed(b, "dry-run-start-up", func() { c.awaitLog(c.startPod("--dry-run"), `"Scaling"`) })
			b.ReportMetric(0, "ns/op")
		})
	}
}
