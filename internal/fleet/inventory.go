package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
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
	// maxChecks bounds the single reads after one listing, so that an empty listing cannot set off thousands.
	maxChecks = 20
	// maxFailedChecks ends a round of them. One that the record names is tried recordedPatience times, about ten minutes.
	maxFailedChecks, recordedPatience = 3, 60
	// createLag is how long a new server may be missing, even with a 404, before that counts.
	createLag = time.Minute
	// tombstone is how long a gone server is remembered, in case listings bring it back.
	tombstone = 10 * time.Minute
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
