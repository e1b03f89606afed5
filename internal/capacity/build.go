package capacity

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
)

// Input is all that a View is made from. Build only reads it.
type Input struct {
	Now time.Time
	// Pools are sorted by name. Shortlists holds each one's Shortlist.
	Pools      []*Spec
	Shortlists map[string][]offering.Offering
	// Machines yields about MachineCount servers and orders.
	Machines     iter.Seq[lifecycle.Machine]
	MachineCount int
	Record       *ledger.Record
	Catalogue    *offering.Catalogue
	Supply       Supply
	// ReadyWorkers counts the cluster's Ready nodes outside the control plane.
	ReadyWorkers int
	// SpendCap holds for the whole cluster.
	SpendCap decimal.NullDecimal
	// Month has no Projected yet.
	Month Month
	// Progress is by server. It and Usage are what the core's loop last found.
	Progress map[int]Progress
	Usage    Usage
	// Steering is by pool.
	Steering          map[string]Steering
	ScaleDownDisabled bool

	// These pass into the View as they are.
	Cluster     string
	ListedAt    time.Time
	Stale       string
	Halted      Halt
	Unreachable bool
}

type builder struct {
	in   Input
	view *View
}

// Build makes a View, in time linear in the number of servers.
func Build(in Input) *View {
	b := builder{in: in, view: &View{
		Servers: make([]*Server, 0, in.MachineCount), Catalogue: in.Catalogue,
		Cluster: in.Cluster, ListedAt: in.ListedAt, Stale: in.Stale, Halted: in.Halted, Unreachable: in.Unreachable, BuiltAt: in.Now, Demands: in.Record.Demands,
		pools: make(map[string]*Pool, len(in.Pools)), groups: map[offering.GroupKey]*Group{},
		byNode: make(map[string]*Server, in.MachineCount), byProviderID: make(map[string]*Server, in.MachineCount),
	}}
	if in.Catalogue != nil {
		b.view.Currency = in.Catalogue.Currency
	}
	for _, spec := range in.Pools {
		b.addPool(spec)
	}
	lastHours := maps.Clone(in.Record.LastHours)
	for m := range in.Machines {
		b.addMachine(m)
		// The record may not know yet that a server has ended, or that it is billed again.
		if hour, leaving := lifecycle.LastHour(m, in.Now); leaving && hour.Ended {
			lastHours[m.Server.ID] = hour
		} else if !m.LastHour.Until.IsZero() {
			delete(lastHours, m.Server.ID)
		}
	}
	b.addLastHours(lastHours)
	b.projectMonth()
	cluster := b.clusterAllowance()
	for _, p := range b.view.Pools {
		b.linkSuccessors(p)
		keepForSchedule(p, in.Now)
		b.planRollout(p)
		b.apportion(p, cluster)
		b.explainIdle(p)
	}
	return b.view
}

func (b builder) addLastHours(hours map[int]ledger.LastHour) {
	for _, hour := range hours {
		if !b.in.Now.Before(hour.Until) {
			continue
		}
		b.view.Spend.Released = b.view.Spend.Released.Add(hour.Price)
		if p := b.view.pools[hour.Pool]; p != nil {
			p.Spend.Released = p.Spend.Released.Add(hour.Price)
		}
	}
}

func (b builder) addPool(spec *Spec) {
	p := &Pool{
		Spec: spec, LastFailure: b.in.Record.FailuresOf(spec.Name, spec.Config).Reason, Lead: leadOf(b.in.Record.JoinTimes[spec.Name]),
		Usage: b.in.Usage.Pools[spec.Name], Steering: b.in.Steering[spec.Name], drifts: map[origin][]string{},
	}
	p.Minimum = minimumOf(spec, p.Lead, b.in.Now)
	p.Surplus = -p.Minimum
	p.profiles = b.in.Record.Profiles[p.Name]
	b.view.Pools = append(b.view.Pools, p)
	b.view.pools[p.Name] = p
	for _, o := range b.in.Shortlists[p.Name] {
		b.addGroup(p, o)
	}
}

func (b builder) addGroup(p *Pool, o offering.Offering) *Group {
	g := &Group{Offering: o, Pool: p, Learned: b.in.Record.ShapeOf(p.Name, o.Plan, p.ShapeConfig)}
	g.Profile = b.in.Record.ProfileOf(p.Name, o.Key, p.Template)
	g.failures = b.in.Record.OfferingFailuresOf(g.GroupKey(), p.Config)
	g.Demoted = demoted(g.failures, b.in.Now)
	g.ID = g.GroupKey().Name()
	if len(p.Offerings) == 1 && p.Offerings[0].Key == o.Key {
		g.ID = p.Name
	}
	p.Groups = append(p.Groups, g)
	b.view.groups[g.GroupKey()] = g
	return g
}

