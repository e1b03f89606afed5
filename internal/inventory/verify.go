package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodematch"
)

// A listing may leave servers out, so its silence proves nothing. This file says which servers to read one by one.

const (
	// MaxReads bounds the single reads after one listing, so that an empty listing cannot set off thousands.
	MaxReads = 20
	// After this many failed reads a server is no longer waited for: soon if only a node names it,
	// and after about ten minutes if the record does.
	nodePatience, recordPatience = 3, 60
	// createLag is how long a new server may be missing, even with a 404, before that counts.
	createLag = time.Minute
	// tombstone is how long a gone server is remembered, in case listings bring it back.
	tombstone = 10 * time.Minute
)

// ErrLagging stands for a 404 that comes too soon after an order to be believed.
var ErrLagging = errors.New("the API does not show the new server yet")

// Unlisted reports a server that listings are no longer expected to have.
func (inv *Inventory) Unlisted(id int) bool {
	return inv.unlistedIDs[id]
}

// NeedsVerify returns the servers whose fate a listing left open. Those that have gone unseen for longest come first.
func (inv *Inventory) NeedsVerify(listedAt time.Time, record *ledger.Record, nodes []*corev1.Node) []int {
	var open []*Server
	for _, s := range inv.Servers {
		if s.needsVerify(listedAt, record) {
			open = append(open, s)
		}
	}
	slices.SortFunc(open, func(a, b *Server) int {
		return cmp.Or(a.NotFoundAt.Compare(b.NotFoundAt), a.SeenAt.Compare(b.SeenAt), cmp.Compare(a.ID, b.ID))
	})
	ids := slices.DeleteFunc(inv.unknownIDs(record, nodes), inv.Unlisted)
	for _, s := range open {
		ids = append(ids, s.ID)
	}
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(inv.failedReads[a], inv.failedReads[b]) })
	return ids[:min(len(ids), MaxReads)]
}

func (s *Server) needsVerify(listedAt time.Time, record *ledger.Record) bool {
	listed := !s.ListedAt.Before(listedAt)
	switch {
	case s.Unknown() && record.Tracks(s.ID):
		return false // It is among the unknown ids.
	case s.Gone():
		return listed && s.Stage != cherry.Terminating
	case s.NotFound() || !s.Delete.AcceptedAt.IsZero():
		return true
	case listed || (!s.EverTagged && !record.Tracks(s.ID)):
		return false
	}
	return s.SeenAt.Before(listedAt) && listedAt.Sub(s.Created) > createLag
}

// unknownIDs returns the servers that the record or a node names and that the API has not shown.
func (inv *Inventory) unknownIDs(record *ledger.Record, nodes []*corev1.Node) []int {
	unknown := map[int]bool{}
	note := func(id int) {
		if s := inv.Servers[id]; id != 0 && (s == nil || s.Unknown()) {
			unknown[id] = true
		}
	}
	for id := range record.Nodes {
		note(id)
	}
	for id := range record.Releases {
		note(id)
	}
	for _, order := range record.Orders {
		note(order.Server)
	}
	for _, node := range nodes {
		note(nodematch.ServerID(node.Spec.ProviderID))
	}
	return slices.Sorted(maps.Keys(unknown))
}

// MergeRead takes in the reply to a read of one server. A 404 is the only thing that marks a server gone, and is no error.
func (inv *Inventory) MergeRead(id int, facts *cherry.Server, err error, began time.Time, record *ledger.Record) error {
	switch {
	case cherry.IsNotFound(err):
		return inv.markGone(id, began, record)
	case err != nil:
		return err
	case facts.ID != id || facts.Unreadable:
		return fmt.Errorf("the API's reply for server %d is not readable", id)
	}
	s := inv.Merge(facts, began)
	s.NotFoundAt = time.Time{}
	delete(inv.unlistedIDs, id)
	if !s.EverTagged && record.OrderOf(id) == nil {
		inv.unlistedIDs[id] = true // A node may name a server of another project, which no listing will ever have.
	}
	return nil
}

func (inv *Inventory) markGone(id int, began time.Time, record *ledger.Record) error {
	s, order := inv.Servers[id], record.OrderOf(id)
	if s == nil && !record.Tracks(id) {
		inv.unlistedIDs[id] = true
		return nil
	}
	deleted := s != nil && !s.Delete.AcceptedAt.IsZero()
	if order != nil && !deleted && began.Sub(cmp.Or(order.Answered, order.Placed)) < createLag {
		return ErrLagging
	}
	s = inv.Merge(&cherry.Server{ID: id, Unreadable: true}, began)
	s.NotFoundAt = cmp.Or(s.NotFoundAt, began)
	if order != nil {
		s.Created = cmp.Or(s.Created, order.Placed)
	}
	return nil
}

// CountRead stops waiting for a server that cannot be read while listings work, so that it does not hold up all buying.
func (inv *Inventory) CountRead(id int, err error, record *ledger.Record) {
	// A 404 that a Ready node contradicts is no answer either.
	if s := inv.Servers[id]; err == nil && (s == nil || !s.Unknown()) {
		delete(inv.failedReads, id)
		return
	}
	inv.failedReads[id]++
	patience := nodePatience
	if record.Tracks(id) {
		patience = recordPatience
	}
	if inv.failedReads[id] >= patience {
		inv.unlistedIDs[id] = true
	}
}

// WasLeftOut reports a live server that a listing did not have. That listing may have left out others too.
func (inv *Inventory) WasLeftOut(id int, listedAt time.Time) bool {
	s := inv.Servers[id]
	return s != nil && !s.NotFound() && s.Delete.AcceptedAt.IsZero() && s.ListedAt.Before(listedAt)
}

// FinishListing notes a good listing once its single reads are done, and drops what is no longer of use.
func (inv *Inventory) FinishListing(listedAt time.Time, record *ledger.Record, nodes []*corev1.Node) {
	inv.ListedAt = listedAt
	inv.ListErr = nil
	maps.DeleteFunc(inv.Servers, func(_ int, s *Server) bool { return s.expired(listedAt, record) })

	unknown := inv.unknownIDs(record, nodes)
	forgotten := func(id int) bool {
		_, named := slices.BinarySearch(unknown, id)
		return !named && inv.Servers[id] == nil
	}
	maps.DeleteFunc(inv.unlistedIDs, func(id int, _ bool) bool { return forgotten(id) })
	maps.DeleteFunc(inv.failedReads, func(id, _ int) bool { return forgotten(id) })
	inv.Unaccounted = len(slices.DeleteFunc(unknown, inv.Unlisted))
}

// expired reports a server that has left the listings and that nothing needs any more.
func (s *Server) expired(listedAt time.Time, record *ledger.Record) bool {
	if !s.ListedAt.Before(listedAt) || record.Tracks(s.ID) {
		return false
	}
	if s.Gone() {
		return listedAt.Sub(s.NotFoundAt) > tombstone
	}
	return !s.EverTagged
}
