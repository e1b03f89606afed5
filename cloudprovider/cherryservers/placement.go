package cherryservers

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/clustersnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/scheduling"
	podutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/rollout"
	"cherry-autoscaler/internal/volumes"
)

const (
	// bindTime is more than the scheduler takes to try waiting pods on a new node.
	bindTime = 30 * time.Second
	// maxOthers bounds the replacements that are played to their end for each server that might begin.
	maxOthers = 10
)

// placement implements rollout.Cluster for one loop, on the core's snapshot.
type placement struct {
	ctx      context.Context //nolint:containedctx // It lasts for one loop.
	ca       *cacontext.AutoscalingContext
	replacer *replacer
	now      time.Time
	// deleting holds the nodes that the core is removing.
	deleting sets.Set[string]
	// rooms is worked out on first use, since a loop in which all servers are held up needs none of it.
	rooms func() *rooms
}

// rooms says which nodes may take the pods of a server that is replaced.
type rooms struct {
	// ready holds the nodes that can take pods now, and soon those and the ones on their way.
	ready, soon map[string]bool
	// claimed holds, by node, the server that it is kept for. unclaimed holds the nodes on their way that are not, by group.
	claimed   map[string]int
	unclaimed map[string][]string
}

func newPlacement(ctx context.Context, ca *cacontext.AutoscalingContext, r *replacer, deleting sets.Set[string], podsWait bool) *placement {
	m := &placement{ctx: ctx, ca: ca, replacer: r, now: time.Now(), deleting: deleting}
	m.rooms = sync.OnceValue(func() *rooms { return m.findRooms(podsWait) })
	return m
}

func (m *placement) findRooms(podsWait bool) *rooms {
	found := &rooms{ready: map[string]bool{}, soon: map[string]bool{}, claimed: map[string]int{}, unclaimed: map[string][]string{}}
	for _, node := range m.replacer.buyer.nodes {
		if isUpcomingCopy(node) {
			found.soon[node.Name] = true
			group := node.Annotations[groupAnnotation]
			found.unclaimed[group] = append(found.unclaimed[group], node.Name)
			continue
		}
		s := m.replacer.view.ServerOf(node)
		staying := s == nil || (!s.Replacement.Active() && !s.Phase.Leaving() && !m.replacer.provider.dryRun.hasLeft(s))
		if !staying || !isReadyToCore(node) || m.deleting.Has(node.Name) {
			continue
		}
		found.soon[node.Name] = true
		if s != nil && s.Replaces != nil {
			found.claimed[node.Name] = s.Replaces.ID
		}
		// The core may have placed waiting pods on a server that is on its way, but the scheduler gives them the first room that opens.
		if s == nil || !podsWait || m.now.Sub(s.SettledAt) > bindTime {
			found.ready[node.Name] = true
		}
	}
	return found
}

// isUpcomingCopy reports the copy of a template that stands for a server on its way.
func isUpcomingCopy(node *corev1.Node) bool {
	return node.Annotations[groupAnnotation] != ""
}

func (m *placement) IsDraining(s *capacity.Server) bool {
	return s.Node != nil && m.deleting.Has(s.Node.Name)
}

func (m *placement) Window(s *capacity.Server) lifecycle.Window {
	return windowOf(m.ca, s, m.now)
}

// isInSnapshot is false too for a server whose drain has begun, and whose pods have been placed elsewhere.
func (m *placement) isInSnapshot(s *capacity.Server) bool {
	if s.Node == nil {
		return false
	}
	_, err := m.ca.ClusterSnapshot.GetNodeInfo(s.Node.Name)
	return err == nil
}

func (m *placement) Blocker(s *capacity.Server) string {
	if !m.isInSnapshot(s) {
		return "the core does not see its node yet"
	}
	if failure := m.replacer.drains.blocker(s.Node.Name, m.now); failure != "" {
		return failure
	}
	pods := m.podsOf(s)
	if blocker, reason := m.replacer.rules.find(s.Node, pods); blocker != "" {
		return blocker + remedies[reason]
	}
	// This also counts the drains that have begun in this loop.
	if allowed, _, blocking := m.ca.RemainingPdbTracker.CanRemovePods(pods); !allowed {
		return cannotEvict(blocking.Pod, blocking.Reason.String())
	}
	return ""
}

// podsOf returns the pods that must move from a server. They are sorted, so that each loop names the same one as the blocker.
func (m *placement) podsOf(s *capacity.Server) (pods []*corev1.Pod) {
	if info, err := m.ca.ClusterSnapshot.GetNodeInfo(s.Node.Name); err == nil {
		for _, pod := range info.Pods() {
			if mustMove(pod.Pod) {
				pods = append(pods, pod.Pod)
			}
		}
	}
	slices.SortFunc(pods, nodestate.ComparePods)
	return pods
}

