// Package headroom works out from a pool's recent demand how much free room it should have for pods that are yet to come.
// It is pure: the caller supplies the demand and the time. All amounts are in slots.
package headroom

import (
	"math"
	"slices"
	"time"
)

// SlotsPerServer makes a slot a quarter of a server.
const SlotsPerServer = 4

// Demand is recorded in intervals of equal length. The other constants count such intervals.
const (
	interval = 5 * time.Minute
	day      = int(24 * time.Hour / interval)
	// delivery is how long a server usually takes to come.
	delivery = int(15 * time.Minute / interval)

	keptMeans = patternDays*day + lookBack
	keptPeaks = day + delivery
)

const (
	// maxDemand is far above any pool's. It keeps the arithmetic finite.
	maxDemand = 1e6
	// noise is the largest change of demand that is put down to rounding.
	noise = 1e-4
)

// History is what a pool has seen of its demand. The zero value is empty and ready for use.
// Its fields are exported only to be stored as JSON. It is not safe for concurrent use, and even Target writes to it.
type History struct {
	// Seen is the time of the last observation, and Rose that of the last rise in demand, in Unix seconds.
	Seen int64 `json:"seen,omitempty"`
	Rose int64 `json:"rose,omitempty"`
	// Demand is the last observation.
	Demand float64 `json:"demand,omitempty"`

	// Mean, Peak and Count sum up the observations of the interval that Seen is in.
	Mean  float64 `json:"mean,omitempty"`
	Peak  float64 `json:"peak,omitempty"`
	Count int     `json:"count,omitempty"`

	// These have the mean, the highest and the last demand of each interval before that, oldest first.
	// Means go back a week, and the others a day.
	Means []float64 `json:"means,omitempty"`
	Peaks []float64 `json:"peaks,omitempty"`
	Ends  []float64 `json:"ends,omitempty"`

	// learned is worked out once in each interval, so that Target is cheap.
	learned *outlook
	checked bool
}

// Observe records what running and waiting pods request. Call it at least once a minute.
func (h *History) Observe(demand float64, now time.Time) {
	h.check()
	if math.IsNaN(demand) {
		return
	}
	demand = min(max(demand, 0), maxDemand)
	if h.Count > 0 {
		h.advance(intervalOf(now.Unix())-intervalOf(h.Seen), demand)
	}
	h.Seen = now.Unix()
	if demand > h.Demand+noise {
		h.Rose = h.Seen
	}
	h.Rose = min(h.Rose, h.Seen)
	h.Demand = demand
	h.Count++
	h.Mean += (demand - h.Mean) / float64(h.Count)
	h.Peak = max(h.Peak, demand)
}

// Rescale multiplies all recorded demand by factor, for when the size of a slot has changed.
// It ignores a factor that is not a positive number.
func (h *History) Rescale(factor float64) {
	h.check()
	if math.IsNaN(factor) || math.IsInf(factor, 0) || factor <= 0 {
		return
	}
	scale := func(amount float64) float64 { return min(amount*factor, maxDemand) }
	h.Demand, h.Mean, h.Peak = scale(h.Demand), scale(h.Mean), scale(h.Peak)
	for _, series := range [][]float64{h.Means, h.Peaks, h.Ends} {
		for i, amount := range series {
			series[i] = shorten(scale(amount))
		}
	}
	h.learned = nil
}

func intervalOf(unix int64) int64 {
	return unix / int64(interval/time.Second)
}

// advance moves on by a number of intervals, which is negative when the clock has stepped back.
func (h *History) advance(intervals int64, demand float64) {
	switch {
	case intervals == 0:
		return
	case intervals > int64(keptMeans) || intervals < -int64(keptMeans):
		h.Means, h.Peaks, h.Ends = nil, nil, nil
	case intervals < 0:
		// Those intervals will come again. Dropping them keeps the rest at their time of day.
		rewind := func(series []float64) []float64 { return series[:max(0, len(series)+int(intervals))] }
		h.Means, h.Peaks, h.Ends = rewind(h.Means), rewind(h.Peaks), rewind(h.Ends)
	default:
		// A gap is filled with the present demand, so that the time in it shows neither rises nor a pattern.
		gap := slices.Repeat([]float64{shorten(demand)}, int(intervals)-1)
		extend := func(series []float64, amount float64, limit int) []float64 {
			return newest(append(append(series, shorten(amount)), gap...), limit)
		}
		h.Means = extend(h.Means, h.Mean, keptMeans)
		h.Peaks = extend(h.Peaks, h.Peak, keptPeaks)
		h.Ends = extend(h.Ends, h.Demand, keptPeaks)
	}
	h.Mean, h.Peak, h.Count, h.learned = 0, 0, 0, nil
}

// check forgets a decoded history that Observe cannot have written.
func (h *History) check() {
	if h.checked {
		return
	}
	amounts := slices.Concat(h.Means, h.Peaks, h.Ends, []float64{h.Demand, h.Mean, h.Peak})
	inRange := !slices.ContainsFunc(amounts, func(a float64) bool { return math.IsNaN(a) || a < 0 || a > maxDemand })
	aligned := len(h.Peaks) == len(h.Ends) && len(h.Peaks) <= min(len(h.Means), keptPeaks) && len(h.Means) <= keptMeans
	if !inRange || !aligned || h.Count <= 0 || h.Count > math.MaxInt32 {
		*h = History{}
	}
	h.checked = true
}

func newest(series []float64, count int) []float64 {
	return series[max(0, len(series)-count):]
}

// shorten rounds to about three digits, which keeps the stored form small.
func shorten(amount float64) float64 {
	switch {
	case amount < 10:
		return math.Round(amount*100) / 100
	case amount < 100:
		return math.Round(amount*10) / 10
	default:
		return math.Round(amount)
	}
}
