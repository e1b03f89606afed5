package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/simulator"
)

// bothKinds runs a scenario with a pool object and with a cloud-config pool. Each is called workers and may hold ten servers.
func bothKinds(t *testing.T, run func(t *testing.T, w *world)) {
	t.Helper()
	for kind, declare := range map[string]func(*world){
		"object":       func(w *world) { w.pool("workers", "{}") },
		"cloud-config": func(w *world) { w.inTree("", "0:10:workers") },
	} {
		t.Run(kind, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				declare(w)
				run(t, w)
			})
		})
	}
}

func (w *world) firstNode() string {
	return w.kube.Nodes()[0].Name
}

func TestLocalVolumeKeepsItsServer(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.existing("workers", nil)
		w.existing("workers", nil)
		node := w.firstNode()
		remove := w.localVolume(node)
		w.start(noHold)
		time.Sleep(3 * time.Hour)
		require.Equal(t, 1, w.live())
		assert.Empty(t, taintsOf(w.kube.Node(node)), "it was never drained, and its pod can come back")
		assert.Contains(t, w.events("ServerKept"), "only its node can reach volume data-")

		w.cutOff(node, true)
		time.Sleep(4 * time.Hour)
		require.Equal(t, 1, w.live(), "also when it is silent")
		w.cutOff(node, false)
		remove()
		w.await(15*time.Minute, w.live, 0)
	})
}

func TestKeptServerIsShownEverywhere(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{}")
		w.existing("workers", nil)
		w.localVolume(w.firstNode())
		began := time.Now()
		first := w.start()
		time.Sleep(time.Hour)
		first.kill()
		p := w.start()
		time.Sleep(time.Hour)

		const message = `kept since Jan 1 00:00 UTC: only its node can reach volume data-\w+\. .*deleteLocalVolumes.*autoscaler cleanup 900001`
		assert.Regexp(t, "False LocalVolume: server 900001 .* at 0.2674 EUR an hour, is "+message, w.healthy())
		assert.Equal(t, "LocalVolume", w.getPool("workers").Status.Reason)
		assert.Contains(t, w.ready("workers"), "True")
		assert.Regexp(t, "0.2674 EUR .*"+message, w.command("", "status").out)

		var servers v1alpha1.CherryServerList
		require.NoError(t, w.objects.List(w.ctx, &servers))
		status := servers.Items[0].Status
		assert.Regexp(t, message, status.Reason)
		assert.Equal(t, []string{"LocalVolume", "6.4176 EUR"}, []string{status.Kept.Reason, status.Kept.DailyCost})
		assert.WithinDuration(t, began, status.Kept.Since.Time, time.Minute)

		assert.InDelta(t, 1, p.gauge(t, "kept_servers", "workers", "LocalVolume"), 0)
		assert.InDelta(t, 0.2674, p.gauge(t, "kept_hourly_spend", "workers"), 0)
		assert.InDelta(t, 7200, p.gauge(t, "kept_age_seconds", "workers"), 60)

		w.cloud.With(func(s *simulator.State) { s.OnDelete = nil })
		assert.Zero(t, w.command("", "cleanup 900001 --yes").code, "the message's advice works")
		w.await(2*time.Minute, w.nodeCount, 0)
		time.Sleep(time.Minute)
		assert.Contains(t, w.healthy(), "True")
	})
}

// gauge reads the series of one of our gauges that has these values among its labels.
func (p *process) gauge(t *testing.T, name string, labelValues ...string) float64 {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(fleet.NewCollector(p.Fleet))
	families, err := registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			values := sets.New[string]()
			for _, label := range series.GetLabel() {
				values.Insert(label.GetValue())
			}
			if family.GetName() == "cherry_autoscaler_"+name && values.HasAll(labelValues...) {
				return series.GetGauge().GetValue()
			}
		}
	}
	t.Fatalf("there is no series of %s with %v", name, labelValues)
	return 0
}

func TestPoolCanOptOutOfKeepingVolumes(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.pool("workers", "{deleteLocalVolumes: true}")
		w.existing("workers", nil)
		w.addVolume(volumeFor(corev1.LabelHostname, w.firstNode()))
		w.start()
		w.await(time.Hour, w.live, 0)
	})
}

func TestVolumeOnTwoNodesKeepsOneOfThem(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.existing("workers", nil)
		w.existing("workers", nil)
		w.addVolume(volumeFor(corev1.LabelHostname, w.kube.Nodes()[0].Name, w.kube.Nodes()[1].Name))
		w.start()
		time.Sleep(3 * time.Hour)
		assert.Equal(t, 1, w.live())
		assert.False(t, w.kube.Nodes()[0].Spec.Unschedulable)
	})
}

func TestNetworkVolumeKeepsNothing(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.pool("workers", "{}")
		w.addVolume(volumeFor(corev1.LabelTopologyRegion, simulator.Lithuania))
		w.start()
		w.deploy("web", 1, "6")
		w.await(3*time.Minute, w.running, 1)
		w.scale("web", 0)
		w.await(time.Hour, w.live, 0)
	})
}

func TestVolumeOnADriversLocationLabelKeepsItsServer(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		const key = "topology.lvm.example.com/location"
		w.pool("workers", "{}")
		for range 3 {
			w.existing("workers", nil)
		}
		for i, node := range w.kube.Nodes() {
			w.editNode(node.Name, withLabel(key, fmt.Sprint("slot-", i)))
		}
		w.addVolume(volumeFor(key, "slot-0"))
		w.start()
		time.Sleep(2 * time.Hour)
		assert.Equal(t, 1, w.live())
	})
}

func TestCloudConfigPoolCanOptOutOfKeepingVolumes(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.inTree("delete-local-volumes = true\n", "0:10:workers")
		w.existing("workers", nil)
		w.addVolume(volumeFor(corev1.LabelHostname, w.firstNode()))
		w.start()
		w.await(time.Hour, w.live, 0)
	})
}
