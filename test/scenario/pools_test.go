package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/simulator"
)

const (
	ours       = "autoscaling.cherryservers.com/"
	capacityOf = "capacity.cluster-autoscaler.kubernetes.io/"
	oneLoop    = 10 * time.Second
)

func TestPoolEditsTakeEffectWithinALoop(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.start("--node-group-auto-discovery=cherryservers")
		time.Sleep(time.Minute)
		w.pool("workers", "{minSize: 1, labels: {team: a}}")
		w.await(oneLoop, w.bought, 1)
		w.annotate("workers", ours+"min-size", "2")
		w.await(oneLoop, w.bought, 2)
		time.Sleep(10 * time.Minute) // The core has taken a node as its template by now.
		status := w.getPool("workers").Status
		assert.Equal(t, []int{2, 10, 2, 0}, []int{status.MinSize, status.MaxSize, status.Ready, status.Deploying})
		assert.Equal(t, "0.5348 EUR", status.HourlySpend)

		w.deploy("b", 1, "1", selecting("team", "b"), tolerating("special"))
		time.Sleep(time.Minute)
		require.Equal(t, 2, w.bought())
		w.annotate("workers", capacityOf+"labels", "team=b")
		w.annotate("workers", capacityOf+"taints", "special=yes:NoSchedule")
		w.await(oneLoop, w.bought, 3)
		w.await(3*time.Minute, w.running, 1)
		assert.Equal(t, []corev1.Taint{{Key: "special", Value: "yes", Effect: "NoSchedule"}}, taintsOf(w.kube.Node(w.kube.Pods()[0].Spec.NodeName)))

		w.deploy("a", 3, "6", selecting("team", "a"))
		time.Sleep(time.Minute)
		assert.Equal(t, 3, w.bought(), "no new node would have the old label")
	})
}

func TestPausedPoolNeitherGrowsNorShrinks(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.existing("workers", nil)
		w.annotate("workers", ours+"paused", "true")
		w.start()
		time.Sleep(2 * time.Hour)
		w.deploy("web", 2, "6")
		time.Sleep(time.Minute)
		assert.Equal(t, 1, w.live())
		assert.Contains(t, w.canBuy("workers"), "False Paused")
		w.annotate("workers", ours+"paused", "false")
		w.await(oneLoop, w.live, 2)
	})
}

func TestBadEditKeepsTheLastGoodSettings(t *testing.T) {
	for message, edit := range map[string]func(*v1alpha1.CherryNodePool){
		`max-size: "4o" must be a whole number`:        func(p *v1alpha1.CherryNodePool) { p.Annotations[ours+"max-size"] = "4o" },
		"must be at least minSize":                     func(p *v1alpha1.CherryNodePool) { p.Spec.MinSize = 5 },
		`labels["no good"]`:                            func(p *v1alpha1.CherryNodePool) { p.Spec.Labels = map[string]string{"no good": ""} },
		`(did you mean "` + simulator.Metal + `"?)`:    func(p *v1alpha1.CherryNodePool) { p.Spec.Plans = []string{"amd-ryzen-9950"} },
		"hostnamePattern: must use {{.RandString8}}, ": func(p *v1alpha1.CherryNodePool) { p.Spec.HostnamePattern = "same" },
	} {
		t.Run(message, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{}")
				w.annotate("workers", ours+"max-size", "2")
				first := w.start()
				time.Sleep(time.Minute)
				w.edit("workers", edit)
				w.deploy("web", 1, "6")
				w.await(3*time.Minute, w.running, 1)
				assert.Contains(t, w.ready("workers"), "False InvalidSpec")
				assert.Contains(t, w.events("InvalidSpec"), message)

				first.kill()
				w.start()
				w.scale("web", 5)
				time.Sleep(5 * time.Minute)
				assert.Equal(t, map[string]int{simulator.VDS + "/" + simulator.Lithuania: 2}, w.fleet(), "also after a restart")
				assert.Contains(t, w.ready("workers"), message)
			})
		})
	}
}

