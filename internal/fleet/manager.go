// Package fleet owns what exists and what is on order. It is the only code that orders or deletes a server.
//
// It decides little itself. It gathers facts, asks the pure packages lifecycle and capacity, and carries out what they say.
// All state lives behind one mutex, which is never held across I/O. Readers get an immutable View.
// What must outlast a crash is in the record, which is written before each order and each delete.
package fleet

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/backstop"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/stock"
)

const (
	// stopGrace lets orders that have been sent get their reply when the process stops, within a pod's 30 s.
	stopGrace = 15 * time.Second
	// kubeTimeout bounds one call to the API server.
	kubeTimeout = 15 * time.Second
	// viewLife bounds how late a quiet fleet's view shows what the mere passing of time has changed.
	viewLife = time.Minute
)

// ErrDeposed means that another process has taken over the record.
var ErrDeposed = ledger.ErrDeposed

// Manager keeps the inventory, and follows every order and delete to its end.
type Manager struct {
	cfg     Config
	stock   *stock.Reader
	joiner  bootstrap.Joiner
	nodeOps nodeops.Client
	journal *journal

	// mu guards state. Only update and read take it.
	mu    sync.Mutex
	state *state
	// view is nil when the state has changed since it was built.
	view atomic.Pointer[capacity.View]

	// pollSoon and reconcileSoon cut the waits of the two loops short.
	pollSoon, reconcileSoon trigger
	loaded                  chan struct{}
	// leaderCtx ends when the process stops or is deposed. inFlightCtx ends stopGrace later.
	leaderCtx, inFlightCtx context.Context
	stop                   context.CancelCauseFunc
	work                   sync.WaitGroup
}

// New returns a manager that has read nothing yet. Start it to scale, or Survey it to look.
func New(cfg Config) *Manager {
	if cfg.Cache == nil {
		cfg.Cache = &Snapshot{}
	}
	m := &Manager{
		cfg:           cfg,
		stock:         stock.NewReader(cfg.API, cfg.Project),
		joiner:        bootstrap.Joiner{Cluster: cfg.Cluster, Kube: cfg.Kube},
		nodeOps:       nodeops.Client{Kube: cfg.Kube, DryRun: cfg.DryRun},
		state:         newState(cfg),
		pollSoon:      newTrigger(),
		reconcileSoon: newTrigger(),
		loaded:        make(chan struct{}),
	}
	if cfg.Kube != nil {
		m.journal = newJournal(m)
	}
	m.SetPools(cfg.Pools)
	return m
}

// update changes the state under the lock. It then drops the view, and wakes the loops that the change asked for.
func (m *Manager) update(change func(*state)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(m.state)
	m.view.Store(nil)

	wake := m.state.wake
	m.state.wake = wakeups{}
	if wake.poll {
		m.pollSoon.fire()
	}
	if wake.reconcile {
		m.reconcileSoon.fire()
	}
	if wake.core && m.cfg.Wake != nil {
		m.cfg.Wake()
	}
}

// read looks at the state under the lock. What it changes shows only in a later view.
func (m *Manager) read(look func(*state)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	look(m.state)
}

// Start takes over the record, which fences off any earlier leader, and begins to follow the fleet.
func (m *Manager) Start(ctx context.Context) error {
	record, err := m.journal.takeOver(ctx)
	if err != nil {
		return err
	}
	m.update(func(s *state) { s.load(record, klog.FromContext(ctx)) })

	meter := newMeter(m)
	meter.load(ctx)
	m.leaderCtx, m.stop = context.WithCancelCause(ctx)
	var endInFlight context.CancelFunc
	m.inFlightCtx, endInFlight = context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(m.leaderCtx, func() { time.AfterFunc(stopGrace, endInFlight) })
	m.work.Go(func() { poller{m}.run(m.leaderCtx) })
	m.work.Go(func() { reconciler{m, sync.OnceFunc(func() { close(m.loaded) })}.run(m.leaderCtx) })
	m.onceLoaded(meter.run)
	m.onceLoaded(steerer{m}.run)
	return nil
}

// onceLoaded runs a loop that needs an inventory.
func (m *Manager) onceLoaded(loop func(context.Context)) {
	m.work.Go(func() {
		select {
		case <-m.loaded:
			loop(m.leaderCtx)
		case <-m.leaderCtx.Done():
		}
	})
}

// Loaded is closed once there is an inventory, and it has been reconciled with the cluster.
func (m *Manager) Loaded() <-chan struct{} {
	return m.loaded
}

