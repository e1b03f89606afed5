package cherryservers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodes"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/pool"
)

const (
	// leadTime lets the core's unneeded timer run out before the window opens.
	leadTime = 30 * time.Second
	// lastMoment is the least of its hour that a drained server must have left for its delete to land in that hour.
	lastMoment = 5 * time.Second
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
		if !isReadyToCore(node) {
			return false // Its time as unneeded is longer than an hour, and must not start again in each.
		}
		left, held := c.provider.paidLeft(s, now)
		left -= leadTime + c.provider.options(s.Group.Pool.Pool, ca.NodeGroupDefaults).ScaleDownUnneededTime
		// Most nodes are far from even the earliest window, which spares a look at their pods.
		held = held && (left > windowFor(graceLimit(ca)).opens || left > windowOf(ca, node, now).opens)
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
	return err == nil && !slices.ContainsFunc(info.Pods(), isWorkload)
}

// graceLimit is the most time that a drain grants a pod.
func graceLimit(ca *cacontext.AutoscalingContext) time.Duration {
	if ca.MaxGracefulTerminationSec <= 0 {
		return maxDrainTime
	}
	return time.Duration(ca.MaxGracefulTerminationSec) * time.Second
}

// windowOf is the window that leaves a node's slowest pod its time to stop.
func windowOf(ca *cacontext.AutoscalingContext, node *corev1.Node, now time.Time) window {
	var slowest time.Duration
	if info, err := ca.ClusterSnapshot.GetNodeInfo(node.Name); err == nil {
		for _, pod := range info.Pods() {
			if isWorkload(pod) {
				slowest = max(slowest, stopTime(pod.Pod, graceLimit(ca), now))
			}
		}
	}
	return windowFor(slowest)
}

// drainedTooLate reports a drain that has run into a new paid hour. The server then stays for that hour.
func (p *Provider) drainedTooLate(s *capacity.Server, now time.Time) bool {
	if s.Group == nil || s.Node == nil {
		return false
	}
	began, _ := taints.GetToBeDeletedTime(s.Node) // A node with no readable taint is not being drained.
	_, held := p.paidLeft(s, now)
	return held && began != nil && s.PaidUntil(*began).Sub(now) < lastMoment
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
		if reason := f.objection(ca, view, s, taken, now); reason != simulator.NoReason {
			staying = append(staying, simulator.UnremovableNode{Node: candidate.Node, Reason: reason})
			continue
		}
		taken[s.Pool]++
		going = append(going, candidate)
	}
	return going, staying
}

func (f finalCut) objection(ca *cacontext.AutoscalingContext, view *capacity.View, s *capacity.Server, taken map[string]int, now time.Time) simulator.UnremovableReason {
	// In an outage the delete would fail, and the drain would have been for nothing.
	if !mayScaleDown(s) || view.Unreachable {
		return simulator.NotAutoscaled
	}
	if left, held := f.provider.paidLeft(s, now); held && !windowOf(ca, s.Node, now).contains(left) {
		f.provider.announceHold(s, now)
		return simulator.NotUnneededLongEnough
	}
	if taken[s.Pool] >= s.Group.Pool.Surplus {
		return simulator.NodeGroupMinSizeReached
	}
	return simulator.NoReason
}
