//go:build e2e

package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/simulator"
)

// apart holds the two ways in which replicas prefer not to share a node. Each is part of a pod's spec.
var apart = map[string]string{
	"anti-affinity": `affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
  {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: anti-affinity}}}}]}}`,
	"spread": `topologySpreadConstraints: [
  {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: spread}}}]`,
}

// place has the scheduler place some pods of 1 CPU, counts them by node, and removes them.
func (c *cluster) place(app string, count int, more string) map[string]int {
	c.t.Helper()
	var manifests string
	for i := range count {
		manifests += fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %s-%d, labels: {app: %[1]s}},
  spec: {containers: [{name: main, image: pause, resources: {requests: {cpu: "1"}}}], %[3]s}}
`, app, i, more)
	}
	before := c.running()
	c.apply(manifests)
	c.awaitCount("the pods", c.running, before+count)
	byNode := map[string]int{}
	for _, pod := range c.Pods() {
		if pod.Labels["app"] == app {
			byNode[pod.Spec.NodeName]++
		}
	}
	c.kubectl("delete pods --selector=app=" + app)
	c.awaitCount("the pods to go", c.running, before)
	return byNode
}

// steered counts the steering taints of the nodes that have any.
func (c *cluster) steered() map[string]int {
	taints := map[string]int{}
	for _, node := range c.nodes() {
		if n := nodestate.SteeringTaints(&node); n > 0 {
			taints[node.Name] = n
		}
	}
	return taints
}

func TestSteeringOnTheRealScheduler(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	worker, joined := c.joinByHand(simulator.Metal), time.Now()
	c.kubectl("cordon " + worker)
	c.install("pools: {workers: {minSize: 2}}")
	r := c.startPod(quick...)
	c.awaitOutput("get cherrynodepool workers --output=jsonpath={.status.ready}", "2")
	c.deploy("1", "")
	c.awaitCount("the pod", c.running, 1)
	busy := c.kubectl("get pods --selector=app=web --output=jsonpath={.items[0].spec.nodeName}")
	awaitSteering := func() {
		c.await("the node in use to be preferred", func() bool {
			taints := c.steered()
			for _, n := range taints {
				if len(taints) == 2 && n > taints[busy]+1 {
					return true
				}
			}
			return false
		})
	}

	awaitSteering()
	assert.Equal(t, map[string]int{busy: 6}, c.place("plain", 6, ""))
	for app, wish := range apart {
		assert.Len(t, c.place(app, 2, wish), 2, app)
	}

	c.kubectl("annotate cherrynodepool workers " + v1alpha1.Group + "/paused=true")
	c.await("the pause to lift the taints", func() bool { return len(c.steered()) == 0 })
	assert.NotContains(t, c.place("plain", 6, ""), busy, "left alone, the scheduler prefers the empty node")
	c.kubectl("annotate cherrynodepool workers " + v1alpha1.Group + "/paused-")
	awaitSteering()
	r.Signal(syscall.SIGTERM)
	assert.Zero(t, r.ExitCode())
	assert.Empty(t, c.steered())

	// A node with no taints would draw every replica, so steering stands down once it knows that the node is in no pool.
	c.startPod(quick...)
	awaitSteering()
	c.kubectl("uncordon " + worker)
	c.await("the worker to be no new node", func() bool { return time.Since(joined) > time.Minute })
	c.awaitOutput("get cherrynodepool workers --output=jsonpath={.status.steering}", worker)
	c.await("the taints to come off", func() bool { return len(c.steered()) == 0 })
	for app, wish := range apart {
		assert.Len(t, c.place(app, 3, wish), 3, app)
	}
	assert.Equal(t, 2, c.orders())
}