func mustMove(pod *corev1.Pod) bool {
	return isWorkload(pod) && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func (m *placement) Fit(s *capacity.Server) rollout.Fit {
	rooms := m.rooms()
	switch {
	case m.try(func() bool { return m.move(s, rooms.ready) }):
		return rollout.FitsNow
	case len(rooms.soon) > len(rooms.ready) && m.try(func() bool { return m.move(s, rooms.soon) }), m.fitsAfterOthers(s):
		return rollout.FitsSoon
	}
	return rollout.FitsNowhere
}

// fitsAfterOthers reports pods that will fit the room which is left on other servers' successors, once those have their own pods.
// A server that a person has named does not wait for that.
func (m *placement) fitsAfterOthers(s *capacity.Server) bool {
	others := m.replacer.underWay
	if s.Replacement.Active() || s.Request.Named || len(others) == 0 || len(others) > maxOthers {
		return false
	}
	soon := m.rooms().soon
	return m.try(func() bool {
		for _, other := range others {
			if m.isInSnapshot(other) && !m.move(other, soon) {
				return false
			}
		}
		return m.moveTo(s, func(node string) bool { return soon[node] })
	})
}

func (m *placement) FitsSuccessors(s *capacity.Server) bool {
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
func (m *placement) try(question func() bool) bool {
	m.ca.ClusterSnapshot.Fork()
	defer m.ca.ClusterSnapshot.Revert()
	return question()
}

// claim keeps an empty node on its way for each of a server's successors that has none yet, so that nothing else counts on it.
func (m *placement) claim(s *capacity.Server) {
	rooms := m.rooms()
	for _, successor := range s.Successors {
		if successor.Group == nil || (successor.Node != nil && rooms.soon[successor.Node.Name]) {
			continue
		}
		names := rooms.unclaimed[successor.Group.ID]
		for found := false; !found && len(names) > 0; names = names[1:] {
			info, err := m.ca.ClusterSnapshot.GetNodeInfo(names[0])
			found = err == nil && hasNoWorkload(info)
			if found {
				rooms.claimed[names[0]] = s.ID
			}
		}
		rooms.unclaimed[successor.Group.ID] = names
	}
}

// evacuate moves a server's pods in the snapshot for the rest of the loop, so that nothing else counts on their room.
// Its own successors come first. It reports whether they all found room.
func (m *placement) evacuate(s *capacity.Server) bool {
	rooms := m.rooms()
	delete(rooms.ready, s.Node.Name)
	delete(rooms.soon, s.Node.Name)
	own := map[string]bool{}
	for _, successor := range s.Successors {
		if successor.Node != nil && rooms.ready[successor.Node.Name] {
			own[successor.Node.Name] = true
		}
	}
	for _, to := range []map[string]bool{own, rooms.ready, rooms.soon} {
		m.ca.ClusterSnapshot.Fork()
		if m.move(s, to) && m.ca.ClusterSnapshot.Commit() == nil {
			return true
		}
		m.ca.ClusterSnapshot.Revert()
	}
	return false
}

// move is moveTo for those of some nodes that are not kept for another server.
func (m *placement) move(s *capacity.Server, to map[string]bool) bool {
	claimed := m.rooms().claimed
	return m.moveTo(s, func(node string) bool { return to[node] && cmp.Or(claimed[node], s.ID) == s.ID })
}

// moveTo takes a server's node out of the snapshot, and reports whether all of its pods then find room on some nodes.
//
// The core's own simulation leaves an empty node in its place. That would keep pods with a hard spread over hosts from ever
// moving to one successor, though they do so as soon as the old Node is deleted.
func (m *placement) moveTo(s *capacity.Server, accepts func(node string) bool) bool {
	pods, err := m.takeOut(s)
	if err != nil {
		return false
	}
	result, err := scheduling.NewHintingSimulator().TrySchedulePods(m.ctx, m.ca.ClusterSnapshot, pods, true, clustersnapshot.SchedulingOptions{
		IsNodeAcceptable: func(info *framework.NodeInfo) bool { return accepts(info.Node().Name) },
	})
	return err == nil && len(result.Statuses) == len(pods)
}

// takeOut removes a server's node from the snapshot, and returns its pods as they would be made again.
func (m *placement) takeOut(s *capacity.Server) ([]*corev1.Pod, error) {
	pods := podutil.ClearPodNodeNames(m.podsOf(s))
	for i, pod := range pods {
		if err := m.ca.ClusterSnapshot.UnschedulePod(pod.Namespace, pod.Name, s.Node.Name); err != nil {
			return nil, err
		}
		if s.Volume != "" && s.Request.Named {
			pods[i] = m.withoutLocalClaims(pod, s.Node)
		}
	}
	return pods, m.ca.ClusterSnapshot.RemoveNodeInfo(m.ctx, s.Node.Name)
}

// withoutLocalClaims frees a pod from the volumes that are given up with its server. It still needs room, for when it has new ones.
func (m *placement) withoutLocalClaims(pod *corev1.Pod, node *corev1.Node) *corev1.Pod {
	rooms := m.rooms()
	nodes := make([]volumes.Node, len(m.replacer.buyer.nodes))
	for i, other := range m.replacer.buyer.nodes {
		nodes[i] = volumes.Node{Node: other, Staying: rooms.ready[other.Name] && other.Name != node.Name}
	}
	pod = pod.DeepCopy()
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		bound := m.replacer.boundVolume(pod, &v)
		return bound != nil && volumes.Pinned([]*corev1.PersistentVolume{bound}, nodes)[node.Name] != ""
	})
	return pod
}

// boundVolume finds the PersistentVolume behind one of a pod's volumes, or returns nil.
func (r *replacer) boundVolume(pod *corev1.Pod, volume *corev1.Volume) *corev1.PersistentVolume {
	name := pod.Name + "-" + volume.Name // That is the claim of an ephemeral volume.
	if volume.PersistentVolumeClaim != nil {
		name = volume.PersistentVolumeClaim.ClaimName
	} else if volume.Ephemeral == nil {
		return nil
	}
	claim, err := r.claims.PersistentVolumeClaims(pod.Namespace).Get(name)
	if err != nil {
		return nil
	}
	bound, _ := r.volumes.Get(claim.Spec.VolumeName) // It is nil if there is none.
	return bound
}
