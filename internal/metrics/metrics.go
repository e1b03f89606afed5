// Package metrics defines every metric that the product adds to the core's.
// Labels hold pools, offerings, routes and fixed words, never a server.
package metrics

import "github.com/prometheus/client_golang/prometheus"

const prefix = "cherry_autoscaler_"

// Definition describes a metric for the reference table.
type Definition struct {
	Name, Type, Help string
	Labels           []string
}

// Definitions lists every metric, in the order declared below.
var Definitions []Definition

var collectors []prometheus.Collector

// Counters and histograms, updated as things happen.
var (
	APIRequests = counter("api_requests_total",
		"Cherry API requests, by HTTP status or `error` when no reply came.", "method", "route", "code")
	APILatency = histogram("api_request_duration_seconds",
		"Time that the Cherry API took to answer.", prometheus.ExponentialBuckets(0.05, 2, 12), "method", "route")
	APIThrottled = counter("api_throttled_total", "Replies with status 429.")
	APIPacerWait = histogram("api_pacer_wait_seconds",
		"Time that a request waited for its turn under the rate limit.", prometheus.ExponentialBuckets(0.05, 2, 12))
	Orders = counter("orders_total",
		"Orders sent, by result: `accepted`, `refused` or `unknown`.", "pool", "result")
	JoinFailures = counter("join_failures_total", "Servers that failed, vanished or were overdue before joining.", "pool")
	JoinTime     = histogram("join_duration_seconds",
		"Time from an order to its Ready node.", []float64{60, 120, 300, 600, 900, 1200, 1800, 2700, 3600}, "pool")
	Deletes         = counter("deletes_total", "Deletes sent, by result: `accepted` or `failed`.", "pool", "result")
	Replacements    = counter("replacements_total", "Servers that were replaced, by reason: `Drifted`, `Expired`, `Fallback` or `Requested`.", "pool", "reason")
	Cost            = counter("cost_total", "Money spent: each started hour, and prepaid servers at their price by the hour.", "pool", "currency")
	UnusedCost      = counter("unused_cost_total", "The part of that money that served no pod, by cause: `idle`, `headroom` or `failed_join`.", "pool", "currency", "cause")
	DryRunDecisions = counter("dry_run_decisions_total", "In a dry run, servers that it would have acted on, by action: `buy`, `release`, `replace` or `reboot`.", "pool", "action", "reason")
	DryRunCost      = counter("dry_run_hourly_cost_total", "In a dry run, the sum of those servers' hourly prices.", "pool", "action", "currency")
	DeleteBatchSize = histogram("delete_batch_size", "Servers in one batch of deletes.", prometheus.ExponentialBuckets(1, 2, 8))
	DeleteBatchTime = histogram("delete_batch_duration_seconds",
		"Time from a batch's first call to its last result.", prometheus.ExponentialBuckets(0.5, 2, 9))
)

// Gauges, read from the inventory at each scrape.
var (
	InventoryAge    = gauge("inventory_age_seconds", "Time since the last complete server listing, or since the start if there was none.")
	Servers         = gauge("servers", "Servers and open orders.", "pool", "phase")
	Stock           = gauge("stock", "Servers in stock, for the offerings that pools use.", "plan", "region", "market")
	PoolSpend       = gauge("pool_hourly_spend", "Hourly cost of a pool, orders included.", "pool", "currency")
	PoolSpendCap    = gauge("pool_hourly_spend_limit", "A pool's `maxHourlySpend`, where set.", "pool", "currency")
	Spend           = gauge("hourly_spend", "Hourly cost of all of the cluster's servers, orders and orphans included.", "currency")
	SpendCap        = gauge("hourly_spend_limit", "The value of `--max-hourly-spend`, where set.", "currency")
	PoolBlocked     = gauge("pool_blocked", "1 while a pool cannot buy, with the reason.", "pool", "reason")
	Kept            = gauge("kept_servers", "Servers that are kept though they are not seen to do any work.", "pool", "reason")
	KeptSpend       = gauge("kept_hourly_spend", "Hourly cost of a pool's kept servers.", "pool", "currency")
	KeptAge         = gauge("kept_age_seconds", "Time for which a pool's longest-kept server has been kept, or 0.", "pool")
	Stale           = gauge("stale_servers", "Servers that have drifted or are older than `expireAfter`.", "pool")
	Replacing       = gauge("replacing_servers", "Servers that are due to be replaced, by stage: `Waiting`, `Provisioning`, `Draining`, `Blocked` or `Skipped`.", "pool", "stage")
	RolloutStopped  = gauge("rollout_stopped", "1 while a pool's roll-out has stopped at a server that failed, or else 0.", "pool")
	Minimum         = gauge("pool_min_size", "A pool's minimum now, with its schedules.", "pool")
	HeadroomWanted  = gauge("headroom_wanted_servers", "The free room that a pool wants, in servers.", "pool")
	HeadroomHeld    = gauge("headroom_held_servers", "The free room that it has, in servers, with those on order.", "pool")
	Demand          = gauge("demand_servers", "What a pool's running and waiting pods request, in servers.", "pool")
	Forecast        = gauge("demand_forecast_servers", "The demand that a pool expects in the next 40 minutes. With no daily pattern, it is the present demand.", "pool")
	MonthSpend      = gauge("month_spend", "Money spent in this calendar month, in UTC.", "currency")
	MonthProjection = gauge("month_projected_spend", "The month's spend if the servers that run now stay until its end.", "currency")
	MonthSpendCap   = gauge("month_spend_limit", "The value of `--max-monthly-spend`, where set.", "currency")
	Credit          = gauge("credit", "The team's remaining credit, where the API gives it.", "currency")
	CreditHours     = gauge("credit_hours_left", "Hours until that credit is used up, while anything is being spent.")
	Orphans         = gauge("orphans", "Servers with this cluster's tag and no configured pool.")
	OrphanSpend     = gauge("orphan_hourly_spend", "Hourly cost of the orphans.", "currency")
)

// Register adds the counters and histograms to a registry.
func Register(r prometheus.Registerer) {
	r.MustRegister(collectors...)
}

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	Definitions = append(Definitions, Definition{prefix + name, "counter", help, labels})
	c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	if len(labels) == 0 {
		c.WithLabelValues() // Exported as 0, so that a rate sees the first increase.
	}
	collectors = append(collectors, c)
	return c
}

func histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	Definitions = append(Definitions, Definition{prefix + name, "histogram", help, labels})
	h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	collectors = append(collectors, h)
	return h
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	Definitions = append(Definitions, Definition{prefix + name, "gauge", help, labels})
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}
