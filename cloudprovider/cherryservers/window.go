package cherryservers

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	// An empty server goes when between windowOpens and windowCloses are left of its paid hour.
	// Any later, its delete could land in the next hour, which would then be paid for and not used.
	windowOpens  = 10 * time.Minute
	windowCloses = 45 * time.Second
	// minWindow gives a node with slow pods a few loops in which to go.
	minWindow = 3 * time.Minute
	// maxDrainTime leaves a window in every hour.
	maxDrainTime = 45 * time.Minute
)

// window is the part of a paid hour in which a drain may begin, as the times that are then left of the hour.
type window struct {
	opens, closes time.Duration
}

// windowFor begins early enough for a drain that takes this long.
func windowFor(drain time.Duration) window {
	closes := windowCloses + min(drain, maxDrainTime)
	return window{opens: max(windowOpens, closes+minWindow), closes: closes}
}

func (w window) contains(left time.Duration) bool {
	return left <= w.opens && left >= w.closes
}

// stopTime is the longest that a pod may take to stop, when a drain grants it at most limit.
func stopTime(pod *corev1.Pod, limit time.Duration, now time.Time) time.Duration {
	if pod.DeletionTimestamp != nil {
		return max(0, pod.DeletionTimestamp.Sub(now))
	}
	grace := time.Duration(ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
	return min(grace, limit)
}
