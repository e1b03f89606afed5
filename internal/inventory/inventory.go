// Package inventory holds what the API has shown of the project's servers. It does no I/O, and the fleet locks it.
package inventory

import (
	"cmp"
	"fmt"
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// StaleAfter is the age at which a listing no longer justifies a purchase or a verdict.
const StaleAfter = 3 * time.Minute

// Inventory is the project as the API has shown it.
type Inventory struct {
	// Servers includes those of others, whose names and addresses must not be taken for ours.
	Servers map[int]*Server
	// ListedAt is when the last good listing began. ListErr is set while listings fail.
	ListedAt time.Time
	ListErr  error
	// Unaccounted counts the servers that a node or the record names and that the API has not shown.
	Unaccounted int

	cluster   string
	project   int
	catalogue *offering.Catalogue
	// unlistedIDs are named by a node or the record, and are not expected in listings.
	unlistedIDs map[int]bool
	// failedReads counts, by id, the single reads in a row that gave no answer.
	failedReads map[int]int
	nodes       matchedNodes
}

// New returns an empty inventory of one cluster's project.
func New(cluster string, project int) *Inventory {
	return &Inventory{
		Servers: map[int]*Server{}, cluster: cluster, project: project, unlistedIDs: map[int]bool{}, failedReads: map[int]int{},
	}
}

// Merge takes in facts from a request that began at the given time, unless newer ones are there.
func (inv *Inventory) Merge(facts *cherry.Server, began time.Time) *Server {
	inv.nodes.outdated = true
	s := inv.Servers[facts.ID]
	if s == nil {
		s = &Server{Server: cherry.Server{ID: facts.ID}, ProviderID: nodematch.ProviderID(facts.ID)}
		inv.Servers[facts.ID] = s
	}
	if facts.Unreadable || began.Before(s.SeenAt) {
		return s
	}
	samePrice := !s.SeenAt.IsZero() && s.Plan == facts.Plan && s.Rate.Valid == facts.Rate.Valid && s.Rate.Decimal.Equal(facts.Rate.Decimal)
	created := s.Created
	s.Server = *facts
	s.LacksCreated = facts.Created.IsZero()
	s.Created = cmp.Or(facts.Created, created)
	s.SeenAt = began
	s.Pool = s.Tags[pool.PoolTag]
	s.OrderID = s.Tags[pool.OrderTag]
	s.JoinMark = cmp.Or(s.Tags[pool.JoinedTag], s.JoinMark)
	s.Tagged = s.Tags[pool.ClusterTag] == inv.cluster && (s.Project == 0 || s.Project == inv.project)
	s.EverTagged = s.EverTagged || s.Tagged
	if !samePrice {
		s.Price = inv.catalogue.PriceOf(&s.Server)
	}
	return s
}

// MergeListing takes in a listing, and finds in it the servers of orders that had no reply.
func (inv *Inventory) MergeListing(listing []cherry.Server, began time.Time, record *ledger.Record) {
	for i := range listing {
		inv.Merge(&listing[i], began).ListedAt = began
	}
	byHostname := map[string]*ledger.Order{}
	for _, order := range record.Orders {
		if order.Server == 0 {
			byHostname[order.Hostname] = order
		}
	}
	if len(byHostname) == 0 {
		return
	}
	for _, s := range inv.Servers {
		order := orderFor(s, record.Orders, byHostname)
		if order != nil && order.Server == 0 && record.OrderOf(s.ID) == nil && !s.NotFound() {
			record.Bind(order, s.ID)
		}
	}
}

// orderFor finds a server's order by its tag, or by its host name while tags lag.
func orderFor(s *Server, byID, byHostname map[string]*ledger.Order) *ledger.Order {
	if len(s.Tags) > 0 {
		return byID[s.OrderID]
	}
	if order := byHostname[s.Hostname]; order != nil && (s.Created.IsZero() || s.Created.After(order.Placed.Add(-nodematch.ClockSkew))) {
		return order
	}
	return nil
}

// Reprice prices all servers by a new catalogue.
func (inv *Inventory) Reprice(catalogue *offering.Catalogue) {
	inv.catalogue = catalogue
	for _, s := range inv.Servers {
		s.Price = catalogue.PriceOf(&s.Server)
	}
}

// Current reports whether the last listing worked and is recent.
func (inv *Inventory) Current(now time.Time) bool {
	return inv.ListErr == nil && now.Sub(inv.ListedAt) < StaleAfter
}

// StaleReason says why the inventory does not justify a purchase, or is empty.
func (inv *Inventory) StaleReason(now time.Time) string {
	switch {
	case inv.ListErr != nil:
		return "cannot list servers: " + inv.ListErr.Error()
	case !inv.Current(now):
		return "there is no recent server listing"
	case inv.Unaccounted > 0:
		return fmt.Sprintf("the server listing lacks %d servers that are known to the cluster", inv.Unaccounted)
	}
	return ""
}
