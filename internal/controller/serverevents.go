package controller

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/fleet"
)

const (
	// maxQueuedEvents is more than the largest scale-up brings. Any beyond it are still on their pool, and in the log.
	maxQueuedEvents = 10_000
	// eventPatience is how long an event waits for its server's object to be made.
	eventPatience = time.Minute
)

// ServerEvents holds the fleet's events until the mirror puts them on their servers' objects.
type ServerEvents struct {
	Recorder record.EventRecorder

	mu     sync.Mutex
	queued []queuedEvent
}

type queuedEvent struct {
	fleet.Event
	at time.Time
}

// Add queues an event, and never blocks.
func (e *ServerEvents) Add(event fleet.Event) {
	e.queue(queuedEvent{event, time.Now()})
}

func (e *ServerEvents) queue(event queuedEvent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.queued) < maxQueuedEvents {
		e.queued = append(e.queued, event)
	}
}

// flush records each event whose object exists. An event must name the object's UID, or kubectl describe would not show it.
func (e *ServerEvents) flush(objectOf func(fleet.Subject) *v1alpha1.CherryServer) {
	e.mu.Lock()
	queued := e.queued
	e.queued = nil
	e.mu.Unlock()
	for _, event := range queued {
		switch obj := objectOf(event.Subject); {
		case obj != nil && e.Recorder != nil:
			ref := &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "CherryServer", Name: obj.Name, UID: obj.UID}
			e.Recorder.Event(ref, event.Type(), event.Reason, event.Message)
		case obj == nil && time.Since(event.at) < eventPatience:
			e.queue(event)
		}
	}
}
