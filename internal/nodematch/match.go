// Package nodematch works out which Node is which server's, and how strong the evidence is. It does no I/O.
package nodematch

import (
	"cmp"
	"iter"
	"slices"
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
	// Others are further Nodes that a clue ties to the server, as after a change of name. Their pods count too.
	Others []*corev1.Node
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
		if id == 0 && !inOtherCloud(node.Spec.ProviderID) {
			if known == nil {
				known = gatherClues(servers)
			}
			id, evidence = known.identify(node)
		}
		if id == 0 {
			result.Unmatched = append(result.Unmatched, node)
			continue
		}
		result.ByServer[id] = result.ByServer[id].with(Match{Node: node, Evidence: evidence})
	}
	return result
}

// Given returns the match of a server that has joined under a name. An address alone does not move it to another Node,
// whose emptiness would then pass for its own. That Node only counts among the others.
func (m Match) Given(joinedAs string) Match {
	if m.Evidence != ByAddress || joinedAs == "" || joinedAs == m.Node.Name {
		return m
	}
	return Match{Others: append(m.Others, m.Node)}
}

// with adds a Node to those that point to one server.
func (m Match) with(added Match) Match {
	if m.Node == nil {
		return added
	}
	winner, loser := m, added
	if added.outranks(m) {
		winner, loser = added, m
	}
	winner.Others = append(m.Others, loser.Node)
	// A machine has one kubelet. If that is Ready under the server's provider id, a mere clue has led astray.
	if winner.Evidence == ByProviderID && nodestate.IsReady(winner.Node) {
		winner.Others = slices.DeleteFunc(winner.Others, func(node *corev1.Node) bool { return ServerID(node.Spec.ProviderID) == 0 })
	}
	return winner
}

// outranks picks between two Nodes of one server: by the stronger evidence, then the Ready one, then the newer.
func (m Match) outranks(other Match) bool {
	if m.Evidence != other.Evidence {
		return m.Evidence > other.Evidence
	}
	if nodestate.IsReady(m.Node) != nodestate.IsReady(other.Node) {
		return nodestate.IsReady(m.Node)
	}
	return other.Node.CreationTimestamp.Before(&m.Node.CreationTimestamp)
}

// Suspects returns, by name, the nodes that nothing identifies and that may be this server's. That is any which came
// after it and does not say that it is something else, Ready or not.
func Suspects(unmatched []*corev1.Node, server Server, poolName string) []*corev1.Node {
	var suspects []*corev1.Node
	for _, node := range unmatched {
		named := node.Name == server.OrderedHostname || strings.EqualFold(node.Name, server.Hostname)
		otherPool := cmp.Or(node.Labels[pool.Label], poolName) != poolName
		elsewhere := otherPool || inOtherCloud(node.Spec.ProviderID) || nodestate.IsControlPlane(node, "")
		if (named || !elsewhere) && node.CreationTimestamp.After(server.Created) {
			suspects = append(suspects, node)
		}
	}
	slices.SortFunc(suspects, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return suspects
}
