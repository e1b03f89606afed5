package fleet

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/history"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/stock"
)

// A refused delete or tag is tried again after firstRetry, doubling up to lastRetry.
const (
	firstRetry = 10 * time.Second
	lastRetry  = 5 * time.Minute
)

// state is all that the manager's mutex guards. Its methods do no I/O.
type state struct {
	cfg       Config
	record    *ledger.Record
	inventory *inventory.Inventory
	pools     poolSet
	events    *events
	// leaderSince is when this process took over the record.
	leaderSince time.Time
	// blind is true while the record cannot be reached, and so neither can the cluster. blindUntil is when that last ended.
	blind      bool
	blindUntil time.Time
	// wasBlind is true from then until the next look at the cluster.
	wasBlind bool

	stock stock.Reading
	// stockSuspect is when an order was last refused. Only a later reading can tell a stock-out from another cause.
	stockSuspect time.Time
	rests        *stock.Rests
	retries      *flowcontrol.Backoff

	// halted, progress and use are what the core's loop has found.
	halted   capacity.Halt
	progress map[int]capacity.Progress
	use      capacity.Usage
	steering map[string]capacity.Steering
	// objectAnnotations holds the replace annotations of CherryServers, by server. It is nil until they have been read.
	objectAnnotations map[int]string
	// requestsKnown is true once the record is known to hold every request that has been made so far.
	requestsKnown bool

	// historyErr is set while the stored history cannot be read.
	history    *history.History
	historyErr error
	chargedAt  time.Time
	// countedUnstored is true if spend was counted before the stored history could be read.
	countedUnstored bool

	wake wakeups
}

// wakeups are the loops to wake once an update is done.
type wakeups struct {
	// core is the autoscaler core's loop. The others are ours.
	core, poll, reconcile bool
}

func newState(cfg Config) *state {
	return &state{
		cfg:         cfg,
		record:      ledger.New(),
		inventory:   inventory.New(cfg.Cluster, cfg.Project),
		events:      newEvents(cfg),
		history:     history.New(),
		leaderSince: time.Now(),
		rests:       stock.NewRests(cfg.Backoff),
		retries:     flowcontrol.NewBackOff(firstRetry, lastRetry),
	}
}

// load makes a stored record the current one. Its writer may have sent any order in it.
func (s *state) load(record *ledger.Record, log klog.Logger) {
	s.record = record
	s.requestsKnown = record.ClusterVersion.Version != "" // A lost or rolled-back record has no version.
	s.events.log = log
	if s.cfg.DryRun {
		s.events.log = log.WithValues("dryRun", true)
		clear(record.Revoke)
		clear(record.Replacements)
	}
	s.leaderSince = time.Now()
	for _, order := range record.Orders {
		if order.Server == 0 {
			order.Answered = s.leaderSince
		}
	}
}

func (s *state) setPools(pools []*pool.Pool) {
	next := make(poolSet, len(pools))
	for _, p := range pools {
		if s.pools.has(p) {
			next[p.Name] = s.pools[p.Name]
			continue
		}
		own := *p
		own.IsFlagStartupTaint = s.cfg.IsStartupTaint
		spec := capacity.NewSpec(&own, s.cfg.Times).WithDefaults(s.cfg.PaidHourHold, s.cfg.Headroom, s.cfg.Steering).WithCatalogue(s.stock.Catalogue)
		next[p.Name] = &poolState{Spec: spec, given: p, turn: make(chan struct{}, 1)}
		s.rests.ForgetPool(p.Name)
	}
	s.pools = next
	s.events.pools = next
	s.wake.core = true
	s.wake.reconcile = true
}

// setStock takes in a reading of the catalogue, unless a newer one is there.
func (s *state) setStock(reading stock.Reading) {
	before := s.stock
	if !reading.Tried.After(before.Tried) {
		return
	}
	s.stock = reading
	if reading.Catalogue == before.Catalogue {
		return
	}
	s.rests.ForgetRestocked(before.Catalogue, reading.Catalogue)
	s.inventory.Reprice(reading.Catalogue)
	for _, p := range s.pools {
		p.Spec = p.WithCatalogue(reading.Catalogue)
	}
	s.pools.dropShortlists()
}

// backOff rests an offering in one pool.
func (s *state) backOff(key offering.GroupKey, cause string) {
	if s.rests.BackOff(key, cause, time.Now()) {
		s.stockSuspect = time.Now()
		s.pools.dropShortlists()
	}
}

