package livetest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cherry-autoscaler/internal/cherry"
)

// lingerTime is how long listings are watched after the delete. The server costs nothing by then.
const lingerTime = 5 * time.Minute

// giveBack deletes the server, if one was bought, until the API shows that it is going.
func (r *run) giveBack(ctx context.Context) error {
	if r.server.ID == 0 {
		return nil
	}
	fmt.Fprintf(r.Out, "Deleting server %d.\n", r.server.ID)
	if err := r.poll(ctx, deleteTime, r.tryDelete); err != nil {
		return fmt.Errorf("SERVER %d (%s) MAY STILL BE BILLED: delete it in the portal: %w", r.server.ID, r.server.Hostname, err)
	}
	deleted := time.Now()
	fmt.Fprintf(r.Out, "Server %d is deleted, %s after its order.\n", r.server.ID, since(r.ordered))

	looks := 0
	err := r.poll(ctx, lingerTime, func(ctx context.Context) (bool, error) {
		entry, err := r.listed(ctx)
		if entry.ID != 0 {
			looks++
		}
		return err == nil && entry.ID == 0, err
	})
	switch {
	case err != nil:
		r.answer(Lingering, fmt.Sprintf("No listing was without it within %s.", since(deleted)))
	case looks == 0:
		r.answer(Lingering, "No: the first listing after the delete was without it.")
	default:
		r.answer(Lingering, fmt.Sprintf("Yes, for %s.", since(deleted)))
	}
	return nil
}

// tryDelete returns true once the server is seen to be going. The delete's own reply may have been lost.
func (r *run) tryDelete(ctx context.Context) (bool, error) {
	deleteErr := r.api.Delete(ctx, r.server.ID, nil)
	if r.answers[EarlyDelete] == "" && r.server.Stage != cherry.Running {
		if deleteErr == nil {
			r.answer(EarlyDelete, "Yes: this server was not active, and its delete was accepted.")
		} else if cherry.IsRefused(deleteErr) {
			r.answer(EarlyDelete, "No: "+deleteErr.Error())
		}
	}
	if deleteErr == nil {
		r.known = true
	}
	readErr := r.read(ctx)
	gone := r.known && cherry.IsNotFound(readErr)
	if gone && deleteErr != nil {
		// With no accepted delete, a 404 may be false. A listing must agree.
		var entry cherry.Server
		entry, readErr = r.listed(ctx)
		gone = readErr == nil && (entry.ID == 0 || entry.Stage == cherry.Terminating)
	}
	return gone || r.server.Stage == cherry.Terminating, errors.Join(deleteErr, readErr)
}
