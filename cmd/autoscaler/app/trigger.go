package app

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/gpu"
)

const (
	// The core does not scale up until its oldest waiting pod is this old, so as to see a whole burst.
	gatherTime    = 2 * time.Second
	gpuGatherTime = 30 * time.Second
	// minGap lets informers catch up between loops, and rounds alarms so that a burst of pods sets few.
	minGap = 100 * time.Millisecond
)

// trigger ends the wait between loops. The core's own wakes as a pod arrives, finds it too young, and sleeps a whole interval.
type trigger struct {
	podDelay time.Duration
	woken    chan struct{}

	mu     sync.Mutex
	alarms map[int64]bool
}

func newTrigger(podDelay time.Duration) *trigger {
	return &trigger{podDelay: podDelay, woken: make(chan struct{}, 1), alarms: map[int64]bool{}}
}

func (t *trigger) wake() {
	select {
	case t.woken <- struct{}{}:
	default:
	}
}

func (t *trigger) wakeAt(at time.Time) {
	at = at.Truncate(minGap).Add(minGap)
	t.mu.Lock()
	defer t.mu.Unlock()
	if key := at.UnixNano(); !t.alarms[key] {
		t.alarms[key] = true
		time.AfterFunc(time.Until(at), func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.alarms, key)
			t.wake()
		})
	}
}

func (t *trigger) podHandler() cache.TypedResourceEventHandlerFuncs[*corev1.Pod] {
	schedule := func(pod *corev1.Pod) {
		gather := gatherTime
		if requestsGPU(pod) {
			gather = gpuGatherTime
		}
		t.wakeAt(pod.CreationTimestamp.Add(max(gather, t.podDelay)))
	}
	return cache.TypedResourceEventHandlerFuncs[*corev1.Pod]{
		AddFunc: func(pod *corev1.Pod) {
			if isUnschedulable(pod) {
				schedule(pod)
			}
		},
		UpdateFunc: func(old, pod *corev1.Pod) {
			if isUnschedulable(pod) && !isUnschedulable(old) {
				schedule(pod)
			}
		},
	}
}

// requestsGPU copies no container, as gpu.PodRequestsGpu would: the core's loop writes to those of cached pods.
func requestsGPU(pod *corev1.Pod) bool {
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			for _, name := range gpu.GPUVendorResourceNames {
				if _, ok := containers[i].Resources.Requests[name]; ok {
					return true
				}
			}
		}
	}
	return false
}

func isUnschedulable(pod *corev1.Pod) bool {
	_, condition := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	return pod.Spec.NodeName == "" && condition != nil && condition.Reason == corev1.PodReasonUnschedulable
}

// wait ends after the interval. With early set, it also ends when woken, and at once after a loop that acted.
func (t *trigger) wait(ctx context.Context, interval time.Duration, early, acted bool) {
	woken, gap := t.woken, min(minGap, interval)
	if !early {
		woken = nil
	} else if acted {
		t.wake()
	}
	time.Sleep(gap)
	select {
	case <-woken:
	case <-time.After(interval - gap):
	case <-ctx.Done():
	}
}
