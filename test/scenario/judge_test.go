package scenario

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

const (
	// decisionLag is the longest time from the core's decision to its order reaching the API.
	decisionLag = 5 * time.Minute
	// maxIdleHours is how many of a server's paid hours may serve no pod: the one in which it turns out not to be needed,
	// and the next if that comes too late for a drain.
	maxIdleHours = 2
	// A pod that no server helps may cost trapCost hours, again after each edit or restore, and then trapRate an hour.
	trapCost, trapRate = 4, 2
)

// judge checks a history by the simulator's own facts alone. It runs under the cloud's lock or the world's, so it takes neither.
type judge struct {
	s *simulation

	mu              sync.Mutex
	began, lastStep time.Time
	// waiting holds the times at which so many of the workload's pods last needed room.
	waiting map[int]time.Time
	// These are by machine.
	spoiled   map[int]time.Time
	forgotten map[int]bool
	useful    map[int]map[int64]bool
	outages   map[int]time.Duration
	draining  map[int]bool
	// asked is by node, and outdated holds when each pool's servers were last made to drift.
	asked       map[string]bool
	outdated    map[string]time.Time
	takenOverAt time.Time
	// excusedUntil is the end of the faults and pauses in which an idle server cannot be given back.
	excusedUntil time.Time
	freshStarts  int
}

func newJudge(s *simulation) *judge {
	return &judge{
		s: s, began: time.Now(), waiting: map[int]time.Time{}, draining: map[int]bool{}, asked: map[string]bool{}, outdated: map[string]time.Time{},
		spoiled: map[int]time.Time{}, forgotten: map[int]bool{}, useful: map[int]map[int64]bool{}, outages: map[int]time.Duration{},
	}
}

func (j *judge) with(use func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	use()
}

func isOrdered(m *simulator.Machine) bool {
	return m.Tags[pool.OrderTag] != "" && m.Tags[twinTag] == ""
}

func (j *judge) excuse(d time.Duration) {
	j.with(func() {
		j.excusedUntil = slices.MaxFunc([]time.Time{j.excusedUntil, time.Now().Add(d + decisionLag)}, time.Time.Compare)
	})
}

func (j *judge) noteFreshStart() {
	j.with(func() { j.freshStarts++ })
}

func (j *judge) noteOutage(length time.Duration) {
	for _, m := range j.s.cloud.Live() {
		j.with(func() {
			j.outages[m.ID] += length
			for hour := int64(0); hour <= m.Hours(); hour++ {
				j.markUseful(m.ID, hour)
			}
		})
	}
}

// forget notes machines that the autoscaler can no longer know to be on their way: those with no Ready node.
func (j *judge) forget(machines []*simulator.Machine) {
	j.with(func() {
		for _, m := range machines {
			if node := j.s.kube.Node(j.s.nodeOf(m)); node == nil || !nodestate.IsReady(node) || !m.Live() {
				j.forgotten[m.ID] = true
			}
		}
	})
}

func (j *judge) isForgotten(id int) (forgotten bool) {
	j.with(func() { forgotten = j.forgotten[id] })
	return forgotten
}

func (j *judge) markUseful(id int, hour int64) {
	if j.useful[id] == nil {
		j.useful[id] = map[int64]bool{}
	}
	j.useful[id][hour] = true
}