// groupOf finds a server's group. One that is off the shortlist, or has left the pool, is made for it.
func (b builder) groupOf(p *Pool, s *Server, hardware cherry.Hardware) *Group {
	if g := b.view.groups[offering.GroupKey{Pool: p.Name, Key: s.Key}]; g != nil {
		return g
	}
	if i := slices.IndexFunc(p.Offerings, func(o offering.Offering) bool { return o.Key == s.Key }); i >= 0 {
		return b.addGroup(p, p.Offerings[i])
	}
	if b.in.Catalogue != nil {
		if listed, ok := b.in.Catalogue.Find(s.Key); ok {
			hardware = listed.Hardware
		}
	}
	return b.addGroup(p, offering.Offering{Key: s.Key, Hardware: hardware, Price: s.Price, Rank: retiredRank})
}

func (b builder) addMachine(m lifecycle.Machine) {
	state := lifecycle.Classify(m, b.in.Now)
	switch {
	case state.Phase() == "":
	case state == lifecycle.Gone:
		b.addLingeringNode(m)
	case m.Server == nil || m.Server.Unknown():
		b.place(describeOrder(m, state), cherry.Hardware{})
	default:
		s := describeServer(m, state, b.in.Now)
		s.Monthly = b.in.Catalogue.MonthlyOf(&m.Server.Server)
		b.addDrift(s, m)
		if m.Order != nil {
			b.view.byProviderID[nodematch.OrderProviderID(m.Order.ID)] = s
		}
		b.place(s, m.Server.Hardware)
	}
}

// addLingeringNode lets the core learn that a node's server is gone, until the Node has been removed.
func (b builder) addLingeringNode(m lifecycle.Machine) {
	if m.Node != nil && (m.Ours || m.Release != nil || m.JoinedAs != "") {
		b.view.byNode[m.Node.Name] = &Server{
			ID: m.Server.ID, ProviderID: m.Server.ProviderID, Pool: m.PoolName, State: lifecycle.Gone, Phase: lifecycle.Gone.Phase(), Node: m.Node,
		}
	}
}

// place enters a server in the indexes and in its pool.
func (b builder) place(s *Server, hardware cherry.Hardware) {
	view := b.view
	view.Servers = append(view.Servers, s)
	view.Spend.Add(s)
	view.byProviderID[s.ProviderID] = s
	if s.Node != nil {
		view.byNode[s.Node.Name] = s
		if id := s.Node.Spec.ProviderID; id != "" && id != s.ProviderID {
			view.byProviderID[id] = s
		}
	}
	p := view.pools[s.Pool]
	if p == nil {
		return
	}
	p.count(s)
	if s.State.IsCapacity() {
		s.Group = b.groupOf(p, s, hardware)
		s.Group.add(s)
		return
	}
	switch g := view.groups[offering.GroupKey{Pool: p.Name, Key: s.Key}]; {
	case g == nil:
	case s.Phase.Leaving():
		g.Leaving = append(g.Leaving, s)
	case !s.SilentSince.IsZero():
		g.silent++
	}
}

func (g *Group) add(s *Server) {
	g.Members = append(g.Members, s)
	g.Awaited = g.Awaited || s.Node == nil || !s.OrderedAt.IsZero()
	if s.Node != nil && s.Node.CreationTimestamp.After(g.NewestNode) {
		g.NewestNode = s.Node.CreationTimestamp.Time
	}
}

func (p *Pool) count(s *Server) {
	p.Servers = append(p.Servers, s)
	p.Spend.Add(s)
	if s.Billed {
		p.Size++
	}
	if !s.SilentSince.IsZero() {
		p.Silent++
	}
	if s.needsRepair {
		p.toRepair++
	}
	if s.Hold.Reason != "" {
		p.Kept = append(p.Kept, s)
	}
	if !s.State.IsCapacity() && (s.State != lifecycle.Protected || !s.SilentSince.IsZero()) {
		return
	}
	p.Members++
	if s.Node != nil {
		p.Surplus++
	}
	if s.Phase.Arriving() {
		p.Arriving++
	} else if s.Node != nil && nodestate.IsReady(s.Node) {
		p.Ready++
	}
}
