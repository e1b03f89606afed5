package scenario

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/simulator"
)

const onDrift = "disruption: {replaceOn: [Drifted]}"

// fullPool starts a pool whose servers each run one pod that leaves no room for another.
func (w *world) fullPool(servers int, spec string, options ...podOption) *process {
	w.t.Helper()
	w.mirror = true
	w.tick = 5 * time.Second
	w.pool("workers", "{"+spec+"}")
	p := w.start()
	w.deploy("web", servers, "6", options...)
	w.await(20*time.Minute, w.running, servers)
	time.Sleep(2 * time.Minute)
	return p
}

// ask sets the replace annotation on a node.
func (w *world) ask(node, value string) {
	w.machines.with(func() { w.machines.named[node] = w.machines.named[node] || value == v1alpha1.ReplaceNamed })
	w.editNode(node, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, v1alpha1.ReplaceAnnotation, value) })
}

func (w *world) newImage() {
	w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Image = simulator.Images[1] })
}

func (w *world) onOldImage() (n int) {
	for _, m := range w.cloud.Live() {
		if m.Image == simulator.Images[0] {
			n++
		}
	}
	return n
}

// serverObjects returns the CherryServers, the oldest first.
func (w *world) serverObjects() []v1alpha1.CherryServer {
	var list v1alpha1.CherryServerList
	w.must(w.objects.List(w.ctx, &list))
	slices.SortFunc(list.Items, func(a, b v1alpha1.CherryServer) int { return a.Status.ID - b.Status.ID })
	return list.Items
}

func (w *world) oldestReason() string {
	return w.serverObjects()[0].Status.Reason
}

// watchPeaks follows the most servers that there are at once, and the longest that any pod waits.
func (w *world) watchPeaks() (servers func() int, wait func() time.Duration) {
	var most int
	var longest time.Duration
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onStep = func() {
		most = max(most, w.live())
		for _, pod := range w.kube.Pods() {
			if pod.Spec.NodeName == "" {
				longest = max(longest, time.Since(pod.CreationTimestamp.Time))
			}
		}
	}
	locked := func() func() {
		w.mu.Lock()
		return w.mu.Unlock
	}
	return func() int { defer locked()(); return most }, func() time.Duration { defer locked()(); return longest }
}

func TestDriftIsShownAndNothingIsReplacedByDefault(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(2, "")
		w.edit("workers", func(p *v1alpha1.CherryNodePool) {
			p.Spec.MaxSize = 20
			p.Spec.MaxHourlySpend = "9.00"
		})
		time.Sleep(time.Minute)
		server := w.serverObjects()[0]
		assert.True(t, meta.IsStatusConditionFalse(server.Status.Conditions, v1alpha1.ConditionDrifted))
		assert.True(t, meta.IsStatusConditionTrue(server.Status.Conditions, v1alpha1.ConditionReady))
		assert.Equal(t, simulator.Images[0], server.Status.Image)
		assert.Len(t, server.Status.Addresses, 2)
		assert.Contains(t, w.kube.EventsOn(string(server.UID)), fleet.EventJoined)

		w.newImage()
		w.edit("workers", func(p *v1alpha1.CherryNodePool) { p.Spec.Regions = []string{simulator.Amsterdam} })
		w.kube.SetVersion("v1.38.0")
		time.Sleep(2 * time.Hour)
		server = w.serverObjects()[0]
		assert.True(t, meta.IsStatusConditionTrue(server.Status.Conditions, v1alpha1.ConditionDrifted))
		assert.Equal(t, []string{"image", "region", "kubelet"}, server.Status.Drift)
		assert.Equal(t, 2, w.getPool("workers").Status.Stale)
		assert.Nil(t, w.getPool("workers").Status.Rollout)
		assert.Equal(t, 2, w.bought())
	})
}

