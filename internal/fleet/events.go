package fleet

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// Reasons of events. A scale-up that is held back has its obstacle's reason.
const (
	EventOrdered        = "Ordered"
	EventOrderRefused   = "OrderRefused"
	EventOrderUnknown   = "OrderUnconfirmed"
	EventOrderNotPlaced = "OrderNotPlaced"
	EventJoined         = "Joined"
	EventServerFailed   = "ServerFailed"
	EventPoolStopped    = "PoolStopped"
	EventHeld           = "Held"
	EventReleased       = "Released"
	EventDeleteFailed   = "DeleteFailed"
	EventDeleteCanceled = "DeleteCanceled"
	EventReclaimed      = "Reclaimed"
	EventVanished       = "Vanished"
	EventDisowned       = "Disowned"
	EventUnsureShape    = "UnsureShape"
	EventTermination    = "TerminationDate"
	EventUnmanaged      = "UnmanagedServer"
)

// repeatAfter renews a standing event before the API server's one-hour retention drops it.
const repeatAfter = 55 * time.Minute

// Announce emits an event on a pool, unless one with this reason and topic is still current.
func (m *Manager) Announce(poolName, eventType, reason, topic, message string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.announce(poolName, eventType, reason, topic, message)
}

func (m *Manager) announce(poolName, eventType, reason, topic, message string) {
	if key := announcement(poolName, reason, topic); time.Now().After(m.announced[key]) {
		m.announced[key] = time.Now().Add(repeatAfter)
		m.emit(poolName, eventType, reason, message)
	}
}

func announcement(poolName, reason, topic string) string {
	return poolName + " " + reason + " " + topic
}

func (m *Manager) inform(poolName, reason, message string) {
	m.emit(poolName, corev1.EventTypeNormal, reason, message)
}

func (m *Manager) warn(poolName, reason, message string) {
	m.emit(poolName, corev1.EventTypeWarning, reason, message)
}

// emit does not block. A pool with no object of its own has its events on the record's ConfigMap.
func (m *Manager) emit(poolName, eventType, reason, message string) {
	klog.InfoS(message, "pool", poolName, "reason", reason)
	if m.cfg.Recorder == nil {
		return
	}
	if p := m.pools[poolName]; p != nil && p.Object != nil {
		m.cfg.Recorder.Event(p.Object, eventType, reason, message)
		return
	}
	if poolName != "" {
		message = "Pool " + poolName + ": " + message
	}
	on := &corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: m.cfg.Namespace, Name: m.cfg.RecordName}
	m.cfg.Recorder.Event(on, eventType, reason, message)
}

// report announces standing conditions that nobody has asked about.
func (m *Manager) report(now time.Time) {
	maps.DeleteFunc(m.announced, func(_ string, until time.Time) bool { return now.After(until) })
	for _, s := range m.servers {
		if s.ours && !s.Spot && !s.Termination.IsZero() {
			m.announce(s.pool, corev1.EventTypeWarning, EventTermination, s.instance, fmt.Sprintf(
				"Cherry gives server %s the termination date %s; it counts until it is gone", s, s.Termination.UTC().Format(time.RFC3339)))
		}
	}
	v := m.currentView()
	for _, s := range v.Servers {
		if s.Phase == Orphaned || s.Phase == Unjoined {
			m.announce(s.Pool, corev1.EventTypeWarning, EventUnmanaged, s.Instance, fmt.Sprintf(
				"Server %d (%s) costs %s an hour and is not deleted: %s", s.ID, s.Hostname, offering.Money(s.Price, v.Currency), s.Reason))
		}
	}
	for _, p := range v.Pools {
		for _, problem := range pool.Problems(p.Problem) {
			m.announce(p.Name, corev1.EventTypeWarning, string(NotInCatalogue), problem, problem)
		}
		for _, g := range p.Groups {
			if g.Hardware.Sockets > 1 && len(g.Members) > 0 && g.Learned.Capacity == nil && p.Capacity.Cpu().IsZero() {
				m.announce(p.Name, corev1.EventTypeWarning, EventUnsureShape, g.Plan, fmt.Sprintf(
					"Plan %s has several sockets, so its %d CPUs may be too low a guess until a node has joined", g.Plan, g.Hardware.CPUs))
			}
			if g.Obstacle.Reason == OutOfStock {
				m.announce(p.Name, corev1.EventTypeWarning, string(OutOfStock), g.ID, g.Obstacle.Message)
			} else if g.Room > 0 {
				delete(m.announced, announcement(p.Name, string(OutOfStock), g.ID))
			}
		}
	}
}
