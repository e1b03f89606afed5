package fleet

import (
	"fmt"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/logging"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// Reasons of events. A scale-up that is held back has its obstacle's reason.
const (
	EventOrdered         = "Ordered"
	EventOrderRefused    = "OrderRefused"
	EventOrderUnknown    = "OrderUnconfirmed"
	EventOrderNotPlaced  = "OrderNotPlaced"
	EventJoined          = "Joined"
	EventServerFailed    = "ServerFailed"
	EventOfferingStopped = "OfferingStopped"
	EventNotHelped       = "PodNotHelped"
	EventMismatch        = "TemplateMismatch"
	EventPoolStopped     = "PoolStopped"
	EventHeld            = "Held"
	EventReleased        = "Released"
	EventDeleteFailed    = "DeleteFailed"
	EventDeleteCanceled  = "DeleteCanceled"
	EventReclaimed       = "Reclaimed"
	EventVanished        = "Vanished"
	EventDisowned        = "Disowned"
	EventUnsureShape     = "UnsureShape"
	EventTermination     = "TerminationDate"
	EventUnmanaged       = "UnmanagedServer"
	EventKept            = "ServerKept"
	EventMarkFailed      = "TagFailed"
)

// repeatAfter renews a standing event before the API server's one-hour retention drops it.
const repeatAfter = 55 * time.Minute

// Subject is what an event is about. The server and the order are optional, and become keys of the log line.
type Subject struct {
	Pool   string
	Server int
	Order  string
}

// Event goes to the log, and to the pool's object as a Kubernetes event.
type Event struct {
	Subject
	Warning         bool
	Reason, Message string
}

func aboutServer(server *inventory.Server) Subject {
	return Subject{Pool: server.Pool, Server: server.ID, Order: server.OrderID}
}

func aboutMachine(m lifecycle.Machine) Subject {
	if m.Order == nil {
		return aboutServer(m.Server)
	}
	return Subject{Pool: m.Order.Pool, Server: m.Order.Server, Order: m.Order.ID}
}

func (s Subject) normal(reason, message string) Event {
	return Event{Subject: s, Reason: reason, Message: message}
}

func (s Subject) warning(reason, message string) Event {
	return Event{Subject: s, Warning: true, Reason: reason, Message: message}
}

func (e Event) logKeys() []logging.Key {
	keys := []logging.Key{{Name: "pool", Value: e.Pool}}
	if e.Server != 0 {
		keys = append(keys, logging.Key{Name: "server", Value: strconv.Itoa(e.Server)})
	}
	if e.Order != "" {
		keys = append(keys, logging.Key{Name: "order", Value: e.Order})
	}
	return append(keys, logging.Key{Name: "reason", Value: e.Reason})
}

// events emits events, and never blocks.
type events struct {
	log      klog.Logger
	recorder record.EventRecorder
	pools    poolSet
	// fallback takes the events of pools that have no object of their own. It is the record's ConfigMap.
	fallback *corev1.ObjectReference
	// standing holds the time until which each standing event is not repeated.
	standing map[standingEvent]time.Time
}

type standingEvent struct {
	pool, reason, topic string
}

func newEvents(cfg Config) *events {
	return &events{
		log: klog.Background(), recorder: cfg.Recorder, standing: map[standingEvent]time.Time{},
		fallback: &corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: cfg.Namespace, Name: cfg.RecordName},
	}
}

func (e *events) emit(event Event) {
	eventType := corev1.EventTypeNormal
	if event.Warning {
		eventType = corev1.EventTypeWarning
		logging.Warn(e.log, event.Message, event.logKeys()...)
	} else {
		logging.With(e.log, event.logKeys()...).Info(event.Message)
	}
	switch p := e.pools[event.Pool]; {
	case e.recorder == nil:
	case p != nil && p.Object != nil:
		e.recorder.Event(p.Object, eventType, event.Reason, event.Message)
	case event.Pool != "":
		e.recorder.Event(e.fallback, eventType, event.Reason, "Pool "+event.Pool+": "+event.Message)
	default:
		e.recorder.Event(e.fallback, eventType, event.Reason, event.Message)
	}
}

// announce emits an event, unless one with the same pool, reason and topic is still current.
func (e *events) announce(topic string, event Event) {
	key := standingEvent{event.Pool, event.Reason, topic}
	if time.Now().After(e.standing[key]) {
		e.standing[key] = time.Now().Add(repeatAfter)
		e.emit(event)
	}
}

// reportStanding announces the conditions that last, and that nobody has asked about.
func (e *events) reportStanding(view *capacity.View, inv *inventory.Inventory) {
	maps.DeleteFunc(e.standing, func(_ standingEvent, until time.Time) bool { return time.Now().After(until) })
	for _, s := range inv.Servers {
		if s.Tagged && !s.Spot && !s.Termination.IsZero() {
			e.announce(s.ProviderID, aboutServer(s).warning(EventTermination, fmt.Sprintf(
				"Cherry gives server %s the termination date %s; it counts until it is gone", s, s.Termination.UTC().Format(time.RFC3339))))
		}
	}
	for _, s := range view.Servers {
		if s.Hold.Reason != "" {
			e.reportHold(s, view.Currency)
		}
	}
	for _, p := range view.Pools {
		e.reportPool(p)
	}
}

func (e *events) reportHold(s *capacity.Server, currency string) {
	reason := EventKept
	if s.Phase == lifecycle.PhaseOrphaned || s.Phase == lifecycle.PhaseUnjoined {
		reason = EventUnmanaged
	}
	message := fmt.Sprintf("Server %d (%s) costs %s an hour and is not deleted: %s", s.ID, s.Hostname, offering.Money(s.Price, currency), s.Reason)
	e.announce(s.ProviderID+s.Hold.Reason, Subject{Pool: s.Pool, Server: s.ID, Order: s.Order}.warning(reason, message))
}

func (e *events) reportPool(p *capacity.Pool) {
	subject := Subject{Pool: p.Name}
	for _, problem := range pool.Problems(p.Problem) {
		e.announce(problem, subject.warning(string(capacity.NotInCatalogue), problem))
	}
	if p.Obstacle.Reason == capacity.JoinFailures {
		e.announce("", subject.warning(EventPoolStopped, p.Obstacle.Message))
	}
	for _, difference := range p.Differences() {
		// A cloud-config pool has no way to list its taints, so there a difference is to be expected.
		e.announce(difference, Event{Subject: subject, Warning: p.Object != nil, Reason: EventMismatch, Message: "Purchases go by real nodes, and " + difference})
	}
	for _, g := range p.Groups {
		if g.Hardware.Sockets > 1 && len(g.Members) > 0 && g.Learned.Capacity == nil && p.Capacity.Cpu().IsZero() {
			e.announce(g.Plan, subject.warning(EventUnsureShape, fmt.Sprintf(
				"Plan %s has several sockets, so its %d CPUs may be too low a guess until a node has joined", g.Plan, g.Hardware.CPUs)))
		}
		if obstacle := g.Obstacle(); obstacle.Reason == capacity.OutOfStock {
			e.announce(g.ID, subject.warning(string(obstacle.Reason), obstacle.Message))
		} else if g.Room > 0 {
			delete(e.standing, standingEvent{p.Name, string(capacity.OutOfStock), g.ID})
		}
	}
}
