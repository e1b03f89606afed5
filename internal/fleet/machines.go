package fleet

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
)

// This file gathers the facts that package lifecycle decides on.

// machines yields each server that is or was ours, and each order that has no server in the inventory.
func (s *state) machines(yield func(lifecycle.Machine) bool) {
	for id, server := range s.inventory.Servers {
		if (server.EverTagged || s.record.Tracks(id)) && !yield(s.machineOf(server)) {
			return
		}
	}
	for _, order := range s.record.Orders {
		if s.inventory.Servers[order.Server] == nil && !yield(s.machineOfOrder(order)) {
			return
		}
	}
}

func (s *state) machineOfOrder(order *ledger.Order) lifecycle.Machine {
	m := lifecycle.Machine{Order: order, Ours: true, Unlisted: s.inventory.Unlisted(order.Server)}
	s.addPool(&m, order.Pool)
	return m
}

func (s *state) machineOf(server *inventory.Server) lifecycle.Machine {
	record, id := s.record, server.ID
	m := lifecycle.Machine{
		Server: server, Order: record.OrderOf(id), Release: record.Releases[id],
		Node: server.Node, JoinedAs: record.Nodes[id], ControlPlane: record.ControlPlane[id],
		Silence: record.Silences[id], CordonedAt: record.Cordons[id], Hold: record.Holds[id],
		Young: record.Young[id], LastHour: record.LastHours[id],
		Request: record.Requests[id], Replacement: record.Replacements[id], ObjectAnnotation: s.objectAnnotations[id],
	}
	poolName, ours := server.Owner(m.Order)
	m.Ours = ours
	s.addPool(&m, poolName)
	switch {
	case m.Node == nil && m.JoinedAs == "":
		_, m.Dropped = record.Dropped[server.OrderID]
		// Beside a dry run, a live autoscaler goes on ordering.
		m.Inherited = server.Created.Before(s.leaderSince) || s.cfg.DryRun
		// A server with no address, or one that Cherry could not install, has no kubelet.
		if len(server.IPs) > 0 && server.Stage != cherry.Failed && (m.Order != nil || server.JoinMark != pool.Joined) {
			m.Suspects = nodematch.Suspects(s.inventory.UnmatchedNodes(), server.Clues(record), poolName)
		}
	case m.Node != nil && m.Order != nil && m.Pool != nil:
		m.Started = nodestate.HasStarted(m.Node, m.Pool)
	}
	return m
}

func (s *state) addPool(m *lifecycle.Machine, name string) {
	m.PoolName = name
	m.Times = s.cfg.Times
	if p := s.pools[name]; p != nil {
		m.Pool = p.Pool
		m.Times = p.Times
	}
}

// missingMetadata gives a new node what its template promised and its user data left out.
func missingMetadata(m lifecycle.Machine) nodeops.Edit {
	// A taint that the node came with and has lost was lifted on purpose. So may a start-up taint have been.
	var taints []corev1.Taint
	if !bootstrap.RegistersTaints(m.Pool) {
		taints = m.Pool.LastingTaints()
		if m.Server.Stage != cherry.Running {
			taints = append(taints, pool.GateTaint)
		}
	}
	return nodeops.AddMetadata(m.PromisedLabels(), taints)
}

func (s *state) env(now time.Time) lifecycle.Env {
	census := sync.OnceValue(s.census)
	return lifecycle.Env{
		Now: now, LeaderSince: s.leaderSince, BlindUntil: s.blindUntil, Blind: s.blind, ListedAt: s.inventory.ListedAt,
		ListingCurrent: s.inventory.Current(now), APIDown: s.inventory.ListErr != nil, ScaleDownDisabled: s.cfg.ScaleDownDisabled,
		RequestsMayBeOld: !s.requestsKnown,
		ObjectsUnread:    s.cfg.ServerEvents != nil && s.objectAnnotations == nil,
		Usage:            func(m lifecycle.Machine) lifecycle.Usage { return s.usage(m, s.cfg.Cache.PodsOn) },
		Census:           func(pool string) lifecycle.Census { return census()[pool] },
		Profile:          s.profileOf,
		KnowsShape:       s.record.KnowsShape,
	}
}

func (s *state) census() map[string]lifecycle.Census {
	byPool := map[string]lifecycle.Census{}
	for m := range s.machines {
		census := byPool[m.PoolName]
		census.Count(m)
		byPool[m.PoolName] = census
	}
	return byPool
}
