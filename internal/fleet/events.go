package fleet

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/logging"
)

// Reasons of events. A scale-up that is held back has its obstacle's reason.
const (
	EventOrdered          = "Ordered"
	EventOrderRefused     = "OrderRefused"
	EventOrderUnknown     = "OrderUnconfirmed"
	EventOrderNotPlaced   = "OrderNotPlaced"
	EventJoined           = "Joined"
	EventServerFailed     = "ServerFailed"
	EventOfferingStopped  = "OfferingStopped"
	EventNotHelped        = "PodNotHelped"
	EventMismatch         = "TemplateMismatch"
	EventPoolStopped      = "PoolStopped"
	EventHeld             = "Held"
	EventReleased         = "Released"
	EventDeleteFailed     = "DeleteFailed"
	EventDeleteCanceled   = "DeleteCanceled"
	EventReclaimed        = "Reclaimed"
	EventVanished         = "Vanished"
	EventDisowned         = "Disowned"
	EventUnsureShape      = "UnsureShape"
	EventTermination      = "TerminationDate"
	EventUnmanaged        = "UnmanagedServer"
	EventKept             = "ServerKept"
	EventMarkFailed       = "TagFailed"
	EventRecovered        = "Recovered"
	EventRebooted         = "Rebooted"
	EventRebootFailed     = "RebootFailed"
	EventBoughtAhead      = "BoughtAhead"
	EventNotSteered       = "NotSteered"
	EventNearMonthlyLimit = "NearMonthlyLimit"

	EventReplacing            = "Replacing"
	EventReplacementBlocked   = "ReplacementBlocked"
	EventReplacementSkipped   = "ReplacementSkipped"
	EventReplacementCalledOff = "ReplacementCalledOff"
	EventRolloutStopped       = "RolloutStopped"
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

// SubjectOf is the subject of an event about a server in a view.
func SubjectOf(s *capacity.Server) Subject {
	return Subject{Pool: s.Pool, Server: s.ID, Order: s.Order}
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

// Type is that of the Kubernetes event.
func (e Event) Type() string {
	if e.Warning {
		return corev1.EventTypeWarning
	}
	return corev1.EventTypeNormal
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
	// forServers, if set, also gets each event that is about a server or an order.
	forServers func(Event)
	pools      poolSet
	// fallback takes the events of pools that have no object of their own. It is the record's ConfigMap.
	fallback *corev1.ObjectReference
	// standing holds the time until which each standing event is not repeated.
	standing map[standingEvent]time.Time
	// faults holds, for each fault that the last round found, the event that tells of its end.
	faults map[standingEvent]Event
	// heldUp holds since when each replacement has been held up by the same thing.
	heldUp map[string]time.Time
}

type standingEvent struct {
	pool, reason, topic string
}

func newEvents(cfg Config) *events {
	return &events{
		log: klog.Background(), recorder: cfg.Recorder, forServers: cfg.ServerEvents, standing: map[standingEvent]time.Time{},
		fallback: &corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: cfg.Namespace, Name: cfg.RecordName},
	}
}

func (e *events) emit(event Event) {
	eventType := event.Type()
	if event.Warning {
		logging.Warn(e.log, event.Message, event.logKeys()...)
	} else {
		logging.With(e.log, event.logKeys()...).Info(event.Message)
	}
	if e.forServers != nil && (event.Server != 0 || event.Order != "") {
		e.forServers(event)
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
	e.announceEvery(repeatAfter, topic, event)
}

func (e *events) announceEvery(period time.Duration, topic string, event Event) {
	key := standingEvent{event.Pool, event.Reason, topic}
	if time.Now().After(e.standing[key]) {
		e.standing[key] = time.Now().Add(period)
		e.emit(event)
	}
}
