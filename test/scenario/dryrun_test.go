package scenario

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubetesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/simulator"
)

const vdsPrice = 0.2674

// dryPools numbers the pools of dry runs, since all scenarios share the metrics.
var dryPools atomic.Int64

// dryWorld is a world with one pool whose name no other has.
type dryWorld struct {
	*world
	name string
}

func (w *world) dryPool(spec string) dryWorld {
	w.mirror = true
	d := dryWorld{w, fmt.Sprint("dry-", dryPools.Add(1))}
	w.pool(d.name, spec)
	return d
}

// dryScenario fails if Cherry or our objects get a write.
func dryScenario(t *testing.T, spec string, run func(t *testing.T, d dryWorld)) {
	t.Helper()
	scenario(t, func(t *testing.T, w *world) {
		d := w.dryPool(spec)
		before := w.objectWrites.Load()
		run(t, d)
		for _, p := range w.processes {
			require.NoError(t, p.stop())
		}
		assert.Equal(t, before, w.objectWrites.Load())
		assert.Empty(t, w.getPool(d.name).Finalizers)
		w.cloud.With(func(s *simulator.State) {
			assert.NotEmpty(t, s.Calls)
			assert.Empty(t, slices.DeleteFunc(slices.Clone(s.Calls), func(c simulator.Call) bool { return strings.HasPrefix(c.Route, "GET ") }))
		})
	})
}

func isWrite(action kubetesting.Action) bool {
	return !slices.Contains([]string{"get", "list", "watch"}, action.GetVerb())
}

// startDry fails the test at any write to Kubernetes but the core's events, which the binary's transport swallows.
func (d dryWorld) startDry(extra ...string) *process {
	p := d.prepareUnhurried(append(extra, "--dry-run")...)
	p.kube.PrependReactor("*", "*", func(action kubetesting.Action) (bool, runtime.Object, error) {
		if create, ok := action.(kubetesting.CreateAction); ok {
			if event, ok := create.GetObject().(*corev1.Event); ok && event.Source.Component == "cluster-autoscaler" {
				return true, event, nil
			}
		}
		if action.Matches("patch", "events") {
			return true, &corev1.Event{}, nil
		}
		assert.False(d.t, isWrite(action), "the dry run tried to %s %s", action.GetVerb(), action.GetResource().Resource)
		return false, nil, nil
	})
	d.launch(p, p.Run)
	return p
}

// series reads the pool's series of a counter, by the values of its other labels.
func (d dryWorld) series(counter *prometheus.CounterVec) map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(counter)
	families, err := registry.Gather()
	d.must(err)
	found := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			var values []string
			for _, label := range series.GetLabel() {
				values = append(values, label.GetValue())
			}
			if i := slices.Index(values, d.name); i >= 0 {
				found[strings.Join(slices.Delete(values, i, i+1), " ")] = series.GetCounter().GetValue()
			}
		}
	}
	return found
}

// decided counts servers by action and reason.
type decided = map[string]float64

// expect checks all that has been reported so far, and its cost.
func (d dryWorld) expect(want decided) {
	d.t.Helper()
	assert.Equal(d.t, want, d.series(metrics.DryRunDecisions), "at %s", time.Now().UTC().Format(time.TimeOnly))
	cost := map[string]float64{}
	for key, servers := range want {
		cost[strings.Fields(key)[0]+" EUR"] += servers * vdsPrice
	}
	assert.InDeltaMapValues(d.t, cost, d.series(metrics.DryRunCost), 1e-9)
}

func (d dryWorld) servers(count, busy int) {
	for range count {
		d.existing(d.name, nil)
	}
	d.deploy("web", busy, wholeServer)
}

func withReplaceRequest(node *corev1.Node) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.ReplaceAnnotation, v1alpha1.ReplaceNamed)
}

