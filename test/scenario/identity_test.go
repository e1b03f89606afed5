package scenario

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubetesting "k8s.io/client-go/testing"

	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

func TestUnidentifiedNodeProtectsItsServerThroughAHiccup(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) {
			node.Name = "behind-a-vpn"
			node.Spec.ProviderID = ""
			node.Status.Addresses = nil
		})
		w.start()
		w.deploy("web", 1, "6")
		w.await(5*time.Minute, w.running, 1)
		for _, at := range []time.Duration{50 * time.Minute, 2 * time.Hour} {
			time.Sleep(at)
			w.cutOff("behind-a-vpn", true)
			time.Sleep(4 * time.Minute)
			w.cutOff("behind-a-vpn", false)
		}
		time.Sleep(time.Hour)
		assert.Equal(t, 1, w.live())
		assert.Equal(t, 1, w.running())
	})
}

func TestStrangerWithAServersAddressIsNotItsNode(t *testing.T) {
	for _, identity := range []string{"cherry", "k3s"} {
		t.Run(identity, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.setAdjust(identities[identity])
				w.pool("workers", "{}")
				w.busyPool(1)
				own := w.kube.Nodes()[0]
				time.Sleep(time.Minute)
				w.addNode("stranger", true, func(node *corev1.Node) { node.Status.Addresses = own.Status.Addresses })
				w.start(noHold)
				time.Sleep(2 * time.Hour)
				assert.Equal(t, 1, w.live())

				w.scale("web", 0)
				w.await(time.Hour, w.live, 0)
				time.Sleep(5 * time.Minute)
				require.NotNil(t, w.kube.Node("stranger"))
				assert.Equal(t, "stranger", w.firstNode())
				assert.Empty(t, w.kube.Node("stranger").Spec.Taints)
			})
		})
	}
}

func TestHeartbeatOutweighsA404(t *testing.T) {
	for name, restart := range map[string]bool{"while running": false, "across a restart": true} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{minSize: 3}")
				w.busyPool(3)
				first := w.start()
				time.Sleep(time.Minute)
				w.fault(falseNotFound)
				if restart {
					first.kill()
					w.start()
				}
				time.Sleep(8 * time.Minute)
				w.fault(nil)
				time.Sleep(20 * time.Minute)
				assert.Equal(t, 3, w.nodeCount())
				assert.Zero(t, w.bought())
				assert.Equal(t, 3, w.getPool("workers").Status.Ready)
			})
		})
	}
}

// falseNotFound denies that any server exists.
func falseNotFound(call simulator.Call) simulator.Fault {
	if strings.HasSuffix(call.Route, " servers/{id}") {
		return simulator.Fault{Status: http.StatusNotFound}
	}
	return simulator.Fault{Omit: 1000}
}

func TestServerThatWasThoughtGoneIsNotDeletedWhenItReappears(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 1}")
		w.existing("workers", nil)
		w.deployPrecious("database", 1, "6")
		w.start()
		time.Sleep(time.Minute)
		w.cutOff(w.firstNode(), true)
		w.fault(falseNotFound)
		w.await(2*time.Minute, w.nodeCount, 0)
		w.fault(nil)
		time.Sleep(4 * time.Hour)
		assert.True(t, w.cloud.Live()[0].CutOff)
		assert.Contains(t, w.healthy(), "False")
	})
}

// twinServer is a server that another cluster of the same name has just ordered.
func (w *world) twinServer(poolName string) {
	w.existing(poolName, func(m *simulator.Machine) {
		m.Created = time.Now()
		m.Fate = simulator.NeverJoins
		m.Tags[pool.OrderTag] = "theirs"
		m.Tags[twinTag] = "true"
	})
}

func TestTwinClustersServersAreKeptAndReported(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		w.twinServer("workers")
		time.Sleep(time.Minute)
		w.start()
		time.Sleep(2 * time.Hour)
		for range 3 {
			w.twinServer("workers")
		}
		time.Sleep(time.Minute)
		w.deploy("web", 1, "6")
		w.await(3*time.Minute, w.running, 1)
		time.Sleep(3 * time.Hour)
		assert.Equal(t, 5, w.live())
		assert.Regexp(t, `Server 900001 .* a cluster named "test" ordered it, .* a second cluster has that name`, w.events("UnmanagedServer"))
		assert.Empty(t, w.events("ServerFailed"))
	})
}

func TestYoungServerOfTheInTreeProviderIsAwaitedAndNeverGivenUp(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "0:10:workers")
		w.existing("workers", func(m *simulator.Machine) {
			m.Created = time.Now()
			m.Fate = simulator.NeverJoins
		})
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(50 * time.Minute)
		assert.Zero(t, w.bought())
		time.Sleep(3 * time.Hour)
		assert.Equal(t, 1, w.running())
		assert.Equal(t, 2, w.live())
	})
}

func TestOrderThatWasThoughtNotPlacedIsTakenUpAgain(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.fates(simulator.NeverJoins)
		w.cloud.With(func(s *simulator.State) { s.Quirks.ListLag = 10 * time.Minute })
		w.fault(simulator.Next(simulator.OrderServer, 1, simulator.Fault{Lost: true, After: true}))
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(70 * time.Minute)
		assert.Equal(t, 2, w.bought())
		assert.Equal(t, 1, w.live(), "it is this record's, so it is given up at its deadline")
	})
}

