package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

// TestSimulationWithRollouts plays half as many histories, with all of their faults, on pools that replace their servers.
func TestSimulationWithRollouts(t *testing.T) {
	t.Parallel()
	for seed := range *seeds / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { simulate(t, withRollouts(histories.Example(seed), seed), seed) })
	}
}

func withRollouts(h history, seed int) history {
	dice := rand.New(rand.NewPCG(uint64(seed), 2))
	h.Budget = pick(dice, 1, 1, 2, 3)
	h.Disruption = fmt.Sprintf("{replaceOn: [Drifted, Fallback], reboot: %t, budgets: [{nodes: %d}]}", pick(dice, true, false), h.Budget)
	h.Precious = h.Precious && pick(dice, true, false)
	for range 8 {
		added := event{time.Duration(1<<dice.IntN(11)) * time.Second, pick(dice, "request", "request", "pool edit", "pool edit", "upgrade", "hang"), dice.IntN(25)}
		h.Steps = slices.Insert(h.Steps, 1+dice.IntN(len(h.Steps)), added)
	}
	return h
}

func (s *simulation) request(n int) {
	s.onNode(n, func(node string) {
		s.judge.with(func() { s.judge.asked[node] = true })
		s.ask(node, []string{v1alpha1.ReplaceNamed, v1alpha1.ReplaceWithPool}[n%2])
	})
}

func (s *simulation) upgrade(n int) {
	for _, p := range s.history.Pools {
		s.judge.outdate(p.Name)
	}
	s.kube.SetVersion(fmt.Sprint("v1.37.", 3+n))
}

// hang stops a machine, and all that runs on it, until it is rebooted.
func (s *simulation) hang(n int) {
	s.victim(n, func(_ *simulator.State, m *simulator.Machine) {
		m.Hung = s.nodeOf(m) != ""
		s.undo = append(s.undo, func() { s.cloud.With(func(*simulator.State) { m.Hung = false }) })
	})
}

func (s *simulation) editPool(n int) {
	name := s.history.Pools[n%2].Name
	s.judge.noteFreshStart()
	s.judge.outdate(name)
	s.edit(name, func(p *v1alpha1.CherryNodePool) { p.Spec.Labels = map[string]string{"edit": fmt.Sprint(n)} })
}

// rollAll edits both pools once the faults are over, and checks that every server is then replaced.
func (s *simulation) rollAll() {
	if s.history.Disruption == "" {
		return
	}
	s.note("rolling")
	edited := time.Now()
	s.editPool(100)
	s.editPool(101)
	var old []int
	if !s.within(14*time.Hour, func() bool {
		old = nil
		for _, m := range s.cloud.Live() {
			if name := m.Tags[pool.PoolTag]; isOrdered(&m) && name != "c" && m.Created.Before(edited) {
				old = append(old, m.ID)
			}
		}
		return len(old) == 0
	}) {
		s.t.Errorf("promise broken: the roll-out never ended: %v remain, and the first is %q", old, s.process.Load().Fleet.View().ServerByID(old[0]).Progress)
	}
}

// noteTakeOver excuses the taints that a restore brings back, and that a deposed leader's last drains lift.
func (j *judge) noteTakeOver() {
	j.with(func() { j.takenOverAt = time.Now() })
}

func (j *judge) outdate(name string) {
	j.with(func() { j.outdated[name] = time.Now() })
}

// mayBeDue reports a machine that its pool could have a reason to replace.
func (j *judge) mayBeDue(m *simulator.Machine) bool {
	name := m.Tags[pool.PoolTag]
	preferred := m.Region == simulator.Lithuania && slices.ContainsFunc(j.s.history.Pools, func(p poolLimits) bool {
		return p.Name == name && preferredBy[p.Choice](m)
	})
	return j.s.history.Disruption != "" && (j.asked[j.s.nodeOf(m)] || m.Created.Before(j.outdated[name].Add(decisionLag)) || !preferred)
}

