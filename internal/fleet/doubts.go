package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"cherry-autoscaler/internal/cherry"
)

const (
	// maxChecks bounds the single reads after one listing, so that an empty listing cannot set off thousands.
	maxChecks = 20
	// maxFailedChecks ends a round of them. One that the record names is tried recordedPatience times, about ten minutes.
	maxFailedChecks, recordedPatience = 3, 60
	// createLag is how long a new server may be missing, even with a 404, before that counts.
	createLag = time.Minute
	// tombstone is how long a gone server is remembered, in case listings bring it back.
	tombstone = 10 * time.Minute
)

// clearDoubts reads the doubtful servers one by one, and reports whether the listing can be trusted.
func (m *Manager) clearDoubts(ctx context.Context, began time.Time) (trusted bool) {
	trusted = true
	var failures int
	for _, id := range m.doubtful(began) {
		err := m.check(ctx, id)
		m.mu.Lock()
		// A live server that the listing left out shows that it may have left out others.
		if s := m.servers[id]; s != nil && s.gone.IsZero() && s.deleted.IsZero() && s.listed.Before(began) {
			trusted = false
		}
		m.countCheck(id, err)
		m.mu.Unlock()
		if err != nil && !errors.Is(err, errLagging) {
			if failures++; failures == maxFailedChecks {
				break
			}
		}
	}
	return trusted
}

// countCheck stops waiting for a server that cannot be read while listings work, so that it does not hold up all buying.
func (m *Manager) countCheck(id int, err error) {
	if err == nil {
		delete(m.failedChecks, id)
		return
	}
	m.failedChecks[id]++
	if n := m.failedChecks[id]; n >= recordedPatience || (n >= maxFailedChecks && !m.rec.mentions(id) && m.ordersByServer()[id] == "") {
		m.strangers[id] = true
	}
}

// doubtful returns the servers whose fate a listing left open, those unseen for longest first.
func (m *Manager) doubtful(began time.Time) []int {
	m.mu.Lock()
	defer m.mu.Unlock()
	ordered := m.ordersByServer()
	var doubts []*server
	for id, s := range m.servers {
		listed := !s.listed.Before(began)
		switch {
		case !s.gone.IsZero():
			if listed && s.Stage != cherry.Terminating {
				doubts = append(doubts, s)
			} else if !listed && !m.rec.mentions(id) && began.Sub(s.gone) > tombstone {
				delete(m.servers, id)
			}
		case !s.tagged && ordered[id] == "" && !m.rec.mentions(id):
			if !listed {
				delete(m.servers, id)
			}
		case !s.deleted.IsZero(), !listed && s.seen.Before(began) && began.Sub(s.Created) > createLag:
			doubts = append(doubts, s)
		}
	}
	slices.SortFunc(doubts, func(a, b *server) int {
		return cmp.Or(a.gone.Compare(b.gone), a.seen.Compare(b.seen), cmp.Compare(a.ID, b.ID))
	})
	ids := m.unknownIDs()
	for _, s := range doubts {
		ids = append(ids, s.ID)
	}
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(m.failedChecks[a], m.failedChecks[b]) })
	return ids[:min(len(ids), maxChecks)]
}

// unknownIDs returns servers that the record or a node names and that the API has not shown yet.
func (m *Manager) unknownIDs() []int {
	unknown := map[int]bool{}
	note := func(id int) {
		if s := m.servers[id]; id != 0 && (s == nil || (s.seen.IsZero() && s.gone.IsZero())) && !m.strangers[id] {
			unknown[id] = true
		}
	}
	for id := range m.rec.Nodes {
		note(id)
	}
	for id := range m.rec.Releases {
		note(id)
	}
	for _, o := range m.rec.Orders {
		note(o.Server)
	}
	for _, node := range m.nodes() {
		note(serverID(node.Spec.ProviderID))
	}
	return slices.Sorted(maps.Keys(unknown))
}

// errLagging stands for a 404 that comes too soon after an order to be believed.
var errLagging = errors.New("the API does not show the new server yet")

// check reads one server. A 404 is the only thing that marks a server gone, and is no error.
func (m *Manager) check(ctx context.Context, id int) error {
	began := time.Now()
	facts, err := m.cfg.API.Server(ctx, id)
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.changed()
	s, o := m.servers[id], m.rec.Orders[m.ordersByServer()[id]]
	switch {
	case err == nil && facts.ID == id && !facts.Unreadable:
		found := m.merge(&facts, began)
		// A node may name a server of another project, which no listing will ever have.
		found.gone, m.strangers[id] = time.Time{}, !found.tagged && o == nil
	case err == nil:
		return fmt.Errorf("the API's reply for server %d is not readable", id)
	case s == nil && cherry.IsNotFound(err) && o == nil && !m.rec.mentions(id):
		m.strangers[id] = true
	case !cherry.IsNotFound(err):
		return err
	case o != nil && (s == nil || s.deleted.IsZero()) && began.Sub(cmp.Or(o.answered, o.Placed)) < createLag:
		return errLagging
	default:
		s = m.merge(&cherry.Server{ID: id, Unreadable: true}, began)
		if s.gone = cmp.Or(s.gone, time.Now()); o != nil {
			s.Created = cmp.Or(s.Created, o.Placed)
		}
	}
	return nil
}