func TestRequestBuysFirstAndThenDrains(t *testing.T) {
	for name, ask := range map[string]func(*world){
		"on the Node": func(w *world) { w.ask(w.firstNode(), "true") },
		"on the CherryServer": func(w *world) {
			obj := w.serverObjects()[0]
			obj.Annotations = map[string]string{v1alpha1.ReplaceAnnotation: "True"}
			w.must(w.objects.Update(w.ctx, &obj))
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.fullPool(2, "maxSize: 2, "+`disruption: {budgets: [{nodes: 1}]}`, func(spec *corev1.PodSpec) { spec.TerminationGracePeriodSeconds = new(int64(60)) })
				servers, wait := w.watchPeaks()
				ask(w)
				time.Sleep(time.Minute)
				assert.Equal(t, 3, w.bought(), "a request does not wait for the paid hour")
				assert.Empty(t, w.kube.Evicted())
				assert.Equal(t, 1, w.getPool("workers").Status.Rollout.InProgress)
				time.Sleep(4 * time.Minute)
				assert.Equal(t, 2, w.live())
				assert.Len(t, w.kube.Evicted(), 1)
				time.Sleep(2 * time.Hour)
				assert.Equal(t, 3, w.bought())
				assert.Equal(t, 3, servers())
				assert.Zero(t, wait())
				assert.Contains(t, w.events(fleet.EventReleased), "it has been replaced (Requested)")
				assert.Nil(t, w.getPool("workers").Status.Rollout)
			})
		})
	}
}

func TestRequestInAPoolFromCloudConfig(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.inTree("", "1:1:workers")
		old := w.existing("workers", nil)
		w.start()
		time.Sleep(time.Minute)
		w.ask(w.firstNode(), "true")
		time.Sleep(10 * time.Minute)
		require.Equal(t, 1, w.live())
		assert.NotEqual(t, old, w.cloud.Live()[0].ID)
		assert.Equal(t, 1, w.bought())
	})
}

func TestNothingIsBoughtWherePodsFitElsewhere(t *testing.T) {
	for minSize, purchases := range map[int]int{0: 0, 2: 1} {
		t.Run(fmt.Sprint("minSize ", minSize), func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.fullPool(2, fmt.Sprint("minSize: ", minSize))
				w.deploy("small", 2, "1")
				w.scale("web", 0)
				time.Sleep(time.Minute)
				w.ask(w.firstNode(), "true")
				time.Sleep(10 * time.Minute)
				assert.Equal(t, 2+purchases, w.bought())
				assert.Equal(t, 1+purchases, w.live())
				assert.Equal(t, 2, w.running())
			})
		})
	}
}

func TestRolloutKeepsItsBudgetAndThePaidHour(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(5, `maxSize: 5, plans: [`+simulator.Metal+`], disruption: {replaceOn: [Drifted], budgets: [{nodes: "40%"}]}`, requesting(corev1.ResourceMemory, "100G"))
		servers, wait := w.watchPeaks()
		w.newImage()
		w.await(5*time.Hour, w.onOldImage, 0)
		assert.Equal(t, 10, w.bought())
		assert.Equal(t, 7, servers())
		assert.Zero(t, wait())
		for _, span := range w.lifetimes() {
			assert.Greater(t, span%time.Hour, 49*time.Minute)
		}
		time.Sleep(time.Minute)
		assert.Zero(t, w.getPool("workers").Status.Stale)
	})
}

func TestBudgetSaysWhen(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		// Fake time starts at midnight UTC, which is 02:00 there.
		w.fullPool(1, `disruption: {budgets: [{nodes: "0", schedule: "0 1 * * *", duration: 3h, timeZone: Europe/Vilnius}]}`)
		w.ask(w.firstNode(), "true")
		time.Sleep(110 * time.Minute)
		assert.Equal(t, 1, w.bought())
		assert.Contains(t, w.oldestReason(), "budget")
		time.Sleep(15 * time.Minute)
		assert.Equal(t, 2, w.bought())
		assert.Equal(t, 1, w.live())
	})
}

