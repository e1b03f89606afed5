//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

// objectOf names the CherryServer of a node.
func (c *cluster) objectOf(node string) string {
	return "cherryserver/" + c.kubectl(`get cherryservers --output=jsonpath={.items[?(@.status.node=="`+node+`")].metadata.name}`)
}

func TestReplaceOnRequestAndOnDrift(t *testing.T) {
	t.Parallel()
	const newImage = "debian_12_64bit"
	c := newCluster(t)
	c.install("pools: {workers: {maxSize: 2}}")
	r := c.startPod(quick...)
	c.deploy("2", "")
	c.awaitCount("pods", c.running, 2)
	c.awaitOutput(`get cherryservers --output=jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`, "True True")
	c.Cloud.With(func(s *simulator.State) {
		s.OnOrder = func(m *simulator.Machine) {
			assert.Len(t, slices.DeleteFunc(s.Live(), func(other *simulator.Machine) bool { return other == m }), 2, "the budget allows one at a time")
		}
		s.OnDelete = func(m *simulator.Machine) {
			assert.Len(t, slices.DeleteFunc(s.Live(), func(other *simulator.Machine) bool { return other == m || other.Booted.After(time.Now()) }), 2,
				"the new server comes first")
		}
	})

	c.kubectl("create poddisruptionbudget web --selector=app=web --min-available=2")
	c.awaitOutput("get poddisruptionbudget web --output=jsonpath={.status.currentHealthy}", "2")
	node := c.nodes()[0].Name
	object := c.objectOf(node)
	c.kubectl("annotate " + object + " " + v1alpha1.ReplaceAnnotation + "=true")
	c.awaitOutput("get "+object+" --output=jsonpath={.status.replacement.stage}", "Blocked")
	assert.Contains(t, c.kubectl("get "+object+" --output=jsonpath={.status.replacement.message}"), "default/web-")
	c.awaitLoops(r, 3)
	assert.Equal(t, 2, c.orders(), "no server is bought for a drain that cannot begin")

	c.kubectl(`patch poddisruptionbudget web --patch={"spec":{"minAvailable":1}}`)
	c.kubectl("wait --for=delete node/" + node + " --timeout=" + patience.String())
	c.awaitCount("pods", c.running, 2)
	assert.Equal(t, 3, c.orders())
	_, name, _ := strings.Cut(object, "/")
	c.awaitOutput("get events --all-namespaces --field-selector=involvedObject.kind=CherryServer,involvedObject.name="+name, "Replacing server")

	c.kubectl(`patch cherrynodepool workers --type=merge --patch={"spec":{"image":"` + newImage + `"}}`)
	c.awaitOutput(`get cherryservers --output=jsonpath={.items[*].status.conditions[?(@.type=="Drifted")].status}`, "True True")
	assert.Equal(t, "image image", c.kubectl("get cherryservers --output=jsonpath={.items[*].status.drift[*]}"))
	c.awaitOutput("get cherrynodepool workers --output=jsonpath={.status.stale}", "2")
	c.awaitLoops(r, 3)
	assert.Equal(t, 3, c.orders(), "drift replaces nothing by default")

	c.kubectl(`patch cherrynodepool workers --type=merge --patch={"spec":{"disruption":{"replaceOn":["Drifted"]}}}`)
	out, code := c.command("wait workers --rollout --timeout=" + patience.String())
	assert.Zero(t, code, out)
	assert.Equal(t, 5, c.orders())
	c.awaitCount("the old servers to go", c.servers, 2)
	c.awaitCount("pods", c.running, 2)
	c.awaitOutput("get cherryservers --output=jsonpath=[{.items[*].status.image}]", "["+newImage+" "+newImage+"]")
	assert.Equal(t, "False False", c.kubectl(`get cherryservers --output=jsonpath={.items[*].status.conditions[?(@.type=="Drifted")].status}`))
}
