package inventory

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/nodestate"
)

// matchedNodes is the cluster as of the last matching.
type matchedNodes struct {
	byName    map[string]*corev1.Node
	unmatched []*corev1.Node
	// readyWorkers counts the Ready nodes outside the control plane, whoever owns them.
	readyWorkers int
	// outdated is true when the servers have changed since.
	outdated bool
}

// UnmatchedNodes returns the nodes that no clue ties to a server.
func (inv *Inventory) UnmatchedNodes() []*corev1.Node {
	return inv.nodes.unmatched
}

// ReadyWorkers counts the Ready nodes outside the control plane, in a pool or not.
func (inv *Inventory) ReadyWorkers() int {
	return inv.nodes.readyWorkers
}

// NeedsMatching reports whether the servers or the nodes have changed since MatchNodes last ran.
func (inv *Inventory) NeedsMatching(nodes []*corev1.Node) bool {
	return inv.nodes.outdated || len(nodes) != len(inv.nodes.byName) || slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		old := inv.nodes.byName[node.Name]
		return old != node && (old == nil || nodestate.Differs(old, node))
	})
}

// MatchNodes gives each server its node, and records the servers of ours that have joined.
func (inv *Inventory) MatchNodes(nodes []*corev1.Node, record *ledger.Record, controlPlaneLabel string) {
	for _, s := range inv.Servers {
		s.fillCreated(record)
	}
	result := nodematch.Nodes(nodes, func(yield func(nodematch.Server) bool) {
		for _, s := range inv.Servers {
			if !yield(s.Clues(record)) {
				return
			}
		}
	})
	inv.nodes = matchedNodes{byName: make(map[string]*corev1.Node, len(nodes)), unmatched: result.Unmatched}
	for _, node := range nodes {
		inv.nodes.byName[node.Name] = node
		if nodestate.IsReady(node) && !nodestate.IsControlPlane(node, controlPlaneLabel) {
			inv.nodes.readyWorkers++
		}
	}
	for id, s := range inv.Servers {
		s.Match = result.ByServer[id].Given(record.Nodes[id])
		s.noteNode(record, controlPlaneLabel)
	}
}

// fillCreated dates a server by its order where the API does not. The paid hour is counted from that.
func (s *Server) fillCreated(record *ledger.Record) {
	if !s.LacksCreated {
		return
	}
	if order := record.OrderOf(s.ID); order != nil && record.Created[s.ID].IsZero() {
		record.Created[s.ID] = order.Placed
		record.Touch()
	}
	s.Created = cmp.Or(record.Created[s.ID], record.Dropped[s.OrderID])
}

// noteNode keeps what will be needed to find the server's node again.
func (s *Server) noteNode(record *ledger.Record, controlPlaneLabel string) {
	order := record.OrderOf(s.ID)
	if order != nil && len(s.IPs) > 0 && !slices.Equal(s.IPs, order.Addresses) {
		order.Addresses = s.IPs
		record.Touch()
	}
	if s.Node == nil {
		return
	}
	s.LastNode = s.Node
	if _, ours := s.Owner(order); ours && (!s.NotFound() || order != nil) {
		record.SetNode(s.ID, s.Node.Name, nodestate.IsControlPlane(s.Node, controlPlaneLabel))
	}
}
