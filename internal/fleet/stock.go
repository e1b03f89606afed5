package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/shopspring/decimal"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

const (
	// StockAge is how old stock may be while pods wait.
	StockAge = 30 * time.Second
	// orderStockAge lets the loops of one burst share a reading.
	orderStockAge = 5 * time.Second
	// idleStockAge keeps prices, status and metrics current at little cost.
	idleStockAge = 5 * time.Minute
	// maxStockAge is how long old prices will do when only the catalogue is failing.
	maxStockAge = time.Hour
	// stockTimeout bounds the wait of the loop.
	stockTimeout = 20 * time.Second
)

// stock is what the API has shown of the catalogue.
type stock struct {
	// reading admits one reader at a time, and guards team and teamKnown.
	reading   chan struct{}
	team      int
	teamKnown bool

	catalogue *offering.Catalogue
	// stockAt is when the last good reading began, and stockTried the last of any kind.
	stockAt, stockTried time.Time
	stockErr            error
	// stockFailedAt is when the present run of failures began.
	stockFailedAt time.Time
	cooling       map[GroupKey]cooling
}

// cooling is the rest that an offering gets in one pool after a refused order.
type cooling struct {
	until   time.Time
	spell   time.Duration
	message string
}

// poolState is a pool with what follows from it and the catalogue.
type poolState struct {
	*pool.Pool
	config, shape string
	limit         decimal.NullDecimal
	offerings     []offering.Offering
	// problem names what in the pool the catalogue does not know.
	problem error
	// shortlist is nil when it must be picked anew.
	shortlist []offering.Offering
	// turn lets one of the pool's orders queue at the pacer at a time, so that pools take turns.
	turn chan struct{}
}

func (m *Manager) newPoolState(p *pool.Pool) *poolState {
	state := &poolState{
		Pool: p, config: p.Fingerprint(), shape: p.ShapeFingerprint(), limit: pool.Amount(p.MaxHourlySpend),
		turn: make(chan struct{}, 1),
	}
	m.expand(state)
	// An edit may have mended what the API refused.
	maps.DeleteFunc(m.cooling, func(key GroupKey, _ cooling) bool { return key.Pool == p.Name })
	return state
}

func (m *Manager) expand(p *poolState) {
	if p.shortlist = nil; m.catalogue != nil && p.Broken == "" {
		p.offerings, p.problem = m.catalogue.Expand(p.Pool)
	}
}

// Catalogue returns the last reading, or nil if there is none.
func (m *Manager) Catalogue() *offering.Catalogue {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.catalogue
}

// RefreshStock reads the catalogue, unless that has been tried since the given time.
func (m *Manager) RefreshStock(ctx context.Context, since time.Time) error {
	select {
	case m.reading <- struct{}{}:
		defer func() { <-m.reading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	m.mu.Lock()
	tried, lastErr, first := m.stockTried, m.stockErr, m.catalogue == nil
	m.mu.Unlock()
	if lastErr != nil {
		since = time.Now().Add(-busyPeriod)
	}
	if !tried.Before(since) {
		return lastErr
	}
	if !first {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, stockTimeout)
		defer cancel()
	}
	began := time.Now()
	plans, err := m.readPlans(ctx)

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stockErr = err; err != nil {
		m.changed()
		m.stockTried, m.stockFailedAt = time.Now(), cmp.Or(m.stockFailedAt, time.Now())
		klog.V(1).InfoS("Cannot read the catalogue", "err", err)
		return err
	}
	m.stockAt, m.stockTried, m.stockFailedAt = began, began, time.Time{}
	before := m.currentView().groups
	m.setCatalogue(offering.NewCatalogue(plans))
	m.changed()
	// The core takes up new groups only at the start of a loop.
	if !maps.EqualFunc(before, m.currentView().groups, func(_, _ *Group) bool { return true }) {
		m.wake()
	}
	return nil
}

// readPlans prefers the team's prices, which are in its currency and follow its VAT.
func (m *Manager) readPlans(ctx context.Context) ([]cherry.Plan, error) {
	if !m.teamKnown && m.cfg.Project != 0 {
		team, err := m.cfg.API.TeamOf(ctx, m.cfg.Project)
		if err != nil && (!cherry.IsRefused(err) || cherry.IsKeyRejected(err)) {
			return nil, err
		}
		if err != nil {
			klog.InfoS("Using list prices, because the project's team was not found", "err", err)
		}
		m.team, m.teamKnown = team, true
	}
	plans, err := m.cfg.API.Plans(ctx, m.team)
	if err == nil && len(plans) == 0 {
		err = errors.New("the catalogue is empty")
	}
	return plans, err
}

// Credit reads what the project's team has left. It is invalid where the API does not say.
func (m *Manager) Credit(ctx context.Context) (cherry.Credit, error) {
	m.reading <- struct{}{}
	team := m.team
	<-m.reading
	if team == 0 {
		return cherry.Credit{}, nil
	}
	return m.cfg.API.Credit(ctx, team)
}

func (m *Manager) setCatalogue(next *offering.Catalogue) {
	for key := range m.cooling {
		before, _ := m.catalogue.Find(key.Key)
		if after, _ := next.Find(key.Key); before.Stock != nil && after.Stock != nil && *after.Stock > *before.Stock {
			delete(m.cooling, key) // Restocked.
		}
	}
	m.catalogue = next
	for _, p := range m.pools {
		m.expand(p)
	}
	for _, s := range m.servers {
		m.reprice(s)
	}
}

var cent = decimal.New(1, -2)

// reprice takes the catalogue's exact price, unless the bill, which is rounded to cents, clearly says otherwise.
func (m *Manager) reprice(s *server) {
	if s.price = s.Rate; m.catalogue == nil || s.Prepaid {
		return
	}
	listed, _ := m.catalogue.Find(offering.KeyOf(&s.Server))
	if listed.Price.Valid && (!s.Rate.Valid || listed.Price.Decimal.Sub(s.Rate.Decimal).Abs().LessThan(cent)) {
		s.price = listed.Price
	}
}

// taken counts, by offering, the orders that the last reading of stock cannot have known of.
func (m *Manager) taken() map[offering.Key]int {
	taken := map[offering.Key]int{}
	for _, o := range m.rec.Orders {
		if o.sending || !o.answered.Before(m.stockAt) {
			taken[o.Key]++
		}
	}
	return taken
}

// cool rests an offering. Refusals of one burst count once.
func (m *Manager) cool(key GroupKey, message string) {
	now, c := time.Now(), m.cooling[key]
	if now.Before(c.until) {
		return
	}
	if now.Sub(c.until) > m.cfg.CoolDownReset {
		c.spell = 0
	}
	// Without some rest, a refusal and the loop that it wakes would chase each other.
	spell := max(min(max(2*c.spell, m.cfg.CoolDown), m.cfg.MaxCoolDown), busyPeriod)
	m.cooling[key] = cooling{until: now.Add(spell), spell: spell, message: message}
	m.stockTried = time.Time{} // Only a new reading can tell a stock-out from another cause.
	m.reshuffle()
}

// reshuffle has the shortlists picked anew, after a change in what is available.
func (m *Manager) reshuffle() {
	for _, p := range m.pools {
		p.shortlist = nil
	}
	m.changed()
}
