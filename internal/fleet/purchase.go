package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// tokenSlack keeps a token valid past its server's deadline, which an outage of the control plane moves.
// The fleet revokes it when the order closes, so this matters only if the autoscaler is gone.
const tokenSlack = 24 * time.Hour

// errWithdrawn stops an order that is no longer wanted when its turn comes.
var errWithdrawn = errors.New("the order was withdrawn")

// purchase is the orders of one scale-up. order.go enters them in the record, and this file sends them.
type purchase struct {
	m            *Manager
	key          offering.GroupKey
	allOrNothing bool
	// succession is set if the servers replace another.
	succession *Succession

	// These are fixed before the first order is sent.
	pool     *poolState
	spec     *capacity.Spec
	offering offering.Offering
	info     bootstrap.ClusterInfo
	tickets  []ticket
	// placed is the same for all its orders, which is how the backstop finds them.
	placed time.Time

	// failure is the first error. The manager's mutex guards it until done is closed.
	failure error
	done    chan struct{}
}

// ticket is what one order needs beyond its entry in the record, which holds no secret.
type ticket struct {
	id, hostname string
	token        pool.Token
}

// sendAll sends the orders in parallel, as fast as the rate limit lets them go. None is ever sent twice.
func (p *purchase) sendAll() {
	var sends sync.WaitGroup
	for _, t := range p.tickets {
		p.pool.turn <- struct{}{}
		sends.Go(func() {
			endTurn := sync.OnceFunc(func() { <-p.pool.turn })
			defer endTurn()
			facts, err := p.send(t, endTurn)
			p.m.update(func(s *state) { p.noteOutcome(s, t, facts, err) })
		})
	}
	sends.Wait()
	p.m.update(func(s *state) {
		if p.allOrNothing && p.failure != nil {
			s.record.Abandon(p.tickets[0].id)
			s.backOff(p.key, p.failure.Error())
		}
		s.wake.reconcile = true
	})
	close(p.done)
}

func (p *purchase) send(t ticket, endTurn func()) (cherry.Server, error) {
	m, spec := p.m, p.spec
	userData, err := m.joiner.UserData(spec.Pool, p.offering, t.hostname, p.info, t.token)
	if err == nil {
		err = p.stillWanted()
	}
	if err == nil {
		err = p.grantToken(t)
	}
	if err != nil {
		return cherry.Server{}, cherry.NotSent(err)
	}

	tags := map[string]string{pool.ClusterTag: m.cfg.Cluster, pool.PoolTag: spec.Name, pool.OrderTag: t.id, pool.TemplateTag: spec.Template}
	maps.Copy(tags, spec.Tags)
	order := cherry.Order{
		Plan: p.offering.Plan, Region: p.offering.Region, Spot: p.offering.IsSpot(), Image: spec.Image, Hostname: t.hostname,
		SSHKeys: spec.SSHKeyIDs, OSPartitionSize: spec.OSPartitionSize, Tags: tags,
		UserData: userData, Secrets: []string{t.token.Secret},
	}
	return m.cfg.API.client.Order(m.inFlightCtx, m.cfg.Project, order, func() error {
		endTurn()
		if err := m.journal.fence(m.leaderCtx); err != nil {
			return err
		}
		return p.stillWanted()
	})
}

func (p *purchase) grantToken(t ticket) error {
	if !bootstrap.MintsTokens(p.spec.Pool) {
		return nil
	}
	ctx, cancel := context.WithTimeout(p.m.leaderCtx, kubeTimeout)
	defer cancel()
	return p.m.joiner.Grant(ctx, p.spec.Pool, t.token, t.hostname, p.placed.Add(p.spec.Times.Provision+tokenSlack))
}

// stillWanted withdraws queued orders after a stop, a pool edit, an outage or a refusal.
func (p *purchase) stillWanted() (err error) {
	p.m.read(func(s *state) {
		stopped := p.m.leaderCtx.Err() != nil
		edited := s.pools[p.key.Pool] != p.pool
		refused := s.rests.Resting(p.key, time.Now()) || (p.allOrNothing && p.failure != nil)
		if stopped || edited || refused || s.inventory.ListErr != nil {
			err = errWithdrawn
		}
	})
	return err
}

// noteUnsent drops an order that never left.
func (p *purchase) noteUnsent(s *state, t ticket, err error) {
	s.record.Close(s.record.Orders[t.id])
	if !errors.Is(err, errWithdrawn) && p.m.leaderCtx.Err() == nil {
		subject := Subject{Pool: p.key.Pool, Order: t.id}
		s.events.announce(err.Error(), subject.warning(EventOrderRefused, fmt.Sprintf("Cannot order %s: %v", p.key.Key, err)))
		s.backOff(p.key, err.Error())
	}
	p.failure = cmp.Or(p.failure, err)
	s.pools.dropShortlists()
	s.wake.core = true
}

// noteOutcome takes in what became of an order.
func (p *purchase) noteOutcome(s *state, t ticket, facts cherry.Server, err error) {
	if cherry.IsNotSent(err) {
		p.noteUnsent(s, t, err)
		return
	}
	// A listing may have shown the server before the reply came, and may even have followed the order to its end.
	order := s.record.Orders[t.id]
	if order != nil {
		order.Sending = false
		order.Answered = time.Now()
		order.Throttled = cherry.IsThrottled(err)
		if err == nil && order.Server == 0 {
			bindReply(s, order, facts)
		}
		facts.ID = order.Server
	}

	subject := Subject{Pool: p.key.Pool, Server: facts.ID, Order: t.id}
	switch {
	case facts.ID != 0:
		metrics.Orders.WithLabelValues(p.key.Pool, "accepted").Inc()
		s.events.emit(subject.normal(EventOrdered, fmt.Sprintf("Ordered server %d (%s): %s at %s an hour",
			facts.ID, t.hostname, p.key.Key, offering.Money(p.offering.Price, s.stock.Catalogue.Currency))))
	case cherry.IsRefused(err):
		metrics.Orders.WithLabelValues(p.key.Pool, "refused").Inc()
		s.events.emit(subject.warning(EventOrderRefused, fmt.Sprintf("Cherry refused an order for %s: %v", p.key.Key, err)))
		p.failure = cmp.Or(p.failure, err)
		s.record.Close(order)
		s.backOff(p.key, err.Error())
		s.wake.core = true
	default:
		metrics.Orders.WithLabelValues(p.key.Pool, "unknown").Inc()
		s.events.emit(subject.warning(EventOrderUnknown, fmt.Sprintf("Order %s (%s) counts as placed until listings settle it: %v", t.id, p.key.Key, err)))
		p.failure = cmp.Or(p.failure, err)
	}
}

// bindReply enters the server that a reply names. The reply may be sparse, so the order fills its gaps,
// and it is dated back so that any listing overrules it.
func bindReply(s *state, order *ledger.Order, facts cherry.Server) {
	s.record.Bind(order, facts.ID)
	facts.Plan = order.Plan
	facts.Region = order.Region
	facts.Spot = order.IsSpot()
	facts.Hostname = cmp.Or(facts.Hostname, order.Hostname)
	facts.Tags = nil
	facts.Unreadable = false
	s.inventory.Merge(&facts, order.Placed)
}
