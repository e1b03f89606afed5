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
	// Others behind our address share the allowance. So each 429 halves the rate, up to maxHalvings times,
	// and each slowPeriod without one doubles it again.
	maxHalvings = 2
	slowPeriod  = time.Minute
)

// pacer spaces requests evenly, first come first served.
type pacer struct {
	full    rate.Limit
	limiter *rate.Limiter
	// turn admits one waiter at a time, so that a 429 also delays those already queued.
	turn chan struct{}

	mu          sync.Mutex
	pausedUntil time.Time
	// halvings held at pausedUntil.
	halvings int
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
	return time.Until(p.pausedUntil), p.full / rate.Limit(int(1)<<p.currentHalvings())
}

func (p *pacer) currentHalvings() int {
	if p.halvings == 0 {
		return 0
	}
	return max(0, p.halvings-int(max(0, time.Since(p.pausedUntil))/slowPeriod))
}

func (p *pacer) slowDown(pause time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The replies to one burst count once.
	if !time.Now().Before(p.pausedUntil) {
		p.halvings = min(p.currentHalvings()+1, maxHalvings)
	}
	if until := time.Now().Add(min(max(pause, time.Second), maxPause)); until.After(p.pausedUntil) {
		p.pausedUntil = until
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
