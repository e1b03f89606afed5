package capacity

import (
	"time"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/offering"
)

// promiseLag keeps a joined node's labels promised for as long as the core may hold an older copy of the node.
const promiseLag = time.Minute

func describeOrder(m lifecycle.Machine, state lifecycle.State) *Server {
	order := m.Order
	return &Server{
		Order: order.ID, ProviderID: nodematch.OrderProviderID(order.ID), Hostname: order.Hostname, Pool: order.Pool, Key: order.Key,
		State: state, Phase: state.Phase(), Reason: lifecycle.Explain(m, state), Price: order.Price, Created: order.Placed, Billed: true,
		OrderedAt: order.Placed,
	}
}

func describeServer(m lifecycle.Machine, state lifecycle.State, now time.Time) *Server {
	facts := m.Server
	s := &Server{
		ID: facts.ID, Order: facts.OrderID, ProviderID: facts.ProviderID, Hostname: facts.Hostname, Pool: m.PoolName,
		Key: offering.KeyOf(&facts.Server), State: state, Phase: state.Phase(), Reason: lifecycle.Explain(m, state), Node: m.Node,
		Price: m.Price(), Created: facts.Created, Prepaid: facts.Prepaid, Protection: m.Protection(), Billed: !facts.Ending(),
		Image: facts.Image, Addresses: facts.IPs, Request: m.Request, Replacement: m.Replacement,
		Volume: facts.Volume, DrainHold: m.ScaleDownHold(now),
	}
	if order := m.Order; order != nil {
		if !facts.EverTagged {
			s.Order = order.ID
		}
		if s.Plan == "" || s.Region == "" {
			s.Key = order.Key
		}
	}
	s.Drainable = state == lifecycle.Running && m.Order == nil && !m.Young.Settling() && s.DrainHold.Reason == "" &&
		m.Hold.Reason != string(lifecycle.HoldUnidentified)
	if m.IsSilent(now) {
		s.SilentSince = m.SilentSince(now)
		s.needsRepair = s.Billed && !m.AwaitsReboot(now)
	}
	s.NeverWorked = m.Order != nil && m.Release != nil && m.Release.Kind == ledger.Failed
	s.addHold(m)
	if state.IsCapacity() {
		s.addArrival(m, now)
	}
	return s
}

// addArrival describes a server that is on order or has just joined.
func (s *Server) addArrival(m lifecycle.Machine, now time.Time) {
	switch {
	case m.Order != nil:
		s.OrderedAt = m.Order.Placed
		s.Deadline = m.Deadline()
		s.Settling = s.Node != nil
	case !m.Young.JoinedAt.IsZero():
		s.OrderedAt = m.Young.OrderedAt
		s.Deadline = m.Young.OrderedAt.Add(m.Times.Provision)
		s.Settling = m.Young.Settling()
		s.SettledAt = m.Young.SettledAt
	default:
		return
	}
	if s.Node != nil && (s.Settling || now.Sub(s.SettledAt) < promiseLag) {
		s.Promised = m.PromisedLabels()
	}
}

// addHold takes the hold from the record, where a command finds it too. One that the state alone explains needs no record.
func (s *Server) addHold(m lifecycle.Machine) {
	switch {
	case s.Phase == lifecycle.PhaseUnjoined || s.Phase == lifecycle.PhaseOrphaned:
		s.Hold = lifecycle.UnmanagedHold(m, s.State)
		s.Hold.Since = m.Hold.Since
	case m.Hold.Reason != "" && (s.State == lifecycle.Running || !s.SilentSince.IsZero()) && !s.Phase.Leaving():
		s.Hold = m.Hold
	default:
		return
	}
	s.Reason = lifecycle.ExplainHold(s.Hold, s.ID)
}
