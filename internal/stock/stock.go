// Package stock reads the catalogue with its prices and stock, and rests offerings whose orders were refused.
// Commands use it without a fleet.
package stock

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/logging"
	"cherry-autoscaler/internal/offering"
)

const (
	// WaitingAge is how old stock may be while pods wait.
	WaitingAge = 30 * time.Second
	// OrderAge is how old it may be at an order. It lets the loops of one burst share a reading.
	OrderAge = 5 * time.Second
	// IdleAge keeps prices, status and metrics current at little cost.
	IdleAge = 5 * time.Minute
	// maxAge is how long old prices will do when only the catalogue is failing.
	maxAge = time.Hour
	// retryAfter spaces the tries while the catalogue fails.
	retryAfter = 10 * time.Second
	// readTimeout bounds the wait of a loop that already has a catalogue.
	readTimeout = 20 * time.Second
)

// Reading is the state of the catalogue after one try to read it.
type Reading struct {
	// Catalogue is from the last try that worked, which began At. It is nil if none has.
	Catalogue *offering.Catalogue
	At        time.Time
	// Tried is the time of the last try of any kind.
	Tried time.Time
	// Err is set while tries fail, which they have done since FailingSince.
	Err          error
	FailingSince time.Time
}

// StaleReason says why the reading does not justify a purchase, or is empty.
// Stock is only a hint, so a failing catalogue holds buying back only until a server listing shows that the API is up.
func (r Reading) StaleReason(listedAt, now time.Time) string {
	switch {
	case r.Err != nil && (r.FailingSince.After(listedAt) || now.Sub(r.At) > maxAge):
		return "cannot read the catalogue: " + r.Err.Error()
	case r.Catalogue == nil:
		return "the catalogue has not been read yet"
	}
	return ""
}

// Reader reads the catalogue for one project. Callers that come together share one request.
type Reader struct {
	api     cherry.Reader
	project int

	// turn admits one caller at a time, and guards the fields below. Unlike a mutex, waiting for it can be cancelled.
	turn      chan struct{}
	team      int
	teamKnown bool
	last      Reading
}

// NewReader sends no request. With project 0 it reads list prices.
func NewReader(api cherry.Reader, project int) *Reader {
	return &Reader{api: api, project: project, turn: make(chan struct{}, 1)}
}

// Read returns a reading that was tried at or after the given time. It asks the API only if it has none.
func (r *Reader) Read(ctx context.Context, since time.Time) Reading {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return Reading{Err: ctx.Err()}
	}
	if r.last.Err != nil {
		since = time.Now().Add(-retryAfter)
	}
	if r.last.Tried.Before(since) {
		r.last = r.try(ctx)
	}
	return r.last
}

func (r *Reader) try(ctx context.Context) Reading {
	if r.last.Catalogue != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	began := time.Now()
	plans, err := r.readPlans(ctx)
	if err == nil {
		return Reading{Catalogue: offering.NewCatalogue(plans), At: began, Tried: began}
	}
	klog.FromContext(ctx).V(1).Info("Cannot read the catalogue", "err", err)
	failed := r.last
	failed.Err = err
	failed.Tried = time.Now()
	failed.FailingSince = cmp.Or(failed.FailingSince, failed.Tried)
	return failed
}

// readPlans prefers the team's prices, which are in its currency and follow its VAT.
func (r *Reader) readPlans(ctx context.Context) ([]cherry.Plan, error) {
	if err := r.findTeam(ctx); err != nil {
		return nil, err
	}
	plans, err := r.api.Plans(ctx, r.team)
	if err == nil && len(plans) == 0 {
		err = errors.New("the catalogue is empty")
	}
	return plans, err
}

// findTeam settles for no team only if the key works and may not see one. After any other failure it is asked again.
func (r *Reader) findTeam(ctx context.Context) error {
	if r.teamKnown || r.project == 0 {
		return nil
	}
	team, err := r.api.TeamOf(ctx, r.project)
	if err != nil && (!cherry.IsRefused(err) || cherry.IsKeyRejected(err)) {
		return err
	}
	if err != nil {
		logging.Warn(klog.FromContext(ctx), "Using list prices, because the project's team was not found", logging.Key{Name: "err", Value: err.Error()})
	}
	r.team = team
	r.teamKnown = true
	return nil
}

// Credit reads what the project's team has left, once Read has found the team. It is invalid where the API does not say.
func (r *Reader) Credit(ctx context.Context) (cherry.Credit, error) {
	r.turn <- struct{}{}
	team := r.team
	<-r.turn
	if team == 0 {
		return cherry.Credit{}, nil
	}
	return r.api.Credit(ctx, team)
}
