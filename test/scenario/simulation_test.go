package scenario

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"
	kubetesting "k8s.io/client-go/testing"

	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

var seeds = flag.Int("seeds", 24, "How many random histories TestSimulation checks.")

const (
	// All plans have one shape, which makes the number of servers that the pods need exact.
	podCPU, podsPerServer = "2500m", 3
	// decisionLag is the longest time from the core's decision to its order reaching the API.
	decisionLag = 5 * time.Minute
	faultSpell  = 8 * time.Minute
)

// TestSimulation checks the three promises and all limits through random histories. The subtest's name is its seed.
func TestSimulation(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := histories.Example(seed)
			scenario(t, func(t *testing.T, w *world) {
				s := &simulation{world: w, history: h, dice: rand.New(rand.NewPCG(uint64(seed), 1)), lastCordoned: map[string]time.Time{}}
				defer func() {
					if t.Failed() {
						t.Logf("history: %+v\n%s\nrecord: %s", h, strings.Join(s.diary, "\n"), w.record())
					}
				}()
				s.setUp()
				s.live()
				s.settle()
			})
		})
	}
}

type simulation struct {
	*world
	history history
	process atomic.Pointer[process]
	// fuse is the number of steps with an effect until the process is killed, or 0.
	fuse atomic.Int64

	lock         sync.Mutex
	dice         *rand.Rand
	until        map[string]time.Time
	demand       []demandPoint
	lastCordoned map[string]time.Time
	diary        []string
}

