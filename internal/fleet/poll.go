package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/parallel"
	"cherry-autoscaler/internal/stock"
)

const (
	quietPeriod = 30 * time.Second
	// spotPeriod leaves 100 s of a two-minute notice for the drain.
	spotPeriod = 20 * time.Second
	busyPeriod = 10 * time.Second
	// A quiet fleet is listed for at most one part in quietShare of the time, and a busy one for one in busyShare.
	quietShare, busyShare = 5, 2
	// maxFailedReads ends the single reads after one listing.
	maxFailedReads = 3
)

// poller reads servers from the API into the inventory.
type poller struct {
	m *Manager
}

// run keeps the inventory and the catalogue current.
func (p poller) run(ctx context.Context) {
	faults := faultLog{failed: "Cannot list servers; nothing is bought until a listing succeeds", recovered: "Servers can be listed again"}
	for {
		began := time.Now()
		p.m.RefreshStock(ctx, began.Add(-stock.IdleAge))
		faults.note(ctx, ExplainAccess(p.refresh(ctx), p.m.cfg.Project))
		p.m.reconcileSoon.fire()
		if !p.awaitNext(ctx, began) {
			return
		}
	}
}

// awaitNext waits until the next listing is due. The period shortens when an order or delete begins meanwhile.
func (p poller) awaitNext(ctx context.Context, began time.Time) bool {
	took := time.Since(began)
	for ctx.Err() == nil {
		var period time.Duration
		p.m.read(func(s *state) { period = pollPeriod(s, took) })
		left := time.Until(began.Add(period))
		if left <= 0 {
			return true
		}
		p.m.pollSoon.wait(ctx, left)
	}
	return false
}

// pollPeriod is the time from the start of one listing to the next, given how long the last one took.
func pollPeriod(s *state, took time.Duration) time.Duration {
	const longest = inventory.StaleAfter / 2
	if s.inventory.ListErr != nil {
		return took + busyPeriod
	}
	if s.inventory.Unaccounted > 0 || s.record.InFlight() {
		return max(busyPeriod, min(busyShare*took, longest))
	}
	period := quietPeriod
	for _, server := range s.inventory.Servers {
		if server.Spot && server.Node != nil {
			period = spotPeriod
		}
	}
	return max(period, min(quietShare*took, longest))
}

// refresh lists the project, then asks for each server that the listing should have had.
func (p poller) refresh(ctx context.Context) error {
	began := time.Now()
	if err := p.list(ctx); err != nil {
		p.m.update(func(s *state) { s.inventory.ListErr = err })
		return err
	}
	trusted := p.readLeftOut(ctx, began)
	p.m.update(func(s *state) {
		s.wake.core = s.staleReason(time.Now()) != ""
		s.observe(time.Now())
		s.inventory.FinishListing(began, s.record, s.cfg.Cache.Nodes())
		for _, order := range s.record.Orders {
			if trusted && order.Server == 0 && !order.Sending && order.Answered.Before(began) {
				order.Misses++
			}
		}
	})
	return nil
}

func (p poller) list(ctx context.Context) error {
	began := time.Now()
	listing, err := p.m.cfg.API.Servers(ctx, p.m.cfg.Project)
	if err == nil {
		p.m.update(func(s *state) { s.inventory.MergeListing(listing, began, s.record) })
	}
	return err
}

// readLeftOut reads the servers whose fate a listing left open, and reports whether that listing can be trusted.
func (p poller) readLeftOut(ctx context.Context, listedAt time.Time) (trusted bool) {
	var ids []int
	p.m.read(func(s *state) { ids = s.inventory.NeedsVerify(listedAt, s.record, s.cfg.Cache.Nodes()) })
	trusted = true
	failures := 0
	for _, id := range ids {
		err := p.readOne(ctx, id)
		p.m.read(func(s *state) {
			s.inventory.CountRead(id, err, s.record)
			trusted = trusted && !s.inventory.WasLeftOut(id, listedAt)
		})
		if err != nil && !errors.Is(err, inventory.ErrLagging) {
			failures++
		}
		if failures == maxFailedReads {
			break
		}
	}
	return trusted
}

func (p poller) readOne(ctx context.Context, id int) error {
	began := time.Now()
	facts, err := p.m.cfg.API.Server(ctx, id)
	p.m.update(func(s *state) { err = s.inventory.MergeRead(id, &facts, err, began, s.record) })
	return err
}

// verify reads servers afresh: by one listing, or one by one where that takes fewer requests.
// It returns an error for each that it could not read.
func (p poller) verify(ctx context.Context, ids []int) map[int]error {
	began := time.Now()
	var pages int
	p.m.read(func(s *state) { pages = len(s.inventory.Servers)/cherry.PageSize + 1 })
	if len(ids) > pages {
		_ = p.list(ctx) // What it does not show is read below.
	}
	return forServers(ids, func(id int) error {
		var fresh bool
		p.m.read(func(s *state) {
			server := s.inventory.Servers[id]
			fresh = server != nil && !server.SeenAt.Before(began)
		})
		if fresh {
			return nil
		}
		if err := p.readOne(ctx, id); err != nil {
			return fmt.Errorf("confirm that it is ours: %w", err)
		}
		return nil
	})
}

// confirmGone looks for the 404 that follows a delete, so that the Node goes without waiting for a listing.
func (p poller) confirmGone(deleted []int) {
	for _, id := range deleted[:min(len(deleted), inventory.MaxReads)] {
		if p.readOne(p.m.leaderCtx, id) != nil {
			return
		}
		p.m.reconcileSoon.fire()
	}
}

// forServers makes a call to Cherry for all ids at once, and returns the failures. The rate limit is what paces them.
func forServers(ids []int, call func(id int) error) map[int]error {
	failures := map[int]error{}
	for i, err := range parallel.Each(ids, parallel.Unlimited, call) {
		if err != nil {
			failures[ids[i]] = err
		}
	}
	return failures
}
