package fleet

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/history"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/offering"
)

// Collector exports the gauges, which it reads from the view at each scrape.
type Collector struct {
	m       *Manager
	started time.Time
}

// NewCollector returns the collector of a manager that is about to start.
func NewCollector(m *Manager) Collector {
	return Collector{m: m, started: time.Now()}
}

// Describe implements prometheus.Collector. Sending nothing makes the collector unchecked, as its series come and go.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	view, g := c.m.View(), gauges{out}
	g.set(metrics.InventoryAge, time.Since(cmp.Or(view.ListedAt, c.started)).Seconds())
	if view.ListedAt.IsZero() {
		return
	}
	g.set(metrics.Spend, view.Spend.Amount.InexactFloat64(), view.Currency)
	if limit := c.m.cfg.MaxHourlySpend; limit.Valid {
		g.set(metrics.SpendCap, limit.Decimal.InexactFloat64(), view.Currency)
	}
	g.setMonth(view)
	var credit history.Credit
	c.m.read(func(s *state) { credit = s.history.Credit })
	g.setCredit(credit, view)
	orphans, orphanSpend := view.Orphans()
	g.set(metrics.Orphans, float64(len(orphans)))
	g.set(metrics.OrphanSpend, orphanSpend.Amount.InexactFloat64(), view.Currency)
	g.setStock(view)
	for _, p := range view.Pools {
		g.setPool(p, view.Currency)
	}
}

type gauges struct {
	out chan<- prometheus.Metric
}

// set leaves out a series whose label is not valid text, which a slug from the API could be.
func (g gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
		g.out <- metric
	}
}

func (g gauges) setPool(p *capacity.Pool, currency string) {
	phases := map[lifecycle.Phase]int{}
	for _, s := range p.Servers {
		phases[s.Phase]++
	}
	for _, phase := range lifecycle.Phases {
		g.set(metrics.Servers, float64(phases[phase]), p.Name, string(phase))
	}
	g.setKept(p, currency)
	g.setRollout(p)
	g.setHeadroom(p)
	g.set(metrics.PoolSpend, p.Spend.Amount.InexactFloat64(), p.Name, currency)
	if p.SpendCap.Valid {
		g.set(metrics.PoolSpendCap, p.SpendCap.Decimal.InexactFloat64(), p.Name, currency)
	}
	if p.Obstacle.Reason != "" {
		g.set(metrics.PoolBlocked, 1, p.Name, string(p.Obstacle.Reason))
	}
}

func (g gauges) setKept(p *capacity.Pool, currency string) {
	var spend capacity.Spend
	var longest time.Duration
	byReason := map[lifecycle.HoldReason]int{}
	for _, s := range p.Kept {
		byReason[lifecycle.HoldReason(s.Hold.Reason)]++
		spend.Add(s)
		longest = max(longest, time.Since(cmp.Or(s.Hold.Since, time.Now())))
	}
	for _, reason := range lifecycle.HoldReasons() {
		g.set(metrics.Kept, float64(byReason[reason]), p.Name, string(reason))
	}
	g.set(metrics.KeptSpend, spend.Amount.InexactFloat64(), p.Name, currency)
	g.set(metrics.KeptAge, longest.Seconds(), p.Name)
}

func (g gauges) setRollout(p *capacity.Pool) {
	stages := map[v1alpha1.ReplacementStage]int{
		v1alpha1.StageWaiting: 0, v1alpha1.StageProvisioning: 0, v1alpha1.StageDraining: 0, v1alpha1.StageBlocked: 0, v1alpha1.StageSkipped: 0,
	}
	for _, s := range p.Rollout.Due {
		if s.Replace != "" {
			stages[s.Progress.Stage]++
		}
	}
	for stage, count := range stages {
		g.set(metrics.Replacing, float64(count), p.Name, string(stage))
	}
	var stopped float64
	if status := p.RolloutStatus(); status != nil && status.Stopped != "" {
		stopped = 1
	}
	g.set(metrics.RolloutStopped, stopped, p.Name)
	g.set(metrics.Stale, float64(p.Stale), p.Name)
}

func (g gauges) setHeadroom(p *capacity.Pool) {
	use, forecast := p.Usage, p.Usage.Demand
	if use.Target.HasForecast {
		forecast = use.Target.Forecast
	}
	g.set(metrics.Minimum, float64(p.Minimum), p.Name)
	g.set(metrics.HeadroomWanted, capacity.InServers(float64(use.Target.Keep)), p.Name)
	g.set(metrics.HeadroomHeld, capacity.InServers(float64(use.Free)), p.Name)
	g.set(metrics.Demand, capacity.InServers(use.Demand), p.Name)
	g.set(metrics.Forecast, capacity.InServers(forecast), p.Name)
}

func (g gauges) setMonth(view *capacity.View) {
	month := view.Month
	g.set(metrics.MonthSpend, month.Spent.InexactFloat64(), view.Currency)
	g.set(metrics.MonthProjection, month.Projected.InexactFloat64(), view.Currency)
	if month.Limit.Valid {
		g.set(metrics.MonthSpendCap, month.Limit.Decimal.InexactFloat64(), view.Currency)
	}
}

func (g gauges) setCredit(credit history.Credit, view *capacity.View) {
	if time.Since(credit.ReadAt) > creditAge {
		return
	}
	if credit.Remaining.Valid {
		g.set(metrics.Credit, credit.Remaining.Decimal.InexactFloat64(), credit.Currency)
	}
	if hours := credit.HoursLeft(view.Spend.Amount); hours.Valid {
		g.set(metrics.CreditHours, hours.Decimal.InexactFloat64())
	}
}

func (g gauges) setStock(view *capacity.View) {
	stock := map[offering.Key]int{}
	for _, p := range view.Pools {
		for _, group := range p.Groups {
			if group.Stock != nil {
				stock[group.Key] = *group.Stock
			}
		}
	}
	for key, count := range stock {
		g.set(metrics.Stock, float64(count), key.Plan, key.Region, string(key.Market))
	}
}