func TestDryRunReportsEachDecisionOnce(t *testing.T) {
	silence := func(d dryWorld) { time.AfterFunc(time.Minute, func() { d.cutOff(d.firstNode(), true) }) }
	for name, tt := range map[string]struct {
		spec          string
		servers, pods int
		arrange       func(dryWorld)
		want          decided
	}{
		"pods":                {spec: "{}", pods: 2, want: decided{"buy PendingPods": 2}},
		"pods past maxSize":   {spec: "{maxSize: 2}", pods: 3, want: decided{"buy PendingPods": 2}},
		"a minimum":           {spec: "{minSize: 2}", want: decided{"buy Minimum": 2}},
		"headroom":            {spec: "{headroom: Fast}", servers: 1, pods: 1, want: decided{"buy Headroom": 1}},
		"idle servers":        {spec: "{minSize: 1}", servers: 3, want: decided{"release Unneeded": 2}},
		"old servers":         {spec: "{disruption: {expireAfter: 12h}}", servers: 2, pods: 2, want: decided{"replace Expired": 2}},
		"an old, idle server": {spec: "{disruption: {expireAfter: 12h}}", servers: 1, want: decided{"replace Expired": 1}},
		"a request": {spec: "{}", servers: 1, pods: 1, want: decided{"replace Requested": 1}, arrange: func(d dryWorld) {
			d.editNode(d.firstNode(), withReplaceRequest)
		}},
		"a silent server": {
			spec: "{disruption: {reboot: true}}", servers: 3, pods: 3, arrange: silence,
			want: decided{"reboot Silent": 1, "buy PendingPods": 1, "release Failed": 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			dryScenario(t, tt.spec, func(_ *testing.T, d dryWorld) {
				d.servers(tt.servers, tt.pods)
				if tt.arrange != nil {
					tt.arrange(d)
				}
				d.startDry("--scan-interval=1m")
				untilClock("3h5m")
				d.expect(tt.want)
			})
		})
	}
}

func TestDryRunBuysAnewOnceTheNeedHasComeBack(t *testing.T) {
	dryScenario(t, "{}", func(_ *testing.T, d dryWorld) {
		d.servers(0, 2)
		d.startDry()
		for _, step := range []struct {
			pods   int
			bought float64
		}{{2, 2}, {3, 3}, {1, 3}, {2, 4}, {0, 4}, {1, 5}} {
			d.scale("web", step.pods)
			time.Sleep(5 * time.Minute)
			d.expect(decided{"buy PendingPods": step.bought})
		}
	})
}

func TestDryRunBuysAnewForEachTurnOfASchedule(t *testing.T) {
	dryScenario(t, "{schedules: [{schedule: '0 * * * *', duration: 10m, minSize: 2}]}", func(_ *testing.T, d dryWorld) {
		d.startDry()
		untilClock("25m")
		d.expect(decided{"buy Minimum": 2})
		untilClock("35m")
		d.expect(decided{"buy Minimum": 4})
	})
}

func TestDryRunReplacesAnewOnANewRequest(t *testing.T) {
	dryScenario(t, "{}", func(_ *testing.T, d dryWorld) {
		d.servers(1, 1)
		d.startDry()
		for round := range 2 {
			d.editNode(d.firstNode(), withReplaceRequest)
			time.Sleep(3 * time.Minute)
			d.expect(decided{"replace Requested": float64(round + 1)})
			d.editNode(d.firstNode(), func(node *corev1.Node) { delete(node.Annotations, v1alpha1.ReplaceAnnotation) })
			time.Sleep(3 * time.Minute)
		}
	})
}

func TestDryRunReleasesAnewOnceTheServerHasWorked(t *testing.T) {
	dryScenario(t, "{}", func(_ *testing.T, d dryWorld) {
		d.servers(1, 0)
		d.startDry()
		untilClock("1h5m")
		d.expect(decided{"release Unneeded": 1})
		d.scale("web", 1)
		time.Sleep(20 * time.Minute)
		d.scale("web", 0)
		untilClock("2h5m")
		d.expect(decided{"release Unneeded": 2})
	})
}

func TestDryRunMovesNoPodToAServerThatItHasReleased(t *testing.T) {
	dryScenario(t, "{}", func(_ *testing.T, d dryWorld) {
		d.servers(2, 1)
		d.startDry(noHold, "--scale-down-unneeded-time=1m")
		time.Sleep(15 * time.Minute)
		d.editNode(d.kube.Pods()[0].Spec.NodeName, withReplaceRequest)
		time.Sleep(15 * time.Minute)
		d.expect(decided{"release Unneeded": 1, "replace Requested": 1})
	})
}

