package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/offering"
)

const (
	// An order with no reply was not placed once settleListings trusted listings, and settleTime, have passed without it.
	// That is the request's own time-out and three minutes for listings to lag.
	settleTime     = 5 * time.Minute
	settleListings = 3
	// nodeGrace is how long a Node object may be missing, or lack its labels, without consequence.
	nodeGrace = 5 * time.Minute
	// nodeLostLimit is how long a joined server may be without a Node before it counts as leaked.
	nodeLostLimit = time.Hour
	// spotNotice is how near a termination date must be to mean that a spot server is being taken back.
	spotNotice = 15 * time.Minute
)

const (
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	neverReady        = "its node never became Ready, with its GPUs and without start-up taints"
)

// follow moves every order and server on, by the facts in memory. It does no I/O.
func (m *Manager) follow(now time.Time, busy busyNodes) {
	// A verdict against a server needs a current listing.
	current := m.listErr == nil && now.Sub(m.listedAt) < staleAfter
	for id, o := range m.rec.Orders {
		if o.Server == 0 && !o.sending && current {
			m.settle(id, o, now)
		}
		if s := m.servers[o.Server]; s != nil && len(s.IPs) > 0 && !slices.Equal(s.IPs, o.Addresses) {
			o.Addresses = s.IPs
			m.recorded()
		}
		if m.strangers[o.Server] && m.servers[o.Server] == nil && now.After(m.deadline(o)) {
			m.closeOrder(id)
		}
	}
	ordered := m.ordersByServer()
	for id, s := range m.servers {
		if s.tagged || ordered[id] != "" || m.rec.mentions(id) {
			m.followServer(s, ordered[id], now, current, busy)
		}
	}
	if names := slices.Sorted(maps.Keys(m.pools)); !slices.Equal(names, m.rec.Pools) {
		m.rec.Pools, m.unsaved = names, true
	}
	maps.DeleteFunc(m.rec.Failures, func(name string, _ *failures) bool { return m.pools[name] == nil })
	maps.DeleteFunc(m.rec.Shapes, func(key string, _ shape) bool {
		name, _, perPool := strings.Cut(key, "/")
		return perPool && m.pools[name] == nil
	})
}

func (m *Manager) deadline(o *order) time.Time {
	if p := m.pools[o.Pool]; p != nil {
		return o.Placed.Add(m.ProvisionTime(p.Pool))
	}
	return o.Placed.Add(m.ProvisionTime(nil))
}

func (m *Manager) settle(id string, o *order, now time.Time) {
	// Listings that always leave something out must not hold an order for good.
	enough := o.misses >= settleListings || now.After(m.deadline(o).Add(settleTime))
	if enough && m.listedAt.Sub(o.answered) > settleTime {
		m.warn(o.Pool, EventOrderNotPlaced, fmt.Sprintf("No listing has shown order %s (%s), so it was not placed", id, o.Key))
		m.closeOrder(id)
		m.abandon(o.Batch)
		// An order of an earlier leader may never have been sent, which says nothing of its offering.
		if o.Placed.After(m.started) {
			m.cool(GroupKey{o.Pool, o.Key}, "its last order got no answer, and was not placed")
		}
		m.wake()
	}
}

func (m *Manager) followServer(s *server, orderID string, now time.Time, current bool, busy busyNodes) {
	o := m.rec.Orders[orderID]
	name, ours := s.owner(o)
	p := m.pools[name]
	switch {
	case !s.gone.IsZero():
		m.bury(s, orderID)
	case s.seen.IsZero():
		// Listed, but not readable.
	case !ours && s.node != nil && isCordoned(s.node) && s.deleted.IsZero() && m.rec.Releases[s.ID] != nil:
		// Its node is uncordoned first.
	case !ours, !s.tagged && s.seen.After(m.deadline(o)):
		m.disown(s, orderID, name)
	case m.rec.Releases[s.ID] != nil:
		if !s.deleted.IsZero() && s.Stage != cherry.Terminating && s.seen.Sub(s.deleted) > deleteLag {
			s.deleted = time.Time{} // The delete was accepted and had no effect.
			m.changed()
		}
	case p == nil || m.keptReason(s) != "":
		if o != nil && (s.node != nil || now.After(m.deadline(o))) {
			m.closeOrder(orderID)
		}
	default:
		if s.node != nil {
			m.followNode(s, orderID, p, now)
		}
		if current {
			m.judge(s, m.rec.Orders[orderID], p, now, busy)
		}
	}
}

// disown drops what the record holds about a server that is not ours.
func (m *Manager) disown(s *server, orderID, poolName string) {
	if !m.rec.mentions(s.ID) && m.rec.Orders[orderID] == nil {
		return
	}
	m.warn(poolName, EventDisowned, fmt.Sprintf("Server %d does not carry this cluster's tags, so it is left alone", s.ID))
	m.closeOrder(orderID)
	m.rec.forget(s.ID)
	m.recorded()
}

