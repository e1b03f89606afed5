package cherryservers

import (
	"slices"
	"time"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"
)

// lastMoment is the least of its hour that a drained server must have left for its delete to land in that hour.
const lastMoment = 5 * time.Second

// The late window is short. It needs loops at most lateScan apart, and a pool whose deletes all fit it under the rate limit.
const (
	lateScan = 30 * time.Second
	lateSize = 500
)

// paidLeft is the rest of a server's paid hour. It is false where there is no reason to wait for its end.
func paidLeft(s *capacity.Server, now time.Time) (time.Duration, bool) {
	until := s.PaidUntil(now)
	return until.Sub(now), s.Group.Pool.Hold && !until.IsZero()
}

// graceLimit is the most time that a drain grants a pod.
func graceLimit(ca *cacontext.AutoscalingContext) time.Duration {
	if ca.MaxGracefulTerminationSec <= 0 {
		return lifecycle.MaxDrainTime
	}
	return time.Duration(ca.MaxGracefulTerminationSec) * time.Second
}

// windowOf is the window that leaves a server's slowest pod its time to stop.
func windowOf(ca *cacontext.AutoscalingContext, s *capacity.Server, now time.Time) lifecycle.Window {
	if s.Node == nil || s.Group == nil {
		return lifecycle.WindowFor(0)
	}
	info, err := ca.ClusterSnapshot.GetNodeInfo(s.Node.Name)
	if err != nil {
		return lifecycle.WindowFor(0)
	}
	if p := s.Group.Pool; p.Steering.Active() && ca.ScanInterval <= lateScan && p.Size <= lateSize && hasNoWorkload(info) {
		return lifecycle.LateWindow
	}
	var slowest time.Duration
	for _, pod := range info.GetPods() {
		if isWorkload(pod.GetPod()) {
			slowest = max(slowest, stopTime(pod.GetPod(), graceLimit(ca), now))
		}
	}
	return lifecycle.WindowFor(slowest)
}

// leavesAt is when an empty server would go, if nothing but time kept it.
func (p *Provider) leavesAt(ca *cacontext.AutoscalingContext, s *capacity.Server, emptySince, now time.Time) time.Time {
	unneeded := emptySince.Add(p.options(s.Group.Pool.Spec, ca.NodeGroupDefaults).ScaleDownUnneededTime)
	if _, held := paidLeft(s, now); !held {
		return unneeded
	}
	window := windowOf(ca, s, now)
	hourEnds := s.PaidUntil(slices.MaxFunc([]time.Time{now, unneeded}, time.Time.Compare).Add(window.Closes))
	return slices.MaxFunc([]time.Time{hourEnds.Add(-window.Opens), unneeded}, time.Time.Compare)
}

// drainedTooLate reports a drain that has run into a new paid hour. The server then stays for that hour, unless it is being replaced.
func drainedTooLate(s *capacity.Server, now time.Time) bool {
	if s.Group == nil || s.Node == nil {
		return false
	}
	began, _ := taints.GetToBeDeletedTime(s.Node) // A node with no readable taint is not being drained.
	_, held := paidLeft(s, now)
	return held && !s.Replacement.Active() && began != nil && s.PaidUntil(*began).Sub(now) < lastMoment
}

// stopTime is the longest that a pod may take to stop, when a drain grants it at most limit.
func stopTime(pod *corev1.Pod, limit time.Duration, now time.Time) time.Duration {
	if pod.DeletionTimestamp != nil {
		return max(0, pod.DeletionTimestamp.Sub(now))
	}
	grace := time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	return min(grace, limit)
}
