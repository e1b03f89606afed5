package headroom

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/api/v1alpha1"
)

const (
	none, balanced = v1alpha1.HeadroomNone, v1alpha1.HeadroomBalanced
	fast, instant  = v1alpha1.HeadroomFast, v1alpha1.HeadroomInstant

	aDay = 24 * time.Hour
)

var midnight = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

// load gives the demand at a time since midnight.
type load func(at time.Duration) float64

// record observes a load once a minute, and returns the time of the last observation.
func record(span time.Duration, demand load) (*History, time.Time) {
	var h History
	for at := time.Duration(0); at <= span; at += time.Minute {
		h.Observe(demand(at), midnight.Add(at))
	}
	return &h, midnight.Add(span)
}

// bursts last two minutes.
func bursts(every time.Duration, size float64) load {
	return func(at time.Duration) float64 {
		if phase := at % every; phase >= 6*time.Minute && phase < 8*time.Minute {
			return size
		}
		return 0
	}
}

// wave is lowest at midnight and highest at noon.
func wave(at time.Duration) float64 {
	return 50 - 40*math.Cos(2*math.Pi*at.Hours()/24)
}

func noisy(demand load) load {
	dice := rand.New(rand.NewPCG(1, 2))
	return func(at time.Duration) float64 { return demand(at) + 6*dice.Float64() }
}

func officeHours(at time.Duration) float64 {
	if hour := at % aDay / time.Hour; hour >= 9 && hour < 17 {
		return 20
	}
	return 0
}

func from(start time.Duration, demand load) load {
	return func(at time.Duration) float64 {
		if at < start {
			return 0
		}
		return demand(at)
	}
}

func until(end time.Duration, demand load) load {
	return func(at time.Duration) float64 {
		if at >= end {
			return 0
		}
		return demand(at)
	}
}

func TestTargetWithoutAPattern(t *testing.T) {
	for _, c := range []struct {
		name                    string
		span                    time.Duration
		demand                  load
		balanced, fast, instant Target
	}{
		{name: "never a pod", span: aDay, demand: bursts(time.Hour, 0)},
		{name: "a steady load", span: 3 * aDay, demand: func(time.Duration) float64 { return 9.37 }},
		{name: "an hour after the last burst", span: aDay + time.Hour, demand: until(aDay, bursts(20*time.Minute, 6))},
		{
			name: "two bursts", span: 115 * time.Minute, demand: from(time.Hour, bursts(30*time.Minute, 40)),
			fast: Target{Order: 1, Keep: 3}, instant: Target{Order: 1, Keep: 40},
		},
		{
			name: "a burst in every four hours", span: aDay + 30*time.Minute, demand: bursts(4*time.Hour, 6),
			fast: Target{Order: 1, Keep: 3}, instant: Target{Order: 1, Keep: 6},
		},
		{
			name: "a burst in every hour", span: aDay, demand: bursts(time.Hour, 6),
			balanced: Target{Keep: 5}, fast: Target{Order: 1, Keep: 6}, instant: Target{Order: 6, Keep: 6},
		},
		{
			name: "a small job all the time", span: aDay, demand: bursts(20*time.Minute, 0.3),
			fast: Target{Order: 1, Keep: 3}, instant: Target{Order: 1, Keep: 3},
		},
		{
			name: "bursts all the time", span: aDay, demand: bursts(20*time.Minute, 5.5),
			balanced: Target{Keep: 7}, fast: Target{Order: 6, Keep: 7}, instant: Target{Order: 6, Keep: 7},
		},
		{
			name: "the same in a large pool", span: aDay, demand: func(at time.Duration) float64 { return 50 + bursts(20*time.Minute, 5.5)(at) },
			balanced: Target{Keep: 13}, fast: Target{Order: 6, Keep: 13}, instant: Target{Order: 6, Keep: 13},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			h, now := record(c.span, c.demand)
			assert.Equal(t, []Target{{}, c.balanced, c.fast, c.instant},
				[]Target{h.Target(none, now), h.Target(balanced, now), h.Target(fast, now), h.Target(instant, now)})
		})
	}
}

func TestTrendLeadsADailyWave(t *testing.T) {
	h, now := record(3*aDay+6*time.Hour, noisy(wave))
	morning := h.Target(fast, now)
	require.True(t, morning.HasForecast)
	assert.InDelta(t, wave(6*time.Hour+20*time.Minute)+3, morning.Forecast, 1)
	assert.Greater(t, float64(morning.Order)+h.Demand, wave(6*time.Hour+15*time.Minute)+3)
	assert.Zero(t, h.Target(balanced, now).Order)
	assert.False(t, h.Target(balanced, now).HasForecast)

	h, now = record(3*aDay+18*time.Hour, noisy(wave))
	assert.Less(t, h.Target(fast, now).Forecast, h.Demand, "the evening")
}

func TestNoForecastWithoutAPattern(t *testing.T) {
	for name, c := range map[string]struct {
		span   time.Duration
		demand load
	}{
		"under two days":       {47 * time.Hour, noisy(wave)},
		"days that are unlike": {5 * aDay, noisy(func(time.Duration) float64 { return 20 })},
	} {
		t.Run(name, func(t *testing.T) {
			h, now := record(c.span, c.demand)
			assert.False(t, h.Target(instant, now).HasForecast)
		})
	}
}

func TestSurge(t *testing.T) {
	const beforeNine = 8*time.Hour + 30*time.Minute
	ready := Target{Order: 20, Keep: 20, Forecast: 20, HasForecast: true}
	for _, c := range []struct {
		name   string
		span   time.Duration
		demand load
		want   Target
	}{
		{"seen once", aDay + beforeNine, officeHours, Target{}},
		{"seen twice", 2*aDay + beforeNine, officeHours, ready},
		{"too early", 2*aDay + 8*time.Hour, officeHours, Target{}},
		{"long after it has come", 2*aDay + 11*time.Hour, officeHours, Target{}},
		{"the first day without it", 7*aDay + beforeNine, until(7*aDay, officeHours), ready},
		{"the second day without it", 8*aDay + beforeNine, until(7*aDay, officeHours), Target{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h, now := record(c.span, c.demand)
			assert.Equal(t, c.want, h.Target(fast, now))
			assert.Zero(t, h.Target(balanced, now))
		})
	}
}

func TestAPoolGoesToZeroOnceItsLoadHasGone(t *testing.T) {
	for name, c := range map[string]struct {
		demand load
		after  time.Duration
	}{
		"a wave":       {noisy(wave), idleAfter},
		"office hours": {officeHours, aDay},
	} {
		t.Run(name, func(t *testing.T) {
			h, end := record(8*aDay+6*time.Hour, c.demand)
			for at := time.Minute; at < 9*aDay; at += time.Minute {
				h.Observe(0, end.Add(at))
				for _, level := range []v1alpha1.Headroom{balanced, fast, instant} {
					if got := h.Target(level, end.Add(at)); at >= c.after {
						require.Zero(t, got, "%s after %s", level, at)
					}
				}
			}
		})
	}
}
