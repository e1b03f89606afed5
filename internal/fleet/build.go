package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/offering"
)

// promiseLag keeps a joined node's labels promised for as long as the core may hold an older copy of the node.
const promiseLag = time.Minute

// viewBuilder derives a View from the manager's state, in time linear in the number of servers.
type viewBuilder struct {
	*Manager
	*View
	now   time.Time
	taken map[offering.Key]int
}

func (m *Manager) buildView(now time.Time) *View {
	b := viewBuilder{Manager: m, now: now, taken: m.taken(), View: &View{
		Servers: make([]*Server, 0, len(m.servers)), ListedAt: m.listedAt, Stale: m.staleReason(now), Unreachable: m.listErr != nil,
		built: now, pools: make(map[string]*Pool, len(m.pools)), groups: map[GroupKey]*Group{},
		byNode: make(map[string]*Server, len(m.servers)), byInstance: make(map[string]*Server, len(m.servers)),
	}}
	if m.catalogue != nil {
		b.Currency = m.catalogue.Currency
	}
	for _, name := range slices.Sorted(maps.Keys(m.pools)) {
		b.addPool(m.pools[name])
	}
	ordered := m.ordersByServer()
	for id, s := range m.servers {
		b.addServer(s, ordered[id])
	}
	for id, o := range m.rec.Orders {
		if s := m.servers[o.Server]; s == nil || (s.seen.IsZero() && s.gone.IsZero()) {
			b.addOrder(id, o)
		}
	}
	for _, p := range b.Pools {
		b.apportion(p, m.pools[p.Name])
	}
	return b.View
}

func (b viewBuilder) addPool(state *poolState) {
	p := &Pool{Pool: state.Pool, Surplus: -int(state.MinSize), Problem: state.problem, LastFailure: b.failuresOf(state).Reason}
	b.Pools, b.View.pools[p.Name] = append(b.Pools, p), p
	if state.shortlist == nil {
		if state.shortlist = state.offerings; state.Requirements != nil {
			state.shortlist = offering.Shortlist(state.offerings, func(o offering.Offering) bool {
				return (o.Stock == nil || *o.Stock > b.taken[o.Key]) && !b.now.Before(b.cooling[GroupKey{p.Name, o.Key}].until)
			})
		}
	}
	for _, o := range state.shortlist {
		b.addGroup(p, o)
	}
}

func (b viewBuilder) addGroup(p *Pool, o offering.Offering) *Group {
	state := b.Manager.pools[p.Name]
	g := &Group{Offering: o, ID: p.Name + "/" + o.String(), Pool: p, Learned: b.learned(state, o.Plan)}
	if len(state.offerings) == 1 && state.offerings[0].Key == o.Key {
		g.ID = p.Name
	}
	p.Groups, b.groups[GroupKey{p.Name, o.Key}] = append(p.Groups, g), g
	return g
}

// groupOf finds a server's group. One that is off the shortlist, or has left the pool, is made for it.
func (b viewBuilder) groupOf(p *Pool, s *Server, hardware cherry.Hardware) *Group {
	if g := b.groups[GroupKey{p.Name, s.Key}]; g != nil {
		return g
	}
	offerings := b.Manager.pools[p.Name].offerings
	if i := slices.IndexFunc(offerings, func(o offering.Offering) bool { return o.Key == s.Key }); i >= 0 {
		return b.addGroup(p, offerings[i])
	}
	if b.catalogue != nil {
		if listed, ok := b.catalogue.Find(s.Key); ok {
			hardware = listed.Hardware
		}
	}
	return b.addGroup(p, offering.Offering{Key: s.Key, Hardware: hardware, Price: s.Price, Rank: retiredRank})
}

func (b viewBuilder) addOrder(id string, o *order) {
	s := &Server{
		Order: id, Instance: orderInstanceID(id), Hostname: o.Hostname, Pool: o.Pool, Key: o.Key,
		Phase: Ordering, Price: o.Price, Created: o.Placed, Billed: true,
	}
	if !o.sending {
		s.Phase, s.Reason = Unconfirmed, "its outcome is unknown, so it counts as placed until listings settle it"
	}
	if o.Unwanted {
		s.Phase, s.Reason = Deleting, "it is given back if it was placed"
	}
	b.place(s, cherry.Hardware{}, !o.Unwanted)
}

