package scenario

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubetesting "k8s.io/client-go/testing"

	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

// This file holds what can go wrong in a simulated history.

const csiTaint, agentTaint = "ebs.csi.aws.com/agent-not-ready", "example.com/agent"

// slowStarts are ways in which a node differs from its template, and can take its pods all the same.
var slowStarts = map[string]func(*world, *corev1.Node){
	"at once":           func(*world, *corev1.Node) {},
	"Cilium's taint":    liftedAfter(ciliumTaint, 10*time.Second),
	"a slow CSI driver": liftedAfter(csiTaint, 4*time.Minute),
	"an unknown taint":  liftedAfter(agentTaint, 2*time.Minute),
	"NotReady at first": func(w *world, node *corev1.Node) {
		setReady(corev1.ConditionFalse)(node)
		w.later(time.Minute, setReady(corev1.ConditionTrue))(node)
	},
	"late extras": func(w *world, node *corev1.Node) {
		withLabel("example.com/serial", node.Name)(node)
		withResource("hugepages-2Mi", "1Gi")(node)
		node.Status.DeclaredFeatures = []string{"RestartAllContainersOnContainerExits"}
		w.later(30*time.Second, withLabel("feature.node.kubernetes.io/avx", "true"))(node)
		w.later(2*time.Minute, withResource("example.com/fpga", "1"))(node)
	},
}

func liftedAfter(key string, after time.Duration) func(*world, *corev1.Node) {
	return func(w *world, node *corev1.Node) {
		withTaint(key)(node)
		w.later(after, withoutTaint(key))(node)
	}
}

// trap is a reason for which no server of pool c helps the pod that it is bought for.
type trap struct {
	node func(*world, *corev1.Node)
	pod  []podOption
}

func always(change func(*corev1.Node)) func(*world, *corev1.Node) {
	return func(_ *world, node *corev1.Node) { change(node) }
}

var unchanged = always(func(*corev1.Node) {})

