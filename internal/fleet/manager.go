// Package fleet owns what exists and what is on order. It is the only code that orders or deletes a server.
//
// State lives behind one mutex, which is never held across I/O. Readers get an immutable View.
// What must outlast a crash is in the record, which is written before each order and each delete.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	kuberecord "k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/settings"
)

const (
	// DefaultProvisionTime covers the slowest deploy seen, 27 minutes, twice over.
	DefaultProvisionTime = time.Hour
	// stopGrace lets orders that are on the wire finish when the process stops, within a pod's 30 s.
	stopGrace = 15 * time.Second
	// kubeTimeout bounds one call to the API server.
	kubeTimeout = 15 * time.Second
)

// Config sets up a Manager. Commands that only look need no more than Settings.
type Config struct {
	*settings.Settings
	Kube kubernetes.Interface
	// Nodes and Pods read the cluster from memory.
	Nodes    func() []*corev1.Node
	Pods     func() []*corev1.Pod
	Recorder kuberecord.EventRecorder
	// Wake asks for a loop, when what can be bought has changed.
	Wake func()

	// ProvisionTime is how long a server has to join, unless its pool says otherwise.
	ProvisionTime time.Duration
	// A refused offering rests for CoolDown, doubling up to MaxCoolDown, and starts over after CoolDownReset.
	CoolDown, MaxCoolDown, CoolDownReset time.Duration
	// ExpendablePriority is the priority below which the core does not drain a pod.
	ExpendablePriority int
	// IsStartupTaint knows the taints that mark a node as still starting.
	IsStartupTaint func(key string) bool
}

// Manager keeps the inventory, and follows every order and delete to its end.
type Manager struct {
	cfg    Config
	joiner bootstrap.Joiner
	store  *store
	view   atomic.Pointer[View]
	// pollSoon and tendSoon cut the waits of the two background loops short.
	pollSoon, tendSoon chan struct{}
	loaded             chan struct{}

	// life ends when the process stops or is deposed; wire ends stopGrace later.
	life, wire context.Context
	stop       context.CancelCauseFunc
	work       sync.WaitGroup

	mu      sync.Mutex
	started time.Time
	rec     record
	unsaved bool
	pools   map[string]*poolState
	inventory
	stock
	// announced holds the time until which each event is not repeated.
	announced map[string]time.Time
}

// New returns a manager that has read nothing yet. Start it to scale, or Survey it to look.
func New(cfg Config) *Manager {
	if cfg.ProvisionTime == 0 {
		cfg.ProvisionTime = DefaultProvisionTime
	}
	m := &Manager{
		cfg: cfg, joiner: bootstrap.Joiner{Cluster: cfg.Cluster, Kube: cfg.Kube}, started: time.Now(),
		pollSoon: make(chan struct{}, 1), tendSoon: make(chan struct{}, 1), loaded: make(chan struct{}),
		rec: newRecord(), announced: map[string]time.Time{},
		inventory: inventory{servers: map[int]*server{}, strangers: map[int]bool{}, failedChecks: map[int]int{}},
		stock:     stock{reading: make(chan struct{}, 1), cooling: map[GroupKey]cooling{}},
	}
	if cfg.Kube != nil {
		m.store = newStore(cfg.Kube, cfg.Namespace, cfg.RecordName)
	}
	m.SetPools(cfg.Pools)
	return m
}

// CheckAccess fails if the API rejects the key or the project. An outage is no failure: the manager waits one out.
func CheckAccess(ctx context.Context, s *settings.Settings) error {
	err := s.API.CheckProject(ctx, s.Project)
	if cherry.IsRefused(err) {
		return ExplainAccess(err, s.Project)
	}
	if err != nil {
		klog.ErrorS(err, "The Cherry API is not answering; nothing is bought or deleted until it does")
	}
	return nil
}

// ExplainAccess adds what to do to an error from a call on the project.
func ExplainAccess(err error, project int) error {
	switch {
	case cherry.IsDenied(err):
		return fmt.Errorf("%w; check that the API key is current and belongs to the team of project %d", err, project)
	case cherry.IsNotFound(err):
		return fmt.Errorf("%w; check CHERRY_PROJECT_ID or project-id", err)
	}
	return err
}