func (b viewBuilder) addServer(facts *server, orderID string) {
	o := b.rec.Orders[orderID]
	name, ours := facts.owner(o)
	if !facts.gone.IsZero() {
		if facts.node != nil && (ours || b.rec.mentions(facts.ID)) {
			b.byNode[facts.node.Name] = &Server{ID: facts.ID, Instance: facts.instance, Pool: name, Phase: Deleting, Node: facts.node}
		}
		return
	}
	if !ours || facts.seen.IsZero() {
		return
	}
	s := &Server{
		ID: facts.ID, Order: facts.orderID, Instance: facts.instance, Hostname: facts.Hostname, Pool: name,
		Key: offering.KeyOf(&facts.Server), Node: facts.node, Price: facts.price, Created: facts.Created, Prepaid: facts.Prepaid,
		Kept: b.keptReason(facts), Billed: facts.deleted.IsZero() && facts.Stage != cherry.Terminating,
	}
	if o != nil {
		if s.Price = higher(s.Price, o.Price); !facts.tagged {
			s.Order = orderID
		}
		if s.Plan == "" || s.Region == "" {
			s.Key = o.Key
		}
		b.byInstance[orderInstanceID(orderID)] = s
	}
	p := b.View.pools[name]
	var counts bool
	s.Phase, s.Reason, counts = b.phase(facts, o, p)
	if counts && s.Node != nil && (o != nil || b.now.Sub(facts.joined) < promiseLag) && b.now.Sub(s.Node.CreationTimestamp.Time) < nodeGrace {
		s.Promised = promised(facts, p.Pool)
	}
	b.place(s, facts.Hardware, counts)
}

// phase also says whether the server counts as capacity.
func (b viewBuilder) phase(s *server, o *order, p *Pool) (phase Phase, reason string, counts bool) {
	if r := b.rec.Releases[s.ID]; r != nil {
		reason = r.Reason
		if s.refusal != "" {
			reason += "; the delete is being retried: " + s.refusal
		}
		return map[releaseKind]Phase{unneeded: Deleting, failed: Failed, reclaimed: Reclaimed}[r.Kind], reason, false
	}
	switch {
	case s.Stage == cherry.Terminating || !s.deleted.IsZero() || (o != nil && o.Unwanted):
		return Deleting, "", false
	case p == nil:
		return Orphaned, "no configured pool has its tag", false
	case b.keptReason(s) != "":
		return Kept, b.keptReason(s), false
	case s.node == nil:
		return b.phaseWithoutNode(s, o, p)
	case o != nil && !b.usable(s.node, p.Pool):
		return Joining, "", true
	case IsReady(s.node):
		return Ready, "", true
	}
	return NotReady, "", true
}

func (b viewBuilder) phaseWithoutNode(s *server, o *order, p *Pool) (phase Phase, reason string, counts bool) {
	switch {
	case b.rec.Nodes[s.ID] != "":
		return NodeMissing, "Node " + b.rec.Nodes[s.ID] + " is missing", b.now.Sub(cmp.Or(s.nodeLost, b.now)) < nodeGrace
	case s.Stage == cherry.Failed:
		return Failed, "Cherry reports a failed deployment", false
	case o == nil && b.now.Sub(s.Created) >= b.ProvisionTime(p.Pool):
		return Unjoined, "no node of it has been seen, and it may be doing other work", false
	case o != nil && b.now.After(b.deadline(o)) && b.suspect(s, o) != nil:
		return Unjoined, fmt.Sprintf("node %s may be its node, but neither name, address nor provider id says so", b.suspect(s, o).Name), false
	case s.Stage == cherry.Running:
		return Joining, "", true
	}
	return Deploying, "", true
}

// place enters a server in the indexes, its pool and its group.
func (b viewBuilder) place(s *Server, hardware cherry.Hardware, counts bool) {
	b.Servers, b.byInstance[s.Instance] = append(b.Servers, s), s
	b.Spend.Add(s)
	if s.Node != nil {
		b.byNode[s.Node.Name] = s
		if id := s.Node.Spec.ProviderID; id != "" && id != s.Instance {
			b.byInstance[id] = s
		}
	}
	p := b.View.pools[s.Pool]
	if p == nil {
		return
	}
	p.Servers = append(p.Servers, s)
	p.Spend.Add(s)
	if s.Billed {
		p.Size++
	}
	if s.Phase.Leaving() {
		if g := b.groups[GroupKey{p.Name, s.Key}]; g != nil {
			g.Leaving = append(g.Leaving, s)
		}
		return
	}
	p.Members++
	if s.Node != nil {
		if p.Surplus++; IsReady(s.Node) && s.Phase != Joining {
			p.Ready++
		}
	}
	if s.Phase.Arriving() {
		p.Arriving++
	}
	if counts {
		s.Group = b.groupOf(p, s, hardware)
		s.Group.Members = append(s.Group.Members, s)
	}
}
