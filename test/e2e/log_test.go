//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLogSaysWhoLeadsAndThenStaysQuiet(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.install("{}")
	c.apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: cluster-autoscaler, namespace: kube-system},
  spec: {holderIdentity: cluster-autoscaler-5d9c7, leaseDurationSeconds: 3600, renewTime: "` + time.Now().UTC().Format(metav1.RFC3339Micro) + `"}}`)
	for _, format := range []string{"text", "json"} {
		r := c.startPod("--scan-interval=1s", "--logging-format="+format)
		if format == "text" {
			c.awaitLog(r, "Standing by")
			assert.Regexp(t, `(?m)^W.*a different autoscaler holds the lease.* leader="cluster-autoscaler-5d9c7"`, r.Log())
		}
		c.kubectl("delete lease cluster-autoscaler --namespace=kube-system")
		c.awaitLog(r, `"Scaling"`)
		// The chart's own pod waits for ever here, which the core would log in every loop.
		c.awaitLoops(r, 3)
		before := r.Log()
		c.awaitLoops(r, 5)
		assert.Empty(t, strings.TrimPrefix(r.Log(), before), format)
		assert.NotContains(t, before, "node instances cache", format)
		r.Kill()
	}
}
