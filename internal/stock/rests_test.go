package stock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	testclock "k8s.io/utils/clock/testing"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/offering"
)

var key = offering.GroupKey{Pool: "workers", Key: offering.Key{Plan: "small", Region: "north", Market: v1alpha1.OnDemand}}

func newRests() (*Rests, *testclock.FakeClock) {
	clock := testclock.NewFakeClock(time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC))
	r := NewRests(Backoff{Initial: time.Minute, Max: 5 * time.Minute, Reset: time.Hour})
	r.delays.Clock = clock
	return r, clock
}

// refuse returns how long the offering rests, and lets that time pass.
func refuse(t *testing.T, r *Rests, clock *testclock.FakeClock) time.Duration {
	t.Helper()
	require.True(t, r.BackOff(key, "refused", clock.Now()))
	require.False(t, r.BackOff(key, "refused in the same burst", clock.Now()))
	require.False(t, r.Expire(clock.Now()))
	rest := r.Active[key].Until.Sub(clock.Now())
	clock.Step(rest)
	require.True(t, r.Expire(clock.Now()))
	return rest
}

func TestRestsDoubleAndThenLeaveNothingBehind(t *testing.T) {
	r, clock := newRests()
	for _, minutes := range []time.Duration{1, 2, 4, 5, 5} {
		assert.Equal(t, minutes*time.Minute, refuse(t, r, clock))
		assert.Empty(t, r.Active)
	}
	clock.Step(2 * time.Hour)
	r.Expire(clock.Now())
	assert.Empty(t, r.refused)
	assert.Zero(t, r.delays.Get(key.Name()))
	assert.Equal(t, time.Minute, refuse(t, r, clock))
}

func TestWhatEndsARestEarly(t *testing.T) {
	catalogue := func(stock *int) *offering.Catalogue {
		return offering.NewCatalogue([]cherry.Plan{{Slug: key.Plan, Regions: []cherry.Region{{Slug: key.Region, Stock: stock}}}})
	}
	for name, c := range map[string]struct {
		event   func(*Rests)
		resting bool
	}{
		"its pool is edited":     {func(r *Rests) { r.ForgetPool("workers") }, false},
		"another pool is edited": {func(r *Rests) { r.ForgetPool("other") }, true},
		"its stock rises":        {func(r *Rests) { r.ForgetRestocked(catalogue(new(1)), catalogue(new(2))) }, false},
		"its stock stays":        {func(r *Rests) { r.ForgetRestocked(catalogue(new(1)), catalogue(new(1))) }, true},
		"its stock was unknown":  {func(r *Rests) { r.ForgetRestocked(catalogue(nil), catalogue(new(2))) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			r, clock := newRests()
			r.BackOff(key, "refused", clock.Now())
			c.event(r)
			assert.Equal(t, c.resting, r.Resting(key, clock.Now()))
		})
	}
}
