package fleet

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"cherry-autoscaler/internal/pool"
)

const (
	providerPrefix = "cherryservers://"
	// viewLife bounds how late a quiet fleet's view shows what the mere passing of time has changed.
	viewLife = time.Minute
	// clockSkew allows for Cherry's clock and the cluster's to differ.
	clockSkew = time.Minute
)

func instanceID(server int) string {
	return providerPrefix + strconv.Itoa(server)
}

func orderInstanceID(order string) string {
	return providerPrefix + "order-" + order
}

// serverID reads a provider id, with or without its scheme. It is 0 for any other kind.
func serverID(providerID string) int {
	digits := strings.TrimPrefix(providerID, providerPrefix)
	if digits == "" || digits[0] < '1' || digits[0] > '9' {
		return 0
	}
	id, _ := strconv.Atoi(digits)
	return id
}

// IsReady reports a node's Ready condition.
func IsReady(node *corev1.Node) bool {
	_, condition := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return condition != nil && condition.Status == corev1.ConditionTrue
}

// usable reports a node that has finished starting, by the core's own measure.
func (m *Manager) usable(node *corev1.Node, p *pool.Pool) bool {
	if p.GPU != nil {
		if gpus := node.Status.Allocatable[corev1.ResourceName(p.GPU.Resource)]; gpus.IsZero() {
			return false
		}
	}
	return IsReady(node) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return m.cfg.IsStartupTaint != nil && m.cfg.IsStartupTaint(t.Key)
	})
}

func (m *Manager) nodes() []*corev1.Node {
	if m.cfg.Nodes == nil {
		return nil
	}
	return m.cfg.Nodes()
}

// Observe matches the cluster's nodes to servers now.
func (m *Manager) Observe() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.observe()
}

// observe keeps the view of a quiet fleet, which at thousands of servers is most of a loop's cost.
func (m *Manager) observe() {
	nodes, v := m.nodes(), m.view.Load()
	quiet := v != nil && time.Since(v.built) < viewLife && len(m.rec.Orders)+len(m.rec.Releases)+len(m.cooling) == 0
	if !quiet || m.matched == nil || len(nodes) != len(m.matched) || slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		old := m.matched[node.Name]
		return old != node && (old == nil || NodeDiffers(old, node))
	}) {
		m.matchNodes(nodes)
	}
}

// NodeDiffers reports a change in anything of a node that the fleet looks at. A heartbeat is none.
func NodeDiffers(old, node *corev1.Node) bool {
	return old.UID != node.UID || IsReady(old) != IsReady(node) || !maps.Equal(old.Labels, node.Labels) ||
		!slices.Equal(old.Status.Addresses, node.Status.Addresses) || !reflect.DeepEqual(old.Spec, node.Spec)
}

// NodesChanged asks for a round of follow-up soon, when a node has come, gone or become Ready.
func (m *Manager) NodesChanged() {
	signal(m.tendSoon)
}

// matchNodes gives each server its node, and records those that have joined.
func (m *Manager) matchNodes(nodes []*corev1.Node) {
	for _, s := range m.servers {
		s.node = nil
	}
	m.unmatched, m.matched = m.unmatched[:0], make(map[string]*corev1.Node, len(nodes))
	var clues *clues
	for _, node := range nodes {
		m.matched[node.Name] = node
		id := serverID(node.Spec.ProviderID)
		s := m.servers[id]
		if id == 0 {
			if clues == nil {
				clues = m.gatherClues()
			}
			if s = clues.identify(node); s == nil {
				m.unmatched = append(m.unmatched, node)
			}
		}
		if s != nil && (s.node == nil || supersedes(node, s.node)) {
			s.node = node
		}
	}

	now, ordered := time.Now(), m.ordersByServer()
	for id, s := range m.servers {
		if s.node == nil {
			if s.nodeLost.IsZero() && m.rec.Nodes[id] != "" {
				s.nodeLost = now
			}
			continue
		}
		s.nodeLost = time.Time{}
		if _, ours := s.owner(m.rec.Orders[ordered[id]]); ours && (s.gone.IsZero() || ordered[id] != "") {
			m.recordNode(s)
		}
	}
	m.changed()
}

