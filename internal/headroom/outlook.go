package headroom

import (
	"math"
	"slices"
)

const (
	// The daily pattern compares the next 40 minutes with the last 45, on each of up to patternDays earlier days.
	lookAhead   = 8
	lookBack    = 9
	patternDays = 7
	// leastDays of history are needed before a pattern is followed.
	leastDays = 2
	// maxGrowth limits the factor by which earlier days may raise or lower a trend.
	maxGrowth = 2.0
	// The trend is followed while its loss at judgedShare is under tolerance times that of assuming no change.
	judgedShare = 0.9
	tolerance   = 1.25
)

// outlook is what the finished intervals say about the time ahead.
type outlook struct {
	// rises has, for each interval of the last day, how far demand rose in the time that a server takes. It is sorted.
	rises []float64

	// trend is the recent demand, grown as it did at this time on earlier days.
	trend        float64
	followsTrend bool
	// misses has how far demand passed the trend in each interval of the last day, in units of scatter. It is sorted.
	misses []float64

	// surge is the demand to expect from a jump that comes at this time on most days, or 0.
	surge float64
}

// learn reads a history. Time before its start counts as quiet, so that a few bursts are not taken for the rule.
func learn(h *History) *outlook {
	o := &outlook{rises: make([]float64, day)}
	means := newSeries(h.Means)
	hasPattern := len(h.Means) >= leastDays*day
	var changes, overshoots []float64
	for end := delivery + 1; end <= len(h.Peaks); end++ {
		start := end - delivery
		peak := slices.Max(h.Peaks[start:end])
		change := peak - h.Ends[start-1]
		o.rises[start-1] = max(change, 0)
		if hasPattern {
			trend := means.trend(len(h.Means) - len(h.Peaks) + start)
			changes, overshoots = append(changes, change), append(overshoots, peak-trend)
			o.misses = append(o.misses, (peak-trend)/scatter(trend))
		}
	}
	slices.Sort(o.rises)
	slices.Sort(o.misses)
	if len(o.misses) > 0 {
		o.trend = means.trend(len(h.Means))
		o.followsTrend = loss(overshoots) < tolerance*loss(changes)
	}
	o.surge = means.surge()
	return o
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

// series is the mean demand of each interval, with running sums.
type series struct {
	values, sums []float64
}

func newSeries(values []float64) series {
	sums := make([]float64, len(values)+1)
	for i, value := range values {
		sums[i+1] = sums[i] + value
	}
	return series{values, sums}
}

func (s series) before(at int) float64 {
	return (s.sums[at] - s.sums[at-lookBack]) / lookBack
}

func (s series) after(at int) float64 {
	return (s.sums[at+lookAhead] - s.sums[at]) / lookAhead
}

// trend predicts the demand that follows an interval's start. Only the shape of earlier days counts, since their level says little about today's.
func (s series) trend(at int) float64 {
	var before, after float64
	for then := at - day; then >= lookBack; then -= day {
		before, after = before+s.before(then), after+s.after(then)
	}
	if before < noise {
		return s.before(at)
	}
	return s.before(at) * min(max(after/before, 1/maxGrowth), maxGrowth)
}

// surge finds what a trend cannot: a load that starts from little or nothing at the same time each day.
// It must have come yesterday, so a load that has ended for good is bought for only once more.
func (s series) surge() float64 {
	now := len(s.values)
	var jumps, levels []float64
	for then := now - day; then >= lookBack; then -= day {
		level := slices.Max(s.values[then : then+lookAhead])
		jumps, levels = append(jumps, level-maxGrowth*s.before(then)), append(levels, level)
	}
	if len(jumps) < leastDays || usual(jumps) <= noise {
		return 0
	}
	return usual(levels)
}

// usual returns the median of the days' values, or yesterday's, which is the first, if that is lower.
func usual(days []float64) float64 {
	return min(days[0], quantile(slices.Sorted(slices.Values(days)), 0.5))
}