// nextTry returns when to try again a call that has just failed.
func (s *state) nextTry(call string, now time.Time) time.Time {
	s.retries.Next(call, now)
	return now.Add(s.retries.Get(call))
}

// watch notes a look at the cluster, so that time without one counts against no server.
func (s *state) watch(now time.Time) {
	if s.blind {
		s.wasBlind = true
		return
	}
	if s.record.WatchedAt.Before(s.leaderSince) {
		s.doubtOverdueOrders(now)
	}
	if gap := s.record.Watch(now); gap && s.wasBlind {
		s.blindUntil = now
	}
	s.wasBlind = false
}

// doubtOverdueOrders runs at a leader's first look. The record may be from a restore of etcd, which has lost the Nodes
// of servers that joined since. A missing join mark rules that out only where pods wait for the mark.
func (s *state) doubtOverdueOrders(now time.Time) {
	for _, order := range s.record.Orders {
		m := s.machineOfOrder(order)
		if !order.Unproven && now.After(m.Deadline()) && now.Sub(s.record.WatchedAt) > lifecycle.NodeGrace {
			order.Unproven = true
			order.Provable = !s.record.WatchedAt.IsZero() && m.Pool != nil && bootstrap.RegistersTaints(m.Pool)
		}
	}
}

// noteLastHour keeps the last paid hour of a server that is leaving, which spend caps go on counting.
func (s *state) noteLastHour(m lifecycle.Machine, now time.Time) {
	if hour, leaving := lifecycle.LastHour(m, now); leaving {
		s.record.SetLastHour(m.Server.ID, hour)
	}
}

// prune drops what the record and the retries hold of pools and servers that no longer need it.
func (s *state) prune(now time.Time) {
	s.record.SetPools(s.pools.names())
	s.retries.GC()
	maps.DeleteFunc(s.record.LastHours, func(id int, hour ledger.LastHour) bool {
		// After an outage, the book of costs must see it first.
		return !s.chargedAt.IsZero() && now.After(hour.Until) && (!hour.Ended || s.inventory.Servers[id] == nil)
	})
	maps.DeleteFunc(s.record.Created, func(id int, _ time.Time) bool { return s.inventory.Servers[id] == nil && !s.record.Tracks(id) })
}

// quiet reports that nothing is under way and that no node has changed.
func (s *state) quiet() bool {
	return !s.record.InFlight() && len(s.rests.Active) == 0 && !s.inventory.NeedsMatching(s.cfg.Cache.Nodes())
}

// observe catches up with the cluster's nodes and with the clock.
func (s *state) observe(now time.Time) {
	if s.rests.Expire(now) {
		s.pools.dropShortlists()
	}
	if nodes := s.cfg.Cache.Nodes(); s.record.InFlight() || s.inventory.NeedsMatching(nodes) {
		s.inventory.MatchNodes(nodes, s.record, s.cfg.ControlPlaneLabel)
	}
}

// staleReason says why the facts do not justify a purchase, or is empty.
func (s *state) staleReason(now time.Time) string {
	return cmp.Or(s.inventory.StaleReason(now), s.stock.StaleReason(s.inventory.ListedAt, now))
}

func (s *state) buildView(now time.Time) *capacity.View {
	supply := capacity.Supply{Taken: map[offering.Key]int{}, Rests: s.rests.Active, Record: s.record}
	for _, order := range s.record.Orders {
		if order.Sending || !order.Answered.Before(s.stock.At) {
			supply.Taken[order.Key]++
		}
	}
	specs, shortlists := s.pools.specs(supply, now)
	month := capacity.Month{Spent: s.history.Costs.Month(now), Limit: s.cfg.MaxMonthlySpend}
	if s.historyErr != nil {
		month.Unknown = s.historyErr.Error()
	}
	return capacity.Build(capacity.Input{
		Cluster: s.cfg.Cluster, Month: month, Progress: s.progress, Usage: s.use, Steering: s.steering, ScaleDownDisabled: s.cfg.ScaleDownDisabled,
		Now: now, Pools: specs, Shortlists: shortlists, Machines: s.machines, MachineCount: len(s.inventory.Servers),
		Record: s.record, ReadyWorkers: s.inventory.ReadyWorkers(), Catalogue: s.stock.Catalogue, Supply: supply, SpendCap: s.cfg.MaxHourlySpend,
		ListedAt: s.inventory.ListedAt, Stale: s.staleReason(now), Halted: s.halted, Unreachable: s.inventory.ListErr != nil,
	})
}
