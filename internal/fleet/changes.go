package fleet

import (
	"fmt"
	"strconv"
	"time"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/dryrun"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/offering"
)

// changes says how each kind of lifecycle.Change is made. A test checks that none is missing.
var changes = map[lifecycle.ChangeKind]func(change){
	lifecycle.CloseOrder:    change.closeOrder,
	lifecycle.DropOrder:     change.dropOrder,
	lifecycle.CompleteOrder: change.completeOrder,
	lifecycle.Adopt:         change.adopt,
	lifecycle.SetSilence:    change.setSilence,
	lifecycle.SetCordon:     change.setCordon,
	lifecycle.SetRequest:    change.setRequest,
	lifecycle.LetGo:         change.letGo,
	lifecycle.LearnShape:    change.learnShape,
	lifecycle.Settle:        change.settle,
	lifecycle.EndProbation:  change.endProbation,
	lifecycle.CountFailure:  change.countFailure,
	lifecycle.GiveUp:        change.giveUp,
	lifecycle.GiveBack:      change.giveBack,
	lifecycle.Reclaim:       change.reclaim,
	lifecycle.NoteVanished:  change.noteVanished,
	lifecycle.ResendDelete:  change.resendDelete,
	lifecycle.Disown:        change.disown,
	lifecycle.Forget:        change.forget,
}

// change is one change to one machine.
type change struct {
	lifecycle.Machine
	s      *state
	action lifecycle.Change
	now    time.Time
}

func (s *state) apply(m lifecycle.Machine, action lifecycle.Change, now time.Time) {
	changes[action.Kind](change{Machine: m, s: s, action: action, now: now})
}

func (c change) warn(reason, message string) {
	c.s.events.emit(aboutMachine(c.Machine).warning(reason, message))
}

func (c change) closeOrder() {
	if c.Server == nil || (c.Server.Gone() && c.JoinedAs == "" && !c.Server.Ending()) {
		c.s.record.Drop(c.Order)
		return
	}
	c.s.record.Close(c.Order)
}

func (c change) dropOrder() {
	c.warn(EventOrderNotPlaced, fmt.Sprintf("No listing has shown order %s (%s), so it was not placed", c.Order.ID, c.Order.Key))
	c.s.record.Drop(c.Order)
	c.s.record.Abandon(c.Order.Batch)
	// A 429 says nothing of the offering. Nor does an order of an earlier leader, which may never have been sent.
	if !c.Order.Throttled && c.Order.Placed.After(c.s.leaderSince) {
		c.s.backOff(c.Order.Group(), "its last order got no answer, and was not placed")
	}
	c.s.wake.core = true
}

func (c change) completeOrder() {
	took := c.now.Sub(c.Order.Placed)
	metrics.JoinTime.WithLabelValues(c.PoolName).Observe(took.Seconds())
	message := fmt.Sprintf("Server %s joined as node %s after %s", c.Server, c.Node.Name, took.Round(time.Second))
	c.s.events.emit(aboutMachine(c.Machine).normal(EventJoined, message))
	c.s.record.SetYoung(c.Server.ID, ledger.Young{OrderedAt: c.Order.Placed, JoinedAt: c.now, Config: c.Order.Config})
	c.s.record.LastJoin = c.now
	c.s.record.NoteJoinTime(c.Order, took)
	if c.s.record.Stops[c.PoolName].Config == c.Order.Config {
		delete(c.s.record.Stops, c.PoolName)
	}
	// It may have been the trial that other purchases wait for.
	c.s.wake.core = c.s.wake.core || len(c.s.record.Silences)+len(c.s.record.OfferingFailures)+len(c.s.record.Replacements) > 0
	c.s.record.NoteStarted(c.group())
	c.s.record.Close(c.Order)
}

func (c change) adopt() {
	if len(c.s.record.Orders) >= ledger.MaxOpenOrders {
		return
	}
	server := c.Server
	order := &ledger.Order{
		ID: server.OrderID, Pool: c.PoolName, Key: offering.KeyOf(&server.Server), Hostname: server.Hostname,
		Price: server.Price, Placed: server.Created, Server: server.ID, Config: c.s.pools[c.PoolName].Config,
	}
	if !c.Dropped {
		order.ID = ledger.AdoptedPrefix + strconv.Itoa(server.ID)
		order.Unproven = true
	}
	c.s.record.Open(order)
}

