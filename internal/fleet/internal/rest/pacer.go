package rest

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// maxPause caps Retry-After, so that one odd header cannot stop the client for long.
	maxPause = time.Minute
	// slowPeriod is how long a 429 halves the rate. Others behind our address share the allowance.
	slowPeriod = 30 * time.Second
)

// pacer spaces requests evenly, first come first served.
type pacer struct {
	full    rate.Limit
	limiter *rate.Limiter
	// turn admits one waiter at a time, so that a 429 also delays those already queued.
	turn chan struct{}

	mu          sync.Mutex
	pausedUntil time.Time
	slowUntil   time.Time
}

func newPacer(perSecond float64) *pacer {
	full := rate.Limit(perSecond)
	return &pacer{full: full, limiter: rate.NewLimiter(full, 1), turn: make(chan struct{}, 1)}
}

func (p *pacer) wait(ctx context.Context) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for {
		pause, limit := p.state()
		if pause <= 0 {
			p.limiter.SetLimit(limit)
			return p.limiter.Wait(ctx)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *pacer) state() (time.Duration, rate.Limit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().Before(p.slowUntil) {
		return time.Until(p.pausedUntil), p.full / 2
	}
	return 0, p.full
}

func (p *pacer) slowDown(pause time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(min(max(pause, time.Second), maxPause)); until.After(p.pausedUntil) {
		p.pausedUntil = until
		p.slowUntil = until.Add(slowPeriod)
	}
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}
