package controller

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/fleet"
)

// eventLog keeps each event as a line, with the object that it names.
type eventLog struct {
	record.EventRecorder
	lines []string
}

func (l *eventLog) Event(object runtime.Object, kind, reason, message string) {
	ref, _ := object.(*corev1.ObjectReference)
	l.lines = append(l.lines, ref.Kind+"/"+ref.Name+" "+string(ref.UID)+" "+kind+" "+reason+": "+message)
}

func noObject(fleet.Subject) *v1alpha1.CherryServer { return nil }

func anObject(s fleet.Subject) *v1alpha1.CherryServer {
	return &v1alpha1.CherryServer{ObjectMeta: metav1.ObjectMeta{Name: s.Order, UID: "uid"}}
}

func TestAnEventWaitsAMinuteForItsObject(t *testing.T) {
	for wait, want := range map[time.Duration][]string{
		59 * time.Second: {"CherryServer/a uid Normal Ordered: 100% new", "CherryServer/b uid Warning Failed: late"},
		time.Minute:      nil,
	} {
		synctest.Test(t, func(t *testing.T) {
			log := &eventLog{}
			events := ServerEvents{Recorder: log}
			events.Add(fleet.Event{Subject: fleet.Subject{Order: "a"}, Reason: "Ordered", Message: "100% new"})
			events.Add(fleet.Event{Subject: fleet.Subject{Order: "b"}, Reason: "Failed", Message: "late", Warning: true})
			for range 2 {
				time.Sleep(wait / 2)
				events.flush(noObject)
			}
			events.flush(anObject)
			events.flush(anObject)
			assert.Equal(t, want, log.lines, wait)
		})
	}
}

func TestQueuedEventsAreBounded(t *testing.T) {
	log := &eventLog{}
	events := ServerEvents{Recorder: log}
	for range maxQueuedEvents + 1 {
		events.Add(fleet.Event{})
	}
	events.flush(anObject)
	assert.Len(t, log.lines, maxQueuedEvents)
}

func TestEventsAreDroppedWithoutARecorder(t *testing.T) {
	var events ServerEvents
	events.Add(fleet.Event{})
	events.flush(anObject)
	assert.Empty(t, events.queued)
}