// judge decides whether a pool's server must go, or is to be waited for.
func (m *Manager) judge(s *server, o *order, p *poolState, now time.Time, busy busyNodes) {
	joined := m.rec.Nodes[s.ID] != ""
	switch {
	case s.Stage == cherry.Terminating && !joined:
		m.fail(s, o, p.Name, "Cherry terminated it before it joined", !s.Spot)
	case s.Stage == cherry.Terminating, s.Spot && !s.Termination.IsZero() && s.Termination.Sub(now) < spotNotice:
		m.warn(p.Name, EventReclaimed, fmt.Sprintf("Server %s is being taken back; its node is drained", s))
		m.markForRelease(s, o, reclaimed, "Cherry is taking it back")
	case o != nil && o.Unwanted:
		m.markForRelease(s, o, unneeded, "its all-or-nothing scale-up fell short")
	case joined:
		m.judgeJoined(s, o, p, now, busy)
	case s.Stage == cherry.Failed:
		m.fail(s, o, p.Name, "Cherry reports a failed deployment", true)
	case o == nil:
		m.adoptServer(s, p, now)
	// After a start, a node that joined unobserved gets time to show up again.
	case now.After(m.deadline(o)) && (o.Placed.After(m.started) || now.Sub(m.started) > nodeGrace) && m.suspect(s, o) == nil:
		m.fail(s, o, p.Name, fmt.Sprintf("it did not join within %s", m.ProvisionTime(p.Pool)), true)
	}
}

// judgeJoined leaves a server with a node to the core, but for two cases that the core would never end.
func (m *Manager) judgeJoined(s *server, o *order, p *poolState, now time.Time, busy busyNodes) {
	switch {
	case p.Paused:
	case s.node == nil:
		if now.Sub(s.nodeLost) > nodeLostLimit {
			m.fail(s, o, p.Name, fmt.Sprintf("its Node has been missing for %s", nodeLostLimit), false)
		}
	// The core stops altogether when many nodes are unready, as a large scale-up with a broken network plugin leaves them.
	case o != nil && !m.usable(s.node, p.Pool) && now.Sub(s.node.CreationTimestamp.Time) > m.ProvisionTime(p.Pool) &&
		s.node.Annotations[scaleDownDisabled] != "true" && len(busy()[s.node.Name]) == 0:
		m.fail(s, o, p.Name, neverReady, true)
	}
}

// adoptServer waits for a young server that has no order: the in-tree provider's, or one whose order was given up.
// An old one may be doing other work, so it is only reported.
func (m *Manager) adoptServer(s *server, p *poolState, now time.Time) {
	if now.Sub(s.Created) < m.ProvisionTime(p.Pool) && len(m.rec.Orders) < maxOpenOrders {
		m.rec.Orders["server-"+strconv.Itoa(s.ID)] = &order{
			Pool: p.Name, Key: offering.KeyOf(&s.Server), Hostname: s.Hostname, Price: s.price, Placed: s.Created,
			Server: s.ID, Config: p.config,
		}
		m.recorded()
	}
}

// followNode closes an order once its node is Ready and has the pool's labels.
func (m *Manager) followNode(s *server, orderID string, p *poolState, now time.Time) {
	o := m.rec.Orders[orderID]
	if o == nil {
		if _, known := m.rec.Shapes[p.Name+"/"+s.Plan]; !known && IsReady(s.node) {
			m.learn(s, p, p.shape)
		}
		return
	}
	m.revoke(o)
	waitsForLabels := m.dress(s, p) != nil && now.Sub(s.node.CreationTimestamp.Time) < nodeGrace
	if !m.usable(s.node, p.Pool) || waitsForLabels || o.Unwanted || (!s.tagged && now.Before(m.deadline(o))) {
		return
	}
	m.learn(s, p, cmp.Or(o.Shape, p.shape))
	delete(m.rec.Failures, p.Name)
	s.joined = now
	took := now.Sub(o.Placed)
	metrics.JoinTime.WithLabelValues(p.Name).Observe(took.Seconds())
	m.inform(p.Name, EventJoined, fmt.Sprintf("Server %s joined as node %s after %s", s, s.node.Name, took.Round(time.Second)))
	m.closeOrder(orderID)
}

// bury closes the books on a gone server, once its Node has been removed and listings have dropped it.
func (m *Manager) bury(s *server, orderID string) {
	o := m.rec.Orders[orderID]
	if m.rec.Releases[s.ID] == nil && (o != nil || m.rec.Nodes[s.ID] != "") {
		name, _ := s.owner(o)
		if o != nil {
			name = o.Pool
			m.fail(s, o, name, "it vanished before it was ready", !o.IsSpot())
		} else {
			m.warn(name, EventVanished, fmt.Sprintf("Server %s has vanished", s))
			m.markForRelease(s, nil, reclaimed, "it has vanished")
		}
	}
	m.closeOrder(orderID)
	if m.rec.mentions(s.ID) && (s.node == nil || m.rec.ControlPlane[s.ID]) && s.listed.Before(m.listedAt) {
		m.rec.forget(s.ID)
		m.recorded()
	}
}

func (m *Manager) markForRelease(s *server, o *order, kind releaseKind, reason string) {
	m.rec.Releases[s.ID] = &release{Kind: kind, Reason: reason}
	if o != nil {
		m.revoke(o)
	}
	m.recorded()
	signal(m.pollSoon)
	if kind != unneeded {
		m.wake()
	}
}

func (m *Manager) revoke(o *order) {
	if o.Token != "" {
		m.rec.Revoke[o.Token], o.Token = true, ""
		m.recorded()
	}
}

func (m *Manager) closeOrder(id string) {
	if o := m.rec.Orders[id]; o != nil {
		m.revoke(o)
		delete(m.rec.Orders, id)
		m.recorded()
	}
}

// keptReason says why a server of ours is never drained or deleted, or is empty.
func (m *Manager) keptReason(s *server) string {
	switch {
	case s.Prepaid:
		return "it is on a prepaid term"
	case m.rec.ControlPlane[s.ID]:
		return "it runs the control plane"
	}
	return ""
}

func (s *server) String() string {
	if s.Hostname == "" {
		return strconv.Itoa(s.ID)
	}
	return fmt.Sprintf("%d (%s)", s.ID, s.Hostname)
}