func TestOldServersExpire(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(1, "disruption: {expireAfter: 2h}")
		time.Sleep(110 * time.Minute)
		assert.Equal(t, 1, w.bought())
		time.Sleep(70 * time.Minute)
		assert.Equal(t, 2, w.bought())
		assertInWindow(t, w.lifetimes(), 1, 3*time.Hour)
	})
}

func TestFallbackReturnsToThePreferredRegion(t *testing.T) {
	for name, c := range map[string]struct {
		options []podOption
		region  string
		bought  int
	}{
		"any pod":                 {nil, simulator.Lithuania, 2},
		"not a pod that is bound": {[]podOption{selecting(corev1.LabelTopologyRegion, simulator.Amsterdam)}, simulator.Amsterdam, 1},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, w *world) {
				w.stock(simulator.VDS, simulator.Lithuania, 0)
				w.fullPool(1, bothRegions+", disruption: {replaceOn: [Fallback]}", c.options...)
				time.Sleep(time.Hour)
				require.Equal(t, 1, w.bought())
				w.stock(simulator.VDS, simulator.Lithuania, 1)
				time.Sleep(2 * time.Hour)
				assert.Equal(t, map[string]int{simulator.VDS + "/" + c.region: 1}, w.fleet())
				assert.Equal(t, c.bought, w.bought())
				assert.True(t, w.getPool("workers").Status.Rollout == nil || w.getPool("workers").Status.Rollout.Remaining == 0)
			})
		})
	}
}

func TestNodesFollowTheClustersVersion(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(2, onDrift)
		w.kube.SetVersion("v1.38.1")
		time.Sleep(4 * time.Hour)
		assert.Equal(t, 4, w.bought())
		for _, node := range w.kube.Nodes() {
			assert.Equal(t, "v1.38.1", node.Status.NodeInfo.KubeletVersion)
		}
	})
}

func TestUserDataThatPinsTheKubeletEndsTheRollout(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.nodesComeWith(func(node *corev1.Node) { node.Status.NodeInfo.KubeletVersion = "v1.37.2" })
		w.fullPool(3, onDrift)
		w.kube.SetVersion("v1.38.1")
		time.Sleep(5 * time.Hour)
		assert.Equal(t, 4, w.bought())
		assert.Equal(t, 3, w.live())
		assert.Equal(t, 3, w.getPool("workers").Status.Rollout.Skipped)
		assert.Contains(t, w.oldestReason(), "new servers get kubelet v1.37.2 too")
	})
}

func TestLocalVolumeIsSkippedUnlessItsServerIsNamed(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(1, onDrift)
		node := w.firstNode()
		w.localVolume(node)
		w.newImage()
		w.ask(node, v1alpha1.ReplaceWithPool)
		time.Sleep(2 * time.Hour)
		assert.Equal(t, 1, w.bought())
		assert.Equal(t, &v1alpha1.RolloutStatus{Budget: 1, Skipped: 1}, w.getPool("workers").Status.Rollout)
		assert.Contains(t, w.events(fleet.EventReplacementSkipped), "only its node can reach volume")
		w.ask(node, v1alpha1.ReplaceNamed)
		w.await(10*time.Minute, w.onOldImage, 0)
		assert.Equal(t, 2, w.bought())
	})
}

func TestProtectedServersAreNeverReplaced(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.mirror = true
		w.pool("workers", "{}")
		w.existing("workers", func(m *simulator.Machine) { m.Prepaid = true })
		w.start()
		w.ask(w.firstNode(), "true")
		time.Sleep(time.Hour)
		assert.Zero(t, w.bought())
		assert.Equal(t, v1alpha1.StageSkipped, w.serverObjects()[0].Status.Replacement.Stage)
	})
}

func TestWithdrawnRequestLeavesTheServer(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		w.fullPool(1, "")
		node := w.firstNode()
		w.ask(node, "true")
		time.Sleep(time.Minute)
		w.ask(node, "")
		time.Sleep(70 * time.Minute)
		assert.Equal(t, 2, w.bought())
		assert.Equal(t, 1, w.live())
		assert.Equal(t, node, w.firstNode())
		assert.Empty(t, w.kube.Evicted())
	})
}
