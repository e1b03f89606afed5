package scenario

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

var identities = map[string]func(*simulator.Machine, *corev1.Node){
	"cherry": func(*simulator.Machine, *corev1.Node) {},
	"empty":  func(_ *simulator.Machine, node *corev1.Node) { node.Spec.ProviderID = "" },
	"bare":   func(m *simulator.Machine, node *corev1.Node) { node.Spec.ProviderID = strconv.Itoa(m.ID) },
	"k3s":    func(_ *simulator.Machine, node *corev1.Node) { node.Spec.ProviderID = "k3s://" + node.Name },
	"rke2 under another name": func(m *simulator.Machine, node *corev1.Node) {
		node.Name = "worker-" + strconv.Itoa(m.ID)
		node.Spec.ProviderID = "rke2://" + node.Name
	},
}

func TestAnyProviderIDScalesBothWays(t *testing.T) {
	for name, identity := range identities {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.setAdjust(identity)
				w.inTree("", "0:10:workers")
				w.existing("workers", nil)
				w.start("--max-node-provision-time=10m", "--force-delete-unregistered-nodes")
				w.deploy("web", 3, "6")
				time.Sleep(90 * time.Minute)
				assert.Equal(t, 3, w.running())
				assert.Equal(t, 2, w.bought())
				assert.Zero(t, w.calls(simulator.DeleteServer))

				w.scale("web", 0)
				w.await(time.Hour, w.live, 0)
				w.await(time.Minute, w.nodeCount, 0)
			})
		})
	}
}

func TestNodeThatNothingIdentifiesProtectsItsServer(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) {
			node.Name, node.Spec.ProviderID, node.Status.Addresses = "behind-a-vpn", "k3s://behind-a-vpn", nil
		})
		w.pool("workers", "{}")
		w.start("--max-node-provision-time=10m")
		w.deploy("web", 1, "6")
		time.Sleep(time.Hour)
		assert.Equal(t, 1, w.live())
		assert.Contains(t, w.events("UnmanagedServer"), "behind-a-vpn")
	})
}

func TestMissingNode(t *testing.T) {
	begin := func(w *world) *process {
		w.pool("workers", "{}")
		p := w.start("--max-node-provision-time=10m")
		w.deploy("web", 1, "6")
		time.Sleep(30 * time.Minute)
		return p
	}
	t.Run("briefly, across a restart", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w).kill()
			restore := w.dropNode(w.kube.Nodes()[0].Name)
			w.start("--max-node-provision-time=10m")
			time.Sleep(4 * time.Minute)
			restore()
			time.Sleep(70 * time.Minute)
			assert.Equal(t, 1, w.bought())
			assert.Zero(t, w.calls(simulator.DeleteServer))
		})
	})
	t.Run("for good", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w)
			w.dropNode(w.kube.Nodes()[0].Name)
			time.Sleep(55 * time.Minute)
			assert.Equal(t, 1, w.running(), "its pod has a new server")
			time.Sleep(6 * time.Hour)
			assert.Equal(t, 2, w.live(), "the machine may still run the old pod")
			assert.Regexp(t, "False MayBeInUse: .* was deleted while pod default/web-00001 ran on it", w.healthy())
		})
	})
}

func TestProtectedServersAreNeitherDrainedNorDeleted(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.env["CHERRY_CONTROLLER_NODE_IDENTIFIER_LABEL"] = "example.com/brain"
		w.setAdjust(func(m *simulator.Machine, node *corev1.Node) {
			node.Labels[pool.Label] = "workers"
			if key, ok := map[string]string{"master": "node-role.kubernetes.io/control-plane", "brain": "example.com/brain"}[m.Hostname]; ok {
				node.Labels[key] = ""
			}
		})
		w.inTree("", "0:10:workers")
		for _, change := range []func(*simulator.Machine){
			func(m *simulator.Machine) { m.Hostname = "master" },
			func(m *simulator.Machine) { m.Hostname = "brain" },
			func(m *simulator.Machine) { m.Prepaid = true },
			func(m *simulator.Machine) { m.Prepaid, m.Fate = true, simulator.FailsToDeploy },
			func(m *simulator.Machine) { m.Tags = nil },
			func(m *simulator.Machine) { m.Tags[pool.ClusterTag] = "another" },
			func(m *simulator.Machine) { m.Tags[pool.PoolTag] = "forgotten" },
			func(m *simulator.Machine) { m.Fate = simulator.NeverJoins },
		} {
			w.existing("workers", change)
		}
		w.deploy("web", 6, "100m")
		w.start(noHold)
		time.Sleep(2 * time.Hour)

		assert.Equal(t, 8, w.live())
		assert.Empty(t, w.kube.Evicted())
		for _, node := range w.kube.Nodes() {
			assert.Empty(t, taintsOf(node), node.Name)
		}
		assert.Regexp(t, `forgotten: Server 900007 .* costs 0.2674 EUR an hour`, w.events("UnmanagedServer"))
		assert.Contains(t, w.events("UnmanagedServer"), "Server 900008")
	})
}

