package cherryservers

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	scaledownstatus "sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/status"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/ledger"
)

func failedEviction(spreads ...corev1.TopologySpreadConstraint) map[string]scaledownstatus.NodeDeleteResult {
	pod := &corev1.Pod{Spec: corev1.PodSpec{TopologySpreadConstraints: spreads}}
	return map[string]scaledownstatus.NodeDeleteResult{"node": {
		Err: errors.New("failed"), PodEvictionResults: map[string]scaledownstatus.PodEvictionResult{"pod": {Pod: pod, TimedOut: true}},
	}}
}

func TestTheGapAfterAFailedEvictionDoubles(t *testing.T) {
	log, now := newDrainLog(), time.Now()
	for _, minutes := range []time.Duration{10, 20, 40, 80, 160, 320, 640, 720, 720} {
		log.note(failedEviction(), now)
		log.note(failedEviction(), now)
		now = now.Add(minutes * time.Minute)
		assert.NotEmpty(t, log.blocker("node", now.Add(-time.Second)))
		assert.Empty(t, log.blocker("node", now))
	}
}

func TestAFailedDrainIsForgotten(t *testing.T) {
	now := time.Now()
	asked := func(at time.Time) *capacity.Server {
		s := &capacity.Server{}
		s.Request = ledger.Request{Since: at}
		return s
	}
	for name, c := range map[string]struct {
		due       *capacity.Server
		later     time.Duration
		forgotten bool
	}{
		"it is still due":        {asked(now.Add(-time.Hour)), 0, false},
		"it is no longer due":    {nil, time.Hour, false},
		"it is long past":        {nil, 13 * time.Hour, true},
		"it was asked for again": {asked(now.Add(time.Second)), 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			log := newDrainLog()
			log.fail("node", "failed", now)
			log.forget(map[string]*capacity.Server{"node": c.due}, now.Add(c.later))
			assert.Equal(t, c.forgotten, log.blocker("node", now) == "")
		})
	}
}

func TestASpreadThatCanHoldUpADrainIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		spread corev1.TopologySpreadConstraint
		named  bool
	}{
		"hard":                  {corev1.TopologySpreadConstraint{WhenUnsatisfiable: corev1.DoNotSchedule}, true},
		"soft":                  {corev1.TopologySpreadConstraint{WhenUnsatisfiable: corev1.ScheduleAnyway}, false},
		"hard, honours a taint": {corev1.TopologySpreadConstraint{WhenUnsatisfiable: corev1.DoNotSchedule, NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			log, now := newDrainLog(), time.Now()
			log.note(failedEviction(c.spread), now)
			assert.Equal(t, c.named, strings.Contains(log.blocker("node", now), "nodeTaintsPolicy"))
		})
	}
}
