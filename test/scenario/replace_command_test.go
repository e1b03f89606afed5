package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

// requests lists the values of the replace annotation on all CherryServers and Nodes.
func (w *world) requests() (values []string) {
	var servers v1alpha1.CherryServerList
	w.must(w.objects.List(w.ctx, &servers))
	add := func(meta metav1.ObjectMeta) {
		if value, ok := meta.Annotations[v1alpha1.ReplaceAnnotation]; ok {
			values = append(values, value)
		}
	}
	for _, s := range servers.Items {
		add(s.ObjectMeta)
	}
	for _, node := range w.kube.Nodes() {
		add(node.ObjectMeta)
	}
	return values
}

// withAndWithoutMirror runs a scenario with CherryServers, and with Nodes alone.
func withAndWithoutMirror(t *testing.T, run func(t *testing.T, w *world)) {
	t.Helper()
	for name, mirror := range map[string]bool{"CherryServers": true, "Nodes": false} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.mirror = mirror
				run(t, w)
			})
		})
	}
}

func TestReplaceCommandAsksAndTakesBack(t *testing.T) {
	withAndWithoutMirror(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 2, paused: true}")
		w.existing("workers", func(m *simulator.Machine) { m.Hostname = "k8s-test-workers-aaaaaaaa" })
		w.existing("workers", func(m *simulator.Machine) { m.Hostname = "k8s-test-workers-bbbbbbbb" })
		p := w.lead()
		node := w.firstNode()

		for _, args := range []string{"replace", "replace --pool=", "replace --pool=workers " + node, "replace --pool=wrkers", "replace " + node + "x"} {
			assert.Equal(t, 2, w.withoutKey("yes\n", args).code, args)
		}
		r := w.withoutKey("no\n", "replace "+node)
		assert.Equal(t, 1, r.code)
		assert.Contains(t, r.log, "its local volumes are given up")
		for _, args := range []string{"replace --dry-run --yes " + node, "--dry-run replace --pool=workers"} {
			assert.Contains(t, w.withoutKey("", args).out, "Nothing was changed", args)
		}
		require.Empty(t, w.requests())

		r = w.withoutKey("yes\n", "replace "+node)
		assert.Equal(t, 1, r.code)
		assert.Contains(t, r.log, "pool workers is paused")
		assert.Zero(t, w.withoutKey("", "replace --pool=workers --wait=false").code)
		assert.ElementsMatch(t, []string{v1alpha1.ReplaceNamed, v1alpha1.ReplaceWithPool}, w.requests())

		w.editNode(node, func(n *corev1.Node) {
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, v1alpha1.ReplaceAnnotation, v1alpha1.ReplaceNamed)
		})
		p.kill()
		time.Sleep(time.Minute)
		assert.Contains(t, w.withoutKey("", "replace --pool=workers").log, "the autoscaler is not running")
		assert.Zero(t, w.withoutKey("", "replace --cancel "+node).code)
		assert.Equal(t, []string{v1alpha1.ReplaceWithPool}, w.requests())
		assert.Zero(t, w.withoutKey("", "replace --cancel --pool=workers").code)
		assert.Empty(t, w.requests())
	})
}

func TestReplaceCommandReportsANodeOfNoKnownPool(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "1:5:old")
		w.existing("old", nil)
		w.lead()
		assert.Regexp(t, "Skipped +nothing in Kubernetes says which pool", w.withoutKey("", "replace --pool=old").out)
		assert.Empty(t, w.requests())
		assert.Zero(t, w.withoutKey("", "replace --yes --wait=false "+w.firstNode()).code)
		assert.Len(t, w.requests(), 1)
	})
}

func TestReplaceCommandLeavesPrepaidServers(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{}")
		w.existing("workers", func(m *simulator.Machine) { m.Prepaid = true })
		w.lead()
		r := w.withoutKey("", "replace --yes 900001")
		assert.Equal(t, 1, r.code)
		assert.Contains(t, r.log, "is never replaced: it is on a prepaid term")
		assert.Regexp(t, "900001 +workers +Skipped +it is on a prepaid term", w.withoutKey("", "replace --pool=workers").out)
		assert.Empty(t, w.requests())
	})
}
