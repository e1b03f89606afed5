package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/metrics"
)

const (
	// A refused delete is tried again after firstRetry, doubling up to lastRetry.
	firstRetry = 10 * time.Second
	lastRetry  = 5 * time.Minute
	// deleteLag is how long a server may stay after an accepted delete before it is sent again.
	deleteLag = 5 * time.Minute
)

// Request asks for one server to be given back.
type Request struct {
	ID int
	// Force lets the pool fall below its minimum.
	Force bool
}

// Release gives drained servers back, and returns an error for each that stays.
// All are checked against fresh facts and recorded before the first delete; the deletes run in parallel.
// A server whose delete fails stays cordoned, and is retried until it goes.
func (m *Manager) Release(requests []Request) map[int]error {
	ids, force := make([]int, len(requests)), map[int]bool{}
	for i, r := range requests {
		ids[i], force[r.ID] = r.ID, r.Force
	}
	results := m.confirm(m.life, ids)
	busy := m.workloads()

	m.mu.Lock()
	m.matchNodes(m.nodes())
	view, ordered, gone := m.currentView(), m.ordersByServer(), map[string]int{}
	var admitted []*server
	for _, id := range ids {
		s := m.servers[id]
		if results[id] != nil || s == nil || !s.gone.IsZero() || m.rec.Releases[id] != nil {
			continue
		}
		name := s.pool
		switch p, objection := view.Pool(name), m.objection(s, busy); {
		case objection != nil:
			results[id] = objection
		case p == nil:
			results[id] = fmt.Errorf("its pool %q is not configured", name)
		case s.node == nil:
			results[id] = errors.New("it has no node that could have been drained")
		case !force[id] && p.Surplus <= gone[name]:
			results[id] = fmt.Errorf("pool %q would fall below its minimum of %d", name, p.MinSize)
		default:
			gone[name]++
			s.removing, admitted = true, append(admitted, s)
			m.markForRelease(s, m.rec.Orders[ordered[id]], unneeded, "it is no longer needed")
		}
	}
	m.mu.Unlock()

	if len(admitted) == 0 {
		return results
	}
	err := m.save(m.life)
	m.mu.Lock()
	for _, s := range admitted {
		if o := m.rec.Orders[ordered[s.ID]]; err != nil {
			s.removing, results[s.ID] = false, err
			delete(m.rec.Releases, s.ID)
			m.recorded()
		} else if o != nil {
			m.countFailure(s, o, neverReady)
		}
	}
	m.mu.Unlock()
	if err == nil {
		go m.seeOff(m.deleteAll(m.wire, admitted, results))
	}
	return results
}

// seeOff looks for the 404 that follows a delete, so that the Node goes without waiting for a listing.
func (m *Manager) seeOff(deleted []int) {
	for _, id := range deleted[:min(len(deleted), maxChecks)] {
		if m.check(m.life, id) != nil {
			return
		}
		signal(m.tendSoon)
	}
}

// objection says why a server must not be deleted, going by facts just confirmed.
func (m *Manager) objection(s *server, busy map[string][]*corev1.Pod) error {
	if !s.ours || s.pool == "" {
		return errors.New("it does not carry this cluster's tags")
	}
	if reason := m.keptReason(s); reason != "" {
		return errors.New(reason)
	}
	// Pods outlast their Node object, so the recorded name counts too.
	if pods := busy[m.rec.Nodes[s.ID]]; len(pods) > 0 {
		return fmt.Errorf("pod %s/%s runs on it", pods[0].Namespace, pods[0].Name)
	}
	return nil
}

// confirm reads the servers afresh: by one listing, or one by one where that takes fewer requests.
func (m *Manager) confirm(ctx context.Context, ids []int) map[int]error {
	began := time.Now()
	m.mu.Lock()
	pages := len(m.servers)/cherry.PageSize + 1
	m.mu.Unlock()
	if len(ids) > pages {
		_ = m.list(ctx) // What it does not confirm is read below.
	}
	return each(ids, func(id int) error {
		m.mu.Lock()
		s := m.servers[id]
		fresh := s != nil && !s.seen.Before(began)
		m.mu.Unlock()
		if fresh {
			return nil
		}
		if err := m.check(ctx, id); err != nil {
			return fmt.Errorf("confirm that it is ours: %w", err)
		}
		return nil
	})
}

// each runs a call for all ids at once. The pacer is what limits them.
func each(ids []int, call func(id int) error) map[int]error {
	errs := make([]error, len(ids))
	var calls sync.WaitGroup
	for i, id := range ids {
		calls.Go(func() { errs[i] = call(id) })
	}
	calls.Wait()
	results := map[int]error{}
	for i, err := range errs {
		if err != nil {
			results[ids[i]] = err
		}
	}
	return results
}

