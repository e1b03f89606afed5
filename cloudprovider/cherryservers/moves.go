package cherryservers

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/options"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/rollout"
)

// bindTime is more than the scheduler takes to try waiting pods on a new node.
const bindTime = 30 * time.Second

// moves implements rollout.Cluster for one loop, on the core's snapshot.
type moves struct {
	ctx      context.Context //nolint:containedctx // It lasts for one loop.
	ca       *cacontext.AutoscalingContext
	replacer *replacer
	now      time.Time
	// deleting holds the nodes that the core is removing.
	deleting sets.Set[string]
	// ready holds the nodes that can take pods now, and soon those and the ones on their way.
	ready, soon map[string]bool
}

func newMoves(ctx context.Context, ca *cacontext.AutoscalingContext, r *replacer, view *capacity.View, deleting sets.Set[string], podsWait bool) *moves {
	m := &moves{ctx: ctx, ca: ca, replacer: r, now: time.Now(), deleting: deleting, ready: map[string]bool{}, soon: map[string]bool{}}
	for _, node := range r.buyer.nodes {
		if isUpcomingCopy(node) {
			m.soon[node.Name] = true
			continue
		}
		s := view.ServerOf(node)
		staying := s == nil || (!s.Replacement.Active() && !s.Phase.Leaving())
		if !staying || !isReadyToCore(node) || deleting.Has(node.Name) {
			continue
		}
		m.soon[node.Name] = true
		// The core may have placed waiting pods on a server that is on its way, but the scheduler gives them the first room that opens.
		if s == nil || !podsWait || m.now.Sub(s.SettledAt) > bindTime {
			m.ready[node.Name] = true
		}
	}
	return m
}

// isUpcomingCopy reports the copy of a template that stands for a server on its way.
func isUpcomingCopy(node *corev1.Node) bool {
	return node.Annotations[groupAnnotation] != ""
}

func (m *moves) IsDraining(s *capacity.Server) bool {
	return s.Node != nil && m.deleting.Has(s.Node.Name)
}

func (m *moves) Window(s *capacity.Server) lifecycle.Window {
	return windowOf(m.ca, s, m.now)
}

func (m *moves) Blocker(s *capacity.Server) string {
	if _, err := m.ca.ClusterSnapshot.GetNodeInfo(s.Node.Name); err != nil {
		return "the core does not see its node yet"
	}
	if failure := m.replacer.failedDrains[s.Node.Name]; m.now.Before(failure.until) {
		return failure.message
	}
	pods := m.podsOf(s)
	if blocker := m.replacer.rules.Blocker(s.Node, pods); blocker != "" {
		return blocker
	}
	// This also counts the drains that have begun in this loop.
	if allowed, _, blocking := m.ca.RemainingPdbTracker.CanRemovePods(pods); !allowed {
		return cannotEvict(blocking.Pod, blocking.Reason.String())
	}
	return ""
}

// podsOf returns the pods that must move from a server.
func (m *moves) podsOf(s *capacity.Server) (pods []*corev1.Pod) {
	if info, err := m.ca.ClusterSnapshot.GetNodeInfo(s.Node.Name); err == nil {
		for _, pod := range info.Pods() {
			if mustMove(pod.Pod) {
				pods = append(pods, pod.Pod)
			}
		}
	}
	return pods
}

func mustMove(pod *corev1.Pod) bool {
	return isWorkload(pod) && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func (m *moves) Fit(s *capacity.Server) rollout.Fit {
	switch {
	case m.try(func() bool { return m.move(s, m.ready) }):
		return rollout.FitsNow
	case len(m.soon) > len(m.ready) && m.try(func() bool { return m.move(s, m.soon) }):
		return rollout.FitsSoon
	}
	return rollout.FitsNowhere
}

func (m *moves) FitsSuccessors(s *capacity.Server) bool {
	return m.try(func() bool {
		successors := map[string]bool{}
		for _, successor := range s.Successors {
			successors[successor.Node.Name] = true
			for _, pod := range m.podsOf(successor) {
				_ = m.ca.ClusterSnapshot.UnschedulePod(pod.Namespace, pod.Name, successor.Node.Name) // A pod that stays only makes the answer no.
			}
		}
		return m.move(s, successors)
	})
}

// try asks a question whose changes to the snapshot are undone.
func (m *moves) try(question func() bool) bool {
	m.ca.ClusterSnapshot.Fork()
	defer m.ca.ClusterSnapshot.Revert()
	return question()
}

// reserve moves a server's pods in the snapshot for the rest of the loop, so that nothing else counts on their room.
// Its own successors come first.
func (m *moves) reserve(s *capacity.Server) {
	own := map[string]bool{}
	for _, successor := range s.Successors {
		if successor.Node != nil && m.ready[successor.Node.Name] {
			own[successor.Node.Name] = true
		}
	}
	if s.Node == nil {
		return
	}
	delete(m.ready, s.Node.Name)
	delete(m.soon, s.Node.Name)
	_ = (len(own) > 0 && m.move(s, own)) || m.move(s, m.ready) || m.move(s, m.soon)
}

// move places all of a server's pods on other nodes and takes its node out of the snapshot, or else reports false.
func (m *moves) move(s *capacity.Server, to map[string]bool) bool {
	snapshot := m.ca.ClusterSnapshot
	if s.LosesVolume {
		for _, pod := range m.podsOf(s) {
			if snapshot.UnschedulePod(pod.Namespace, pod.Name, s.Node.Name) != nil || snapshot.ForceAddPod(withoutClaims(pod), s.Node.Name) != nil {
				return false
			}
		}
	}
	simulation := simulator.NewRemovalSimulator(m.ca.ListerRegistry, snapshot, options.NodeDeleteOptions{}, rules.Rules{moveAll{}}, true)
	removed, _ := simulation.SimulateNodeRemoval(m.ctx, s.Node.Name, to, m.now, nil)
	return removed != nil
}

// withoutClaims frees a pod from a volume that is given up with its server. It still needs room, for when it has a new volume.
func withoutClaims(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	return pod
}

// moveAll is a drain rule that asks only where pods could go. Whether they may be evicted is for Blocker to say.
type moveAll struct{}

func (moveAll) Name() string { return "MoveAll" }

func (moveAll) Drainable(_ *drainability.DrainContext, pod *corev1.Pod, _ *framework.NodeInfo) drainability.Status {
	if mustMove(pod) {
		return drainability.NewDrainableStatus()
	}
	return drainability.NewSkipStatus()
}

func cannotEvict(pod *corev1.Pod, reason string) string {
	return "pod " + nodestate.PodName(pod) + " cannot be evicted (" + reason + ")"
}
