// Package livetest buys one VPS, follows it, tags it and deletes it, to learn what is unknown about the API.
// It is under internal/fleet because only that folder may order and delete. It is never linked into the product.
package livetest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/fleet/internal/rest"
)

// These limits add up to less than an hour, so that one started hour is the most that a run can cost.
const (
	// searchTime is how long a server is looked for when its order got no clear answer.
	searchTime = 10 * time.Minute
	// deployTime is about eight times what a VPS has been seen to take.
	deployTime = 20 * time.Minute
	deleteTime = 20 * time.Minute
)

// Config sets up one run.
type Config struct {
	Client  cherry.Config
	Project int
	// In gives the person's answer, and Out takes the question, the progress and the report.
	In  io.Reader
	Out io.Writer
	// Period is the pause between two looks at the server.
	Period time.Duration
}

type run struct {
	Config
	api     *rest.Client
	replies *replyReader
	answers map[Unknown]string

	order   cherry.Order
	ordered time.Time
	// server is the latest that the API has shown of it. Its ID is 0 until then.
	server cherry.Server
	// known is true once a call on its id has succeeded. Before that, a 404 may only mean that it is too new.
	known bool
}

// Run asks before it buys. Once it has, it deletes the server whatever happens, even if ctx is cancelled.
func Run(ctx context.Context, cfg Config) (err error) {
	r := &run{Config: cfg, replies: newReplyReader(cfg.Client.Transport), answers: map[Unknown]string{}}
	cfg.Client.Transport = r.replies
	r.api = rest.New(cfg.Client)
	if err := r.api.CheckProject(ctx, r.Project); err != nil {
		return fleet.ExplainAccess(err, r.Project)
	}
	offer, err := r.cheapestVPS(ctx)
	if err != nil {
		return err
	}
	if !r.agrees(ctx, offer) {
		return errors.New("the answer was not yes, so nothing was bought")
	}

	defer r.report()
	defer func() { err = errors.Join(err, r.giveBack(context.WithoutCancel(ctx))) }()
	// An order that was cut off could not be told from one that was placed.
	if err := r.buy(context.WithoutCancel(ctx), offer); err != nil {
		return err
	}
	if err := r.follow(ctx); err != nil {
		return err
	}
	return r.tag(ctx)
}

func (r *run) agrees(ctx context.Context, o offer) bool {
	fmt.Fprintf(r.Out, "This buys one %s in %s for project %d, and deletes it within the hour.\n", o.plan.Slug, o.region, r.Project)
	fmt.Fprintf(r.Out, "It costs at most %s %s, the price of one hour, unless Cherry refuses the delete. If so, you are told.\n", o.plan.Hourly.Decimal, o.plan.Currency)
	fmt.Fprint(r.Out, "Type yes to go on: ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(r.In).ReadString('\n') // No input is no yes.
		answer <- line
	}()
	defer fmt.Fprintln(r.Out)
	select {
	case line := <-answer:
		return strings.TrimSpace(line) == "yes"
	case <-ctx.Done():
		return false
	}
}

// poll calls look until it returns true. An error only matters if the time runs out.
func (r *run) poll(ctx context.Context, limit time.Duration, look func(context.Context) (bool, error)) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, r.Period, limit, true, func(ctx context.Context) (bool, error) {
		done, err := look(ctx)
		if ctx.Err() == nil {
			last = err
		}
		return done, nil
	})
	if err != nil {
		return errors.Join(err, last)
	}
	return nil
}

func since(start time.Time) time.Duration {
	return time.Since(start).Round(time.Second)
}
