//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/simulator"
)

// These tests show the real scheduler and controllers what ordinary clusters have: local disks, budgets and agents.

var loopCount = regexp.MustCompile(`cluster_autoscaler_function_duration_seconds_count{function="main"} (\d+)`)

// awaitLoops gives the autoscaler the chance to do what it must not.
func (c *cluster) awaitLoops(r *replica, n int) {
	c.t.Helper()
	loops := func() (count int) {
		time.Sleep(250 * time.Millisecond)
		if found := loopCount.FindStringSubmatch(c.get(r, "/metrics")); found != nil {
			count, _ = strconv.Atoi(found[1]) // The pattern admits only digits.
		}
		return count
	}
	want := loops() + n
	c.await("more loops", func() bool { return loops() >= want })
}

// deployWithAgent starts pods, and runs an agent for each of their nodes before Cherry calls its server active.
func (c *cluster) deployWithAgent(replicas int, more string, agent func(node string)) {
	c.t.Helper()
	c.deployTime(time.Hour)
	c.Cloud.With(func(s *simulator.State) { s.Quirks.EarlyBoot = time.Hour })
	c.deploy(strconv.Itoa(replicas), more)
	c.awaitCount("nodes", c.nodeCount, replicas)
	for _, node := range c.nodes() {
		agent(node.Name)
	}
	c.deployTime(2 * time.Second)
	c.Cloud.With(func(s *simulator.State) {
		for _, m := range s.Live() {
			m.Booted = time.Now()
		}
	})
}

func TestLocalVolumeKeepsItsServer(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.install("{}")
	r := c.startPod(quick...)
	c.deploy("2", "")
	c.awaitCount("pods", c.running, 2)
	holder := c.nodes()[0].Name
	c.apply(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Retain
  local: {path: /data}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: data}`, holder))
	c.awaitOutput("get persistentvolume data", "Bound")

	c.kubectl("scale deployment web --replicas=0")
	c.awaitCount("the other node to go", c.nodeCount, 1)
	c.awaitOutput("get cherryservers --output=jsonpath={.items[*].status.kept.reason}", "LocalVolume")
	c.awaitOutput("get cherrynodepool workers", "LocalVolume")
	c.kubectl("delete persistentvolumeclaim data")
	c.awaitOutput("get persistentvolume data", "Released")
	c.awaitLoops(r, 10)
	assert.Equal(t, 1, c.servers())
	assert.Equal(t, holder, c.nodes()[0].Name)

	c.kubectl("delete persistentvolume data")
	c.awaitCount("the server to go", c.servers, 0)
}

func TestRefusedEvictionKeepsTheServer(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.install("{}")
	c.startPod(append([]string{"--max-pod-eviction-time=1s", "--scale-down-utilization-threshold=0.9"}, quick...)...)
	c.deploy("2", "")
	c.awaitCount("pods", c.running, 2)
	// Each budget would allow a drain. The API server still refuses to evict a pod that has two.
	for _, name := range []string{"first", "second"} {
		c.kubectl("create poddisruptionbudget " + name + " --selector=app=web --max-unavailable=1")
	}
	// Now either pod would fit the other's node.
	for _, pod := range c.Pods() {
		if pod.Labels["app"] == "web" {
			c.kubectl(`patch pod ` + pod.Name + ` --subresource=resize --patch={"spec":{"containers":[{"name":"main","resources":{"requests":{"cpu":"1"}}}]}}`)
		}
	}
	c.awaitOutput("events --all-namespaces", "ScaleDownFailed")
	c.await("the cordon to be lifted", func() bool { return !isDraining(c.nodes()[0]) && !isDraining(c.nodes()[1]) })
	assert.Equal(t, 2, c.servers())
	assert.Equal(t, 2, c.running())
}

func isDraining(node corev1.Node) bool {
	return node.Spec.Unschedulable || nodestate.IsDraining(&node)
}

func TestCiliumsTaintBuysNoSecondServer(t *testing.T) {
	t.Parallel()
	const taint = "node.cilium.io/agent-not-ready=true:NoSchedule"
	c := newCluster(t)
	c.install("{}")
	r := c.startPod(quick...)
	c.deployWithAgent(2, "", func(node string) { c.kubectl("taint node " + node + " " + taint) })
	c.await("Cilium's taint to be the only one that keeps pods off", func() bool {
		return !slices.ContainsFunc(c.nodes(), func(n corev1.Node) bool { return len(n.Spec.Taints)-nodestate.SteeringTaints(&n) != 1 })
	})
	c.awaitLoops(r, 10)
	assert.Zero(t, c.running())
	assert.Equal(t, 2, c.orders())

	c.kubectl("taint nodes --all " + taint + "-")
	c.awaitCount("pods", c.running, 2)
	c.awaitLoops(r, 3)
	assert.Equal(t, 2, c.orders())
}

func TestBuyingStopsForPodsThatNoNodeHelps(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.install("{}")
	r := c.startPod("--scan-interval=1s")
	// No template shows that an agent on every node holds the port which the pods need.
	const port = "ports: [{containerPort: 80, hostPort: 80}]"
	c.deployWithAgent(2, "initContainers: [{name: proxy, image: pause, restartPolicy: Always, "+port+"}]", func(node string) {
		c.apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: agent-%s}, spec: {nodeName: %[1]s, containers: [{name: main, image: pause, %s}]}}", node, port))
	})
	c.awaitCount("the orders to close", c.tokens, 0)
	c.awaitLoops(r, 30) // The verdict takes most of the patience of one wait.
	c.awaitOutput("get cherrynodepool workers", "PodNotHelped")
	assert.Contains(t, c.kubectl("get cherrynodepool workers --output=jsonpath={.status.message}"), "free ports")
	c.awaitOutput("get events --field-selector=involvedObject.kind=Pod", "PodNotHelped")
	c.awaitLoops(r, 5)
	assert.Equal(t, 2, c.orders())
}

func TestRegionSpreadExampleWorksFromZero(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.install("{}")
	c.startPod(quick...)
	c.kubectl("apply --filename=" + root + "examples/workloads/region-spread.yaml")
	c.awaitCount("pods", c.running, 4)
	regions := map[string]int{}
	for _, m := range c.Cloud.Live() {
		regions[m.Region]++
	}
	assert.Equal(t, map[string]int{simulator.Lithuania: 1, simulator.Amsterdam: 1}, regions)
}