func TestBrokenPoolStopsNoOther(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("bad-template", "{minSize: 1, bootstrap: {userData: '{{.Nope}}'}}")
		w.pool("no-secret", "{minSize: 1, bootstrap: {userDataSecretRef: {name: absent}}}")
		w.pool("no-plan", "{minSize: 1, plans: [gone]}")
		w.pool("bad-key", "{minSize: 1, sshKeyIDs: [1]}")
		w.pool("good", "{minSize: 1}")
		w.annotate("good", ours+"max-sise", "3")
		w.existing("bad-template", nil)
		w.start(noHold)
		time.Sleep(30 * time.Minute)

		assert.Equal(t, 1, w.bought())
		assert.Equal(t, 2, w.live())
		assert.Less(t, w.calls(simulator.OrderServer), 10, "refusals are spaced out")
		assert.Contains(t, w.ready("bad-template"), "can't evaluate field Nope")
		assert.Contains(t, w.ready("no-secret"), `"absent" not found`)
		assert.Contains(t, w.canBuy("no-plan"), "False NotInCatalogue")
		assert.Contains(t, w.events("OrderRefused"), "No such SSH key")
		assert.Contains(t, w.ready("good"), `did you mean "`+ours+`max-size"`)
	})
}

func TestDeletedPoolWaitsForItsServers(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 2}")
		w.start()
		w.deploy("web", 1, "6")
		w.await(5*time.Minute, w.nodeCount, 2)
		require.NoError(t, w.objects.Delete(w.ctx, w.getPool("workers")))
		time.Sleep(2 * time.Hour)
		assert.Equal(t, 1, w.live(), "the idle server has left, and the busy one has not")
		w.scale("web", 3)
		time.Sleep(time.Minute)
		assert.Equal(t, 2, w.bought())
		assert.Contains(t, w.canBuy("workers"), "False Deleting")

		w.scale("web", 0)
		w.await(time.Hour, w.live, 0)
		time.Sleep(20 * time.Second)
		assert.True(t, apierrors.IsNotFound(w.objects.Get(w.ctx, client.ObjectKey{Name: "workers"}, &v1alpha1.CherryNodePool{})))
	})
}

func TestAnnotationsSetGroupOptions(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{paidHourHold: false}")
		w.pool("plain", "{paidHourHold: false}")
		for key, value := range map[string]string{
			"scale-down-unneeded-time": "3m", "scale-down-unready-time": "4m", "max-node-startup-time": "5m", "max-node-provision-time": "2h",
			"scale-down-utilization-threshold": "0.1", "scale-down-gpu-utilization-threshold": "0.2", "ignore-daemonsets-utilization": "true",
		} {
			w.annotate("workers", ours+key, value)
		}
		p := w.idle()
		o, err := p.group("workers").GetOptions(w.ctx, p.Core.NodeGroupDefaults)
		require.NoError(t, err)
		assert.Equal(t, []time.Duration{3 * time.Minute, 4 * time.Minute, 5 * time.Minute}, []time.Duration{o.ScaleDownUnneededTime, o.ScaleDownUnreadyTime, o.MaxNodeStartupTime})
		assert.Equal(t, []float64{0.1, 0.2}, []float64{o.ScaleDownUtilizationThreshold, o.ScaleDownGpuUtilizationThreshold})
		assert.Equal(t, 2*time.Hour, p.Fleet.View().Pool("workers").Times.Provision)
		assert.True(t, o.IgnoreDaemonSetsUtilization)

		o, err = p.group("plain").GetOptions(w.ctx, p.Core.NodeGroupDefaults)
		require.NoError(t, err)
		assert.Equal(t, 10*time.Minute, o.ScaleDownUnneededTime, "with no hold, the core's own default")
	})
}

func TestGPUPoolWakesFromZero(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("cpu", "{}")
		w.pool("gpu", "{plans: ["+simulator.GPUMetal+"], gpu: {count: 2, model: a10}}")
		w.start()
		w.deploy("train", 3, "1", requesting("nvidia.com/gpu", "1"))
		w.await(17*time.Minute, w.running, 3)
		assert.Equal(t, map[string]int{simulator.GPUMetal + "/" + simulator.Lithuania: 2}, w.fleet())
		assert.Equal(t, "a10", w.kube.Nodes()[0].Labels["cherryservers.com/gpu"])
	})
}

func TestTrueCapacityIsLearnedAndKept(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.pool("workers", "{plans: ["+simulator.Metal+"]}")
		first := w.start()
		w.deploy("small", 1, "1")
		w.await(17*time.Minute, w.running, 1)
		w.scale("small", 0)
		w.await(time.Hour, w.nodeCount, 0)
		first.kill()

		w.start()
		w.deploy("large", 1, "30") // The catalogue says 16 cores.
		w.await(17*time.Minute, w.running, 1)
	})
}

