package cherryservers

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodes"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/lifecycle"
)

// leadTime lets the core's unneeded timer run out before the window opens.
const leadTime = 30 * time.Second

// mayScaleDown is true only for a pool's Ready node that nothing keeps. The fleet alone decides about one that is not Ready,
// and the replacer about both servers of a replacement.
func mayScaleDown(s *capacity.Server) bool {
	return s != nil && s.Group != nil && s.Drainable && !s.Group.Pool.Paused && !s.Replacement.Active() && s.Replaces == nil
}

// candidates keeps a node out of scale-down until its window is near. A held node that the core thought
// unneeded would use up the room above the pool's minimum, and could take no pods from a node that is due.
type candidates struct {
	provider *Provider
}

func (c candidates) GetScaleDownCandidates(_ context.Context, ca *cacontext.AutoscalingContext, all []*corev1.Node) ([]*corev1.Node, caerrors.AutoscalerError) {
	view, now := c.provider.fleet.View(), time.Now()
	return slices.DeleteFunc(slices.Clone(all), func(node *corev1.Node) bool {
		s := view.ServerOf(node)
		if !mayScaleDown(s) || c.provider.dryRun.hasReplaced(s) {
			return true
		}
		if !isReadyToCore(node) {
			return false // Its time as unneeded is longer than an hour, and must not start again in each.
		}
		left, held := paidLeft(s, now)
		left -= leadTime + c.provider.options(s.Group.Pool.Spec, ca.NodeGroupDefaults).ScaleDownUnneededTime
		held = held && isBeforeWindow(ca, s, left, now)
		if held && now.Sub(node.CreationTimestamp.Time) > leadTime && s.Load.Empty() {
			c.provider.announceHold(s, now)
		}
		return held
	}), nil
}

// isBeforeWindow looks at a node's pods only where they make a difference, which for most nodes they do not.
func isBeforeWindow(ca *cacontext.AutoscalingContext, s *capacity.Server, left time.Duration, now time.Time) bool {
	switch {
	case left > lifecycle.WindowFor(graceLimit(ca)).Opens:
		return true
	case left <= lifecycle.WindowFor(0).Opens && s.Load.Used > 0:
		return false
	}
	return left > windowOf(ca, s, now).Opens
}

// GetPodDestinationCandidates moves no pod to either server of a replacement, or to one that a dry run takes as gone.
func (c candidates) GetPodDestinationCandidates(_ *cacontext.AutoscalingContext, all []*corev1.Node) ([]*corev1.Node, caerrors.AutoscalerError) {
	view := c.provider.fleet.View()
	if c.provider.dryRun == nil && !slices.ContainsFunc(view.Pools, func(p *capacity.Pool) bool { return p.Rollout.InProgress > 0 }) {
		return all, nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(node *corev1.Node) bool {
		s := view.ServerOf(node)
		return s != nil && (s.Replacement.Active() || s.Replaces != nil || c.provider.dryRun.hasLeft(s))
	}), nil
}

func (candidates) CleanUp() {}

func hasNoWorkload(info *framework.NodeInfo) bool {
	for _, pod := range info.GetPods() {
		if isWorkload(pod.GetPod()) {
			return false
		}
	}
	return true
}

func (p *Provider) announceHold(s *capacity.Server, now time.Time) {
	p.fleet.Announce(s.ProviderID, fleet.Event{
		Subject: fleet.SubjectOf(s), Reason: fleet.EventHeld,
		Message: fmt.Sprintf("Node %s is not needed, and stays schedulable for the hour that is paid until %s", s.Node.Name, s.PaidUntil(now).UTC().Format("15:04 MST")),
	})
}

// finalCut has the last word before a drain: the paid hour, headroom, and the pool's minimum, which the core knows only by group.
type finalCut struct {
	nodes.ScaleDownSetProcessor
	provider *Provider
	surveyor *surveyor
}

func (f finalCut) FilterUnremovableNodes(ctx context.Context, ca *cacontext.AutoscalingContext, sd *nodes.ScaleDownContext,
	proposed []simulator.NodeToBeRemoved,
) ([]simulator.NodeToBeRemoved, []simulator.UnremovableNode) {
	proposed, staying := f.ScaleDownSetProcessor.FilterUnremovableNodes(ctx, ca, sd, proposed)
	if len(proposed) == 0 {
		return nil, staying
	}
	view, now := f.provider.fleet.View(), time.Now()
	taken := f.alreadyGoing(view, sd)
	var going []simulator.NodeToBeRemoved
	for _, candidate := range proposed {
		s := view.ServerOf(candidate.Node)
		if s != nil && f.provider.dryRun.hasReleased(s) {
			f.provider.dryRun.releases(s)
			continue
		}
		if reason := f.objection(ca, view, s, taken, now); reason != simulator.NoReason {
			staying = append(staying, simulator.UnremovableNode{Node: candidate.Node, Reason: reason})
			continue
		}
		taken[s.Pool]++
		if !f.provider.dryRun.releases(s) {
			going = append(going, candidate)
		}
	}
	return going, staying
}

// alreadyGoing counts, by pool, the servers that are capacity now and will soon not be.
func (f finalCut) alreadyGoing(view *capacity.View, sd *nodes.ScaleDownContext) map[string]int {
	deleting, going := nodesBeingDeleted(sd.ActuationStatus), map[string]int{}
	for _, s := range view.Servers {
		if s.Group != nil && s.Node != nil && (deleting.Has(s.Node.Name) || s.Replacement.Active() || f.provider.dryRun.hasReleased(s)) {
			going[s.Pool]++
		}
	}
	return going
}

func (f finalCut) objection(ca *cacontext.AutoscalingContext, view *capacity.View, s *capacity.Server, taken map[string]int, now time.Time) simulator.UnremovableReason {
	// In an outage the delete would fail, and the drain would have been for nothing.
	if !mayScaleDown(s) || view.Unreachable {
		return simulator.NotAutoscaled
	}
	if left, held := paidLeft(s, now); held && !windowOf(ca, s, now).Contains(left) {
		f.provider.announceHold(s, now)
		return simulator.NotUnneededLongEnough
	}
	if taken[s.Pool] >= s.Group.Pool.Surplus {
		return simulator.NodeGroupMinSizeReached
	}
	if !f.surveyor.take(s) {
		return simulator.NotUnneededOtherReason
	}
	return simulator.NoReason
}
