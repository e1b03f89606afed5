package fleet

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// Describe implements prometheus.Collector. Sending nothing makes the collector unchecked, as its series come and go.
func (m *Manager) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *Manager) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
			out <- metric
		}
	}
	v := m.View()
	if v.ListedAt.IsZero() {
		m.mu.Lock()
		started := m.started
		m.mu.Unlock()
		gauge(metrics.InventoryAge, time.Since(started).Seconds())
		return
	}
	gauge(metrics.InventoryAge, time.Since(v.ListedAt).Seconds())
	gauge(metrics.Spend, v.Spend.Amount.InexactFloat64(), v.Currency)
	if limit := m.cfg.MaxHourlySpend; limit.Valid {
		gauge(metrics.SpendCap, limit.Decimal.InexactFloat64(), v.Currency)
	}
	orphans, orphanSpend := v.Orphans()
	gauge(metrics.Orphans, float64(len(orphans)))
	gauge(metrics.OrphanSpend, orphanSpend.Amount.InexactFloat64(), v.Currency)

	stock := map[offering.Key]int{}
	for _, p := range v.Pools {
		phases := map[Phase]int{}
		for _, s := range p.Servers {
			phases[s.Phase]++
		}
		for _, phase := range Phases {
			gauge(metrics.Servers, float64(phases[phase]), p.Name, string(phase))
		}
		gauge(metrics.PoolSpend, p.Spend.Amount.InexactFloat64(), p.Name, v.Currency)
		if limit := pool.Amount(p.MaxHourlySpend); limit.Valid {
			gauge(metrics.PoolSpendCap, limit.Decimal.InexactFloat64(), p.Name, v.Currency)
		}
		if p.Obstacle.Reason != "" {
			gauge(metrics.PoolBlocked, 1, p.Name, string(p.Obstacle.Reason))
		}
		for _, g := range p.Groups {
			if g.Stock != nil {
				stock[g.Key] = *g.Stock
			}
		}
	}
	for key, count := range stock {
		gauge(metrics.Stock, float64(count), key.Plan, key.Region, string(key.Market))
	}
}
