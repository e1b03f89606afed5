package cherryservers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/metrics"
)

// batchWindow catches the goroutines that the core starts together, one for each node.
const batchWindow = 100 * time.Millisecond

// batcher joins concurrent deletes, of any group, so that they share one check of fresh facts and of the pools' sizes.
type batcher struct {
	release func([]fleet.Request) map[int]error

	mu   sync.Mutex
	open *batch
}

type batch struct {
	requests []fleet.Request
	// results may be read once done is closed.
	results map[int]error
	done    chan struct{}
}

// submit returns the outcome of its own requests alone. A caller that stops waiting does not stop the batch.
func (b *batcher) submit(ctx context.Context, requests []fleet.Request) error {
	if len(requests) == 0 {
		return nil
	}
	joined := b.join(requests)
	select {
	case <-joined.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	var errs []error
	for _, r := range requests {
		if err := joined.results[r.ID]; err != nil {
			errs = append(errs, fmt.Errorf("delete server %d: %w", r.ID, err))
		}
	}
	return errors.Join(errs...)
}

func (b *batcher) join(requests []fleet.Request) *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open == nil {
		b.open = &batch{done: make(chan struct{})}
		go b.run(b.open)
	}
	for _, r := range requests {
		if !slices.ContainsFunc(b.open.requests, func(other fleet.Request) bool { return other.ID == r.ID }) {
			b.open.requests = append(b.open.requests, r)
		}
	}
	return b.open
}

func (b *batcher) run(closing *batch) {
	began := time.Now()
	time.Sleep(batchWindow)
	b.mu.Lock()
	b.open = nil
	b.mu.Unlock()

	closing.results = b.release(closing.requests)
	metrics.DeleteBatchSize.WithLabelValues().Observe(float64(len(closing.requests)))
	metrics.DeleteBatchTime.WithLabelValues().Observe(time.Since(began).Seconds())
	close(closing.done)
}
