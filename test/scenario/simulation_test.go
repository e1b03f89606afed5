package scenario

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"
)

var seeds = flag.Int("seeds", 24, "How many random histories TestSimulation checks.")

const (
	// All plans have one shape, which makes the number of servers that the pods need exact.
	podCPU, podsPerServer = "2500m", 3
	provisionTime         = 15 * time.Minute
	// unreadyTime is shorter than the default, so that a history has time for it.
	unreadyTime = 40 * time.Minute
	// bystanders are the servers of the pool "kept", which must outlast every history.
	bystanders = 4
)

// TestSimulation checks the three promises, all limits and the bill through random histories. The subtest's name is its seed.
func TestSimulation(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { simulate(t, histories.Example(seed), seed) })
	}
}

func simulate(t *testing.T, h history, seed int) {
	t.Helper()
	scenario(t, func(t *testing.T, w *world) {
		s := newSimulation(w, h, seed)
		defer func() {
			if t.Failed() {
				t.Logf("history: %+v\n%s\nrecord: %s", h, strings.Join(s.diary, "\n"), w.record())
			}
		}()
		s.setUp()
		s.play()
		s.settle()
	})
}

type simulation struct {
	*world
	history history
	judge   *judge
	process atomic.Pointer[process]
	// fuse is the number of steps with an effect until the process is killed, or 0.
	fuse atomic.Int64
	// latePod makes the next delete bring a pod to another node that is about to go.
	latePod atomic.Bool
	// restore goes back to the last backup, and undo ends what events have left in force. Only the history's goroutine uses them.
	restore func()
	undo    []func()

	lock sync.Mutex
	dice *rand.Rand
	// until holds the end of each kind of fault that lasts for a spell.
	until map[string]time.Time
	diary []string
}

func newSimulation(w *world, h history, seed int) *simulation {
	s := &simulation{world: w, history: h, dice: rand.New(rand.NewPCG(uint64(seed), 1)), until: map[string]time.Time{}}
	s.judge = newJudge(s)
	return s
}

func (s *simulation) note(text string) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.diary = append(s.diary, time.Now().UTC().Format("15:04:05.0 ")+text)
}

// strikes rolls the dice for a fault that is in its spell.
func (s *simulation) strikes(kind string, chance float64) bool {
	s.lock.Lock()
	defer s.lock.Unlock()
	return time.Now().Before(s.until[kind]) && s.dice.Float64() < chance
}

func (s *simulation) setUp() {
	s.tick = 5 * time.Second
	s.machines.unreadyTime = unreadyTime
	s.flags = append(s.flags, "--scan-interval=20s", fmt.Sprint("--max-node-provision-time=", provisionTime), fmt.Sprint("--scale-down-unready-time=", unreadyTime),
		fmt.Sprint("--paid-hour-hold=", s.history.Hold), "--scale-down-unneeded-time=1m", "--max-hourly-spend="+s.history.ClusterCap)
	s.adjust = s.adjustNode
	s.onStep = s.judge.watch
	s.veto = func(pod *corev1.Pod, _ *corev1.Node) bool {
		return pod.Labels["app"] == "trapped" && s.history.Trap == "the scheduler refuses"
	}
	s.setUpCloud()
	for _, p := range s.history.Pools {
		spec := fmt.Sprintf("minSize: %d, maxSize: %d, %s", p.Min, p.Max, p.Choice)
		if p.Cap != "" {
			spec += fmt.Sprintf(", maxHourlySpend: %q", p.Cap)
		}
		if s.history.Disruption != "" {
			spec += ", disruption: " + s.history.Disruption
		}
		s.pool(p.Name, "{"+spec+"}")
	}
	s.pool("c", "{plans: [cheap], regions: [NL-Amsterdam], labels: {team: trapped}, taints: [{key: trap, effect: NoSchedule}]}")
	s.pool("kept", "{maxSize: 0, plans: [cheap]}")
	s.gate.Store(new(s.kubeFault))
	s.process.Store(s.start())

	deploy, options := s.deploy, []podOption{}
	if s.history.Precious {
		deploy = s.deployPrecious
	}
	if s.history.Slow {
		options = append(options, stoppingSlowly(3*time.Minute))
	}
	deploy("web", 0, podCPU, options...)
	s.deploy("trapped", 0, "6", append(traps[s.history.Trap].pod, tolerating("trap"), selecting("team", "trapped"))...)
	time.Sleep(time.Minute) // A first listing that is short cannot be told from a whole one.
}

