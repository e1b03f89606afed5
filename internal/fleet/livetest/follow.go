package livetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"cherry-autoscaler/internal/cherry"
)

// tagTime is how long new tags may take to show.
const tagTime = 2 * time.Minute

// follow watches the server until it is active, and listed with its tags.
func (r *run) follow(ctx context.Context) error {
	const readable, listed, tagged, active = "readable by its id", "listed", "listed with its tags", "active"
	after := map[string]time.Duration{}
	note := func(what string, holds bool) {
		if _, known := after[what]; holds && !known {
			after[what] = since(r.ordered)
			fmt.Fprintf(r.Out, "Server %d is %s after %s.\n", r.server.ID, what, after[what])
		}
	}
	err := r.poll(ctx, deployTime, func(ctx context.Context) (bool, error) {
		readErr := r.read(ctx)
		note(readable, readErr == nil)
		entry, listErr := r.listed(ctx)
		note(listed, entry.ID != 0)
		note(tagged, maps.Equal(entry.Tags, r.order.Tags))
		note(active, r.server.Stage == cherry.Running)
		return len(after) == 4 || r.server.Stage == cherry.Failed, errors.Join(readErr, listErr)
	})

	for _, what := range []string{readable, listed, tagged} {
		if lag, known := after[what]; known {
			r.answer(ListingLag, fmt.Sprintf("It was %s after %s.", what, lag))
		} else if ctx.Err() == nil {
			r.answer(ListingLag, fmt.Sprintf("It was not %s within %s.", what, since(r.ordered)))
		}
	}
	if r.server.Hostname == r.order.Hostname {
		r.answer(Hostname, "Yes.")
	} else {
		r.answer(Hostname, fmt.Sprintf("No: %q was ordered, and the server is called %q.", r.order.Hostname, r.server.Hostname))
	}
	if err != nil {
		return fmt.Errorf("follow server %d: %w", r.server.ID, err)
	}
	if r.server.Stage == cherry.Failed {
		return fmt.Errorf("server %d failed to deploy", r.server.ID)
	}
	return nil
}

func (r *run) read(ctx context.Context) error {
	server, err := r.api.Server(ctx, r.server.ID)
	if err == nil {
		r.server = server
		r.known = true
	}
	return err
}

// listed returns the listing's entry for the server. Its ID is 0 if there is none.
func (r *run) listed(ctx context.Context) (cherry.Server, error) {
	servers, err := r.api.Servers(ctx, r.Project)
	if i := slices.IndexFunc(servers, func(s cherry.Server) bool { return s.ID == r.server.ID }); i >= 0 {
		return servers[i], nil
	}
	return cherry.Server{}, err
}

// tag sends one new tag and leaves the old one out, which shows whether an update replaces the tags or adds to them.
func (r *run) tag(ctx context.Context) error {
	const newTag = runTag + "-updated"
	if err := r.api.SetTags(ctx, r.server.ID, map[string]string{newTag: r.order.Tags[runTag]}); err != nil {
		r.answer(Tags, "The update failed: "+err.Error())
		return err
	}
	sent := time.Now()
	err := r.poll(ctx, tagTime, func(ctx context.Context) (bool, error) {
		err := r.read(ctx)
		return r.server.Tags[newTag] != "", err
	})
	switch {
	case err != nil:
		r.answer(Tags, fmt.Sprintf("The new tag did not show within %s.", since(sent)))
		return fmt.Errorf("read the new tag: %w", err)
	case r.server.Tags[runTag] == "":
		r.answer(Tags, fmt.Sprintf("It replaces them. The change showed after %s.", since(sent)))
	default:
		r.answer(Tags, fmt.Sprintf("It adds to them. The change showed after %s.", since(sent)))
	}
	return nil
}