// watch runs after each step of the world.
func (j *judge) watch() {
	machines, pods := j.s.cloud.Live(), j.s.kube.Pods()
	busy, needRoom := map[string]bool{}, 0
	for _, pod := range pods {
		busy[pod.Spec.NodeName] = busy[pod.Spec.NodeName] || !nodestate.IsDaemon(pod)
		if pod.Labels["app"] == "web" && (pod.DeletionTimestamp == nil || takesPods(j.s.kube.Node(pod.Spec.NodeName))) {
			needRoom++
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lastStep = time.Now()
	j.waiting[needRoom] = j.lastStep
	for i := range machines {
		m := &machines[i]
		name := j.s.nodeOf(m)
		node := j.s.kube.Node(name)
		if name != "" && (m.Silent() || node == nil || node.Spec.Unschedulable || !nodestate.KubeletIsAlive(node)) {
			j.spoiled[m.ID] = time.Now()
		}
		if (name != "" && busy[name]) || j.idlesRightly(m, machines) {
			j.markUseful(m.ID, m.Hours())
		}
	}
	j.checkCordons()
	j.checkDrains(machines, pods)
}

func takesPods(node *corev1.Node) bool {
	return node != nil && nodestate.IsReady(node) && !node.Spec.Unschedulable
}

// idlesRightly reports a machine that is there for its pool's minimum, or that the autoscaler may not or cannot give back.
func (j *judge) idlesRightly(m *simulator.Machine, all []simulator.Machine) bool {
	name := j.s.nodeOf(m)
	held := j.forgotten[m.ID] || m.Silent() || (name != "" && j.s.kube.Node(name) == nil) || j.s.machines.isHeld(name)
	size := len(slices.DeleteFunc(slices.Clone(all), func(other simulator.Machine) bool {
		return other.Tags[pool.PoolTag] != m.Tags[pool.PoolTag] || !j.isUseful(&other)
	}))
	i := slices.IndexFunc(j.s.history.Pools, func(p poolLimits) bool { return p.Name == m.Tags[pool.PoolTag] })
	return i >= 0 && (held || size <= j.s.history.Pools[i].Min || time.Now().Before(j.excusedUntil))
}

func (j *judge) checkCordons() {
	j.s.machines.with(func() {
		for name, since := range j.s.machines.cordoned {
			if node := j.s.kube.Node(name); node != nil && !node.Spec.Unschedulable && time.Now().After(since) {
				j.s.t.Errorf("promise broken: undid a person's cordon on %s", name)
				delete(j.s.machines.cordoned, name)
			}
		}
	})
}

// isUseful reports a machine that has been capacity, or on its way to be, for as long as a decision may take.
func (j *judge) isUseful(m *simulator.Machine) bool {
	return isOrdered(m) && m.Fate == simulator.Joins && m.Reclaim.IsZero() && !j.forgotten[m.ID] && time.Since(j.spoiled[m.ID]) > decisionLag
}

// checkOrder runs as each order takes effect.
func (j *judge) checkOrder(c *simulator.State, ordered *simulator.Machine) {
	j.s.note(fmt.Sprint("ordered ", ordered.ID, " ", ordered.Tags[pool.PoolTag], " ", ordered.Plan.Slug, " spot ", ordered.Spot, " fate ", ordered.Fate))
	j.mu.Lock()
	defer j.mu.Unlock()
	j.checkLimits(c, ordered)
	if ordered.Tags[pool.PoolTag] != "c" {
		j.checkNeed(c, ordered)
	}
}

// checkLimits counts what the autoscaler can know of: not a twin's newest servers, nor what a restore or a false 404 has hidden.
func (j *judge) checkLimits(c *simulator.State, ordered *simulator.Machine) {
	name := ordered.Tags[pool.PoolTag]
	var size int
	var poolSpend, clusterSpend decimal.Decimal
	for _, m := range c.Machines {
		if m.Tags[pool.ClusterTag] != clusterName || m.Tags[twinTag] != "" || j.forgotten[m.ID] || m.Prepaid || !j.isBilled(m) {
			continue
		}
		clusterSpend = clusterSpend.Add(m.Price())
		if m.Tags[pool.PoolTag] != name {
			continue
		}
		poolSpend = poolSpend.Add(m.Price())
		if m.Live() {
			size++
		}
	}
	j.checkCap(ordered, "the cluster", clusterSpend, j.s.history.ClusterCap)
	for _, p := range j.s.history.Pools {
		if p.Name != name {
			continue
		}
		j.checkCap(ordered, "pool "+name, poolSpend, p.Cap)
		if size > p.Max+j.surge(c, ordered, name, true) {
			j.s.t.Errorf("promise broken: order %d takes pool %s over its maximum", ordered.ID, name)
		}
	}
}

// isBilled reports a live machine, or one that the autoscaler has released within an hour that is not over.
// An order's own time, which may stand in for the machine's, is a little earlier.
func (j *judge) isBilled(m *simulator.Machine) bool {
	paidUntil := m.Created.Add(time.Duration(m.Hours()) * time.Hour)
	return m.Live() || (j.s.machines.wasReleased(m.ID) && time.Until(paidUntil) > decisionLag && paidUntil.Sub(m.Deleted) < time.Hour-time.Minute)
}

func (j *judge) checkCap(ordered *simulator.Machine, of string, spend decimal.Decimal, limit string) {
	if limit != "" && spend.GreaterThan(decimal.RequireFromString(limit)) {
		j.s.t.Errorf("promise broken: order %d takes the spend of %s to %s, over its cap of %s", ordered.ID, of, spend, limit)
	}
}

// checkNeed allows an order for its own pool's minimum, or for pods that all good servers together cannot hold.
func (j *judge) checkNeed(c *simulator.State, ordered *simulator.Machine) {
	good, justOrdered := map[string]int{}, map[string]int{}
	for _, m := range c.Live() {
		if m == ordered || j.isUseful(m) {
			good[m.Tags[pool.PoolTag]]++
			if time.Since(m.Created) < time.Minute {
				justOrdered[m.Tags[pool.PoolTag]]++
			}
		}
	}
	var total int
	for _, p := range j.s.history.Pools {
		good[p.Name] -= min(good[p.Name], j.surge(c, ordered, p.Name, false))
		total += good[p.Name]
		if p.Name != ordered.Tags[pool.PoolTag] {
			// An order for another pool's minimum may overtake one for pods that was decided before it.
			lacked := max(0, p.Min-(good[p.Name]-justOrdered[p.Name]))
			total -= min(justOrdered[p.Name], lacked)
		} else if good[p.Name] <= p.Min {
			return
		}
	}
	if needed := (j.peakDemand() + podsPerServer - 1) / podsPerServer; total > needed {
		j.s.t.Errorf("promise broken: bought twice: with order %d there are %d good servers, and %d are needed", ordered.ID, total, needed)
	}
}

func (j *judge) peakDemand() (peak int) {
	for pods, at := range j.waiting {
		if j.lastStep.Sub(at) < decisionLag {
			peak = max(peak, pods)
		}
	}
	return peak
}

func (j *judge) checkDelete(m *simulator.Machine) {
	j.s.note(fmt.Sprint("deleted ", m.ID))
	j.s.machines.checkDelete(m)
	j.with(func() {
		j.checkDrained(m)
		watched := time.Since(m.Created) - j.outages[m.ID]
		if j.s.nodeOf(m) == "" && j.isUseful(m) && watched < provisionTime-decisionLag {
			j.s.t.Errorf("promise broken: destroyed server %d, which had had only %s in which to join", m.ID, watched)
		}
	})
}

// removeRightlyKept plays an operator. A server that is kept with no cause, or in silence, stays and counts as leaked.
func (j *judge) removeRightlyKept(view *capacity.View) {
	j.s.cloud.With(func(c *simulator.State) {
		for _, m := range c.Live() {
			shown, name := view.ServerByID(m.ID), j.s.nodeOf(m)
			cause := m.Tags[twinTag] != "" || j.isForgotten(m.ID) || m.CutOff || (name != "" && j.s.kube.Node(name) == nil)
			if cause && shown != nil && shown.Hold.Reason != "" {
				j.s.note(fmt.Sprint("the operator deletes ", m.ID, ": ", shown.Reason))
				c.Remove(m)
			}
		}
	})
}

// checkBill bounds the paid hours that served no pod.
func (j *judge) checkBill() {
	j.s.cloud.With(func(c *simulator.State) {
		j.mu.Lock()
		defer j.mu.Unlock()
		var trapped int64
		for _, m := range c.Machines {
			var idle int64
			for hour := range m.Hours() {
				if !j.useful[m.ID][hour+1] {
					idle++
				}
			}
			switch {
			case !isOrdered(m):
			case m.Tags[pool.PoolTag] == "c" && m.Fate == simulator.Joins && !m.CutOff:
				trapped += idle
			case m.Tags[pool.PoolTag] == "c" && m.CutOff:
				trapped++ // A dead machine may be kept, and then only its purchase counts.
			case idle > maxIdleHours:
				j.s.t.Errorf("promise broken: wasted %d hours on server %d", idle, m.ID)
			}
		}
		if limit := int64(trapCost*(1+j.freshStarts) + trapRate*int(time.Since(j.began).Hours())); trapped > limit {
			j.s.t.Errorf("promise broken: wasted %d hours on a pod that no server helps, and %d are allowed", trapped, limit)
		}
	})
}
