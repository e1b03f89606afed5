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
	// A pattern takes leastDays of history, and a last day that correlates with the earlier ones.
	leastDays        = 2
	leastCorrelation = 0.35
	// maxGrowth limits the factor by which earlier days may raise or lower a trend. A greater rise is a surge.
	maxGrowth = 2.0
)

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

// repeatsDaily reports whether the last day looked like the days before it.
func (s series) repeatsDaily() bool {
	days := len(s.values) / day
	if days < leastDays {
		return false
	}
	start := len(s.values) - day
	earlier := make([]float64, day)
	for back := 1; back < days; back++ {
		for i := range earlier {
			earlier[i] += s.values[start-back*day+i]
		}
	}
	last := s.values[start:]
	spread := math.Sqrt(covariance(last, last) * covariance(earlier, earlier))
	return spread > noise && covariance(last, earlier) > leastCorrelation*spread
}

func covariance(xs, ys []float64) float64 {
	var sumX, sumY, sumXY float64
	for i := range xs {
		x, y := xs[i]-xs[0], ys[i]-ys[0] // The shift keeps rounding from giving a flat series a shape.
		sumX, sumY, sumXY = sumX+x, sumY+y, sumXY+x*y
	}
	n := float64(len(xs))
	return sumXY/n - sumX/n*sumY/n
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
