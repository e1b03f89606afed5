package headroom

import (
	"math"
	"slices"
)

const (
	// Demand comes in spells, so each rise of the last two hours counts recentWeight times.
	recent       = 2 * day / 24
	recentWeight = 4
	// The trend is followed while its loss at judgedShare is under tolerance times that of assuming no change.
	judgedShare = 0.9
	tolerance   = 1.25
)

// outlook is what the finished intervals say about the time ahead.
type outlook struct {
	// rises has, for each interval of the last day, how far demand rose in the time that a server takes. It is sorted.
	rises         []float64
	lastHoursPeak float64

	// trend is the recent demand, grown as it did at this time on earlier days.
	trend        float64
	followsTrend bool
	// misses has how far demand passed the trend in each interval of the last day, in units of scatter. It is sorted.
	misses []float64

	// surge is the demand to expect from a jump that comes at this time on most days, or 0.
	surge float64
}

func learn(h *History) *outlook {
	// For each interval: the highest demand from its start until a server could come, and how far that is above the start.
	var peaks, changes []float64
	for start := 1; start+delivery <= len(h.Peaks); start++ {
		peak := slices.Max(h.Peaks[start : start+delivery])
		peaks, changes = append(peaks, peak), append(changes, peak-h.Ends[start-1])
	}
	o := &outlook{rises: weighRises(changes)}
	for _, peak := range newest(h.Peaks, day/24) {
		o.lastHoursPeak = max(o.lastHoursPeak, peak)
	}
	means := newSeries(h.Means)
	if len(peaks) == 0 || !means.repeatsDaily() {
		return o
	}
	first := len(h.Means) - len(h.Peaks) + 1
	overshoots := make([]float64, len(peaks))
	for i, peak := range peaks {
		trend := means.trend(first + i)
		overshoots[i] = peak - trend
		o.misses = append(o.misses, overshoots[i]/scatter(trend))
	}
	slices.Sort(o.misses)
	o.trend, o.surge = means.trend(len(h.Means)), means.surge()
	o.followsTrend = loss(overshoots) < tolerance*loss(changes)
	return o
}

// weighRises counts the time before the history began as quiet, so that a few bursts are not taken for the rule.
func weighRises(changes []float64) []float64 {
	rises := make([]float64, day-len(changes), day)
	for _, change := range changes {
		rises = append(rises, max(change, 0))
	}
	rises = append(rises, slices.Repeat(newest(rises, recent), recentWeight-1)...)
	slices.Sort(rises)
	return rises
}

// peak returns the demand that, by the trend, is not passed in the given share of cases before a server can come.
func (o *outlook) peak(share float64) float64 {
	return o.trend + quantile(o.misses, share)*scatter(o.trend)
}

// scatter grows as the root of demand, as it does for a sum of independent pods.
func scatter(demand float64) float64 {
	return math.Sqrt(max(demand, 1))
}

// loss is the quantile loss of a predictor with these errors, once it has the best constant margin.
func loss(errs []float64) float64 {
	slices.Sort(errs)
	margin, sum := quantile(errs, judgedShare), 0.0
	for _, e := range errs {
		sum += max(judgedShare*(e-margin), (1-judgedShare)*(margin-e))
	}
	return sum
}

func quantile(sorted []float64, share float64) float64 {
	return sorted[int(share*float64(len(sorted)-1))]
}