func TestRestoreOfEtcd(t *testing.T) {
	for name, restart := range map[string]bool{"with a restart": true, "under a running process": false} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, w *world) {
				first := w.start()
				w.deploy("web", 3, "6")
				time.Sleep(time.Minute)
				require.Equal(t, 3, w.bought())
				restore := w.kube.Backup()
				time.Sleep(5 * time.Hour)

				w.mu.Lock()
				if restart {
					first.kill()
				}
				restore()
				w.mu.Unlock()
				if restart {
					w.start()
				}
				w.await(15*time.Minute, w.running, 3)
				time.Sleep(5 * time.Hour)
				assert.Equal(t, 6, w.live())
				assert.Empty(t, w.events("ServerFailed"))
				assert.Contains(t, w.events("UnmanagedServer")+w.events("ServerKept"), "autoscaler cleanup 900001")
			})
		})
	}
}

// The restored order is not overdue yet, so only the join mark shows that its server is in use.
func TestRestoreToJustBeforeAJoin(t *testing.T) {
	bothKinds(t, func(t *testing.T, w *world) {
		first := w.start()
		w.deployPrecious("db", 1, "6")
		time.Sleep(time.Minute)
		restore := w.kube.Backup()
		w.await(10*time.Minute, w.running, 1)
		time.Sleep(10 * time.Minute)

		w.mu.Lock()
		first.kill()
		restore()
		w.mu.Unlock()
		w.start()
		time.Sleep(3 * time.Hour)
		assert.Equal(t, 1, w.running(), "its pod gets another server")
		assert.Equal(t, 2, w.live())
	})
}

func TestOverdueOrderOfARecordWithoutMarksIsKept(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.existing("workers", func(m *simulator.Machine) {
			m.Fate = simulator.NeverJoins
			m.Tags[pool.OrderTag] = "old"
		})
		w.storeRecord(`{"version":1,"epoch":1,"cluster":"test","project":123456,"orders":{"old":{"pool":"workers","plan":"` + simulator.VDS +
			`","region":"LT-Siauliai","market":"on-demand","hostname":"h","placed":"1999-12-31T00:00:00Z","server":900001}}}`)
		w.start()
		time.Sleep(3 * time.Hour)
		assert.Equal(t, 1, w.live())
		assert.Contains(t, w.healthy(), "restored")
	})
}

func (w *world) storeRecord(text string) {
	_, err := w.admin.CoreV1().ConfigMaps("kube-system").Create(w.ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cherry-autoscaler-orders", Namespace: "kube-system"}, Data: map[string]string{"record.json": text},
	}, metav1.CreateOptions{})
	w.must(err)
}

// controlPlaneDown stops the controllers and the kubelets, and fails the autoscaler's calls.
func (w *world) controlPlaneDown(down bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.frozen = down
	w.gate.Store(nil)
	if down {
		w.gate.Store(new(func(kubetesting.Action, bool) error { return errors.New("connection refused") }))
	}
}

func TestOutageOfTheControlPlaneCountsAgainstNoServer(t *testing.T) {
	for name, restart := range map[string]bool{"with a restart": true, "under a running process": false} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{}")
				w.fates(simulator.NeverJoins)
				first := w.start()
				w.deploy("web", 3, "6")
				time.Sleep(time.Minute)
				w.controlPlaneDown(true)
				if restart {
					first.kill()
				}
				time.Sleep(90 * time.Minute)
				w.controlPlaneDown(false)
				if restart {
					w.start()
				}
				w.await(time.Minute, w.running, 2)
				time.Sleep(50 * time.Minute)
				assert.Empty(t, w.events("ServerFailed"))
				w.await(15*time.Minute, w.running, 3)
				assert.Equal(t, 3, w.live(), "the one that never joined has had its time")
			})
		})
	}
}

func TestRestoreKeepsServersWhoseJoinCouldNotBeMarked(t *testing.T) {
	for name, hinder := range map[string]func(*world, *process){
		"the autoscaler was down": func(_ *world, p *process) { p.kill() },
		"the API refused tags": func(w *world, _ *process) {
			w.fault(simulator.Next(simulator.TagServer, 100000, simulator.Fault{Status: http.StatusForbidden}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			bothKinds(t, func(t *testing.T, w *world) {
				first := w.start()
				w.deployPrecious("db", 3, "6")
				time.Sleep(time.Minute)
				require.Equal(t, 3, w.bought())
				restore := w.kube.Backup()
				hinder(w, first)
				time.Sleep(5 * time.Hour)
				inUse := w.running() // Pods wait for the mark where nodes register with our taint.

				w.mu.Lock()
				first.kill()
				restore()
				w.mu.Unlock()
				w.start()
				time.Sleep(2 * time.Hour)
				assert.Equal(t, 3-inUse, w.calls(simulator.DeleteServer))
			})
		})
	}
}

func TestBusyNodeWithAServersAddressKeepsItVisibly(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.setAdjust(identities["k3s"])
		w.pool("workers", "{}")
		w.existing("workers", nil)
		own := w.kube.Nodes()[0]
		time.Sleep(time.Minute)
		w.addNode("stranger", true, func(node *corev1.Node) { node.Status.Addresses = own.Status.Addresses })
		w.bind("theirs", "stranger")
		w.start()
		time.Sleep(3 * time.Hour)
		assert.Equal(t, 1, w.live())
		assert.Regexp(t, "False Unidentified: .*stranger", w.healthy())
		assert.False(t, w.kube.Node(own.Name).Spec.Unschedulable)
	})
}

func TestStrangerDoesNotStandInForADeletedNode(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.existing("workers", nil)
		w.deployPrecious("db", 1, "6")
		w.start()
		time.Sleep(time.Minute)
		own := w.kube.Nodes()[0]
		w.addNode("stranger", true, func(node *corev1.Node) { node.Status.Addresses = own.Status.Addresses })
		w.dropNode(own.Name)
		time.Sleep(4 * time.Hour)
		assert.Zero(t, w.calls(simulator.DeleteServer))
		assert.Contains(t, w.healthy(), "MayBeInUse")
	})
}