// Start takes over the record, which fences off any earlier leader, and begins to follow the fleet.
func (m *Manager) Start(ctx context.Context) error {
	rec, err := m.store.takeOver(ctx, m.cfg.Cluster, m.cfg.Project)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.started = time.Now()
	m.adopt(rec)
	m.mu.Unlock()

	m.life, m.stop = context.WithCancelCause(ctx)
	wire, cut := context.WithCancel(context.WithoutCancel(ctx))
	m.wire = wire
	context.AfterFunc(m.life, func() { time.AfterFunc(stopGrace, cut) })
	m.work.Go(func() { m.poll(m.life) })
	m.work.Go(func() { m.tend(m.life) })
	return nil
}

// Loaded is closed once there is an inventory.
func (m *Manager) Loaded() <-chan struct{} {
	return m.loaded
}

// Done is closed when the manager stops, because its context ended or another leader took the record.
func (m *Manager) Done() <-chan struct{} {
	return m.life.Done()
}

// Wait returns once a stopped manager has settled its books. The error is for a deposed one.
func (m *Manager) Wait() error {
	<-m.life.Done()
	m.mu.Lock() // Whoever holds it has either seen the end of life or joined the work.
	m.view.Store(nil)
	m.mu.Unlock()
	m.work.Wait()
	if err := context.Cause(m.life); errors.Is(err, ErrDeposed) {
		return err
	}
	if err := m.save(context.WithoutCancel(m.life)); err != nil {
		klog.ErrorS(err, "The next leader will settle open orders from listings")
	}
	return nil
}

// Survey reads the record and the inventory once, and changes nothing.
func (m *Manager) Survey(ctx context.Context) (*View, error) {
	if m.store != nil {
		rec, err := m.store.peek(ctx)
		if err != nil {
			return nil, err
		}
		if rec.Cluster == m.cfg.Cluster {
			m.mu.Lock()
			m.adopt(rec)
			m.mu.Unlock()
		}
	}
	if err := m.refresh(ctx); err != nil {
		return nil, ExplainAccess(err, m.cfg.Project)
	}
	return m.View(), nil
}

// adopt makes a stored record the current one. Its writer may have sent any order in it.
func (m *Manager) adopt(rec record) {
	m.rec = rec
	for _, o := range rec.Orders {
		if o.Server == 0 {
			o.answered = time.Now()
		}
	}
	m.changed()
}

// SetPools replaces the pools.
func (m *Manager) SetPools(pools []*pool.Pool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next, same := make(map[string]*poolState, len(pools)), len(pools) == len(m.pools)
	for _, p := range pools {
		if old := m.pools[p.Name]; old != nil && (old.Pool == p || reflect.DeepEqual(old.Pool, p)) {
			next[p.Name] = old
			continue
		}
		next[p.Name], same = m.newPoolState(p), false
	}
	if m.pools = next; !same {
		m.changed()
		m.wake()
		signal(m.tendSoon)
	}
}

// View returns the current state. It costs one atomic load unless the state has changed.
func (m *Manager) View() *View {
	if v := m.view.Load(); v != nil {
		return v
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.currentView()
}

func (m *Manager) currentView() *View {
	v := m.view.Load()
	if v == nil {
		v = m.buildView(time.Now())
		m.view.Store(v)
	}
	return v
}

// changed must follow every change to the state.
func (m *Manager) changed() {
	m.view.Store(nil)
}

// recorded must follow every change to the record.
func (m *Manager) recorded() {
	m.unsaved = true
	m.changed()
}

func (m *Manager) wake() {
	if m.cfg.Wake != nil {
		m.cfg.Wake()
	}
}

// save writes the record. Success proves that no other leader has taken over.
func (m *Manager) save(ctx context.Context) error {
	err := m.store.write(ctx, func() ([]byte, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unsaved = false
		return m.rec.encode()
	})
	if err != nil {
		m.mu.Lock()
		m.unsaved = true
		m.mu.Unlock()
	}
	return m.heed(err)
}

// heed stops the manager if the error says that it was deposed.
func (m *Manager) heed(err error) error {
	if errors.Is(err, ErrDeposed) {
		m.stop(err)
	}
	return err
}

// ProvisionTime is how long a pool's servers have to join. The pool may be nil.
func (m *Manager) ProvisionTime(p *pool.Pool) time.Duration {
	if p != nil && p.Options.MaxNodeProvisionTime != nil {
		return *p.Options.MaxNodeProvisionTime
	}
	return m.cfg.ProvisionTime
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause waits for d, or less if soon is signalled. It returns false when ctx ends.
func pause(ctx context.Context, d time.Duration, soon <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-soon:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func higher(a, b decimal.NullDecimal) decimal.NullDecimal {
	if !a.Valid || (b.Valid && b.Decimal.GreaterThan(a.Decimal)) {
		return b
	}
	return a
}
