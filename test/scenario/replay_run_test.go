package scenario

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/simulator"
)

const plentyInStock = 10_000

// task is a job or a replica. If its pod is evicted, a new one does the rest of the work, and the waits add up.
type task struct {
	job
	pod, node string
	arrived   time.Time
	// since is when its pod was created, and once running, when it was bound.
	since  time.Time
	waited time.Duration
	end    *time.Timer
}

func (t *task) running() bool {
	return t.node != ""
}

// podTraits says how a trace's pods behave.
type podTraits struct {
	evictable bool
	// spread has replicas placed and removed as those of a Deployment are.
	spread bool
}

// player feeds a trace to the cluster, and notes how long pods wait. The world's mutex guards it.
type player struct {
	podTraits
	w *world
	// measureFrom is the end of the warm-up.
	measureFrom time.Time

	tasks           []*task
	pods, evictions int
	waits           []float64
}

func (p *player) add(j job) {
	t := &task{job: j, arrived: time.Now()}
	p.tasks = append(p.tasks, t)
	p.createPod(t)
}

func (p *player) createPod(t *task) {
	p.pods++
	t.pod, t.node, t.since = fmt.Sprintf("job-%07d", p.pods), "", time.Now()
	meta := metav1.ObjectMeta{Name: t.pod}
	if p.evictable {
		meta.Annotations = map[string]string{safeToEvict: "true"}
	}
	spec := podSpec(fmt.Sprint(t.milliCPU, "m"), requesting(corev1.ResourceMemory, fmt.Sprint(t.memMi, "Mi")))
	if p.spread {
		// This is the constraint that kube-scheduler gives a Deployment's pods by itself, where nodes have no zone.
		meta.Labels = map[string]string{"app": "web"}
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 3, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: metav1.SetAsLabelSelector(meta.Labels),
		}}
	}
	p.w.createPod(meta, spec)
}

// follow notices the pods that have been bound or evicted.
func (p *player) follow() {
	for _, t := range p.tasks {
		p.w.kube.mu.Lock()
		pod := p.w.kube.pods[t.pod]
		p.w.kube.mu.Unlock()
		switch {
		case pod == nil || pod.DeletionTimestamp != nil:
			p.replace(t)
		case !t.running() && pod.Spec.NodeName != "":
			t.waited += time.Since(t.since)
			t.since, t.node = time.Now(), pod.Spec.NodeName
			t.end = p.after(t.run, func() { p.finish(t) })
		}
	}
}

func (p *player) replace(t *task) {
	assert.True(p.w.t, p.evictable, "pod %s was evicted", t.pod)
	if t.running() && !t.end.Stop() {
		return // It is finishing at this instant.
	}
	if t.running() {
		t.run -= time.Since(t.since)
	}
	if !time.Now().Before(p.measureFrom) {
		p.evictions++
	}
	p.createPod(t)
}

// finish counts the wait of a replica that is scaled away before it has run, too.
func (p *player) finish(t *task) {
	if t.running() {
		t.end.Stop()
	} else {
		t.waited += time.Since(t.since)
	}
	if !t.arrived.Before(p.measureFrom) {
		p.waits = append(p.waits, t.waited.Seconds())
	}
	p.tasks = slices.DeleteFunc(p.tasks, func(other *task) bool { return other == t })
	p.w.forceDeletePod(t.pod)
}

func (p *player) scale(replicas int) {
	for len(p.tasks) < replicas {
		p.add(webReplica)
	}
	for _, t := range removalOrder(p.tasks, p.spread)[:len(p.tasks)-replicas] {
		p.finish(t)
	}
}

// removalOrder puts waiting replicas first, and then the youngest.
// With spread, those on the node that has the most come before the youngest, as the ReplicaSet controller has it.
func removalOrder(tasks []*task, spread bool) []*task {
	rank := map[string]int{"": math.MaxInt}
	for _, t := range tasks {
		if spread && t.running() {
			rank[t.node]++
		}
	}
	order := slices.Clone(tasks)
	slices.Reverse(order)
	slices.SortStableFunc(order, func(a, b *task) int { return cmp.Compare(rank[b.node], rank[a.node]) })
	return order
}

func (p *player) after(delay time.Duration, do func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		p.w.mu.Lock()
		defer p.w.mu.Unlock()
		do()
	})
}

func (p *player) play(t trace) {
	for _, j := range t.jobs {
		p.after(j.arrival, func() { p.add(j) })
	}
	if len(t.replicas) == 0 {
		return
	}
	for minute, replicas := range slices.Concat(t.replicas, []int{0}) {
		p.after(time.Duration(minute)*time.Minute, func() { p.scale(replicas) })
	}
}

func (w *world) setUpReplay(c replayCase) {
	w.cloud.With(func(s *simulator.State) {
		s.Plans, s.Quirks.HideStock = nil, c.baseline // The in-tree provider learns of a stock-out from a refusal.
		for cpus, price := range map[int]string{8: "0.134", 16: "0.268", 32: "0.536"} {
			plan := simulator.NewPlan(fmt.Sprint("c", cpus), cpus, 6*cpus, price, plentyInStock, simulator.Lithuania, simulator.Amsterdam)
			plan.Frozen, s.Plans = true, append(s.Plans, plan)
		}
	})
	w.tick, w.packed = 5*time.Second, c.packed
	w.pool("workers", "{maxSize: 1000, "+c.spec+"}")
	w.flags = append(w.flags, c.flags...)
	if c.baseline {
		w.flags = append(w.flags, baselineFlags()...)
	}
}

// replay runs a trace until its last server has gone. Shift moves the stock-outs, so that four runs try every hour of the day.
func (w *world) replay(c replayCase, t trace, traits podTraits, shift time.Duration) outcome {
	w.setUpReplay(c)
	began := time.Now()
	p := &player{w: w, podTraits: traits, measureFrom: began.Add(t.warmUp())}
	w.onStep = p.follow
	w.start()
	p.play(t)
	var warmUp spending
	if t.warmUp() > 0 {
		p.after(t.warmUp(), func() { warmUp = w.spending() })
	}

	for time.Since(began) <= t.length() || len(w.kube.Pods())+w.live() > 0 {
		require.Less(w.t, time.Since(began), t.length()+7*24*time.Hour, "pods or servers are left after a week; does each pod fit 32 CPUs and 192 GB?")
		if c.soldOut {
			w.stock("c32", simulator.Lithuania, map[bool]int{false: plentyInStock}[(time.Since(began)+shift)%(8*time.Hour) >= 6*time.Hour])
		}
		time.Sleep(5 * time.Minute)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	require.Empty(w.t, p.tasks)
	require.NotEmpty(w.t, p.waits, "no pod was created after the warm-up")
	for _, span := range w.lifetimes() {
		assert.True(w.t, c.baseline || span%time.Hour >= 49*time.Minute, "a server was released after %s, with paid time left", span)
	}
	o, all := summarize(p.waits), w.spending()
	o.ServerHours, o.Bill, o.Evictions = all.hours-warmUp.hours, all.bill-warmUp.bill, float64(p.evictions)
	return o
}

type spending struct{ hours, bill float64 }

func (w *world) spending() (total spending) {
	w.cloud.With(func(s *simulator.State) {
		hours, bill := s.Bill()
		total = spending{float64(hours), bill.InexactFloat64()}
	})
	return total
}