// Wait returns once the manager has stopped and written its record. The error is for a deposed one.
func (m *Manager) Wait() error {
	<-m.leaderCtx.Done()
	// A purchase joins m.work under the lock, and only while leaderCtx lasts. After this update, none can join any more.
	m.update(func(*state) {})
	m.work.Wait()
	if err := context.Cause(m.leaderCtx); errors.Is(err, ErrDeposed) {
		return err
	}
	if err := m.journal.save(context.WithoutCancel(m.leaderCtx)); err != nil {
		klog.FromContext(m.leaderCtx).Error(err, "The next leader will settle open orders from listings")
	}
	return nil
}

// stopIfDeposed stops the manager if the error says that another leader has taken over. It returns the error.
func (m *Manager) stopIfDeposed(err error) error {
	if errors.Is(err, ErrDeposed) {
		m.stop(err)
	}
	return err
}

// Survey reads the record and the inventory once, and changes nothing.
func (m *Manager) Survey(ctx context.Context) (*capacity.View, error) {
	if m.journal != nil {
		record, err := m.journal.store.Read(ctx)
		if err != nil {
			return nil, err
		}
		if record.Cluster == m.cfg.Cluster {
			m.update(func(s *state) { s.load(record, klog.FromContext(ctx)) })
		}
	}
	if err := (poller{m}).refresh(ctx); err != nil {
		return nil, ExplainAccess(err, m.cfg.Project)
	}
	return m.View(), nil
}

// SetPools replaces the pools.
func (m *Manager) SetPools(pools []*pool.Pool) {
	var same bool
	m.read(func(s *state) { same = s.pools.same(pools) })
	if !same {
		m.update(func(s *state) { s.setPools(pools) })
	}
}

// View returns the current state. It costs one atomic load unless the state has changed.
func (m *Manager) View() *capacity.View {
	view := m.view.Load()
	if view != nil {
		return view
	}
	m.read(func(s *state) {
		view = m.view.Load()
		if view == nil {
			view = s.buildView(time.Now())
			m.view.Store(view)
		}
	})
	return view
}

// Observe matches the cluster's nodes to servers now.
// It keeps the view of a quiet fleet, which at thousands of servers would be most of a loop's cost to build.
func (m *Manager) Observe() {
	var quiet bool
	m.read(func(s *state) {
		view := m.view.Load()
		quiet = view != nil && time.Since(view.BuiltAt) < viewLife && s.quiet()
	})
	if !quiet {
		m.update(func(s *state) { s.observe(time.Now()) })
	}
}

// ClusterChanged asks for a reconciliation soon, when a node or a volume has come, gone or changed.
func (m *Manager) ClusterChanged() {
	m.reconcileSoon.fire()
}

// Stock is the reader of the catalogue that the manager uses.
func (m *Manager) Stock() *stock.Reader {
	return m.stock
}

// RefreshStock reads the catalogue, unless that has been tried since the given time.
// A failure holds buying back, and shows as the pools' obstacle.
func (m *Manager) RefreshStock(ctx context.Context, since time.Time) {
	var known stock.Reading
	m.read(func(s *state) {
		known = s.stock
		if s.stockSuspect.After(since) {
			since = s.stockSuspect
		}
	})
	if reading := m.stock.Read(ctx, since); reading.Tried.After(known.Tried) {
		before := m.View()
		m.update(func(s *state) { s.setStock(reading) })
		// The core takes up new groups only at the start of a loop.
		if !m.View().SameGroups(before) && m.cfg.Wake != nil {
			m.cfg.Wake()
		}
	}
}

// SetHalted notes where the core refuses to scale, so that pools can say so.
func (m *Manager) SetHalted(halt capacity.Halt) {
	if !m.View().Halted.Equal(halt) {
		m.update(func(s *state) { s.halted = halt })
	}
}

// SetDemands records what the backstop has found. The map must not be changed afterwards.
func (m *Manager) SetDemands(demands map[backstop.Family]backstop.Demand) {
	if maps.EqualFunc(m.View().Demands, demands, func(a, b backstop.Demand) bool { return reflect.DeepEqual(a, b) }) {
		return
	}
	m.update(func(s *state) {
		s.record.Demands = demands
		s.record.Touch()
		s.wake.reconcile = true
	})
}

// Emit emits an event.
func (m *Manager) Emit(event Event) {
	m.read(func(s *state) { s.events.emit(event) })
}

// Announce emits an event, unless one with the same pool, reason and topic is still current.
func (m *Manager) Announce(topic string, event Event) {
	m.read(func(s *state) { s.events.announce(topic, event) })
}
