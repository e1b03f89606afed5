// Package nodematch works out which Node is which server's, and how strong the evidence is. It does no I/O.
package nodematch

import (
	"iter"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
)

// ClockSkew allows for Cherry's clock and the cluster's to differ.
const ClockSkew = time.Minute

// Evidence is what ties a Node to a server. A higher value is stronger.
type Evidence int

// The kinds of evidence.
const (
	ByAddress Evidence = iota + 1
	ByRecord
	ByHostname
	ByProviderID
)

// Server is what can identify a server's node.
type Server struct {
	ID        int
	Hostname  string
	Addresses []string
	Created   time.Time
	Gone      bool
	// JoinedAs is the name of the node that it had before, if any.
	JoinedAs string
	// OrderedHostname and OrderedAddresses come from its open order. User data may name the node after the order
	// though Cherry chose another name, and a server that is gone no longer shows its addresses.
	OrderedHostname  string
	OrderedAddresses []string
}

// Match is a server's node.
type Match struct {
	Node     *corev1.Node
	Evidence Evidence
}

// Result is the outcome of matching all nodes.
type Result struct {
	// ByServer has an entry for each server id that a node points to, whether or not that server is known.
	ByServer map[int]Match
	// Unmatched are the nodes that no clue ties to a server.
	Unmatched []*corev1.Node
}

// Nodes gives each server its node. It looks at the servers only if a node has no provider id of Cherry's.
func Nodes(nodes []*corev1.Node, servers iter.Seq[Server]) Result {
	result := Result{ByServer: make(map[int]Match, len(nodes))}
	var known *clues
	for _, node := range nodes {
		id, evidence := ServerID(node.Spec.ProviderID), ByProviderID
		if id == 0 {
			if known == nil {
				known = gatherClues(servers)
			}
			id, evidence = known.identify(node)
		}
		if id == 0 {
			result.Unmatched = append(result.Unmatched, node)
			continue
		}
		match := Match{Node: node, Evidence: evidence}
		if other, taken := result.ByServer[id]; !taken || match.supersedes(other) {
			result.ByServer[id] = match
		}
	}
	return result
}

// supersedes picks between two Nodes of one server, as after a change of name: the Ready one, else the newer.
func (m Match) supersedes(other Match) bool {
	if nodestate.IsReady(m.Node) != nodestate.IsReady(other.Node) {
		return nodestate.IsReady(m.Node)
	}
	return other.Node.CreationTimestamp.Before(&m.Node.CreationTimestamp)
}

// Suspect returns a node that nothing identifies and that may be the server's, or nil.
func Suspect(unmatched []*corev1.Node, server Server, poolName string, ordered time.Time) *corev1.Node {
	for _, node := range unmatched {
		named := node.Name == server.OrderedHostname || strings.EqualFold(node.Name, server.Hostname)
		if (named || node.Labels[pool.Label] == poolName) && nodestate.IsReady(node) && node.CreationTimestamp.After(ordered) {
			return node
		}
	}
	return nil
}
