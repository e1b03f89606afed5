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

// threshold asks for room for a share of the last day's rises, or of its misses while a trend is followed.
type threshold struct {
	ofRises, ofMisses float64
	// least is the room to have in any case, unless the pool is idle.
	least float64
}

type policy struct {
	order, keep threshold
	buysAhead   bool
}

// The shares were chosen with a model of `make replay`, for the least waiting at each level's price.
var policies = map[v1alpha1.Headroom]policy{
	v1alpha1.HeadroomBalanced: {}, // It follows worthKeeping alone.
	v1alpha1.HeadroomFast: {
		order: threshold{ofRises: 0.7, ofMisses: 0.7, least: 1}, keep: threshold{ofRises: 0.85, ofMisses: 0.9, least: 3}, buysAhead: true,
	},
	v1alpha1.HeadroomInstant: {
		order: threshold{ofRises: 0.87, ofMisses: 0.87, least: 1}, keep: threshold{ofRises: 0.96, ofMisses: 0.96, least: 3}, buysAhead: true,
	},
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
		keep = o.worthKeeping(h.Demand)
	case o.followsTrend:
		order = max(o.peak(p.order.ofMisses)-h.Demand, p.order.least)
		keep = max(o.peak(p.keep.ofMisses)-h.Demand, p.keep.least)
		target.Forecast, target.HasForecast = o.trend, true
	default:
		order = max(quantile(o.rises, p.order.ofRises), p.order.least)
		keep = max(quantile(o.rises, p.keep.ofRises), p.keep.least, o.worthKeeping(h.Demand))
	}
	if p.buysAhead && o.surge > 0 {
		order = max(order, o.surge-h.Demand)
		target.Forecast, target.HasForecast = max(target.Forecast, o.surge), true
	}
	target.Order, target.Keep = wholeSlots(order), wholeSlots(max(order, keep))
	return target
}

// worthKeeping is the room that Balanced keeps. It is none while rises are rare or small.
func (o *outlook) worthKeeping(demand float64) float64 {
	const (
		// The mean of two shares starts to keep room sooner than one share between them would, and more gently.
		lower, upper = 0.62, 0.82
		// A spare server adds less to a larger pool's bill, so the room grows with demand, to twice as much at largePool.
		largePool = 10 * SlotsPerServer
		// Some of the demand that has just left comes back.
		comesBack = 0.2
		// A smaller rise mostly fits the gaps on other servers, which count for no slot.
		leastRise = 0.5
	)
	if quantile(o.rises, upper) < leastRise {
		return 0
	}
	rise := (quantile(o.rises, lower) + quantile(o.rises, upper)) / 2
	return rise*(1+min(demand/largePool, 1)) + comesBack*max(o.lastHoursPeak-demand, 0)
}

func wholeSlots(amount float64) int {
	return int(math.Ceil(amount - noise))
}