func TestOwnershipIsConfirmedAfresh(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "0:10:workers")
		for range 5 {
			w.existing("workers", nil)
		}
		group, nodes := w.idle().group("workers"), w.kube.Nodes()
		w.cloud.With(func(s *simulator.State) {
			s.Machines[0].Tags, s.Machines[1].Prepaid, s.Machines[4].Prepaid = nil, true, true
		})
		spec := podSpec("1")
		spec.NodeName = nodes[2].Name
		w.createPod(metav1.ObjectMeta{Name: "late"}, spec)

		require.ErrorContains(t, group.DeleteNodes(w.ctx, nodes[4:]), "prepaid", "alone, by a single read")
		errs := deleteEach(group, nodes[:3])
		require.ErrorContains(t, errs[0], "tags")
		require.ErrorContains(t, errs[1], "prepaid")
		require.ErrorContains(t, errs[2], "pod default/late")
		w.fault(simulator.Outage(403))
		require.ErrorContains(t, group.DeleteNodes(w.ctx, nodes[3:4]), "confirm")
		assert.Zero(t, w.calls(simulator.DeleteServer))
	})
}

func TestRefusedDeleteIsRetriedAcrossRestarts(t *testing.T) {
	begin := func(w *world) {
		w.inTree("", "0:1:workers")
		w.existing("workers", nil)
		w.fault(simulator.Next(simulator.DeleteServer, 1000, simulator.Fault{Status: 400, Message: "locked"}))
		first := w.start(noHold)
		time.Sleep(15 * time.Minute)
		first.kill()
		w.start(noHold)
		w.deploy("web", 1, "6")
		time.Sleep(15 * time.Minute)
	}
	t.Run("until it works", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w)
			assert.Zero(t, w.running())
			assert.True(t, w.kube.Nodes()[0].Spec.Unschedulable)
			assert.Zero(t, w.bought(), "its server still counts towards the maximum")
			assert.Contains(t, w.events("DeleteFailed"), "locked")
			w.fault(nil)
			w.await(10*time.Minute, w.running, 1)
			assert.Equal(t, 1, w.live())
		})
	})
	t.Run("unless the node comes into use", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			begin(w)
			spec := podSpec("1")
			spec.NodeName = w.kube.Nodes()[0].Name
			w.createPod(metav1.ObjectMeta{Name: "pinned"}, spec)
			w.fault(nil)
			time.Sleep(20 * time.Minute)
			assert.Equal(t, 2, w.running())
			assert.Zero(t, w.bought())
			assert.NotEmpty(t, w.events("DeleteCanceled"))
		})
	})
}

func TestChangesInThePortalAreFollowed(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.setAdjust(identities["empty"])
		w.pool("workers", "{minSize: 3}")
		w.start()
		w.await(5*time.Minute, w.nodeCount, 3)
		time.Sleep(time.Minute)
		var removed string
		w.cloud.With(func(s *simulator.State) {
			removed = s.Machines[0].Hostname
			s.Remove(s.Machines[0])
			s.Machines[1].Tags = nil
			s.Machines[2].Hostname = "renamed"
			s.Machines[2].Reclaim = time.Now().Add(24 * time.Hour)
		})
		time.Sleep(unreadyAfter + 10*time.Second) // Until then its Node is Ready, which outweighs a 404.
		assert.Nil(t, w.kube.Node(removed))
		assert.Contains(t, w.events("TerminationDate"), "renamed")
		assert.Equal(t, 5, w.calls(simulator.OrderServer))
		time.Sleep(2 * time.Hour)
		assert.Equal(t, 4, w.live())
		assert.Equal(t, 3, w.getPool("workers").Status.Ready)
	})
}

func TestNodeThatVanishesDuringItsDrainStopsNothing(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "0:10:workers")
		w.existing("workers", nil)
		w.existing("workers", nil)
		w.await(time.Minute, w.nodeCount, 2)
		w.deploy("web", 2, "100m")
		w.start(noHold, "--node-delete-delay-after-taint=1m")
		require.True(t, w.eventually(time.Hour, func() bool {
			for _, node := range w.kube.Nodes() {
				if node.Spec.Unschedulable {
					w.dropNode(node.Name)
					return true
				}
			}
			return false
		}))

		w.deploy("big", 1, "6")
		w.await(30*time.Minute, w.running, 3)
	})
}