type demandPoint struct {
	at   time.Time
	pods int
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
	s.tick, s.until = 5*time.Second, map[string]time.Time{}
	s.flags = append(s.flags, "--scan-interval=20s", "--max-node-provision-time=15m", fmt.Sprint("--paid-hour-hold=", s.history.Hold),
		"--scale-down-unneeded-time=1m", "--max-hourly-spend="+s.history.ClusterCap)
	s.adjust = func(m *simulator.Machine, node *corev1.Node) {
		identities[s.history.Identity](m, node)
		if m.Hostname == "master" {
			node.Labels[pool.ControlPlaneLabels[0]] = ""
		}
		if m.Created.Before(time.Now().Add(-time.Hour)) { // A bystander, which takes no pods.
			node.Spec.Taints = []corev1.Taint{{Key: "bystander", Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	s.onStep = s.watchCordons
	var cheap *simulator.Plan
	s.cloud.With(func(c *simulator.State) {
		cheap = simulator.NewPlan("cheap", 8, 32, "0.1016", 4, simulator.Lithuania, simulator.Amsterdam)
		dear := simulator.NewPlan("dear", 8, 32, "0.1332", 6, simulator.Lithuania, simulator.Amsterdam)
		cheap.SpotHourly, cheap.Deploy, dear.Deploy = decimal.RequireFromString("0.0812"), 3*time.Minute, 8*time.Minute
		c.Plans, c.Quirks, c.Fault, c.Fate, c.OnOrder = []*simulator.Plan{cheap, dear}, s.history.Quirks, s.apiFault, s.fate, func(m *simulator.Machine) { s.checkOrder(c, m) }
		c.OnDelete = func(m *simulator.Machine) {
			s.note(fmt.Sprint("deleted ", m.ID))
			s.machines.checkDelete(m)
		}
	})
	for _, p := range s.history.Pools {
		spec := fmt.Sprintf("minSize: %d, maxSize: %d, %s", p.Min, p.Max, p.Choice)
		if p.Cap != "" {
			spec += fmt.Sprintf(", maxHourlySpend: %q", p.Cap)
		}
		s.pool(p.Name, "{"+spec+"}")
	}
	s.pool("kept", "{maxSize: 0, plans: [cheap]}")
	for _, change := range []func(*simulator.Machine){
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
	gate := s.kubeFault
	s.gate.Store(&gate)
	s.process.Store(s.start())
	s.deploy("web", 0, podCPU)
	time.Sleep(time.Minute) // A first listing that is short cannot be told from a whole one.
}

// burn counts down to a crash, and reports that it has come.
func (s *simulation) burn() bool {
	if s.fuse.Load() <= 0 || s.fuse.Add(-1) != 0 {
		return false
	}
	s.note("killed")
	s.process.Load().kill()
	return true
}

func (s *simulation) kubeFault(action kubetesting.Action, _ bool) error {
	if verb := action.GetVerb(); verb == "get" || verb == "list" || action.GetResource().Resource == "events" {
		return nil
	}
	if s.burn() || s.strikes("kube errors", 0.2) {
		return errDead
	}
	return nil
}

func (s *simulation) apiFault(call simulator.Call) simulator.Fault {
	write := call.Route == simulator.OrderServer || call.Route == simulator.DeleteServer
	switch {
	case write && s.burn():
		return simulator.Fault{Lost: true, After: true}
	case s.strikes("outage", 1):
		return simulator.Fault{Status: []int{503, 521, 401, 403}[call.At.Minute()%4]}
	case write && s.strikes("lost replies", 0.6):
		return simulator.Fault{Lost: true, After: s.strikes("lost replies", 0.7)}
	case s.strikes("errors", 0.25):
		return simulator.Fault{Status: http.StatusInternalServerError, After: s.strikes("errors", 0.5)}
	case s.strikes("throttling", 0.3):
		return simulator.Fault{Status: http.StatusTooManyRequests, After: s.strikes("throttling", 0.3)}
	case call.Route == simulator.DeleteServer && s.strikes("refused deletes", 1):
		return simulator.Fault{Status: http.StatusBadRequest}
	case call.Route == simulator.ListServers && s.strikes("short listings", 0.7):
		return simulator.Fault{Omit: []int{5, 1000}[call.At.Minute()%2]}
	}
	return simulator.Fault{}
}

func (s *simulation) fate(m *simulator.Machine) simulator.Fate {
	if s.strikes("bad deploys", 0.4) {
		return []simulator.Fate{simulator.FailsToDeploy, simulator.NeverJoins, simulator.StaysPending}[m.ID%3]
	}
	return simulator.Joins
}

func (s *simulation) watchCordons() {
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, node := range s.kube.Nodes() {
		if node.Spec.Unschedulable {
			s.lastCordoned[node.Name] = time.Now()
		}
	}
}

func isOurs(m *simulator.Machine) bool {
	return m.Tags[pool.ClusterTag] == clusterName
}

// checkOrder runs as each order takes effect. It judges by the simulator's own facts alone.
func (s *simulation) checkOrder(c *simulator.State, ordered *simulator.Machine) {
	s.note(fmt.Sprint("ordered ", ordered.ID, " ", ordered.Tags, " fate ", ordered.Fate))
	s.lock.Lock()
	defer s.lock.Unlock()
	sizes, spend, useful, needed := map[string]int{}, map[string]decimal.Decimal{}, map[string]int{}, 0
	for _, m := range c.Live() {
		if !isOurs(m) {
			continue
		}
		name := m.Tags[pool.PoolTag]
		if sizes[name]++; !m.Prepaid {
			spend[name], spend[""] = spend[name].Add(m.Price()), spend[""].Add(m.Price())
		}
		if name != "kept" && (m == ordered || m.Fate == simulator.Joins) && m.Reclaim.IsZero() && time.Since(s.lastCordoned[s.nodeOf(m)]) > decisionLag {
			useful[name]++
			useful[""]++
		}
	}
	overCap := func(name, limit string) {
		if limit != "" && spend[name].GreaterThan(decimal.RequireFromString(limit)) {
			s.t.Errorf("promise broken: order %d takes the spend of %q to %s, over its cap of %s", ordered.ID, name, spend[name], limit)
		}
	}
	overCap("", s.history.ClusterCap)
	forMinimum := false
	for _, p := range s.history.Pools {
		if overCap(p.Name, p.Cap); sizes[p.Name] > p.Max {
			s.t.Errorf("promise broken: order %d takes pool %s over its maximum", ordered.ID, p.Name)
		}
		needed += p.Min
		forMinimum = forMinimum || (p.Name == ordered.Tags[pool.PoolTag] && useful[p.Name] <= p.Min)
	}
	peak := 0
	for i, d := range s.demand {
		if i == len(s.demand)-1 || time.Since(s.demand[i+1].at) < decisionLag {
			peak = max(peak, d.pods)
		}
	}
	if needed += (peak + podsPerServer - 1) / podsPerServer; useful[""] > needed && !forMinimum {
		s.t.Errorf("promise broken: bought twice: with order %d there are %d good servers, and %d are needed", ordered.ID, useful[""], needed)
	}
}

func (s *simulation) setDemand(pods int) {
	s.lock.Lock()
	s.demand = append(s.demand, demandPoint{time.Now(), pods})
	s.lock.Unlock()
	s.scale("web", pods)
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

// victim runs a change on one of the servers that the autoscaler ordered, if there is one.
func (s *simulation) victim(n int, change func(*simulator.State, *simulator.Machine)) {
	s.cloud.With(func(c *simulator.State) {
		if ours := slices.DeleteFunc(c.Live(), func(m *simulator.Machine) bool { return m.Tags[pool.OrderTag] == "" }); len(ours) > 0 {
			s.note(fmt.Sprint("  on ", ours[n%len(ours)].ID))
			change(c, ours[n%len(ours)])
		}
	})
}

func (s *simulation) live() {
	for _, e := range s.history.Steps {
		s.pass(e.After)
		s.note(fmt.Sprint(e.Kind, " ", e.Amount))
		s.apply(e)
	}
}

func (s *simulation) apply(e event) {
	switch e.Kind {
	case "demand":
		s.setDemand(max(0, e.Amount-4))
	case "crash":
		s.process.Load().kill()
	case "crash soon":
		s.fuse.Store(int64(1 + e.Amount))
	case "new leader": // The old one goes on until it finds out.
		s.process.Store(s.start())
	case "stock":
		s.cloud.With(func(c *simulator.State) { c.Plans[e.Amount%2].Stock[simulator.Lithuania] = e.Amount % 3 })
	case "reclaim":
		s.victim(e.Amount, func(c *simulator.State, m *simulator.Machine) {
			if m.Spot {
				c.TakeBack(m)
			}
		})
	case "portal delete":
		s.victim(e.Amount, (*simulator.State).Remove)
	case "retag":
		s.cloud.With(func(c *simulator.State) { c.Machines[2].Tags = map[string]string{"team": fmt.Sprint(e.Amount)} })
	case "missing node":
		s.victim(e.Amount, func(_ *simulator.State, m *simulator.Machine) {
			// The core may buy for a node that it has not seen for long, so the same node is not taken twice running.
			if node := s.kube.Node(s.nodeOf(m)); node != nil && time.Since(node.CreationTimestamp.Time) > time.Minute {
				restore := s.dropNode(node.Name)
				time.AfterFunc(time.Duration(4*e.Amount)*time.Second, func() {
					s.cloud.With(func(*simulator.State) {
						if m.Live() {
							restore()
						}
					})
				})
			}
		})
	default:
		s.lock.Lock()
		defer s.lock.Unlock()
		spell := faultSpell * time.Duration(1+e.Amount) / 25
		if e.Kind == "short listings" {
			spell /= 4 // A server that listings hide for longer than an order takes to settle is beyond any client.
		}
		s.until[e.Kind] = time.Now().Add(spell)
	}
}

// settle stops the faults, and checks that the pods get their servers and that nothing is left over afterwards.
func (s *simulation) settle() {
	s.note("settling")
	s.fuse.Store(0)
	s.lock.Lock()
	clear(s.until)
	s.lock.Unlock()
	s.cloud.With(func(c *simulator.State) {
		for _, plan := range c.Plans {
			plan.Stock[simulator.Lithuania], plan.Stock[simulator.Amsterdam], plan.SpotStock[simulator.Lithuania] = 50, 50, 50
		}
	})
	within := func(limit time.Duration, holds func() bool) bool {
		for end := time.Now().Add(limit); time.Now().Before(end); s.pass(time.Minute) {
			if holds() {
				return true
			}
		}
		return false
	}

	const pods = 3 * podsPerServer // Any pool's limits allow this many.
	s.setDemand(pods)
	if !within(3*time.Hour, func() bool { return s.running() == pods }) {
		s.t.Errorf("promise broken: never settled: %d of %d pods run; a: %s; b: %s", s.running(), pods, s.canBuy("a"), s.canBuy("b"))
	}
	s.setDemand(0)
	const bystanders = 4
	want := bystanders + s.history.Pools[0].Min + s.history.Pools[1].Min
	clean := func() bool {
		record, untraceable := s.record(), 0
		// Nothing ties a Node of another name to a server that came and went without the API ever showing it.
		s.cloud.With(func(c *simulator.State) {
			for _, m := range c.Machines {
				if !m.Shown && s.kube.Node(s.nodeOf(m)) != nil && s.nodeOf(m) != m.Hostname {
					untraceable++
				}
			}
		})
		return s.world.live() == want && s.nodeCount() == want+untraceable && s.tokens() == 0 &&
			strings.Contains(record, `"orders":{}`) && strings.Contains(record, `"releases":{}`)
	}
	if !within(3*time.Hour, clean) {
		s.t.Errorf("promise broken: leaked: %d servers and %d nodes, not %d, and %d tokens", s.world.live(), s.nodeCount(), want, s.tokens())
	}
}
