package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

const (
	// maxOpenOrders keeps the record well within a ConfigMap's 1 MiB.
	maxOpenOrders = 1500
	// orderIDLength gives 60 random bits.
	orderIDLength = 12
	// fenceAge is how long ago leadership may last have been proved when an order leaves.
	// It is far below settleTime, so a new leader still waits for whatever an old one sends.
	fenceAge = 5 * time.Second
)

// errWithdrawn stops an order that is no longer wanted when its turn comes.
var errWithdrawn = errors.New("the order was withdrawn")

// purchase is the orders of one scale-up.
type purchase struct {
	pool     *poolState
	offering offering.Offering
	info     bootstrap.ClusterInfo
	tickets  []ticket
	atomic   bool
	// failure is the first error. The manager's mutex guards it.
	failure error
	done    chan struct{}
}

type ticket struct {
	id, hostname string
	token        pool.Token
}

func (p *purchase) key() GroupKey {
	return GroupKey{p.pool.Name, p.offering.Key}
}

// Order buys as many of count servers as stock and limits allow, and fails if that is none.
// It returns once they are recorded and count as capacity. They are sent in the background.
func (m *Manager) Order(ctx context.Context, key GroupKey, count int) error {
	_, err := m.begin(ctx, key, count, false)
	return err
}

// OrderAll buys all count servers or none. It waits for the replies, and gives back a part.
func (m *Manager) OrderAll(ctx context.Context, key GroupKey, count int) error {
	p, err := m.begin(ctx, key, count, true)
	if err != nil {
		return err
	}
	<-p.done
	m.mu.Lock()
	defer m.mu.Unlock()
	if p.failure != nil {
		return fmt.Errorf("order %d servers for pool %q, all or nothing: %w", count, key.Pool, p.failure)
	}
	return nil
}

func (m *Manager) begin(ctx context.Context, key GroupKey, count int, atomic bool) (*purchase, error) {
	_ = m.RefreshStock(ctx, time.Now().Add(-orderStockAge)) // A failure shows as the group's obstacle.
	p, err := m.reserve(key, count, atomic)
	if err != nil {
		return nil, fmt.Errorf("order for pool %q: %w", key.Pool, err)
	}
	infoCtx, cancel := context.WithTimeout(ctx, kubeTimeout)
	defer cancel()
	if p.info, err = m.joiner.Info(infoCtx, p.pool.Pool); err == nil {
		err = m.save(ctx)
	}
	if err != nil {
		for _, t := range p.tickets {
			m.unsent(p, t, err)
		}
		m.work.Done()
		return nil, fmt.Errorf("order for pool %q: %w", key.Pool, err)
	}
	go func() {
		defer m.work.Done()
		m.dispatch(p)
	}()
	signal(m.pollSoon)
	return p, nil
}

// reserve checks the limits and enters the orders in one step, so that concurrent scale-ups cannot both fit.
// On success the caller owes one m.work.Done.
func (m *Manager) reserve(key GroupKey, count int, atomic bool) (*purchase, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed() // Some limits depend on the time.
	g := m.currentView().Group(key)
	switch {
	case m.life.Err() != nil:
		return nil, context.Cause(m.life)
	case count <= 0:
		return nil, fmt.Errorf("the increase must be positive, not %d", count)
	case g == nil:
		m.wake()
		return nil, fmt.Errorf("%s is no longer on offer", key.Key)
	case g.Room == 0:
		m.wake() // The next loop sees this too, and picks another offering.
		return nil, errors.New(g.Obstacle.Message)
	case atomic && g.Room < count:
		return nil, fmt.Errorf("only %d of %d servers can be bought: %s", g.Room, count, g.Limit.Message)
	}

	p := &purchase{pool: m.pools[key.Pool], offering: g.Offering, atomic: atomic, done: make(chan struct{})}
	orders := map[string]*order{}
	for range min(count, g.Room) {
		id := strings.ToLower(rand.Text()[:orderIDLength])
		hostname, hostErr := bootstrap.Hostname(m.cfg.Cluster, p.pool.Pool, id)
		token, tokenErr := bootstrap.NewToken(p.pool.Pool)
		if err := cmp.Or(hostErr, tokenErr); err != nil {
			return nil, err
		}
		p.tickets = append(p.tickets, ticket{id, hostname, token})
		orders[id] = &order{
			Pool: key.Pool, Key: key.Key, Hostname: hostname, Price: g.Price, Placed: time.Now(),
			Config: p.pool.config, Shape: p.pool.shape, sending: true,
		}
		if bootstrap.MintsTokens(p.pool.Pool) {
			orders[id].Token = token.ID
		}
		if atomic {
			orders[id].Batch = p.tickets[0].id
		}
	}
	maps.Copy(m.rec.Orders, orders)
	m.work.Add(1)
	m.recorded()
	m.reshuffle()
	return p, nil
}

// dispatch sends a purchase's orders in parallel, as fast as the pacer lets them go.
func (m *Manager) dispatch(p *purchase) {
	var sends sync.WaitGroup
	for _, t := range p.tickets {
		p.pool.turn <- struct{}{}
		sends.Go(func() {
			endTurn := sync.OnceFunc(func() { <-p.pool.turn })
			defer endTurn()
			facts, err := m.send(p, t, endTurn)
			if cherry.IsNotSent(err) {
				m.unsent(p, t, err)
			} else {
				m.answered(p, t, facts, err)
			}
		})
	}
	sends.Wait()
	if p.atomic {
		m.rollBack(p)
	}
	close(p.done)
	signal(m.tendSoon)
}

