package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/nodestate"
)

// deleter is the one path to a delete.
type deleter struct {
	m *Manager
}

// requester says who wants a server deleted.
type requester int

const (
	byAutoscaler requester = iota
	byPerson
)

// errCalledOff marks a delete that the last check has stopped.
var errCalledOff = errors.New("the delete was called off")

// send is the only caller of the API's delete, and runs the last check first.
func (d deleter) send(ctx context.Context, id int, who requester) error {
	var objection error
	d.m.read(func(s *state) {
		m := s.machineOf(s.inventory.Servers[id])
		m.Requested = who == byPerson
		objection = lifecycle.CheckDelete(m, s.usage(m))
	})
	if objection != nil {
		return fmt.Errorf("%w: %w", errCalledOff, objection)
	}
	return d.m.cfg.API.client.Delete(ctx, id)
}

// resume deletes servers that the fleet gave up on itself, or whose earlier delete failed. They are marked as in flight.
func (d deleter) resume(ctx context.Context, ids []int) {
	unverified := poller(d).verify(ctx, ids)
	// No drain came before these, so the cache's word that there is no node is not enough.
	nodes, err := d.m.nodeOps.Nodes(ctx)
	if err == nil {
		err = d.m.journal.save(ctx)
	}
	d.m.update(func(s *state) {
		if err == nil {
			s.inventory.MatchNodes(nodes, s.record, s.cfg.ControlPlaneLabel, time.Now())
		}
		ids = slices.DeleteFunc(ids, func(id int) bool {
			return !stillDue(s, s.inventory.Servers[id], errors.Join(unverified[id], err))
		})
	})
	d.deleteRecorded(ids)
}

// stillDue reports whether a resumed delete goes ahead. One that does not is no longer in flight.
func stillDue(s *state, server *inventory.Server, err error) bool {
	switch {
	case server == nil:
	case server.Gone() || s.record.Releases[server.ID] == nil:
		server.Delete.InFlight = false
	case err != nil:
		postpone(s, server, err)
	case server.Node != nil && !nodestate.IsReleasing(server.Node):
		server.Delete.InFlight = false // A node has just shown up, and must be cordoned first.
	default:
		return true
	}
	return false
}

// deleteRecorded deletes servers whose release is in the stored record, and returns the failures.
func (d deleter) deleteRecorded(ids []int) map[int]error {
	failures := forServers(ids, d.deleteOne)
	d.m.reconcileSoon.fire()
	accepted := slices.DeleteFunc(ids, func(id int) bool { return failures[id] != nil })
	go poller(d).confirmGone(accepted)
	return failures
}

func (d deleter) deleteOne(id int) error {
	ctx := d.m.inFlightCtx
	err := d.send(ctx, id, byAutoscaler)
	sent := !errors.Is(err, errCalledOff)
	if err != nil && sent {
		err = errors.Join(err, d.keepCordoned(ctx, id))
	}
	d.m.update(func(s *state) {
		server := s.inventory.Servers[id]
		if err == nil {
			noteDeleted(s, server)
			return
		}
		if sent {
			metrics.Deletes.WithLabelValues(server.Pool, "failed").Inc()
		}
		postpone(s, server, err)
	})
	return err
}

// keepCordoned puts our own taint on a node whose delete failed. The core lifts its taint when it hears of the error.
func (d deleter) keepCordoned(ctx context.Context, id int) error {
	var node *corev1.Node
	d.m.read(func(s *state) { node = s.inventory.Servers[id].Node })
	if node == nil {
		return nil
	}
	return d.m.nodeOps.Edit(ctx, node, nodeops.Cordon)
}

func noteDeleted(s *state, server *inventory.Server) {
	metrics.Deletes.WithLabelValues(server.Pool, "accepted").Inc()
	server.Delete = inventory.Delete{AcceptedAt: time.Now(), RetryAt: time.Now().Add(lifecycle.DeleteLag)}
	release := s.record.Releases[server.ID]
	if release == nil {
		return
	}
	s.events.emit(aboutServer(server).normal(EventReleased, fmt.Sprintf("Released server %s: %s", server, release.Reason)))
	if release.Kind != ledger.Unneeded {
		s.wake.core = true // Its replacement may have been waiting for room under a limit.
	}
}

// postpone sets the time for the next try of a delete that did not work.
func postpone(s *state, server *inventory.Server, err error) {
	now := time.Now()
	s.deleteRetries.Next(server.ProviderID, now)
	server.Delete.InFlight = false
	server.Delete.Refusal = err.Error()
	server.Delete.RetryAt = now.Add(s.deleteRetries.Get(server.ProviderID))
	message := fmt.Sprintf("Server %s still costs money, and its delete will be retried: %v", server, err)
	s.events.announce(server.ProviderID, aboutServer(server).warning(EventDeleteFailed, message))
}
