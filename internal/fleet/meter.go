package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/shopspring/decimal"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/costs"
	"cherry-autoscaler/internal/history"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/logging"
	"cherry-autoscaler/internal/metrics"
)

const (
	// chargePeriod is how finely the use of a paid hour is followed.
	chargePeriod = 25 * time.Second
	// meterPeriod is how often the cluster's version is read, and how soon a failed read or write of the history is tried again.
	meterPeriod = time.Minute
	// savePeriod bounds what a crash loses of demand and of the servers' use. It loses no started hour of a server that still runs.
	savePeriod = 5 * time.Minute
	// creditPeriod adds four requests an hour. A reading is not exported once it is older than creditAge.
	creditPeriod = 15 * time.Minute
	creditAge    = time.Hour
)

// meter keeps the history of costs and demand in its ConfigMap, and reads what changes slowly: the credit and the cluster's version.
type meter struct {
	m     *Manager
	store *history.Store
	// loaded is false while the stored history cannot be read. It is then not written either.
	loaded                bool
	savedAt, creditReadAt time.Time
	warned                bool
	saves, credits        faultLog
}

func newMeter(m *Manager) *meter {
	return &meter{
		m: m, store: history.NewStore(m.cfg.Kube, m.cfg.Namespace, m.cfg.HistoryName()),
		saves:   faultLog{failed: "Cannot save costs and demand, and will try again", recovered: "Costs and demand are saved again"},
		credits: faultLog{failed: "Cannot read the team's credit", recovered: "The team's credit can be read again"},
	}
}

// load takes up the stored history. A damaged one starts afresh from the servers that run, unless a limit depends on it.
func (t *meter) load(ctx context.Context) {
	stored, err := t.store.Read(ctx)
	switch {
	case !errors.Is(err, history.ErrDamaged):
	case t.m.cfg.MaxMonthlySpend.Valid:
		err = fmt.Errorf("%w; delete it to count the month afresh", err)
	default:
		logging.Warn(klog.FromContext(ctx), "Costs and demand start afresh", logging.Key{Name: "err", Value: err.Error()})
		stored, err = history.New(), nil
	}
	if err != nil && !t.warned {
		t.warned = true
		logging.Warn(klog.FromContext(ctx), "Costs and learned demand are lost at each restart, until their ConfigMap can be read", logging.Key{Name: "err", Value: err.Error()})
	}
	t.loaded = err == nil
	t.m.update(func(s *state) {
		s.historyErr = err
		if err == nil && stored.Cluster == s.cfg.Cluster {
			s.history = stored
			s.countedUnstored = !s.chargedAt.IsZero()
			s.chargedAt = time.Time{}
		}
	})
}

func (t *meter) run(ctx context.Context) {
	for period := time.Duration(0); trigger(nil).wait(ctx, period); period = meterPeriod {
		if err := t.m.readClusterVersion(); err != nil {
			klog.FromContext(ctx).V(1).Info("Cannot read the cluster's version", "err", err)
		}
		if !t.loaded {
			t.load(ctx)
		}
		if time.Since(t.creditReadAt) >= creditPeriod {
			t.readCredit(ctx)
		}
		if time.Since(t.savedAt) >= savePeriod {
			t.saves.note(ctx, t.save(ctx))
		}
	}
	if !errors.Is(context.Cause(ctx), ErrDeposed) {
		t.m.charge(t.m.View(), 0)
		t.saves.note(t.m.inFlightCtx, t.save(t.m.inFlightCtx))
	}
}

func (t *meter) readCredit(ctx context.Context) {
	t.creditReadAt = time.Now()
	credit, err := t.m.stock.Credit(ctx)
	t.credits.note(ctx, err)
	if err != nil {
		return
	}
	t.m.read(func(s *state) {
		s.history.Credit = history.Credit{Remaining: credit.Remaining, Currency: credit.Currency, HourlySpend: credit.HourlySpend, ReadAt: t.creditReadAt}
	})
}