var traps = map[string]trap{
	"a lasting taint":        {node: always(withTaint("example.com/dedicated"))},
	"an overwritten label":   {node: always(withLabel("team", "another"))},
	"fewer CPUs":             {node: always(withResource(corev1.ResourceCPU, "4"))},
	"a label that none gets": {node: unchanged, pod: []podOption{templateOnly}},
	"the scheduler refuses":  {node: unchanged},
	"a large static pod": {node: func(w *world, node *corev1.Node) {
		spec := podSpec("3")
		spec.NodeName = node.Name
		w.createPod(metav1.ObjectMeta{Name: "daemon-" + node.Name, Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/daemonset-pod": "true"}}, spec)
	}},
	"nodes die young": {node: func(w *world, node *corev1.Node) {
		name := node.Name
		time.AfterFunc(2*time.Minute, func() { w.cutOff(name, true) })
	}},
}

// events are the things that happen at one moment. Every other kind of event begins a spell of faults.
var events = map[string]func(s *simulation, amount int){
	"demand":     func(s *simulation, n int) { s.scale("web", max(0, n-4)) },
	"trap":       func(s *simulation, _ int) { s.scale("trapped", 1) },
	"wait":       func(s *simulation, n int) { s.pass(time.Duration(3*n) * time.Minute) },
	"crash":      func(s *simulation, _ int) { s.process.Load().kill() },
	"crash soon": func(s *simulation, n int) { s.fuse.Store(int64(1 + n)) },
	"new leader": func(s *simulation, _ int) { // The old one goes on until it finds out.
		s.judge.noteTakeOver()
		s.process.Store(s.start())
	},
	"late pod": func(s *simulation, _ int) { s.latePod.Store(true) },
	"stock": func(s *simulation, n int) {
		s.cloud.With(func(c *simulator.State) { c.Plans[n%2].Stock[simulator.Lithuania] = n % 3 })
	},
	"retag": func(s *simulation, n int) {
		s.cloud.With(func(c *simulator.State) { c.Machines[2].Tags = map[string]string{"team": fmt.Sprint(n)} })
	},
	"reclaim": func(s *simulation, n int) {
		s.victim(n, func(c *simulator.State, m *simulator.Machine) {
			if m.Spot {
				c.TakeBack(m)
			}
		})
	},
	"portal delete":      func(s *simulation, n int) { s.victim(n, (*simulator.State).Remove) },
	"twin":               func(s *simulation, _ int) { s.twinServer("a") },
	"backup":             (*simulation).backUp,
	"restore":            (*simulation).restoreEtcd,
	"control plane down": (*simulation).takeControlPlaneDown,
	"missing node":       (*simulation).dropNodeBriefly,
	"deleted node":       func(s *simulation, n int) { s.onNode(n, func(node string) { s.dropNode(node) }) },
	"partition":          func(s *simulation, n int) { s.onNode(n, func(node string) { s.partition(node, n) }) },
	"wide partition": func(s *simulation, n int) {
		for i := range 4 {
			s.onNode(i, func(node string) { s.partition(node, n) })
		}
	},
	"cordon": (*simulation).cordonNode,
	"volume": func(s *simulation, n int) {
		s.onNode(n, func(node string) { s.undo = append(s.undo, s.localVolume(node)) })
	},
	"stranger": (*simulation).addStranger,
	"budget": func(s *simulation, n int) {
		s.kube.RefuseEviction("web", true)
		s.endAfter(time.Duration(n)*time.Minute, func() { s.kube.RefuseEviction("web", false) })
	},
	"pool edit": (*simulation).editPool,
	"request":   (*simulation).request,
	"upgrade":   (*simulation).upgrade,
	"hang":      (*simulation).hang,
	"pause": func(s *simulation, n int) {
		name := s.history.Pools[n%2].Name
		s.judge.excuse(time.Duration(2*n) * time.Minute)
		s.annotate(name, ours+"paused", "true")
		s.pass(time.Duration(2*n) * time.Minute)
		s.annotate(name, ours+"paused", "false")
	},
}

// endAfter ends an event after a time, or when the history settles if that comes first.
func (s *simulation) endAfter(d time.Duration, end func()) {
	once := sync.OnceFunc(end)
	time.AfterFunc(d, once)
	s.undo = append(s.undo, once)
}

// victim runs a change on one of the servers that the autoscaler ordered, if there is one.
func (s *simulation) victim(n int, change func(*simulator.State, *simulator.Machine)) {
	s.cloud.With(func(c *simulator.State) {
		if ours := slices.DeleteFunc(c.Live(), func(m *simulator.Machine) bool { return !isOrdered(m) }); len(ours) > 0 {
			s.note(fmt.Sprint("  on ", ours[n%len(ours)].ID))
			change(c, ours[n%len(ours)])
		}
	})
}

// onNode runs a change on a victim's node, if it has one that is not on its way out.
func (s *simulation) onNode(n int, change func(node string)) {
	var node *corev1.Node
	s.victim(n, func(_ *simulator.State, m *simulator.Machine) { node = s.kube.Node(s.nodeOf(m)) })
	if node != nil && !node.Spec.Unschedulable && time.Since(node.CreationTimestamp.Time) > time.Minute {
		change(node.Name)
	}
}

func (s *simulation) partition(node string, n int) {
	s.cutOff(node, true)
	s.endAfter(time.Duration(n*n)*20*time.Second, func() { s.cutOff(node, false) })
}

func (s *simulation) cordonNode(n int) {
	s.onNode(n, func(node string) {
		s.cordon(node, true)
		s.undo = append(s.undo, func() { s.cordon(node, false) })
	})
}

func (s *simulation) dropNodeBriefly(n int) {
	s.onNode(n, func(node string) {
		restore := s.dropNode(node)
		s.endAfter(time.Duration(4*n)*time.Second, func() {
			s.cloud.With(func(c *simulator.State) {
				if slices.ContainsFunc(c.Live(), func(m *simulator.Machine) bool { return s.nodeOf(m) == node }) {
					restore()
				}
			})
		})
	})
}

// addStranger adds an idle node from elsewhere that has a server's private address.
func (s *simulation) addStranger(n int) {
	s.onNode(n, func(own string) {
		if s.history.Identity == "rke2 under another name" || s.kube.Node("stranger") != nil {
			return // Where an address is the only clue, nothing tells the two apart.
		}
		s.addNode("stranger", false, func(node *corev1.Node) {
			node.Status.Addresses = s.kube.Node(own).Status.Addresses
			node.Labels[pool.Label] = "elsewhere"
			withTaint("bystander")(node)
		})
		s.endAfter(30*time.Minute, func() { s.dropNode("stranger") })
	})
}

func (s *simulation) backUp(int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restore = s.kube.Backup()
}

// restoreEtcd takes the cluster back to its backup, and restarts all that talks to it.
func (s *simulation) restoreEtcd(int) {
	if s.restore == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.processes {
		p.kill()
	}
	s.restore()
	s.judge.noteTakeOver()
	for _, node := range s.kube.Nodes() {
		for _, key := range []string{ciliumTaint, csiTaint, agentTaint} {
			s.editNode(node.Name, withoutTaint(key)) // Its agent lifts it again.
		}
	}
	s.judge.noteFreshStart()
	s.cloud.With(func(c *simulator.State) { s.judge.forget(c.Machines) })
}

func (s *simulation) takeControlPlaneDown(n int) {
	length := time.Duration(2*n) * time.Minute
	s.judge.excuse(length)
	s.controlPlaneDown(true)
	time.Sleep(length)
	s.controlPlaneDown(false)
	s.judge.noteOutage(length)
	s.gate.Store(new(s.kubeFault))
}

func (s *simulation) beginSpell(kind string, amount int) {
	spell := 8 * time.Minute * time.Duration(1+amount) / 25
	switch kind {
	case "short listings", "false 404s":
		spell /= 4 // A server that listings hide for longer than an order takes to settle is beyond any client.
	case "spot storm", "failing offering":
		spell *= 10
	}
	s.judge.excuse(spell)
	s.lock.Lock()
	defer s.lock.Unlock()
	s.until[kind] = time.Now().Add(spell)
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

func (s *simulation) apiFault(c *simulator.State, call simulator.Call) simulator.Fault {
	if call.Route == simulator.DeleteServer && s.latePod.Load() {
		s.bindLatePod(c, call.ID)
	}
	write := call.Route == simulator.OrderServer || call.Route == simulator.DeleteServer || call.Route == simulator.TagServer || call.Route == simulator.RebootServer
	switch {
	case write && s.burn():
		return simulator.Fault{Lost: true, After: true}
	case write && s.strikes("lost replies", 0.6):
		return simulator.Fault{Lost: true, After: s.strikes("lost replies", 0.7)}
	case call.Route == simulator.DeleteServer && s.strikes("refused deletes", 1):
		return simulator.Fault{Status: http.StatusBadRequest}
	case call.Route == simulator.ListServers && s.strikes("short listings", 0.7):
		return simulator.Fault{Omit: []int{5, 1000}[call.At.Minute()%2]}
	}
	return s.anyRouteFault(c, call)
}

func (s *simulation) anyRouteFault(c *simulator.State, call simulator.Call) simulator.Fault {
	switch {
	case s.strikes("outage", 1):
		return simulator.Fault{Status: []int{503, 521, 401, 403}[call.At.Minute()%4]}
	case s.strikes("errors", 0.25):
		return simulator.Fault{Status: http.StatusInternalServerError, After: s.strikes("errors", 0.5)}
	case s.strikes("throttling", 0.3):
		// An order that got a 429 is waited for only a minute, so it is beyond a client if listings or tags lag for longer.
		shown := c.Quirks.ListLag == 0 && c.Quirks.TagLag == 0 && !s.strikes("short listings", 1)
		return simulator.Fault{Status: http.StatusTooManyRequests, After: shown && s.strikes("throttling", 0.3)}
	case s.strikes("false 404s", 1):
		s.judge.forget(c.Live())
		return falseNotFound(call)
	}
	return simulator.Fault{}
}

// bindLatePod puts a pod on a node whose delete is still queued behind the one that has just arrived.
func (s *simulation) bindLatePod(c *simulator.State, deleting int) {
	for _, m := range c.Live() {
		node := s.kube.Node(s.nodeOf(m))
		if m.ID != deleting && node != nil && node.Spec.Unschedulable && !m.CutOff && s.latePod.Swap(false) {
			name := fmt.Sprint("late-", m.ID)
			s.note("  " + name)
			s.bind(name, node.Name)
			time.AfterFunc(10*time.Minute, func() { s.deletePod(name) })
		}
	}
}

func (s *simulation) fate(m *simulator.Machine) simulator.Fate {
	if m.Spot && s.strikes("spot storm", 1) {
		m.Reclaim = time.Now().Add(7 * time.Minute)
	}
	switch {
	case m.Plan.Slug == "cheap" && s.strikes("failing offering", 1):
		return simulator.FailsToDeploy
	case s.strikes("bad deploys", 0.4):
		return []simulator.Fate{simulator.FailsToDeploy, simulator.NeverJoins, simulator.StaysPending}[m.ID%3]
	}
	return simulator.Joins
}
