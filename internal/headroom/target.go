package headroom

import (
	"math"
	"time"

	"cherry-autoscaler/api/v1alpha1"
)

// Target is the free room that a pool should have. Keep is never below Order, so a server is not released only to be bought again.
type Target struct {
	// Order says to order while fewer slots than this are free.
	Order int
	// Keep says to release no server if fewer free slots than this would remain.
	Keep int
	// Forecast is the demand that the daily pattern predicts for the next 40 minutes, if HasForecast is set.
	Forecast    float64
	HasForecast bool
}

// idleAfter is how long after the last rise in demand a pool stops expecting more pods.
const idleAfter = time.Hour

// threshold asks for room for a share of the rises of the last day, and for some slots at least.
type threshold struct {
	share, least float64
}

type policy struct {
	order, keep threshold
	buysAhead   bool
}

var policies = map[v1alpha1.Headroom]policy{
	v1alpha1.HeadroomBalanced: {keep: threshold{0.8, 0}},
	v1alpha1.HeadroomFast:     {order: threshold{0.5, 1}, keep: threshold{0.9, 3}, buysAhead: true},
	v1alpha1.HeadroomInstant:  {order: threshold{0.85, 1}, keep: threshold{0.95, 3}, buysAhead: true},
}

// Target returns the free room that a level asks for. None and unknown levels ask for none.
func (h *History) Target(level v1alpha1.Headroom, now time.Time) Target {
	h.check()
	p, known := policies[level]
	if !known {
		return Target{}
	}
	if h.learned == nil {
		h.learned = learn(h)
	}
	o := h.learned
	active := now.Sub(time.Unix(h.Rose, 0)) < idleAfter

	var order, keep float64
	var target Target
	switch {
	case !active:
	case !p.buysAhead:
		keep = quantile(o.rises, p.keep.share)
	case o.followsTrend:
		order = max(o.peak(p.order.share)-h.Demand, p.order.least)
		keep = max(o.peak(p.keep.share)-h.Demand, p.keep.least)
		target.Forecast, target.HasForecast = o.trend, true
	default:
		order = max(quantile(o.rises, p.order.share), p.order.least)
		keep = max(quantile(o.rises, p.keep.share), p.keep.least)
	}
	if p.buysAhead && o.surge > 0 {
		order = max(order, o.surge-h.Demand)
		target.Forecast, target.HasForecast = max(target.Forecast, o.surge), true
	}
	target.Order, target.Keep = wholeSlots(order), wholeSlots(max(order, keep))
	return target
}

func wholeSlots(amount float64) int {
	return int(math.Ceil(amount - noise))
}