func TestPodThatAlmostFitsCostsOneServer(t *testing.T) {
	for name, setUp := range map[string]func(*world){
		"by the catalogue": func(w *world) {
			w.cloud.With(func(s *simulator.State) { s.Plan(simulator.VDS).CPUs = 6 })
		},
		"by an annotation": func(w *world) {
			w.cloud.With(func(s *simulator.State) { s.Plan(simulator.VDS).CPUs, s.Plan(simulator.VDS).Cores = 6, 6 })
			w.annotate("workers", capacityOf+"cpu", "8")
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{regions: [LT-Siauliai, NL-Amsterdam]}")
				setUp(w)
				first := w.start()
				w.deploy("web", 1, "7")
				time.Sleep(90 * time.Minute)
				first.kill()
				w.start()
				time.Sleep(30 * time.Minute)
				assert.Equal(t, 1, w.bought())
				assert.Zero(t, w.live())
			})
		})
	}
}

func TestTemplateFromASecret(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		_, err := w.admin.CoreV1().Secrets("kube-system").Create(w.ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "join", Namespace: "kube-system"},
			Data:       map[string][]byte{"userData": []byte("\ufeff#!/bin/bash\r\njoin {{.BootstrapTokenID}}.{{.BootstrapTokenSecret}} {{.APIServerEndpoint}} v{{.KubernetesVersion}}\r\n")},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		w.pool("workers", "{labels: {team: data}, taints: [{key: t, effect: NoSchedule}], bootstrap: {userDataSecretRef: {name: join}}}")
		w.start()
		w.deploy("web", 2, "6", selecting("team", "data"), tolerating("t"))
		w.await(3*time.Minute, w.running, 2)

		machines := w.cloud.Live()
		require.Len(t, machines, 2)
		assert.Regexp(t, `^#!/bin/bash\njoin \w{6}\.\w{16} 192.0.2.1:6443 v1.37.2\n$`, machines[0].UserData)
		assert.NotEqual(t, machines[0].UserData, machines[1].UserData, "each has its own token")
		assert.Equal(t, "t", taintsOf(w.kube.Nodes()[0])[0].Key, "what the template left out is added")
	})
}

func TestServersAreMirrored(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		list := func() []v1alpha1.CherryServer {
			var list v1alpha1.CherryServerList
			require.NoError(t, w.objects.List(w.ctx, &list))
			return list.Items
		}
		w.mirror = true
		w.pool("workers", "{}")
		require.NoError(t, w.objects.Create(w.ctx, &v1alpha1.CherryServer{ObjectMeta: metav1.ObjectMeta{Name: "stale"}}))
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(7 * time.Second)
		require.Len(t, list(), 1)
		name := list()[0].Name
		assert.Equal(t, "Ordering", list()[0].Status.Phase)

		time.Sleep(5 * time.Minute)
		server, m := list()[0], w.cloud.Live()[0]
		assert.Equal(t, name, server.Name)
		assert.Equal(t, w.getPool("workers").UID, server.OwnerReferences[0].UID)
		assert.WithinDuration(t, m.Created.Add(time.Hour), server.Status.PaidUntil.Time, time.Second)
		server.Status.PaidUntil, server.Status.Created, server.Status.Conditions = nil, nil, nil
		assert.Equal(t, v1alpha1.ServerStatus{
			ID: m.ID, Order: m.Tags["k8s-order"], Hostname: m.Hostname, Pool: "workers", Plan: simulator.VDS, Region: simulator.Lithuania,
			Market: "on-demand", Phase: "Ready", Node: m.Hostname, HourlyPrice: "0.2674 EUR",
			Image: m.Image, Addresses: []string{m.PublicIP(), m.PrivateIP()},
		}, server.Status)

		writes := w.objectWrites.Load()
		time.Sleep(30 * time.Minute)
		assert.Equal(t, writes, w.objectWrites.Load(), "nothing is written when nothing changes")

		require.NoError(t, w.objects.Delete(w.ctx, &server))
		time.Sleep(5 * time.Second)
		assert.Len(t, list(), 1)
		assert.Equal(t, 1, w.live())

		w.fates(simulator.FailsToDeploy)
		w.cloud.With(func(s *simulator.State) { s.Quirks.NoEarlyDelete = true })
		w.scale("web", 2)
		time.Sleep(90 * time.Second)
		reasons := ""
		for _, s := range list() {
			reasons += s.Status.Phase + ": " + s.Status.Reason + "\n"
		}
		assert.Contains(t, reasons, "Failed: Cherry reports a failed deployment; the delete is being retried")
		w.scale("web", 0)
		w.await(2*time.Hour, func() int { return len(list()) }, 0)
	})
}
