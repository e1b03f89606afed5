package livetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/pool"
)

// runTag marks the server. It has none of the autoscaler's tags, so no cluster takes it for its own.
const runTag = "live-test"

// userData does nothing, and is as large as the built-in user data gets.
var userData = "#cloud-config\nruncmd: [\"true\"]\n" + strings.Repeat("# padding\n", 1200)

type offer struct {
	plan   cherry.Plan
	region string
}

func (r *run) cheapestVPS(ctx context.Context) (offer, error) {
	// List prices may lack the tax, and the price that is shown must be the one that is paid.
	team, err := r.api.TeamOf(ctx, r.Project)
	if err != nil {
		return offer{}, fmt.Errorf("find the team, whose prices apply: %w", err)
	}
	plans, err := r.api.Plans(ctx, team)
	if err != nil {
		return offer{}, err
	}
	var offers []offer
	for _, plan := range plans {
		hasImage := len(plan.Images) == 0 || slices.Contains(plan.Images, pool.DefaultImage)
		if plan.Hardware.Type != "vps" || !plan.Hourly.Valid || !hasImage {
			continue
		}
		for _, region := range plan.Regions {
			if region.Stock == nil || *region.Stock > 0 {
				offers = append(offers, offer{plan, region.Slug})
			}
		}
	}
	if len(offers) == 0 {
		return offer{}, fmt.Errorf("no VPS with an hourly price and the image %s is in stock", pool.DefaultImage)
	}
	return slices.MinFunc(offers, func(a, b offer) int { return a.plan.Hourly.Decimal.Cmp(b.plan.Hourly.Decimal) }), nil
}

// buy sends one order, and never a second.
func (r *run) buy(ctx context.Context, o offer) error {
	id := strings.ToLower(rand.Text()[:12])
	r.order = cherry.Order{
		Plan: o.plan.Slug, Region: o.region, Image: pool.DefaultImage,
		Hostname: runTag + "-" + id, Tags: map[string]string{runTag: id}, UserData: userData,
	}
	fmt.Fprintf(r.Out, "Ordering %s. Ctrl-C skips to the delete.\n", r.order.Hostname)
	r.ordered = time.Now()
	server, err := r.api.Order(ctx, r.Project, r.order, nil)
	switch {
	case err == nil:
		r.server = server
		return nil
	case cherry.IsRefused(err):
		r.answers[Refusals] = "This order was refused: " + err.Error()
		return err
	case cherry.IsNotSent(err):
		return err
	}

	fmt.Fprintf(r.Out, "The order got no clear answer (%v). Looking for its server for up to %s.\n", err, searchTime)
	if r.poll(ctx, searchTime, r.search) != nil {
		return errors.Join(err, fmt.Errorf("no server showed; look in the portal for one with the tag %s=%s, and delete it", runTag, id))
	}
	return nil
}

func (r *run) search(ctx context.Context) (bool, error) {
	servers, err := r.api.Servers(ctx, r.Project)
	for _, server := range servers {
		if server.Tags[runTag] == r.order.Tags[runTag] || server.Hostname == r.order.Hostname {
			r.server = server
			return true, nil
		}
	}
	return false, err
}
