package cherryservers

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodes"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
	podutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/pool"
)

const (
	// An unneeded server goes when between windowOpens and windowCloses are left of its paid hour.
	// Any later, its delete could land in the next hour, which would then be paid for and not used.
	windowOpens  = 10 * time.Minute
	windowCloses = 45 * time.Second
	// leadTime lets the core's unneeded timer run out before the window opens.
	leadTime = 30 * time.Second
)

func (p *Provider) holds(pl *pool.Pool) bool {
	return ptr.Deref(pl.PaidHourHold, p.opts.PaidHourHold)
}

// paidLeft is the rest of a server's paid hour. It is false where there is no reason to wait for its end.
func (p *Provider) paidLeft(s *capacity.Server, now time.Time) (time.Duration, bool) {
	until := s.PaidUntil(now)
	return until.Sub(now), p.holds(s.Group.Pool.Pool) && !until.IsZero()
}

// mayScaleDown is true only for a pool's Ready node that nothing keeps. The fleet alone decides about one that is not Ready.
func mayScaleDown(s *capacity.Server) bool {
	return s != nil && s.Group != nil && s.Drainable && !s.Group.Pool.Paused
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
		if !mayScaleDown(s) {
			return true
		}
		left, held := c.provider.paidLeft(s, now)
		held = held && left > windowOpens+leadTime+c.provider.options(s.Group.Pool.Pool, ca.NodeGroupDefaults).ScaleDownUnneededTime
		if held && now.Sub(node.CreationTimestamp.Time) > leadTime && isEmpty(ca, node) {
			c.provider.announceHold(s, now)
		}
		return held
	}), nil
}

func (candidates) GetPodDestinationCandidates(_ *cacontext.AutoscalingContext, all []*corev1.Node) ([]*corev1.Node, caerrors.AutoscalerError) {
	return all, nil
}

func (candidates) CleanUp() {}

func isEmpty(ca *cacontext.AutoscalingContext, node *corev1.Node) bool {
	info, err := ca.ClusterSnapshot.GetNodeInfo(node.Name)
	return err == nil && !slices.ContainsFunc(info.Pods(), func(p *framework.PodInfo) bool {
		return !podutil.IsDaemonSetPod(p.Pod) && !podutil.IsMirrorPod(p.Pod)
	})
}

func (p *Provider) announceHold(s *capacity.Server, now time.Time) {
	p.fleet.Announce(s.ProviderID, fleet.Event{
		Subject: fleet.Subject{Pool: s.Pool, Server: s.ID, Order: s.Order}, Reason: fleet.EventHeld,
		Message: fmt.Sprintf("Node %s is not needed, and stays schedulable for the hour that is paid until %s", s.Node.Name, s.PaidUntil(now).UTC().Format("15:04 MST")),
	})
}

// finalCut has the last word before a drain: the paid hour, and the pool's minimum, which the core knows only by group.
type finalCut struct {
	nodes.ScaleDownSetProcessor
	provider *Provider
}

func (f finalCut) FilterUnremovableNodes(ctx context.Context, ca *cacontext.AutoscalingContext, sd *nodes.ScaleDownContext,
	proposed []simulator.NodeToBeRemoved,
) ([]simulator.NodeToBeRemoved, []simulator.UnremovableNode) {
	proposed, staying := f.ScaleDownSetProcessor.FilterUnremovableNodes(ctx, ca, sd, proposed)
	view, now := f.provider.fleet.View(), time.Now()
	taken := map[string]int{}
	empty, drained := sd.ActuationStatus.DeletionsInProgress()
	for _, name := range slices.Concat(empty, drained) {
		var node corev1.Node
		node.Name = name
		if s := view.ServerOf(&node); s != nil && s.Group != nil {
			taken[s.Pool]++
		}
	}

	var going []simulator.NodeToBeRemoved
	for _, candidate := range proposed {
		s := view.ServerOf(candidate.Node)
		if reason := f.objection(view, s, taken, now); reason != simulator.NoReason {
			staying = append(staying, simulator.UnremovableNode{Node: candidate.Node, Reason: reason})
			continue
		}
		taken[s.Pool]++
		going = append(going, candidate)
	}
	return going, staying
}

func (f finalCut) objection(view *capacity.View, s *capacity.Server, taken map[string]int, now time.Time) simulator.UnremovableReason {
	// In an outage the delete would fail, and the drain would have been for nothing.
	if !mayScaleDown(s) || view.Unreachable {
		return simulator.NotAutoscaled
	}
	if left, held := f.provider.paidLeft(s, now); held && (left > windowOpens || left < windowCloses) {
		f.provider.announceHold(s, now)
		return simulator.NotUnneededLongEnough
	}
	if taken[s.Pool] >= s.Group.Pool.Surplus {
		return simulator.NodeGroupMinSizeReached
	}
	return simulator.NoReason
}