func (m *Manager) send(p *purchase, t ticket, endTurn func()) (cherry.Server, error) {
	spec := p.pool.Pool
	userData, err := m.joiner.UserData(spec, p.offering, t.hostname, p.info, t.token)
	if err == nil {
		err = m.stillWanted(p)
	}
	if err == nil && bootstrap.MintsTokens(spec) {
		ctx, cancel := context.WithTimeout(m.life, kubeTimeout)
		defer cancel()
		m.mu.Lock()
		deadline := m.deadline(m.rec.Orders[t.id])
		m.mu.Unlock()
		err = m.joiner.Grant(ctx, spec, t.token, t.hostname, deadline)
	}
	if err != nil {
		return cherry.Server{}, cherry.NotSent(err)
	}

	tags := map[string]string{pool.ClusterTag: m.cfg.Cluster, pool.PoolTag: spec.Name, pool.OrderTag: t.id}
	maps.Copy(tags, spec.Tags)
	return m.cfg.API.Order(m.wire, m.cfg.Project, cherry.Order{
		Plan: p.offering.Plan, Region: p.offering.Region, Spot: p.offering.IsSpot(), Image: spec.Image, Hostname: t.hostname,
		SSHKeys: spec.SSHKeyIDs, OSPartitionSize: spec.OSPartitionSize, Tags: tags,
		UserData: userData, Secrets: []string{t.token.Secret},
	}, func() error {
		endTurn()
		if time.Since(*m.store.confirmed.Load()) > fenceAge {
			if err := m.save(m.life); err != nil {
				return err
			}
		}
		return m.stillWanted(p)
	})
}

// stillWanted withdraws queued orders after a refusal, a pool edit, an outage or a stop.
func (m *Manager) stillWanted(p *purchase) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.life.Err() != nil || m.pools[p.pool.Name] != p.pool || m.listErr != nil ||
		now.Before(m.cooling[p.key()].until) || (p.atomic && p.failure != nil) {
		return errWithdrawn
	}
	return nil
}

// unsent drops an order that never left.
func (m *Manager) unsent(p *purchase, t ticket, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closeOrder(t.id)
	if !errors.Is(err, errWithdrawn) && m.life.Err() == nil {
		m.announce(p.pool.Name, corev1.EventTypeWarning, EventOrderRefused, err.Error(), fmt.Sprintf("Cannot order %s: %v", p.offering.Key, err))
		m.cool(p.key(), err.Error())
	}
	p.failure = cmp.Or(p.failure, err)
	m.reshuffle()
	m.wake()
}

// answered takes in the outcome of an order that was sent.
func (m *Manager) answered(p *purchase, t ticket, facts cherry.Server, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.recorded()
	name, result := p.pool.Name, "accepted"
	o := cmp.Or(m.rec.Orders[t.id], &order{}) // A listing may have followed it to its end already.
	o.sending, o.answered = false, time.Now()
	switch {
	case err == nil && o.Server == 0 && m.rec.Orders[t.id] != nil:
		o.Server = facts.ID
		// The reply may be sparse, and any listing is more to be trusted.
		facts.Plan, facts.Region, facts.Spot = o.Plan, o.Region, p.offering.IsSpot()
		facts.Hostname, facts.Created, facts.Unreadable = cmp.Or(facts.Hostname, o.Hostname), cmp.Or(facts.Created, o.answered), false
		facts.Tags = nil
		m.merge(&facts, o.Placed)
		fallthrough
	case err == nil || o.Server != 0:
		m.inform(name, EventOrdered, fmt.Sprintf("Ordered server %d (%s): %s at %s an hour",
			cmp.Or(o.Server, facts.ID), t.hostname, p.offering.Key, offering.Money(p.offering.Price, m.catalogue.Currency)))
	case cherry.IsRefused(err):
		result, p.failure = "refused", cmp.Or(p.failure, err)
		m.warn(name, EventOrderRefused, fmt.Sprintf("Cherry refused an order for %s: %v", p.offering.Key, err))
		m.closeOrder(t.id)
		m.cool(p.key(), err.Error())
		m.wake()
	default:
		result, p.failure = "unknown", cmp.Or(p.failure, err)
		m.warn(name, EventOrderUnknown, fmt.Sprintf("Order %s (%s) counts as placed until listings settle it: %v", t.id, p.offering.Key, err))
	}
	metrics.Orders.WithLabelValues(name, result).Inc()
}

// rollBack gives up what an all-or-nothing purchase got, if it did not get all.
func (m *Manager) rollBack(p *purchase) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p.failure != nil {
		m.abandon(p.tickets[0].id)
		m.cool(p.key(), p.failure.Error())
	}
}

func (m *Manager) abandon(batch string) {
	for _, o := range m.rec.Orders {
		if batch != "" && o.Batch == batch {
			o.Unwanted = true
			m.revoke(o)
			m.recorded()
		}
	}
}