func TestDryRunReleasesNoHeadroom(t *testing.T) {
	dryScenario(t, "{headroom: Fast}", func(_ *testing.T, d dryWorld) {
		d.packed = true // The small pods go to the busy server.
		d.servers(4, 1)
		d.startDry()
		d.trickle(5, 25*time.Minute)
		d.expect(decided{"release Unneeded": 2})
	})
}

func TestDryRunReportsMoreReleasesThanTheCoreMakesAtOnce(t *testing.T) {
	dryScenario(t, "{maxSize: 30}", func(_ *testing.T, d dryWorld) {
		d.servers(25, 0)
		d.startDry(noHold, "--scale-down-unneeded-time=1m", "--max-scale-down-parallelism=2")
		time.Sleep(20 * time.Minute)
		d.expect(decided{"release Unneeded": 25})
	})
}

func TestDryRunBesideTheInTreeProvider(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		d := dryWorld{w, fmt.Sprint("dry-", dryPools.Add(1))}
		w.inTree("", "0:10:"+d.name)
		d.servers(1, 1)
		p := d.startDry()
		d.scale("web", 2)
		time.Sleep(time.Minute)
		w.existing(d.name, func(m *simulator.Machine) { m.Created = time.Now() })
		w.await(5*time.Minute, w.running, 2)
		time.Sleep(15 * time.Minute)
		d.expect(decided{"buy PendingPods": 1})
		assert.Len(t, p.Fleet.View().Servers, 2)
		d.scale("web", 1)
		untilClock("1h5m")
		d.expect(decided{"buy PendingPods": 1, "release Unneeded": 1})
		assert.Equal(t, 2, w.live())
	})
}

func TestDryRunBesideALiveAutoscaler(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		d := w.dryPool("{}")
		live := w.startUnhurried()
		w.deploy("web", 1, wholeServer)
		time.Sleep(time.Minute)
		dry := d.startDry()
		time.Sleep(5 * time.Minute)
		d.expect(decided{})

		w.scale("web", 2)
		w.await(5*time.Minute, w.running, 2)
		time.Sleep(5 * time.Minute)
		assert.Len(t, dry.Fleet.View().Servers, 2, "the real server has taken the place of the one that it would have bought")
		w.scale("web", 1)
		untilClock("1h15m")
		assert.Equal(t, 1, w.live())
		assert.Equal(t, 2, w.bought())
		assert.Len(t, dry.Fleet.View().Servers, 1)
		assert.Subset(t, decided{"buy PendingPods": 1, "release Unneeded": 1}, d.series(metrics.DryRunDecisions))

		require.NoError(t, dry.stop())
		assert.Equal(t, 1, w.steeredNodes(), "its stop lifts no taint")
		w.scale("web", 2)
		w.await(5*time.Minute, w.running, 2)
		assert.NoError(t, live.stop(), "the live one was not deposed")
	})
}

func TestOnlyADryRunActsOnThePoolsOfItsFile(t *testing.T) {
	scenario(t, func(t *testing.T, w *world) {
		trial, paused := w.dryPool("{minSize: 1}"), w.dryPool("{minSize: 1}")
		obj := w.getPool(trial.name)
		obj.APIVersion, obj.Kind = v1alpha1.GroupVersion.String(), v1alpha1.PoolKind
		text, err := yaml.Marshal(obj)
		require.NoError(t, err)
		for _, d := range []dryWorld{trial, paused} {
			w.annotate(d.name, v1alpha1.Group+"/paused", "true")
		}
		w.startUnhurried()
		trial.startDry("--dry-run-pools=" + w.file("pools.yaml", string(text)))
		time.Sleep(10 * time.Minute)
		trial.expect(decided{"buy Minimum": 1})
		paused.expect(decided{})
		assert.Zero(t, w.bought())
		assert.Contains(t, w.canBuy(trial.name), "False Paused")
	})
}
