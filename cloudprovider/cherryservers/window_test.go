package cherryservers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhenInThePaidHourADrainMayBegin(t *testing.T) {
	for name, c := range map[string]struct {
		drain, left time.Duration
		want        bool
	}{
		"an empty node with much of its hour left":  {0, 11 * time.Minute, false},
		"an empty node with ten minutes left":       {0, 10 * time.Minute, true},
		"an empty node in its last minute":          {0, time.Minute, true},
		"too late for the delete to land":           {0, 30 * time.Second, false},
		"pods that stop in time":                    {5 * time.Minute, 6 * time.Minute, true},
		"pods that would stop as the hour ends":     {5 * time.Minute, 5 * time.Minute, false},
		"slow pods start early":                     {20 * time.Minute, 22 * time.Minute, true},
		"but no earlier than they need":             {20 * time.Minute, 30 * time.Minute, false},
		"slow pods that missed it stay for an hour": {20 * time.Minute, 10 * time.Minute, false},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, windowFor(c.drain).contains(c.left)) })
	}
}

func TestEveryHourHasAWindowOfSeveralLoops(t *testing.T) {
	for drain := time.Duration(0); drain <= 3*time.Hour; drain += time.Minute {
		w := windowFor(drain)
		assert.Less(t, w.opens, time.Hour, drain)
		assert.GreaterOrEqual(t, w.opens-w.closes, 3*time.Minute, drain)
	}
}

func TestStopTime(t *testing.T) {
	now := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		grace   *int64
		deleted *metav1.Time
		want    time.Duration
	}{
		"the default grace":           {nil, nil, 30 * time.Second},
		"its own grace":               {new(int64(300)), nil, 5 * time.Minute},
		"more than a drain grants":    {new(int64(3600)), nil, 10 * time.Minute},
		"what is left after a delete": {new(int64(300)), new(metav1.NewTime(now.Add(time.Minute))), time.Minute},
		"its grace is over":           {new(int64(300)), new(metav1.NewTime(now.Add(-time.Minute))), 0},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: c.deleted}, Spec: corev1.PodSpec{TerminationGracePeriodSeconds: c.grace}}
			assert.Equal(t, c.want, stopTime(pod, 10*time.Minute, now))
		})
	}
}
