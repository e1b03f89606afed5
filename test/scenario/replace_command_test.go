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

// ownPool starts a pool whose servers each run one pod, and waits until they do.
func (w *world) ownPool(spec string, servers int) {
	w.pool("workers", spec)
	w.deploy("web", servers, "6")
	w.start()
	w.await(15*time.Minute, w.running, servers)
	time.Sleep(time.Minute)
}

func (w *world) liveIDs() (ids []int) {
	for _, m := range w.cloud.Live() {
		ids = append(ids, m.ID)
	}
	return ids
}

func TestReplaceCommandFollowsAServer(t *testing.T) {
	withAndWithoutMirror(t, func(t *testing.T, w *world) {
		w.ownPool("{}", 2)
		node := w.firstNode()
		r := w.withoutKey("", "replace --yes --timeout=1m "+node)
		assert.Equal(t, 3, r.code, r.log)

		r = w.withoutKey("", "replace --yes "+node)
		require.Zero(t, r.code, r.log)
		assert.Regexp(t, node+` +\S+ +workers +Gone`, r.out)
		assert.Nil(t, w.kube.Node(node))
		assert.Equal(t, 3, w.bought())
	})
}

func TestReplaceCommandSkipsALocalVolumeUntilItIsNamed(t *testing.T) {
	withAndWithoutMirror(t, func(t *testing.T, w *world) {
		w.ownPool("{}", 2)
		node := w.firstNode()
		remove := w.localVolume(node)
		r := w.withoutKey("", "replace --pool=workers")
		require.Zero(t, r.code, r.log)
		assert.Regexp(t, node+` +\S+ +workers +Skipped +.*volume`, r.out)
		assert.Contains(t, r.out, "Gone")
		assert.Zero(t, w.withoutKey("", "wait workers --rollout --timeout=1m").code)

		w.cloud.With(func(s *simulator.State) { s.OnDelete = nil }) // The volume is given up on purpose.
		r = w.withoutKey("", "replace --yes "+node)
		assert.Zero(t, r.code, r.log)
		remove()
	})
}

func TestReplaceCommandLetsAKeptServerGo(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.ownPool("{}", 3)
		node := w.firstNode()
		w.localVolume(node)
		w.cutOff(node, true)
		time.Sleep(time.Hour)
		w.cloud.With(func(s *simulator.State) { s.OnDelete = nil }) // What is on it is given up on purpose.

		r := w.withoutKey("yes\n", "replace "+node)
		require.Zero(t, r.code, r.log)
		assert.Contains(t, r.log, "deleted without a drain, with all that is on it")
		assert.Equal(t, 3, w.live())
	})
}

func TestWaitForARollout(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.ownPool("{disruption: {replaceOn: [Drifted]}}", 2)
		assert.Zero(t, w.withoutKey("", "wait workers --rollout --timeout=1s").code)
		for name, begin := range map[string]func(){
			"an edit": func() {
				w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Labels = map[string]string{"team": "data"} })
			},
			"a request": func() { w.withoutKey("", "replace --pool=workers --wait=false") },
		} {
			old := w.liveIDs()
			begin()
			r := w.withoutKey("", "wait workers --rollout --timeout=6h")
			require.Zero(t, r.code, r.log)
			for _, id := range old {
				assert.NotContains(t, w.liveIDs(), id, name)
			}
			time.Sleep(5 * time.Minute)
		}

		w.fates(simulator.NeverJoins)
		w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Labels = nil })
		r := w.withoutKey("", "wait workers --rollout --timeout=6h")
		assert.Equal(t, 1, r.code)
		assert.Regexp(t, "Error: .*stopped: the first new server failed", r.log)
		assert.Contains(t, w.withoutKey("", "status").out, "Pool workers: 2 servers to replace, 0 in progress")
	})
}

func TestStatusSaysWhyAnIdleServerStays(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.ownPool("{headroom: None}", 1)
		w.scale("web", 0)
		time.Sleep(10 * time.Minute)
		r := w.withoutKey("", "status")
		assert.Regexp(t, `Team credit: [\d.]+ EUR at \d\d:\d\d \S+\.`, r.out)
		assert.Regexp(t, `Idle servers:\n.*\n900001 +workers +\S+ +PaidHour +\d\d:\d\d \S+\n`, r.out)
	})
}
