package capacity

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/steering"
)

// matchTime lets a new node be matched to its server before it counts as a stranger.
const matchTime = 2 * time.Minute

// Steering is how a pool's pods are steered now. Why says why that is less than its setting.
type Steering struct {
	Mode v1alpha1.Steering
	Why  string
}

// Active reports whether the pool's nodes carry steering taints.
func (s Steering) Active() bool {
	return s.Mode == v1alpha1.SteeringMild || s.Mode == v1alpha1.SteeringStrong
}

func (s Steering) String() string {
	if s.Why == "" {
		return string(s.Mode)
	}
	return string(s.Mode) + ": " + s.Why
}

func (p *Pool) wantedSteering() Steering {
	switch {
	case p.Paused:
		return Steering{v1alpha1.SteeringNone, "the pool is paused"}
	case p.Deleting:
		return Steering{v1alpha1.SteeringNone, "the pool is being deleted"}
	}
	return Steering{Mode: cmp.Or(p.Steer, v1alpha1.SteeringNone)}
}

// ChooseSteering gives each pool's steering.
//
// The scheduler scales a node's taints by the most that any node has. Mild is mild only while every node that a pod could
// go to carries some. Beside a node with none it would outweigh the wish of replicas to be apart, and beside a user's own
// soft taint it would weaken that taint. So in both cases it stands down.
func (v *View) ChooseSteering(nodes []*corev1.Node, now time.Time) map[string]Steering {
	var forAll string
	byPool := map[string]string{}
	expecting := slices.ContainsFunc(v.Pools, func(p *Pool) bool { return p.Arriving > 0 })
	for _, node := range nodes {
		own := v.poolOf(node)
		if own == nil && expecting && now.Sub(node.CreationTimestamp.Time) < matchTime {
			continue
		}
		why := objectionToMild(node, own)
		if own != nil && own.isDedicated() {
			byPool[own.Name] = firstText(byPool[own.Name], why)
		} else if nodestate.IsOpen(node) {
			forAll = firstText(forAll, why)
		}
	}
	chosen := make(map[string]Steering, len(v.Pools))
	for _, p := range v.Pools {
		why := forAll
		if p.isDedicated() {
			why = byPool[p.Name]
		}
		chosen[p.Name] = p.wantedSteering()
		if chosen[p.Name].Mode == v1alpha1.SteeringMild && why != "" {
			chosen[p.Name] = Steering{v1alpha1.SteeringNone, why}
		}
	}
	return chosen
}

func objectionToMild(node *corev1.Node, own *Pool) string {
	switch {
	case nodestate.HasUsersSoftTaint(node):
		return "node " + node.Name + " has a PreferNoSchedule taint of its own, which steering would weaken; steering: Strong steers all the same"
	case own != nil && own.wantedSteering().Mode == v1alpha1.SteeringMild:
		return ""
	}
	return "node " + node.Name + " takes any pod and is not steered alike, so replicas could land together on it; steering: Strong steers all the same"
}

// firstText keeps a message the same from one look to the next, whatever the order of the nodes.
func firstText(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return min(a, b)
}

func (v *View) poolOf(node *corev1.Node) *Pool {
	if s := v.ServerOf(node); s != nil {
		return v.pools[s.Pool]
	}
	return nil
}

// isDedicated reports a pool whose nodes take only the pods that are meant for them.
func (p *Pool) isDedicated() bool {
	return slices.ContainsFunc(p.Taints, func(t v1alpha1.Taint) bool {
		return t.Effect != string(corev1.TaintEffectPreferNoSchedule) && !p.IsStartupTaint(t.Key)
	})
}

// SteeringChange is a node with the number of steering taints that it should have.
type SteeringChange struct {
	Node   *corev1.Node
	Taints int
}

// PlanSteering lists the nodes whose taints must change, those that pods should avoid most first.
func (v *View) PlanSteering(nodes []*corev1.Node, chosen map[string]Steering, now time.Time) []SteeringChange {
	var changes []SteeringChange
	members, facts := map[string][]*corev1.Node{}, map[string][]steering.Node{}
	for _, node := range nodes {
		s, has := v.ServerOf(node), nodestate.SteeringTaints(node)
		switch {
		case s == nil && nodestate.SteeredBy(node) != v.Cluster:
			// The node may be another autoscaler's.
		case s == nil || !chosen[s.Pool].Active():
			if has > 0 {
				changes = append(changes, SteeringChange{Node: node})
			}
		case nodestate.IsReady(node) && !s.Phase.Leaving() && !nodestate.IsGated(node) && !nodestate.IsDraining(node):
			members[s.Pool] = append(members[s.Pool], node)
			facts[s.Pool] = append(facts[s.Pool], s.steeringFacts(has, now))
		}
	}
	for name, inPool := range facts {
		for i, wanted := range steering.Taints(chosen[name].Mode, inPool) {
			if wanted != inPool[i].Taints {
				changes = append(changes, SteeringChange{members[name][i], wanted})
			}
		}
	}
	slices.SortFunc(changes, func(a, b SteeringChange) int { return cmp.Or(b.Taints-a.Taints, cmp.Compare(a.Node.Name, b.Node.Name)) })
	return changes
}

func (s *Server) steeringFacts(taints int, now time.Time) steering.Node {
	return steering.Node{
		Created: s.Created, PaidLeft: max(0, s.PaidUntil(now).Sub(now)), Used: s.Load.Used, Empty: s.Load.Used == 0, Prepaid: s.Protection != "",
		Stale: s.Replace != "" && s.Progress.Stage != v1alpha1.StageSkipped, Taints: taints,
	}
}