var preferredBy = map[string]func(*simulator.Machine) bool{
	twoPlans:   func(m *simulator.Machine) bool { return m.Plan.Slug == "cheap" },
	twoRegions: func(*simulator.Machine) bool { return true },
	twoMarkets: func(*simulator.Machine) bool { return true },
}

// surge is how many servers a pool may have beyond its need: one for each that is due, within its budget.
// Beyond its maximum, it may also have one for each that is silent.
func (j *judge) surge(c *simulator.State, ordered *simulator.Machine, name string, withSilent bool) int {
	var n int
	for _, m := range c.Live() {
		if m != ordered && m.Tags[pool.PoolTag] == name && (j.mayBeDue(m) || (withSilent && time.Since(j.spoiled[m.ID]) < decisionLag)) {
			n++
		}
	}
	return min(n, max(1, j.s.history.Budget))
}

// beingReplaced reads from the stored record which live machines are being replaced.
func (j *judge) beingReplaced(live []*simulator.Machine) []*simulator.Machine {
	record, _ := ledger.Decode(j.s.storedRecord())
	// A server that has been drained leaves the budget when Cherry says that it is gone, even if that is false.
	misled := j.s.strikes("false 404s", 1)
	return slices.DeleteFunc(live, func(m *simulator.Machine) bool {
		_, released := record.Releases[m.ID]
		return !record.Replacements[m.ID].Active() || (misled && released)
	})
}

// checkDrains looks at each drain as it begins. One for a replacement must keep the budget, and leave room for the pods.
func (j *judge) checkDrains(machines []simulator.Machine, pods []*corev1.Pod) {
	var live, begun []*simulator.Machine
	size := map[string]int{}
	for i := range machines {
		m := &machines[i]
		live = append(live, m)
		size[m.Tags[pool.PoolTag]]++
		node := j.s.kube.Node(j.s.nodeOf(m))
		draining := node != nil && nodestate.IsDraining(node)
		if draining && !j.draining[m.ID] {
			begun = append(begun, m)
		}
		j.draining[m.ID] = draining
	}
	if len(begun) == 0 || time.Since(j.takenOverAt) < time.Minute {
		return
	}
	replaced, placed, room := j.beingReplaced(live), j.countPlaced(pods), j.countRoom()
	for _, p := range j.s.history.Pools {
		inPool := slices.DeleteFunc(slices.Clone(replaced), func(m *simulator.Machine) bool { return m.Tags[pool.PoolTag] != p.Name })
		if len(inPool) > j.s.history.Budget {
			j.s.t.Errorf("promise broken: pool %s replaces %d servers at once, over its budget", p.Name, len(inPool))
		}
		if i := slices.IndexFunc(begun, func(m *simulator.Machine) bool { return slices.Contains(inPool, m) }); i >= 0 && room < placed && size[p.Name] <= p.Max {
			j.s.t.Errorf("promise broken: capacity fell: the drain of %d leaves room for %d of %d pods", begun[i].ID, room, placed)
		}
	}
}

// countRoom goes by the Nodes, since nobody can know that a machine has gone while its Node is still Ready.
func (j *judge) countRoom() (pods int) {
	for _, node := range j.s.kube.Nodes() {
		if nodestate.IsOpen(node) {
			pods += podsPerServer
		}
	}
	return pods
}

// countPlaced counts the workload's pods that have had a working node for a while.
func (j *judge) countPlaced(pods []*corev1.Pod) int {
	return len(slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		node := j.s.kube.Node(pod.Spec.NodeName)
		working := node != nil && nodestate.IsReady(node) && !nodestate.HasOthersCordon(node)
		return pod.Labels["app"] != "web" || pod.DeletionTimestamp != nil || !working || time.Since(pod.CreationTimestamp.Time) < time.Minute
	}))
}

// checkDrained holds every delete of a working server against the drain that must have come first.
func (j *judge) checkDrained(m *simulator.Machine) {
	if node := j.s.kube.Node(j.s.nodeOf(m)); node != nil && nodestate.IsOpen(node) && !m.CutOff && time.Since(j.takenOverAt) > decisionLag {
		j.s.t.Errorf("promise broken: destroyed server %d, whose node had not been drained", m.ID)
	}
}
