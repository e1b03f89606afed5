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
	DeleteBatchSize = histogram("delete_batch_size", "Servers in one batch of deletes.", prometheus.ExponentialBuckets(1, 2, 8))
	DeleteBatchTime = histogram("delete_batch_duration_seconds",
		"Time from a batch's first call to its last result.", prometheus.ExponentialBuckets(0.5, 2, 9))
)

// Gauges, read from the inventory at each scrape.
var (
	InventoryAge = gauge("inventory_age_seconds", "Time since the last complete server listing, or since the start if there was none.")
	Servers      = gauge("servers", "Servers and open orders.", "pool", "phase")
	Stock        = gauge("stock", "Servers in stock, for the offerings that pools use.", "plan", "region", "market")
	PoolSpend    = gauge("pool_hourly_spend", "Hourly cost of a pool, orders included.", "pool", "currency")
	PoolSpendCap = gauge("pool_hourly_spend_limit", "A pool's `maxHourlySpend`, where set.", "pool", "currency")
	Spend        = gauge("hourly_spend", "Hourly cost of all of the cluster's servers, orders and orphans included.", "currency")
	SpendCap     = gauge("hourly_spend_limit", "The value of `--max-hourly-spend`, where set.", "currency")
	PoolBlocked  = gauge("pool_blocked", "1 while a pool cannot buy, with the reason.", "pool", "reason")
	Kept         = gauge("kept_servers", "Servers that are kept though they are not seen to do any work.", "pool", "reason")
	KeptSpend    = gauge("kept_hourly_spend", "Hourly cost of a pool's kept servers.", "pool", "currency")
	KeptAge      = gauge("kept_age_seconds", "Time for which a pool's longest-kept server has been kept, or 0.", "pool")
	Orphans      = gauge("orphans", "Servers with this cluster's tag and no configured pool.")
	OrphanSpend  = gauge("orphan_hourly_spend", "Hourly cost of the orphans.", "currency")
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