func (t *meter) save(ctx context.Context) (err error) {
	if !t.loaded || t.m.cfg.DryRun {
		return nil
	}
	began := time.Now()
	var data []byte
	t.m.read(func(s *state) {
		maps.DeleteFunc(s.history.Demand, func(pool string, _ *history.PoolDemand) bool { return s.pools[pool] == nil })
		s.history.Cluster = s.cfg.Cluster
		s.history.SavedAt = began
		s.history.MonthlyLimit = s.cfg.MaxMonthlySpend
		data, err = s.history.Encode()
	})
	if err == nil {
		err = t.store.Write(ctx, data)
	}
	if err == nil {
		t.savedAt = began
	}
	return err
}

// charge enters in the book what has been spent, unless that was done less than period ago.
func (m *Manager) charge(view *capacity.View, period time.Duration) {
	var added map[string]costs.Amounts
	m.read(func(s *state) {
		if now := time.Now(); now.Sub(s.chargedAt) >= period {
			added = s.history.Costs.Charge(s.billed(view), view.Currency, now)
			// The past is charged again at a start with no stored history, and when that is read late. That is no new spend.
			if s.chargedAt.IsZero() && (s.historyErr != nil || s.countedUnstored) {
				added = nil
			}
			s.chargedAt = now
			s.reportMonth(view)
		}
	})
	if view.Currency == "" {
		return
	}
	// A counter that starts at 0 lets a rate see the first purchase.
	for _, p := range view.Pools {
		count(p.Name, view.Currency, costs.Amounts{})
	}
	var spent bool
	for pool, amounts := range added {
		spent = spent || amounts.Total.IsPositive()
		count(pool, view.Currency, amounts)
	}
	if spent && m.cfg.MaxMonthlySpend.Valid {
		m.update(func(*state) {}) // The view must show it before the next purchase.
	}
}

func count(pool, currency string, amounts costs.Amounts) {
	add := func(amount decimal.Decimal) float64 { return max(0, amount.InexactFloat64()) }
	// A pool's name comes from a tag here, and may be no valid label.
	total, err := metrics.Cost.GetMetricWithLabelValues(pool, currency)
	if err != nil {
		return
	}
	total.Add(add(amounts.Total))
	metrics.UnusedCost.WithLabelValues(pool, currency, "idle").Add(add(amounts.Idle))
	metrics.UnusedCost.WithLabelValues(pool, currency, "headroom").Add(add(amounts.Headroom))
	metrics.UnusedCost.WithLabelValues(pool, currency, "failed_join").Add(add(amounts.FailedJoin))
}

// billed lists the servers that cost money, and those whose last paid hour is not over.
func (s *state) billed(view *capacity.View) []costs.Server {
	servers := make([]costs.Server, 0, len(view.Servers))
	for _, server := range view.Servers {
		hour := s.record.LastHours[server.ID]
		if server.ID == 0 || (!server.Billed && !hour.Ended) {
			continue
		}
		entry := costs.Server{
			ID: server.ID, Pool: server.Pool, Plan: server.Plan, Spot: server.IsSpot(), Prepaid: server.Prepaid,
			Hourly: server.Price, Monthly: server.Monthly, Created: server.Created, Use: useOf(server), Used: server.Load.Used,
		}
		if hour.Ended {
			entry.EndsAt = hour.Until
		}
		servers = append(servers, entry)
	}
	for id, hour := range s.record.LastHours {
		if hour.Ended && view.ServerByID(id) == nil {
			servers = append(servers, costs.Server{ID: id, Pool: hour.Pool, Hourly: decimal.NewNullDecimal(hour.Price), EndsAt: hour.Until, Use: costs.Idle})
		}
	}
	return servers
}

func useOf(s *capacity.Server) costs.Use {
	switch {
	case s.NeverWorked || s.State == lifecycle.DeployFailed:
		return costs.FailedJoin
	case s.Phase.Arriving() || s.State == lifecycle.Unwanted:
		return costs.Starting
	case s.Idle.Reason == capacity.IdleHeadroom:
		return costs.Headroom
	case s.Node == nil || s.Load.Empty() || s.Phase.Leaving() || !s.SilentSince.IsZero():
		return costs.Idle
	}
	return costs.Working
}
