package rest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// timeToSend is how long the next request waits.
func timeToSend(t *testing.T, p *pacer) time.Duration {
	t.Helper()
	start := time.Now()
	require.NoError(t, p.wait(t.Context()))
	return time.Since(start).Round(time.Millisecond)
}

func TestThePacerSlowsDownAfterA429(t *testing.T) {
	for name, c := range map[string]struct {
		// bursts holds the number of 429s in each.
		bursts     []int
		calm, want time.Duration
	}{
		"none":                         {nil, 0, 250 * time.Millisecond},
		"one halves the rate":          {[]int{1}, 0, 500 * time.Millisecond},
		"those of a burst count once":  {[]int{5}, 0, 500 * time.Millisecond},
		"a later one halves it again":  {[]int{1, 1}, 0, time.Second},
		"but no further":               {[]int{1, 1, 1, 1}, 0, time.Second},
		"a calm minute doubles it":     {[]int{1, 1}, time.Minute, 500 * time.Millisecond},
		"two calm minutes restore it":  {[]int{1, 1}, 2 * time.Minute, 250 * time.Millisecond},
		"a calm hour does not pass it": {[]int{1}, time.Hour, 250 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPacer(4)
				for _, replies := range c.bursts {
					for range replies {
						p.slowDown(0)
					}
					timeToSend(t, p)
				}
				<-time.After(c.calm)
				timeToSend(t, p)
				assert.Equal(t, c.want, timeToSend(t, p))
			})
		})
	}
}

func TestThePacerPausesForASecondToAMinute(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{0: time.Second, 20 * time.Second: 20 * time.Second, time.Hour: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			p := newPacer(4)
			p.slowDown(asked)
			assert.Equal(t, want, timeToSend(t, p), "Retry-After of %s", asked)
		})
	}
}

func TestAPauseEndsWithTheCallersContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer(4)
		p.slowDown(time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, p.wait(ctx), context.DeadlineExceeded)
		assert.Equal(t, 59*time.Second, timeToSend(t, p))
	})
}
