package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// This file announces the conditions that last, and that nobody has asked about.

const (
	// maxHeldUp is how many of a pool's held-up replacements get an event. One cause may hold up thousands.
	maxHeldUp = 10
	// heldUpPatience spares the event where a disruption budget only makes one drain wait for another.
	heldUpPatience = 3 * time.Minute
)

var heldUpEvents = map[v1alpha1.ReplacementStage]string{v1alpha1.StageBlocked: EventReplacementBlocked, v1alpha1.StageSkipped: EventReplacementSkipped}

// nearMonthlyLimit is the share of --max-monthly-spend from which the month's projection brings a warning.
var nearMonthlyLimit = decimal.RequireFromString("0.8")

func (e *events) reportStanding(view *capacity.View, inv *inventory.Inventory, stockAt time.Time) {
	maps.DeleteFunc(e.standing, func(_ standingEvent, until time.Time) bool { return time.Now().After(until) })
	before, heldUpBefore := e.faults, e.heldUp
	e.heldUp = map[string]time.Time{}
	e.faults = map[standingEvent]Event{}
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
		e.reportPool(p, stockAt)
		e.reportRollout(p, heldUpBefore)
	}
	for key, recovery := range before {
		if _, lasts := e.faults[key]; !lasts {
			e.emit(recovery)
		}
	}
}

// reportFault announces a fault, and has its end announced by the first round that no longer finds it.
func (e *events) reportFault(topic string, fault Event, recovery string) {
	e.announce(topic, fault)
	e.faults[standingEvent{fault.Pool, fault.Reason, topic}] = fault.normal(EventRecovered, recovery)
}

func (e *events) reportHold(s *capacity.Server, currency string) {
	reason := EventKept
	if s.Phase == lifecycle.PhaseOrphaned || s.Phase == lifecycle.PhaseUnjoined {
		reason = EventUnmanaged
	}
	message := fmt.Sprintf("Server %s costs %s an hour and is not deleted: %s", s, offering.Money(s.Price, currency), s.Reason)
	e.reportFault(s.ProviderID+s.Hold.Reason, SubjectOf(s).warning(reason, message), fmt.Sprintf("Server %s is no longer kept as %s", s, s.Hold.Reason))
}

func (e *events) reportPool(p *capacity.Pool, stockAt time.Time) {
	subject := Subject{Pool: p.Name}
	for _, problem := range pool.Problems(p.Problem) {
		e.reportFault(problem, subject.warning(string(capacity.NotInCatalogue), problem), "The pool no longer has this problem: "+problem)
	}
	if p.Obstacle.Reason == capacity.JoinFailures {
		e.reportFault(p.Name, subject.warning(EventPoolStopped, p.Obstacle.Message), "Failed servers no longer stop the pool from buying")
	}
	for _, difference := range p.Differences() {
		// A cloud-config pool has no way to list its taints, so there a difference is to be expected.
		e.announce(difference, Event{Subject: subject, Warning: p.Object != nil, Reason: EventMismatch, Message: "Purchases go by real nodes, and " + difference})
	}
	if why := p.Steering.Why; why != "" && !p.Paused && !p.Deleting {
		// It is no fault, and the pool's status shows it.
		e.announceEvery(24*time.Hour, "", subject.normal(EventNotSteered, "Pods are not steered to the servers in use: "+why))
	}
	for _, g := range p.Groups {
		e.reportGroup(g, subject, stockAt)
	}
}

func (e *events) reportGroup(g *capacity.Group, subject Subject, stockAt time.Time) {
	if g.Hardware.Sockets > 1 && len(g.Members) > 0 && g.Learned.Capacity == nil && g.Pool.Capacity.Cpu().IsZero() {
		e.announce(g.Plan, subject.warning(EventUnsureShape, fmt.Sprintf(
			"Plan %s has several sockets, so its %d CPUs may be too low a guess until a node has joined", g.Plan, g.Hardware.CPUs)))
	}
	soldOut := standingEvent{subject.Pool, string(capacity.OutOfStock), g.ID}
	repeatAt, announced := e.standing[soldOut]
	switch obstacle := g.Obstacle(); {
	case obstacle.Reason == capacity.OutOfStock:
		e.announce(g.ID, subject.warning(string(obstacle.Reason), obstacle.Message))
	// An older reading of stock still shows the server that our own order took.
	case g.Room > 0 && announced && stockAt.After(repeatAt.Add(-repeatAfter)):
		delete(e.standing, soldOut)
		e.emit(subject.normal(EventRecovered, g.String()+" is in stock again"))
	}
}

func (e *events) reportRollout(p *capacity.Pool, heldUpBefore map[string]time.Time) {
	if status := p.RolloutStatus(); status != nil && status.Stopped != "" {
		e.reportFault(p.Name, Subject{Pool: p.Name}.warning(EventRolloutStopped, "The roll-out has stopped: "+status.Stopped), "The roll-out is no longer stopped")
		return
	}
	var reported int
	for _, s := range p.Rollout.Due {
		reason := heldUpEvents[s.Progress.Stage]
		if reason == "" || s.Replace == "" || reported == maxHeldUp {
			continue
		}
		reported++
		topic := s.ProviderID + s.Progress.Message
		e.heldUp[topic] = cmp.Or(heldUpBefore[topic], time.Now())
		if time.Since(e.heldUp[topic]) >= heldUpPatience {
			e.announce(topic, SubjectOf(s).warning(reason, fmt.Sprintf("Server %s is not replaced: %s", s, s.Progress.Message)))
		}
	}
}

// reportMonth warns while the month's projection is near its limit, and so well before the money is spent.
func (s *state) reportMonth(view *capacity.View) {
	month := view.Month
	if !month.Limit.Valid || month.Projected.LessThan(month.Limit.Decimal.Mul(nearMonthlyLimit)) {
		return
	}
	money := func(amount decimal.Decimal) string {
		return offering.Money(decimal.NewNullDecimal(amount.Round(2)), view.Currency)
	}
	s.events.announce("", Subject{}.warning(EventNearMonthlyLimit, fmt.Sprintf(
		"%s has been spent this month, and the servers that run would take that to %s. At --max-monthly-spend, %s, only minimums are bought",
		money(month.Spent), money(month.Projected), money(month.Limit.Decimal))))
}