func (c change) setSilence() {
	c.s.record.SetSilence(c.Server.ID, c.action.Silence)
}

func (c change) setCordon() {
	c.s.record.SetCordon(c.Server.ID, c.action.At)
}

func (c change) setRequest() {
	c.s.record.SetRequest(c.Server.ID, c.action.Request)
	c.s.wake.core = true
}

func (c change) learnShape() {
	current := c.s.pools[c.PoolName].ShapeConfig
	seen := ledger.Shape{Shape: offering.ShapeOf(c.Node), Config: current}
	if c.Order != nil && c.Order.Shape != "" {
		seen.Config = c.Order.Shape
	}
	c.s.record.LearnShape(c.PoolName, c.Server.Plan, seen, current, c.Server.Hardware.CPUs)
}

func (c change) settle() {
	young := c.Young
	young.SettledAt = c.now
	c.s.record.SetYoung(c.Server.ID, young)
}

func (c change) endProbation() {
	c.s.record.NoteLasted(c.group(), c.Young.OrderedAt)
	c.s.record.SetYoung(c.Server.ID, ledger.Young{})
}

func (c change) group() offering.GroupKey {
	if c.Order != nil {
		return c.Order.Group()
	}
	return offering.GroupKey{Pool: c.PoolName, Key: offering.KeyOf(&c.Server.Server)}
}

// countFailure counts a server against its offering, unless the pool's settings have changed since its order.
func (c change) countFailure() {
	failure := ledger.Failure{
		Kind: c.action.Failure, Group: c.group(), Reason: fmt.Sprintf("server %s: %s", c.Server, c.action.Reason),
		Config: c.Young.Config, OrderedAt: c.Young.OrderedAt,
	}
	if c.Order != nil {
		failure.Config = c.Order.Config
		failure.OrderedAt = c.Order.Placed
	}
	if failure.Kind != ledger.Lost {
		metrics.JoinFailures.WithLabelValues(failure.Group.Pool).Inc()
		c.s.record.FailSuccessor(c.Order, failure.Reason, c.now)
	}
	c.s.record.SetYoung(c.Server.ID, ledger.Young{})
	if p := c.s.pools[failure.Group.Pool]; p == nil || failure.Config != p.Config {
		return
	}
	if sum := c.s.record.CountFailure(failure, c.now); sum.Total() >= capacity.MaxFailures {
		message := capacity.StoppedMessage(failure.Group.Key, sum)
		c.s.events.announce(failure.Group.Name(), Subject{Pool: failure.Group.Pool}.warning(EventOfferingStopped, message))
		c.s.pools.dropShortlists()
	}
}

func (c change) giveUp() {
	c.warn(EventServerFailed, fmt.Sprintf("Giving up on server %s: %s", c.Server, c.action.Reason))
	c.markForRelease(ledger.Failed, c.action.Reason)
}

func (c change) giveBack() {
	if !c.Young.JoinedAt.IsZero() {
		c.endProbation()
	}
	c.markForRelease(ledger.Unneeded, c.action.Reason)
}

func (c change) letGo() {
	c.markForRelease(ledger.Requested, "a person has asked to let it go")
}

func (c change) reclaim() {
	c.warn(EventReclaimed, fmt.Sprintf("Server %s is being taken back; its node is drained", c.Server))
	c.markForRelease(ledger.Reclaimed, "Cherry is taking it back")
}

func (c change) noteVanished() {
	c.warn(EventVanished, fmt.Sprintf("Server %s has vanished", c.Server))
	c.markForRelease(ledger.Reclaimed, "it has vanished")
}

func (c change) markForRelease(kind ledger.ReleaseKind, reason string) {
	c.s.record.MarkForRelease(c.Server.ID, kind, reason)
	if word := dryRunReasons[kind]; c.s.cfg.DryRun && word != "" {
		c.s.reportDryRun(c.Machine, dryrun.Release, word, reason)
	}
	c.s.wake.poll = true
	if kind != ledger.Unneeded {
		c.s.wake.core = true // Its pods need another server.
	}
}

func (c change) resendDelete() {
	c.Server.Delete.AcceptedAt = time.Time{}
}

func (c change) disown() {
	c.warn(EventDisowned, fmt.Sprintf("Server %d does not carry this cluster's tags, so it is left alone", c.Server.ID))
	c.forget()
}

func (c change) forget() {
	c.s.record.Forget(c.Server.ID)
}
