package nodematch

import (
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/nodestate"
)

// index lists the servers that have each name or address.
type index map[string][]*Server

func (i index) add(server *Server, keys ...string) {
	for _, key := range keys {
		if key != "" {
			i[key] = append(i[key], server)
		}
	}
}

// addIfFree adds a server under those keys that no other has.
func (i index) addIfFree(server *Server, keys ...string) {
	for _, key := range keys {
		if len(i[key]) == 0 {
			i.add(server, key)
		}
	}
}

// only returns the one server with a key, or nil if there are none or several.
func (i index) only(key string) *Server {
	if len(i[key]) != 1 {
		return nil
	}
	return i[key][0]
}

// clues identify a node that has no provider id of Cherry's.
type clues struct {
	byRecord, byHostname, byAddress index
}

func gatherClues(servers iter.Seq[Server]) *clues {
	c := &clues{byRecord: index{}, byHostname: index{}, byAddress: index{}}
	var ordered []*Server
	for server := range servers {
		c.byRecord.add(&server, server.JoinedAs)
		if !server.Gone {
			c.byHostname.add(&server, strings.ToLower(server.Hostname))
			c.byAddress.add(&server, server.Addresses...)
		}
		if server.OrderedHostname != "" {
			ordered = append(ordered, &server)
		}
	}
	for _, server := range ordered {
		c.byHostname.addIfFree(server, server.OrderedHostname)
		c.byAddress.addIfFree(server, server.OrderedAddresses...)
	}
	return c
}

// identify takes the first kind of clue that points to exactly one server. The id is 0 if none does.
// Names need not be unique, and addresses pass from a deleted server to the next, so age is checked too.
func (c *clues) identify(node *corev1.Node) (int, Evidence) {
	ready := nodestate.IsReady(node)
	if named := c.byHostname.only(node.Name); named != nil && (ready || named.predates(node)) {
		return named.ID, ByHostname
	}
	// A new server may have taken the name of a gone one. Then a Ready node is the live server's, and any other the gone one's.
	recorded := c.byRecord.only(node.Name)
	if recorded != nil && (ready != recorded.Gone || len(c.byHostname[node.Name]) == 0) {
		return recorded.ID, ByRecord
	}
	for _, address := range node.Status.Addresses {
		if holder := c.byAddress.only(address.Address); holder != nil && holder.predates(node) {
			return holder.ID, ByAddress
		}
	}
	if recorded != nil {
		return recorded.ID, ByRecord
	}
	return 0, 0
}

func (s *Server) predates(node *corev1.Node) bool {
	return s.Created.Add(-ClockSkew).Before(node.CreationTimestamp.Time)
}
