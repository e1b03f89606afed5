package cherryservers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
