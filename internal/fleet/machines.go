package fleet

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/nodestate"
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
	m := lifecycle.Machine{
		Server: server, Order: s.record.OrderOf(server.ID), Release: s.record.Releases[server.ID],
		Node: server.Node, JoinedAs: s.record.Nodes[server.ID], ControlPlane: s.record.ControlPlane[server.ID],
	}
	poolName, ours := server.Owner(m.Order)
	m.Ours = ours
	s.addPool(&m, poolName)
	switch {
	case m.Order == nil || m.Pool == nil:
	case m.Node == nil:
		m.Suspect = nodematch.Suspect(s.inventory.UnmatchedNodes(), server.Clues(s.record), m.Order.Pool, m.Order.Placed)
	default:
		m.Started = nodestate.HasStarted(m.Node, m.Pool, s.cfg.IsStartupTaint)
		m.LacksMetadata = missingMetadata(m).Changes(m.Node)
	}
	return m
}

func (s *state) addPool(m *lifecycle.Machine, name string) {
	m.PoolName = name
	m.ProvisionTime = s.cfg.ProvisionTime
	if p := s.pools[name]; p != nil {
		m.Pool = p.Pool
		m.ProvisionTime = p.ProvisionTime
	}
}

// missingMetadata gives a new node what its template promised and its user data left out.
func missingMetadata(m lifecycle.Machine) nodeops.Edit {
	// A taint that the node came with and has lost was lifted on purpose, by a CNI agent for one.
	var taints []corev1.Taint
	if !bootstrap.RegistersTaints(m.Pool) {
		taints = m.Pool.NodeTaints()
	}
	return nodeops.AddMetadata(m.PromisedLabels(), taints)
}

func (s *state) env(now time.Time) lifecycle.Env {
	return lifecycle.Env{
		Now: now, LeaderSince: s.leaderSince, ListedAt: s.inventory.ListedAt,
		ListingCurrent: s.inventory.Current(now), APIDown: s.inventory.ListErr != nil,
		Usage: s.usage, KnowsShape: s.record.KnowsShape,
	}
}

func (s *state) usage(m lifecycle.Machine) lifecycle.Usage {
	// Pods outlast their Node object, so the recorded name counts too.
	name := m.JoinedAs
	if m.Node != nil {
		name = m.Node.Name
	}
	var use lifecycle.Usage
	if name == "" {
		return use
	}
	for _, pod := range s.cfg.Cache.PodsOn(name) {
		if nodestate.IsWorkload(pod, s.cfg.ExpendablePriority) && !nodestate.GraceEnded(pod, time.Now()) {
			use.Pods = append(use.Pods, pod)
		}
	}
	return use
}
