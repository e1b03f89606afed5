package lifecycle_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/lifecycle"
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
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, lifecycle.WindowFor(c.drain).Contains(c.left)) })
	}
}

func TestEveryHourHasAWindowOfSeveralLoops(t *testing.T) {
	for drain := time.Duration(0); drain <= 3*time.Hour; drain += time.Minute {
		w := lifecycle.WindowFor(drain)
		assert.Less(t, w.Opens, time.Hour, drain)
		assert.GreaterOrEqual(t, w.Opens-w.Closes, 3*time.Minute, drain)
	}
}
