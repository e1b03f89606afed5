package scenario

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	kubetesting "k8s.io/client-go/testing"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

// twoMetalPools gives the core a second pool to buy twice in, and a quarter of an hour to do it.
func (w *world) twoMetalPools() {
	w.inTree("[nodegroupdef \"default\"]\nplan = "+simulator.Metal+"\n", "0:10:a", "0:10:b")
	w.cloud.With(func(s *simulator.State) { s.Quirks.Threads = true })
}

func TestOrderIsRecordedBeforeItIsSent(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		w.cloud.With(func(s *simulator.State) {
			s.OnOrder = func(m *simulator.Machine) {
				assert.Contains(t, w.record(), `"`+m.Tags[pool.OrderTag]+`"`)
				_, err := w.authenticate(w.ctx, "", simulator.ReadUserData(m.UserData))
				assert.NoError(t, err, "its token is valid already")
				assert.NotContains(t, w.record(), simulator.ReadUserData(m.UserData).Token[7:])
			}
		})
		w.start()
		time.Sleep(time.Minute)
		refuse := func(action kubetesting.Action, _ bool) error {
			if action.Matches("update", "configmaps") {
				return errors.New("etcd is down")
			}
			return nil
		}
		w.gate.Store(&refuse)
		w.deploy("web", 3, "6")
		time.Sleep(3 * time.Minute)
		assert.Zero(t, w.calls(simulator.OrderServer))

		w.gate.Store(nil)
		w.await(10*time.Minute, w.running, 3)
		assert.Equal(t, 3, w.bought())
		w.await(15*time.Second, w.tokens, 0)
	})
}

func TestUnknownOutcomeIsNeverResent(t *testing.T) {
	for name, fault := range map[string]simulator.Fault{
		"lost reply":      {Lost: true, After: true},
		"time-out":        {Delay: time.Hour},
		"500 but placed":  {Status: 500, After: true},
		"502, not placed": {Status: 502},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.twoMetalPools()
				w.cloud.With(func(s *simulator.State) { s.Quirks.ListLag, s.Quirks.TagLag = 2*time.Minute, 3*time.Minute })
				w.fault(simulator.Next(simulator.OrderServer, 2, fault))
				w.start()
				w.deploy("web", 3, "20")
				time.Sleep(4 * time.Minute)
				assert.Equal(t, 3, w.calls(simulator.OrderServer))
				w.await(25*time.Minute, w.running, 3)
				assert.Equal(t, 3, w.bought())
			})
		})
	}
}

func TestKillAtAnyMomentBuysOnce(t *testing.T) {
	for _, after := range []time.Duration{2300 * time.Millisecond, 2700 * time.Millisecond, 3 * time.Second, 6 * time.Second, time.Minute, 14 * time.Minute} {
		t.Run(after.String(), func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.twoMetalPools()
				w.cloud.With(func(s *simulator.State) { s.Quirks.ListLag = time.Minute })
				first := w.start()
				time.Sleep(10 * time.Second)
				w.deploy("web", 4, "20")
				time.Sleep(after)
				first.kill()
				w.start()
				w.await(25*time.Minute, w.running, 4)
				assert.Equal(t, 4, w.bought())
			})
		})
	}
}

func TestCleanStopDropsOrdersThatWereNotSent(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{maxSize: 50}")
		first := w.start()
		w.deploy("web", 30, "6")
		w.eventually(time.Minute, func() bool { return w.bought() >= 5 })
		require.NoError(t, first.stop())
		require.Less(t, w.bought(), 30)

		w.start()
		w.await(3*time.Minute, w.running, 30)
		assert.Equal(t, 30, w.bought())
	})
}

func TestDeposedLeaderCannotOrderOrDelete(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "0:10:workers")
		w.existing("workers", nil)
		orderer, deleter := w.idle(), w.idle()
		time.Sleep(time.Second)
		w.idle()

		require.ErrorIs(t, orderer.group("workers").IncreaseSize(w.ctx, 1), fleet.ErrDeposed)
		require.ErrorIs(t, deleter.group("workers").DeleteNodes(w.ctx, w.kube.Nodes()), fleet.ErrDeposed)
		require.ErrorIs(t, orderer.stop(), fleet.ErrDeposed)
		assert.Zero(t, w.calls(simulator.OrderServer)+w.calls(simulator.DeleteServer))
		assert.Contains(t, w.record(), `"epoch":3`)
	})
}

