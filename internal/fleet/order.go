package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/stock"
)

// orderIDLength gives 60 random bits.
const orderIDLength = 12

// Order buys as many of count servers as stock and limits allow, and fails if that is none.
// It returns once they are recorded and count as capacity. They are sent in the background.
func (m *Manager) Order(ctx context.Context, key offering.GroupKey, count int) error {
	p := &purchase{m: m, key: key}
	return p.begin(ctx, count)
}

// OrderSuccessors buys count servers to replace another, and fails unless there is room for all. The pool may pass its maximum by its budget.
func (m *Manager) OrderSuccessors(ctx context.Context, key offering.GroupKey, count int, of Succession) error {
	p := &purchase{m: m, key: key, succession: &of}
	return p.begin(ctx, count)
}

// OrderAll buys all count servers or none. It waits for the replies, and gives back a part.
func (m *Manager) OrderAll(ctx context.Context, key offering.GroupKey, count int) error {
	p := &purchase{m: m, key: key, allOrNothing: true}
	if err := p.begin(ctx, count); err != nil {
		return err
	}
	<-p.done
	if p.failure != nil {
		return fmt.Errorf("order %d servers for pool %q, all or nothing: %w", count, key.Pool, p.failure)
	}
	return nil
}

// begin enters the orders, writes the record, and only then starts to send.
func (p *purchase) begin(ctx context.Context, count int) error {
	m := p.m
	m.RefreshStock(ctx, time.Now().Add(-stock.OrderAge))
	var err error
	m.update(func(s *state) { err = p.reserve(s, count) })
	if err != nil {
		return fmt.Errorf("order for pool %q: %w", p.key.Pool, err)
	}
	if m.cfg.DryRun {
		m.work.Done()
		close(p.done)
		return nil
	}
	if err := p.prepare(ctx); err != nil {
		for _, t := range p.tickets {
			m.update(func(s *state) { p.noteUnsent(s, t, err) })
		}
		m.work.Done()
		return fmt.Errorf("order for pool %q: %w", p.key.Pool, err)
	}
	go func() {
		defer m.work.Done()
		p.sendAll()
	}()
	m.pollSoon.fire()
	return nil
}

func (p *purchase) prepare(ctx context.Context) (err error) {
	infoCtx, cancel := context.WithTimeout(ctx, kubeTimeout)
	defer cancel()
	p.info, err = p.m.joiner.Info(infoCtx, p.spec.Pool)
	if err != nil {
		return err
	}
	return p.m.journal.save(ctx)
}

// reserve checks the limits and enters the orders under one hold of the lock, so that concurrent scale-ups cannot both fit.
// On success the caller owes one m.work.Done.
func (p *purchase) reserve(s *state, count int) error {
	view := s.buildView(time.Now())
	group := view.Group(p.key)
	room, err := p.admit(s, view, count)
	if err != nil {
		return err
	}
	p.pool = s.pools[p.key.Pool]
	p.spec = p.pool.Spec
	p.offering = group.Offering
	p.done = make(chan struct{})
	p.placed = time.Now()
	for range room {
		if err := p.addTicket(); err != nil {
			return err
		}
	}
	for _, t := range p.tickets {
		s.record.Open(p.newOrder(t))
	}
	if p.succession != nil {
		p.openReplacement(s, view.ServerByID(p.succession.Server))
	}
	s.pools.dropShortlists()
	p.m.work.Add(1)
	return nil
}

// admit returns how many of count servers may be bought.
func (p *purchase) admit(s *state, view *capacity.View, count int) (int, error) {
	group := view.Group(p.key)
	switch {
	case p.m.leaderCtx.Err() != nil:
		return 0, context.Cause(p.m.leaderCtx)
	case count <= 0:
		return 0, fmt.Errorf("the increase must be positive, not %d", count)
	case group == nil:
		s.wake.core = true
		return 0, fmt.Errorf("%s is no longer on offer", p.key.Key)
	}
	room, limit := group.Room, group.Limit
	if p.succession != nil {
		if old := view.ServerByID(p.succession.Server); old == nil || old.Replace == "" || old.Replacement.Active() {
			return 0, errors.New("the server is no longer waiting for a replacement")
		}
		room, limit = group.SurgeRoom, group.SurgeLimit
	}
	switch {
	case room == 0:
		s.wake.core = true // The next loop sees this too, and picks another offering.
		return 0, errors.New(limit.Message)
	case (p.allOrNothing || p.succession != nil) && room < count:
		return 0, fmt.Errorf("only %d of %d servers can be bought: %s", room, count, limit.Message)
	}
	return min(count, room), nil
}

func (p *purchase) openReplacement(s *state, old *capacity.Server) {
	replacement := p.succession.Replacement
	for _, t := range p.tickets {
		replacement.Successors = append(replacement.Successors, t.id)
	}
	s.record.SetReplacement(old.ID, replacement)
	s.reportReplacement(old, old.Replacement, replacement)
}

func (p *purchase) addTicket() error {
	id := strings.ToLower(rand.Text()[:orderIDLength])
	hostname, hostnameErr := bootstrap.Hostname(p.m.cfg.Cluster, p.spec.Pool, id)
	token, tokenErr := bootstrap.NewToken(p.spec.Pool)
	p.tickets = append(p.tickets, ticket{id: id, hostname: hostname, token: token})
	return cmp.Or(hostnameErr, tokenErr)
}

func (p *purchase) newOrder(t ticket) *ledger.Order {
	order := &ledger.Order{
		ID: t.id, Pool: p.key.Pool, Key: p.key.Key, Hostname: t.hostname, Price: p.offering.Price, Placed: p.placed,
		Config: p.spec.Config, Shape: p.spec.ShapeConfig, Sending: true,
	}
	if bootstrap.MintsTokens(p.spec.Pool) {
		order.Token = t.token.ID
	}
	if p.allOrNothing {
		order.Batch = p.tickets[0].id
	}
	return order
}
