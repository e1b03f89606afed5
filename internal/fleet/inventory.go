package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/pool"
)

const (
	quietPeriod = 30 * time.Second
	// spotPeriod leaves 100 s of a two-minute notice for the drain.
	spotPeriod = 20 * time.Second
	busyPeriod = 10 * time.Second
	// A quiet fleet is listed for at most one part in quietShare of the time, a busy one for one in busyShare.
	quietShare, busyShare = 5, 2
	// staleAfter is the age at which an inventory no longer justifies a purchase.
	staleAfter = 3 * time.Minute
)

// inventory is what the API has shown of the project.
type inventory struct {
	// servers includes those of others, whose names and addresses must not be taken for ours.
	servers map[int]*server
	// strangers are ids that a node or the record names and that listings are not expected to have.
	strangers map[int]bool
	// failedChecks counts, by id, the single reads in a row that gave no answer.
	failedChecks map[int]int
	// unaccounted counts such ids that have not been asked for yet.
	unaccounted int
	// unmatched are the nodes that no clue ties to a server.
	unmatched []*corev1.Node
	// matched holds, by name, all nodes as of the last matching. It is nil when the servers have changed since.
	matched  map[string]*corev1.Node
	listedAt time.Time
	listErr  error
}

type server struct {
	cherry.Server
	instance string
	price    decimal.NullDecimal
	// seen is when the request that last showed the server began.
	seen time.Time
	// listed is when the last listing that had it began.
	listed time.Time
	// pool and orderID are its tags. ours says that they name our cluster now, and tagged that they ever have.
	pool, orderID string
	ours, tagged  bool
	// gone is when a read gave 404.
	gone time.Time

	node *corev1.Node
	// nodeLost is when a joined server's Node was first found missing.
	nodeLost time.Time
	// joined is when this process closed its order.
	joined time.Time

	// removing is true while a goroutine is deleting it.
	removing bool
	// deleted is when the API accepted a delete.
	deleted time.Time
	retryAt time.Time
	tries   int
	refusal string
}

// owner names the pool of a server of ours. That includes one that we just ordered and whose tags have yet to show.
func (s *server) owner(o *order) (poolName string, ours bool) {
	if o != nil && !s.tagged && s.Tags[pool.ClusterTag] == "" {
		return o.Pool, true
	}
	return s.pool, s.ours
}

// ordersByServer indexes the ids of the open orders that have a server.
func (m *Manager) ordersByServer() map[int]string {
	index := make(map[int]string, len(m.rec.Orders))
	for id, o := range m.rec.Orders {
		if o.Server != 0 {
			index[o.Server] = id
		}
	}
	return index
}

// poll keeps the inventory and the catalogue current.
func (m *Manager) poll(ctx context.Context) {
	for loaded := false; ; {
		began := time.Now()
		_ = m.RefreshStock(ctx, began.Add(-idleStockAge)) // It logs, and holds buying back, by itself.
		err := m.refresh(ctx)
		if err == nil && !loaded {
			loaded = true
			close(m.loaded)
		}
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(ExplainAccess(err, m.cfg.Project), "Cannot list servers; nothing is bought until a listing succeeds")
		}
		signal(m.tendSoon)
		for took := time.Since(began); ; {
			left := time.Until(began.Add(m.period(took)))
			if !pause(ctx, left, m.pollSoon) {
				return
			}
			if left <= 0 {
				break
			}
		}
	}
}

func (m *Manager) period(took time.Duration) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listErr != nil {
		return took + busyPeriod
	}
	if m.unaccounted > 0 || len(m.rec.Orders)+len(m.rec.Releases) > 0 {
		return max(busyPeriod, min(busyShare*took, staleAfter/2))
	}
	period := quietPeriod
	for _, s := range m.servers {
		if s.Spot && s.node != nil {
			period = spotPeriod
		}
	}
	return max(period, min(quietShare*took, staleAfter/2))
}

// refresh lists the project, then asks for each server that the listing should have had.
func (m *Manager) refresh(ctx context.Context) error {
	began := time.Now()
	err := m.list(ctx)
	trusted := err == nil && m.clearDoubts(ctx, began)

	m.mu.Lock()
	defer m.mu.Unlock()
	wasStale := m.staleReason(time.Now()) != ""
	defer m.changed()
	if m.listErr = err; err != nil {
		return err
	}
	m.listedAt = began
	m.matchNodes(m.nodes())
	m.unaccounted = len(m.unknownIDs())
	for _, o := range m.rec.Orders {
		if trusted && o.Server == 0 && !o.sending && o.answered.Before(began) {
			o.misses++
		}
	}
	if wasStale {
		m.wake()
	}
	return nil
}

func (m *Manager) list(ctx context.Context) error {
	began := time.Now()
	listing, err := m.cfg.API.Servers(ctx, m.cfg.Project)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range listing {
		m.merge(&listing[i], began).listed = began
	}
	m.bindOrders()
	m.changed()
	return nil
}

// merge takes in facts from a request that began at the given time, unless newer ones are there.
func (m *Manager) merge(facts *cherry.Server, began time.Time) *server {
	s := m.servers[facts.ID]
	m.matched = nil
	if s == nil {
		s = &server{Server: cherry.Server{ID: facts.ID}, instance: instanceID(facts.ID)}
		m.servers[facts.ID] = s
	}
	if facts.Unreadable || began.Before(s.seen) {
		return s
	}
	reprice := s.seen.IsZero() || s.Plan != facts.Plan || s.Rate.Valid != facts.Rate.Valid || !s.Rate.Decimal.Equal(facts.Rate.Decimal)
	s.Server, s.seen = *facts, began
	s.pool, s.orderID = s.Tags[pool.PoolTag], s.Tags[pool.OrderTag]
	s.ours = s.Tags[pool.ClusterTag] == m.cfg.Cluster && (s.Project == 0 || s.Project == m.cfg.Project)
	if s.tagged = s.tagged || s.ours; reprice {
		m.reprice(s)
	}
	return s
}

// bindOrders finds the servers of orders that had no reply: by tag, or by host name while tags lag.
func (m *Manager) bindOrders() {
	unbound := map[string]*order{}
	for id, o := range m.rec.Orders {
		if o.Server == 0 {
			unbound[id], unbound[o.Hostname] = o, o
		}
	}
	if len(unbound) == 0 {
		return
	}
	bound := m.ordersByServer()
	for _, s := range m.servers {
		o := unbound[s.orderID]
		if named := unbound[s.Hostname]; o == nil && named != nil && len(s.Tags) == 0 && s.Created.After(named.Placed.Add(-clockSkew)) {
			o = named
		}
		if o != nil && o.Server == 0 && bound[s.ID] == "" && s.gone.IsZero() {
			o.Server = s.ID
			m.recorded()
		}
	}
}

// staleReason says why the facts do not justify a purchase, or is empty.
func (m *Manager) staleReason(now time.Time) string {
	switch {
	case m.listErr != nil:
		return "cannot list servers: " + m.listErr.Error()
	case now.Sub(m.listedAt) > staleAfter:
		return "there is no recent server listing"
	case m.unaccounted > 0:
		return fmt.Sprintf("the server listing lacks %d servers that are known to the cluster", m.unaccounted)
	// Stock is only a hint, so a failing catalogue holds buying back only until a listing shows that the API is up.
	case m.stockErr != nil && (m.stockFailedAt.After(m.listedAt) || now.Sub(m.stockAt) > maxStockAge):
		return "cannot read the catalogue: " + m.stockErr.Error()
	case m.catalogue == nil:
		return "the catalogue has not been read yet"
	}
	return ""
}