// deleteAll sends the deletes of servers that are marked as being removed. It adds the failures to results.
func (m *Manager) deleteAll(ctx context.Context, servers []*server, results map[int]error) (accepted []int) {
	ids, byID := make([]int, len(servers)), map[int]*server{}
	m.mu.Lock()
	for i, s := range servers {
		ids[i], byID[s.ID] = s.ID, s
	}
	m.mu.Unlock()
	maps.Copy(results, each(ids, func(id int) error { return m.delete(ctx, id, byID[id]) }))
	signal(m.tendSoon)
	return slices.DeleteFunc(ids, func(id int) bool { return results[id] != nil })
}

func (m *Manager) delete(ctx context.Context, id int, s *server) error {
	err := m.cfg.API.Delete(ctx, id)
	m.mu.Lock()
	node := s.node
	m.mu.Unlock()
	if err != nil && node != nil {
		// The core lifts its own taint when it hears of the error.
		err = errors.Join(err, m.editNode(ctx, node, cordon))
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.changed()
	name := s.pool
	if err != nil {
		metrics.Deletes.WithLabelValues(name, "failed").Inc()
		m.postpone(s, err)
		return err
	}
	metrics.Deletes.WithLabelValues(name, "accepted").Inc()
	s.removing, s.deleted, s.retryAt, s.refusal = false, time.Now(), time.Now().Add(deleteLag), ""
	if r := m.rec.Releases[id]; r != nil {
		m.inform(name, EventReleased, fmt.Sprintf("Released server %s: %s", s, r.Reason))
		if r.Kind != unneeded {
			m.wake() // Its replacement may have been waiting for room under a limit.
		}
	}
	return nil
}

func (m *Manager) postpone(s *server, err error) {
	name := s.pool
	s.removing, s.refusal = false, err.Error()
	s.retryAt = time.Now().Add(min(firstRetry<<min(s.tries, 10), lastRetry))
	s.tries++
	m.announce(name, corev1.EventTypeWarning, EventDeleteFailed, s.instance, fmt.Sprintf("Server %s still costs money, and its delete will be retried: %v", s, err))
	m.changed()
}

// dueReleases claims the recorded releases that are ready for a delete.
func (m *Manager) dueReleases(now time.Time, busy busyNodes) []int {
	var due []int
	for id := range m.rec.Releases {
		s := m.servers[id]
		if s == nil || s.removing || !s.gone.IsZero() || s.Stage == cherry.Terminating || now.Before(s.retryAt) || m.listErr != nil {
			continue
		}
		if s.node == nil || (isCordoned(s.node) && len(busy()[s.node.Name]) == 0) {
			s.removing, due = true, append(due, id)
		}
	}
	return due
}

// carryOut deletes servers that the manager gave up on itself, or whose earlier delete failed.
func (m *Manager) carryOut(ctx context.Context, ids []int) {
	results := m.confirm(ctx, ids)
	// No drain came before these, so the informer's word that there is no node is not enough.
	nodes, err := m.liveNodes(ctx)
	if err == nil {
		err = m.save(ctx)
	}
	busy := m.workloads()

	m.mu.Lock()
	if err == nil {
		m.matchNodes(nodes)
	}
	var admitted []*server
	for _, id := range ids {
		s := m.servers[id]
		if s == nil {
			continue
		}
		switch cause := errors.Join(results[id], err); {
		case !s.gone.IsZero() || m.rec.Releases[id] == nil || (cause == nil && s.node != nil && !isCordoned(s.node)):
			s.removing = false
		case cause != nil:
			m.postpone(s, cause)
		case m.objection(s, busy) != nil:
			m.postpone(s, m.objection(s, busy))
		default:
			admitted = append(admitted, s)
		}
	}
	m.mu.Unlock()
	m.seeOff(m.deleteAll(m.wire, admitted, results))
}

func (m *Manager) liveNodes(ctx context.Context) ([]*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, kubeTimeout)
	defer cancel()
	list, err := m.cfg.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	nodes := make([]*corev1.Node, len(list.Items))
	for i := range list.Items {
		nodes[i] = &list.Items[i]
	}
	return nodes, nil
}

// Destroy deletes servers of this cluster whatever runs on them, for tearing it down. It records and retries nothing.
// Each is read afresh, and is deleted only if it still has our tag and approve still accepts it.
func (m *Manager) Destroy(ctx context.Context, ids []int, approve func(*Server) bool) map[int]error {
	doubts := m.confirm(ctx, ids)
	view := m.View()
	return each(ids, func(id int) error {
		m.mu.Lock()
		gone := m.servers[id] == nil || !m.servers[id].gone.IsZero()
		m.mu.Unlock()
		switch current := view.byInstance[instanceID(id)]; {
		case doubts[id] != nil || gone:
			return doubts[id]
		case current == nil || !approve(current):
			return errors.New("it has changed since it was listed")
		}
		return m.cfg.API.Delete(ctx, id)
	})
}