func TestRefusalInABurstDoesNotHideTheOtherOrders(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.twoMetalPools()
		w.fault(simulator.Next(simulator.OrderServer, 1, simulator.Fault{Status: 402, Message: "Not enough credit"}))
		w.start()
		w.deploy("web", 4, "20")
		w.await(17*time.Minute, w.running, 4)
		assert.Equal(t, 4, w.bought())
		assert.Contains(t, w.events("OrderRefused"), "Not enough credit")
	})
}

func TestServerThatDoesNotJoinIsReportedDeletedAndReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		fate   simulator.Fate
		vanish bool
		after  time.Duration
		reason string
	}{
		"failed":   {simulator.FailsToDeploy, false, time.Minute, "failed deployment"},
		"overdue":  {simulator.NeverJoins, false, 20 * time.Minute, "did not join within 20m"},
		"pending":  {simulator.StaysPending, false, 20 * time.Minute, "did not join within 20m"},
		"vanished": {simulator.NeverJoins, true, 90 * time.Second, "vanished"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{}")
				w.fates(c.fate)
				w.start("--max-node-provision-time=20m")
				w.deploy("web", 2, "6")
				w.await(10*time.Second, w.bought, 2)
				time.Sleep(c.after - 2*time.Second)
				assert.Empty(t, w.events("ServerFailed"))
				if c.vanish {
					w.cloud.With(func(s *simulator.State) { s.Remove(s.Machines[0]) })
				}
				time.Sleep(14 * time.Second)
				assert.Contains(t, w.events("ServerFailed"), c.reason)

				w.await(3*time.Minute, w.running, 2)
				assert.Equal(t, 3, w.bought())
				assert.Equal(t, 2, w.live())
				w.await(15*time.Second, w.tokens, 0)
			})
		})
	}
}

func TestThreeFailuresStopThePool(t *testing.T) {
	fail := simulator.FailsToDeploy
	stop := func(t *testing.T, w *world) {
		w.pool("workers", "{}")
		first := w.start()
		w.deploy("web", 3, "6")
		time.Sleep(10 * time.Minute)
		first.kill()
		w.start()
		time.Sleep(40 * time.Minute)
		require.Zero(t, w.live())
		assert.Contains(t, w.canBuy("workers"), "False JoinFailures")
		assert.Contains(t, w.canBuy("workers"), "failed deployment")
		assert.NotEmpty(t, w.events("PoolStopped"))
	}
	t.Run("until one trial succeeds", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			w.fates(fail, fail, fail, fail)
			stop(t, w)
			time.Sleep(30 * time.Minute)
			require.Equal(t, 4, w.bought(), "one trial, which fails")
			w.await(time.Hour, w.running, 3)
			assert.Equal(t, 7, w.bought())
		})
	})
	t.Run("until its settings change", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			w.fates(fail, fail, fail)
			stop(t, w)
			w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Image = "debian_12_64bit" })
			w.await(3*time.Minute, w.running, 3)
		})
	})
}

func TestNodesThatNeverBecomeReadyStopThePoolToo(t *testing.T) {
	for name, count := range map[string]int{"removed by the core": 3, "so many that the core halts": 8} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", fmt.Sprintf("{maxSize: %d}", count))
				w.cloud.With(func(s *simulator.State) {
					s.Fate = func(*simulator.Machine) simulator.Fate { return simulator.JoinsNotReady }
				})
				w.start()
				w.deploy("web", count, "6")
				time.Sleep(70 * time.Minute)
				assert.Equal(t, count, w.bought())
				assert.Zero(t, w.live())
				assert.Contains(t, w.canBuy("workers"), "never became Ready")
			})
		})
	}
}

func TestOutage(t *testing.T) {
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.pool("workers", "{}")
				w.existing("workers", nil)
				w.fault(simulator.Outage(status))
				w.start(noHold)
				w.deploy("web", 2, "6")
				time.Sleep(30 * time.Minute)
				assert.Contains(t, w.canBuy("workers"), "False APIUnavailable", "at start")

				w.fault(nil)
				w.await(5*time.Minute, w.running, 2)
				w.fault(simulator.Outage(status))
				time.Sleep(time.Second)
				w.scale("web", 4)
				time.Sleep(90 * time.Minute)
				assert.Equal(t, 1, w.calls(simulator.OrderServer), "nothing is bought on stale facts")
				assert.Equal(t, 2, w.nodeCount())
				assert.Equal(t, 2, w.getPool("workers").Status.Ready)

				w.fault(nil)
				w.await(5*time.Minute, w.running, 4)
				assert.Equal(t, 3, w.bought())
			})
		})
	}
}

