package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/cherry"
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

// send is the only caller of the API's delete. The last check runs after the wait for the rate limit, before each try.
func (d deleter) send(ctx context.Context, id int, who requester) error {
	return d.m.cfg.API.client.Delete(ctx, id, func() error { return d.lastCheck(ctx, id, who) })
}

// lastCheck proves that this process still leads, reads the server's pods past the cache, and asks lifecycle.CheckDelete.
func (d deleter) lastCheck(ctx context.Context, id int, who requester) error {
	var livePods map[string][]*corev1.Pod
	if who == byAutoscaler {
		var nodes []string
		d.m.read(func(s *state) { nodes = nodeNames(s.inventory.Servers[id], s.record.Nodes[id]) })
		err := d.m.journal.fence(ctx)
		if err == nil {
			livePods, err = d.m.nodeOps.PodsOn(ctx, nodes)
		}
		if err != nil {
			return err
		}
	}
	var objection error
	d.m.update(func(s *state) {
		now := time.Now()
		s.observe(now)
		s.pinVolumes()
		m, env := s.machineOf(s.inventory.Servers[id]), s.env(now)
		m.Forced = who == byPerson
		env.Usage = func(m lifecycle.Machine) lifecycle.Usage {
			return s.usage(m, func(node string) []*corev1.Pod { return livePods[node] })
		}
		objection = lifecycle.CheckDelete(m, env)
	})
	if objection != nil {
		return fmt.Errorf("%w: %w", errCalledOff, objection)
	}
	return nil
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
			s.inventory.MatchNodes(nodes, s.record, s.cfg.ControlPlaneLabel)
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
	notFound := cherry.IsNotFound(err)
	if notFound {
		err = nil
	}
	if err != nil && !errors.Is(err, errCalledOff) {
		err = errors.Join(err, d.keepCordoned(ctx, id))
	}
	d.m.update(func(s *state) {
		server := s.inventory.Servers[id]
		switch {
		case err == nil:
			noteDeleted(s, server, notFound)
		case errors.Is(err, errCalledOff):
			// The next round cancels the release, if the cache shows the same.
			server.Delete = inventory.Delete{RetryAt: time.Now().Add(firstRetry)}
		default:
			metrics.Deletes.WithLabelValues(server.Pool, "failed").Inc()
			postpone(s, server, err)
		}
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

func noteDeleted(s *state, server *inventory.Server, notFound bool) {
	metrics.Deletes.WithLabelValues(server.Pool, "accepted").Inc()
	server.Delete = inventory.Delete{AcceptedAt: time.Now(), Unconfirmed: notFound, RetryAt: time.Now().Add(lifecycle.DeleteLag)}
	s.noteLastHour(s.machineOf(server), time.Now())
	release := s.record.Releases[server.ID]
	if release == nil {
		return
	}
	s.events.emit(aboutServer(server).normal(EventReleased, fmt.Sprintf("Released server %s: %s", server, release.Reason)))
	replacement := s.record.Replacements[server.ID]
	if replacement.Active() {
		metrics.Replacements.WithLabelValues(server.Pool, string(replacement.Reason)).Inc()
	}
	if release.Kind != ledger.Unneeded || replacement.Active() {
		s.wake.core = true // Another purchase may have been waiting for room under a limit.
	}
}

// postpone sets the time for the next try of a delete that did not work.
func postpone(s *state, server *inventory.Server, err error) {
	server.Delete.InFlight = false
	server.Delete.Refusal = err.Error()
	server.Delete.RetryAt = s.nextTry(server.ProviderID, time.Now())
	message := fmt.Sprintf("Server %s still costs money, and its delete will be retried: %v", server, err)
	s.events.announce(server.ProviderID, aboutServer(server).warning(EventDeleteFailed, message))
}