func (s *simulation) setUpCloud() {
	cheap := simulator.NewPlan("cheap", 8, 32, "0.1016", 4, simulator.Lithuania, simulator.Amsterdam)
	cheap.SpotHourly = decimal.RequireFromString("0.0812")
	cheap.Deploy = 3 * time.Minute
	cheap.Stock[simulator.Amsterdam] = 50
	dear := simulator.NewPlan("dear", 8, 32, "0.1332", 6, simulator.Lithuania, simulator.Amsterdam)
	dear.Deploy = 8 * time.Minute
	s.cloud.With(func(c *simulator.State) {
		c.Plans = []*simulator.Plan{cheap, dear}
		c.Quirks = s.history.Quirks
		c.Fault = func(call simulator.Call) simulator.Fault { return s.apiFault(c, call) }
		c.Fate = s.fate
		c.OnOrder = func(m *simulator.Machine) { s.judge.checkOrder(c, m) }
		c.OnDelete = s.judge.checkDelete
	})
	for _, change := range [bystanders]func(*simulator.Machine){
		func(m *simulator.Machine) { m.Hostname = "master" },
		func(m *simulator.Machine) { m.Prepaid = true },
		func(m *simulator.Machine) { m.Tags = nil },
		func(m *simulator.Machine) { m.Tags[pool.ClusterTag] = "another" },
	} {
		s.existing("kept", func(m *simulator.Machine) {
			m.Plan = cheap
			change(m)
		})
	}
}

func (s *simulation) adjustNode(m *simulator.Machine, node *corev1.Node) {
	identities[s.history.Identity](m, node)
	switch {
	case m.Tags[pool.OrderTag] == "": // A bystander, which takes no pods.
		withTaint("bystander")(node)
		if m.Hostname == "master" {
			node.Labels[pool.ControlPlaneLabels[0]] = ""
		}
	case m.Tags[pool.PoolTag] == "c":
		traps[s.history.Trap].node(s.world, node)
	default:
		slowStarts[s.history.Start](s.world, node)
	}
}

// pass lets time go by, and restarts a process that has ended as a kubelet would.
func (s *simulation) pass(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(min(time.Until(end), 10*time.Second))
		select {
		case <-s.process.Load().done:
		default:
			if !s.process.Load().dead.Load() {
				continue
			}
		}
		s.note("restart")
		s.process.Store(s.start())
	}
}

func (s *simulation) play() {
	for _, e := range s.history.Steps {
		s.pass(e.After)
		s.note(fmt.Sprint(e.Kind, " ", e.Amount))
		if apply := events[e.Kind]; apply != nil {
			apply(s, e.Amount)
		} else {
			s.beginSpell(e.Kind, e.Amount)
		}
	}
}

// within lets time pass until a condition holds. Meanwhile an operator deletes the servers that are kept for good reason.
func (s *simulation) within(limit time.Duration, holds func() bool) bool {
	for end := time.Now().Add(limit); time.Now().Before(end); s.pass(time.Minute) {
		if holds() {
			return true
		}
		s.judge.removeRightlyKept(s.process.Load().Fleet.View())
	}
	return false
}

// settle stops the faults, and checks that the pods get their servers and that nothing is left over afterwards.
func (s *simulation) settle() {
	s.note("settling")
	s.fuse.Store(0)
	s.latePod.Store(false)
	s.lock.Lock()
	clear(s.until)
	s.lock.Unlock()
	s.undoAll()
	for _, pod := range s.kube.Pods() {
		if strings.HasPrefix(pod.Name, "late-") {
			s.deletePod(pod.Name) // A restore may have brought it back.
		}
	}
	s.scale("trapped", 0)
	s.cloud.With(func(c *simulator.State) {
		for _, plan := range c.Plans {
			plan.Stock[simulator.Lithuania] = 50
			plan.Stock[simulator.Amsterdam] = 50
			plan.SpotStock[simulator.Lithuania] = 50
		}
	})

	const pods = 3 * podsPerServer // Any pool's limits allow this many.
	s.scale("web", pods)
	if !s.within(4*time.Hour, func() bool { return s.runningOf("web") == pods }) {
		s.t.Errorf("promise broken: never settled: %d of %d pods run; a: %s; b: %s", s.runningOf("web"), pods, s.canBuy("a"), s.canBuy("b"))
	}
	if s.history.Precious {
		s.scale("web", 0) // Its pods would hold their servers up for good.
	}
	s.rollAll()
	s.scale("web", 0)
	want := bystanders + s.history.Pools[0].Min + s.history.Pools[1].Min
	if !s.within(4*time.Hour, func() bool { return s.isClean(want) }) {
		s.t.Errorf("promise broken: leaked: %d servers and %d nodes, not %d, and %d tokens", s.live(), s.nodeCount(), want, s.tokens())
	}
	s.judge.checkBill()
}

func (s *simulation) undoAll() {
	for _, undo := range s.undo {
		undo()
	}
	s.undo = nil
}

func (s *simulation) runningOf(app string) int {
	return len(slices.DeleteFunc(s.kube.Pods(), func(pod *corev1.Pod) bool {
		return pod.Labels["app"] != app || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
	}))
}

func (s *simulation) isClean(servers int) bool {
	// Nothing ties a Node to a server that came and went without the record ever learning of it.
	untraceable := 0
	s.cloud.With(func(c *simulator.State) {
		for _, m := range c.Machines {
			unknown := (!m.Shown && s.nodeOf(m) != m.Hostname) || s.judge.isForgotten(m.ID)
			if unknown && !m.Live() && s.kube.Node(s.nodeOf(m)) != nil {
				untraceable++
			}
		}
	})
	record := s.record()
	return s.live() == servers && s.nodeCount() == servers+untraceable && s.tokens() == 0 &&
		strings.Contains(record, `"orders":{}`) && strings.Contains(record, `"releases":{}`)
}
