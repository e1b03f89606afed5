package cherryservers

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	scaledownstatus "sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/status"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
)

const (
	// After a failed drain the node is left alone for drainGap, or for evictionGap if a pod would not go.
	drainGap    = 2 * time.Minute
	evictionGap = 10 * time.Minute
	// evictionGap doubles with each such drain, up to longestGap, since each may have evicted other pods for nothing.
	longestGap = 12 * time.Hour
)

// drainLog follows the drains that were begun to replace servers, by node. A restart forgets it, at the price of one more try.
type drainLog struct {
	// begun holds a node until it is gone or its drain has failed.
	begun  map[string]bool
	failed map[string]failedDrain
}

type failedDrain struct {
	message   string
	at, until time.Time
	// stuck counts the drains that a pod would not leave.
	stuck int
}

func newDrainLog() drainLog {
	return drainLog{begun: map[string]bool{}, failed: map[string]failedDrain{}}
}

// note takes the core's results. It may be given the same ones twice.
func (l drainLog) note(results map[string]scaledownstatus.NodeDeleteResult, now time.Time) {
	for node, result := range results {
		if result.Err == nil || l.blocker(node, now) != "" {
			continue
		}
		if pod := podThatStayed(result); pod != nil {
			l.failEviction(node, pod, now)
		} else {
			l.fail(node, "its last drain failed: "+result.Err.Error(), now)
		}
	}
}

func podThatStayed(result scaledownstatus.NodeDeleteResult) *corev1.Pod {
	for _, name := range slices.Sorted(maps.Keys(result.PodEvictionResults)) {
		if eviction := result.PodEvictionResults[name]; !eviction.WasEvictionSuccessful() {
			return eviction.Pod
		}
	}
	return nil
}

func (l drainLog) fail(node, message string, now time.Time) {
	delete(l.begun, node)
	l.failed[node] = failedDrain{message, now, now.Add(drainGap), l.failed[node].stuck}
}

func (l drainLog) failEviction(node string, pod *corev1.Pod, now time.Time) {
	message := cannotEvict(pod, "the eviction was refused, or the pod did not stop")
	if slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, countsDrainedNodes) {
		message += "; its spread counts the node that is being drained, so set nodeTaintsPolicy: Honor"
	}
	stuck := l.failed[node].stuck
	until := now.Add(min(evictionGap<<min(stuck, 10), longestGap))
	message += ". It is tried again at " + lifecycle.Clock(until) + ", or at once after a new request for it (cancel an earlier one first)"
	delete(l.begun, node)
	l.failed[node] = failedDrain{message, now, until, stuck + 1}
}

// countsDrainedNodes reports a spread that can keep an evicted pod waiting, so that its disruption budget lets no other go.
func countsDrainedNodes(spread corev1.TopologySpreadConstraint) bool {
	honours := spread.NodeTaintsPolicy != nil && *spread.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
	return spread.WhenUnsatisfiable == corev1.DoNotSchedule && !honours
}

// blocker says why a node's drain is not tried again yet, or is empty.
func (l drainLog) blocker(node string, now time.Time) string {
	if failure := l.failed[node]; now.Before(failure.until) {
		return failure.message
	}
	return ""
}

// forget drops old failures, and those of servers that a person has asked for since. Due is by node.
// That a server is not due is no reason, since a preferred offering's stock comes and goes.
func (l drainLog) forget(due map[string]*capacity.Server, now time.Time) {
	maps.DeleteFunc(l.failed, func(node string, failure failedDrain) bool {
		return now.Sub(failure.until) > longestGap || (due[node] != nil && due[node].Request.Since.After(failure.at))
	})
}