func (m *Manager) recordNode(s *server) {
	controlPlane := m.isControlPlane(s.node)
	if m.rec.Nodes[s.ID] == s.node.Name && m.rec.ControlPlane[s.ID] == controlPlane {
		return
	}
	m.rec.Nodes[s.ID] = s.node.Name
	if delete(m.rec.ControlPlane, s.ID); controlPlane {
		m.rec.ControlPlane[s.ID] = true
	}
	m.recorded()
}

func (m *Manager) isControlPlane(node *corev1.Node) bool {
	has := func(key string) bool {
		_, ok := node.Labels[key]
		return ok
	}
	return slices.ContainsFunc(pool.ControlPlaneLabels, has) || (m.cfg.ControlPlaneLabel != "" && has(m.cfg.ControlPlaneLabel))
}

// supersedes picks between two Nodes of one server, as after a change of name: the Ready one, else the newer.
func supersedes(node, other *corev1.Node) bool {
	if IsReady(node) != IsReady(other) {
		return IsReady(node)
	}
	return other.CreationTimestamp.Before(&node.CreationTimestamp)
}

// clues identify a node that has no provider id of Cherry's.
type clues struct {
	byRecord, byHostname, byAddress map[string][]*server
}

func (m *Manager) gatherClues() *clues {
	c := &clues{map[string][]*server{}, make(map[string][]*server, len(m.servers)), make(map[string][]*server, 2*len(m.servers))}
	for id, s := range m.servers {
		if name := m.rec.Nodes[id]; name != "" {
			c.byRecord[name] = append(c.byRecord[name], s)
		}
		if !s.gone.IsZero() {
			continue
		}
		hostname := strings.ToLower(s.Hostname)
		c.byHostname[hostname] = append(c.byHostname[hostname], s)
		for _, ip := range s.IPs {
			c.byAddress[ip] = append(c.byAddress[ip], s)
		}
	}
	for _, o := range m.rec.Orders {
		// User data may name the node after the order though Cherry chose another name, or the server is gone already.
		if s := m.servers[o.Server]; s != nil {
			fallBack(c.byHostname, s, o.Hostname)
			fallBack(c.byAddress, s, o.Addresses...)
		}
	}
	return c
}

func fallBack(index map[string][]*server, s *server, keys ...string) {
	for _, key := range keys {
		if len(index[key]) == 0 {
			index[key] = []*server{s}
		}
	}
}

// identify takes the first kind of clue that points to exactly one server.
// Names need not be unique, and addresses pass from a deleted server to the next, so age is checked too.
func (c *clues) identify(node *corev1.Node) *server {
	olderThanNode := func(s *server) bool { return s.Created.Add(-clockSkew).Before(node.CreationTimestamp.Time) }
	if named := c.byHostname[node.Name]; len(named) == 1 && (olderThanNode(named[0]) || IsReady(node)) {
		return named[0]
	}
	recorded := c.byRecord[node.Name]
	if len(recorded) == 1 && (IsReady(node) == recorded[0].gone.IsZero() || len(c.byHostname[node.Name]) == 0) {
		return recorded[0]
	}
	for _, address := range node.Status.Addresses {
		if holders := c.byAddress[address.Address]; len(holders) == 1 && olderThanNode(holders[0]) {
			return holders[0]
		}
	}
	if len(recorded) == 1 {
		return recorded[0]
	}
	return nil
}

// suspect returns a node that nothing identifies and that may be an overdue server's.
func (m *Manager) suspect(s *server, o *order) *corev1.Node {
	for _, node := range m.unmatched {
		named := node.Name == o.Hostname || strings.EqualFold(node.Name, s.Hostname)
		if (named || node.Labels[pool.Label] == o.Pool) && IsReady(node) && node.CreationTimestamp.After(o.Placed) {
			return node
		}
	}
	return nil
}