func TestEmptyListingMeansNothing(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.pool("workers", "{minSize: 30, maxSize: 30}")
		for range 30 {
			w.existing("workers", nil)
		}
		w.fault(func(simulator.Call) simulator.Fault { return simulator.Fault{Omit: 1000} })
		for range 2 { // With no record, and then with one.
			p := w.start()
			time.Sleep(5 * time.Minute)
			assert.Equal(t, 30, w.getPool("workers").Status.Ready)
			p.kill()
		}
		assert.Zero(t, w.bought())
		assert.Equal(t, 30, w.nodeCount())
	})
}

func TestPagedListingKeepsTheMaximum(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.cloud.With(func(s *simulator.State) { s.Quirks.PageLimit, s.Quirks.Reorder = 25, true })
		w.inTree("", "0:60:workers")
		for range 55 {
			w.existing("workers", nil)
		}
		w.start()
		w.deploy("web", 70, "6")
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 60, w.live())
	})
}

func TestRotatedKeyNeedsNoRestart(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		path := w.file("key", "\ufeff"+simulator.Key+"\r\n")
		w.env["CHERRY_API_KEY"], w.env["CHERRY_API_KEY_FILE"] = "", path
		w.pool("workers", "{}")
		w.start()
		time.Sleep(time.Minute)
		require.Contains(t, w.canBuy("workers"), "True")
		w.cloud.With(func(s *simulator.State) { s.Key = "second-key" })
		time.Sleep(time.Minute)
		assert.Contains(t, w.canBuy("workers"), "the API key was rejected")

		require.NoError(t, os.WriteFile(path, []byte("second-key\n"), 0o600))
		w.deploy("web", 1, "6")
		w.await(3*time.Minute, w.running, 1)
	})
}

func TestOddNodesDoNotStallTheLoop(t *testing.T) {
	scenario(t, func(_ *testing.T, w *world) {
		w.addNode("no-csinode", false, func(*corev1.Node) {})
		w.addNode("no-gpu", true, func(node *corev1.Node) { node.Labels[pool.GPULabel] = "true" })
		w.addNode("elsewhere", true, func(node *corev1.Node) { node.Spec.ProviderID = "cherryservers://1" })
		w.addNode("no-status", true, func(node *corev1.Node) { node.Status = corev1.NodeStatus{} })
		w.pool("workers", "{}")
		w.start("--gpu-total=true:0:100")
		w.deploy("web", 1, "6")
		w.await(3*time.Minute, w.running, 1)
		w.scale("web", 0)
		w.await(time.Hour, w.live, 0)
		w.await(time.Minute, w.nodeCount, 4)
	})
}

func TestNodeThatWaitsForTheCloudControllerIsNotBoughtAgain(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.setAdjust(func(_ *simulator.Machine, node *corev1.Node) {
			node.Spec = corev1.NodeSpec{Taints: []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule}}}
		})
		w.pool("workers", "{}")
		w.start()
		w.deploy("web", 1, "6")
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 1, w.nodeCount())
		assert.Equal(t, 1, w.bought())
	})
}

// The fixture is the first format, and must never be edited.
func TestRecordOfFormat1IsReadWhole(t *testing.T) {
	text, err := os.ReadFile("testdata/record-v1.json")
	require.NoError(t, err)
	store := func(w *world, text string) {
		w.storeRecord(text)
		w.inTree("", "0:10:workers")
		w.fault(simulator.Outage(http.StatusBadGateway))
	}
	t.Run("as written", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			store(w, string(text))
			p := w.start()
			time.Sleep(time.Minute)
			require.NoError(t, p.stop())
			_, rest, _ := strings.Cut(w.record(), `"cluster"`)
			assert.JSONEq(t, string(text), `{"version":1,"epoch":7,"holder":"EARLIER","cluster"`+rest)
			assert.Contains(t, w.record(), `"epoch":8`)
		})
	})
	for reason, text := range map[string]string{"from a later release": `{"version":2}`, "is damaged": `{"version":1,"orders":null}`} {
		t.Run(reason, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				store(w, text)
				p := w.start()
				<-p.done
				require.ErrorContains(t, p.err, reason)
				assert.Equal(t, text, w.record())
			})
		})
	}
}
