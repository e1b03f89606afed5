package headroom

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/api/v1alpha1"
)

func TestIntervals(t *testing.T) {
	type seen struct {
		minute int
		demand float64
	}
	for _, c := range []struct {
		name               string
		seen               []seen
		means, peaks, ends []float64
	}{
		{"one interval", []seen{{0, 1}, {1, 6}, {2, 2}, {5, 9}}, []float64{3}, []float64{6}, []float64{2}},
		{"a gap is flat", []seen{{0, 1}, {15, 4}}, []float64{1, 4, 4}, []float64{1, 4, 4}, []float64{1, 4, 4}},
		{"a gap of weeks", []seen{{0, 1}, {5, 1}, {30 * 24 * 60, 4}}, nil, nil, nil},
		{"the clock steps back", []seen{{0, 1}, {5, 2}, {10, 3}, {6, 7}, {10, 0}}, []float64{1, 7}, []float64{1, 7}, []float64{1, 7}},
		{"and back before the start", []seen{{0, 1}, {5, 2}, {-60, 3}, {-55, 0}}, []float64{3}, []float64{3}, []float64{3}},
		{"bad amounts", []seen{{0, -4}, {1, math.NaN()}, {5, math.Inf(1)}, {10, 0}}, []float64{0, maxDemand}, []float64{0, maxDemand}, []float64{0, maxDemand}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var h History
			for _, s := range c.seen {
				h.Observe(s.demand, midnight.Add(time.Duration(s.minute)*time.Minute))
			}
			assert.Equal(t, [][]float64{c.means, c.peaks, c.ends}, [][]float64{h.Means, h.Peaks, h.Ends})
		})
	}
}

func TestARiseInTheFutureDoesNotKeepAPoolActive(t *testing.T) {
	var h History
	h.Observe(5, midnight.Add(48*time.Hour))
	h.Observe(0, midnight)
	assert.Zero(t, h.Target(v1alpha1.HeadroomFast, midnight.Add(idleAfter)))
}

func TestStoredForm(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	h, now := record(20*24*time.Hour, func(at time.Duration) float64 { return wave(at) * (1 + 0.1*dice.Float64()) })
	text, err := json.Marshal(h)
	require.NoError(t, err)

	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err = zip.Write(text)
	require.NoError(t, err)
	require.NoError(t, zip.Close())
	assert.Less(t, packed.Len(), 5000)

	var restored History
	require.NoError(t, json.Unmarshal(text, &restored))
	want := h.Target(v1alpha1.HeadroomFast, now)
	require.True(t, want.HasForecast)
	assert.Equal(t, want, restored.Target(v1alpha1.HeadroomFast, now))
}

func TestDamagedContentIsForgotten(t *testing.T) {
	for name, damage := range map[string]func(*History){
		"a negative amount":     func(h *History) { h.Means[3] = -1 },
		"a huge amount":         func(h *History) { h.Peaks[3] = 1e300 },
		"series of two lengths": func(h *History) { h.Ends = h.Ends[:5] },
		"means missing":         func(h *History) { h.Means = nil },
		"too many peaks":        func(h *History) { h.Peaks, h.Ends = h.Means, h.Means },
		"too many means":        func(h *History) { h.Means = make([]float64, 10*day) },
		"a negative count":      func(h *History) { h.Count = -1 },
		"a time out of range":   func(h *History) { h.Seen, h.Rose = math.MinInt64, math.MaxInt64 },
	} {
		t.Run(name, func(t *testing.T) {
			h, now := record(72*time.Hour, wave)
			damage(h)
			h.checked = false // As after decoding.
			h.Observe(0, now)
			assert.Empty(t, h.Means)
			assert.Zero(t, h.Target(v1alpha1.HeadroomInstant, now.Add(idleAfter)))
		})
	}
}

func TestRescale(t *testing.T) {
	h, now := record(24*time.Hour, bursts(20*time.Minute, 5))
	require.Equal(t, 6, h.Target(v1alpha1.HeadroomBalanced, now).Keep)
	for _, factor := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		h.Rescale(factor)
	}
	assert.Equal(t, 6, h.Target(v1alpha1.HeadroomBalanced, now).Keep)
	h.Rescale(2)
	assert.Equal(t, 12, h.Target(v1alpha1.HeadroomBalanced, now).Keep)

	h, now = record(2*time.Hour, func(time.Duration) float64 { return 3 })
	h.Rescale(2)
	h.Observe(6, now)
	assert.Zero(t, h.Target(v1alpha1.HeadroomFast, now), "the same pods in smaller slots are no rise")
}
