package fleet

import (
	"slices"
	"time"

	"cherry-autoscaler/internal/dryrun"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
)

// A dry run makes the same changes to its own copy of the record, and reports each call in place of making it.
// Its orders stay queued for as long as they are needed. So the core counts on them, and decides on each purchase once.

// imaginedFor is the least time for which such an order stays. By then the core has placed its pods on it.
const imaginedFor = time.Minute

// dryRunReasons has the kinds of release that are the autoscaler's own decision, with their words for the metric.
var dryRunReasons = map[ledger.ReleaseKind]string{ledger.Unneeded: "Unneeded", ledger.Failed: "Failed", ledger.Requested: "Requested"}

func (s *state) reportDryRun(m lifecycle.Machine, action dryrun.Action, reason, why string) {
	decision := dryrun.Decision{Action: action, Pool: m.PoolName, Servers: 1, What: "server " + m.Server.String(), Reason: reason, Why: why, Price: m.Price()}
	if s.stock.Catalogue != nil {
		decision.Currency = s.stock.Catalogue.Currency
	}
	dryrun.Report(s.events.log, decision)
}

// withoutCherry leaves out the calls that would write to Cherry. A mark is taken as made.
func (s *state) withoutCherry(m lifecycle.Machine, calls []lifecycle.Call) []lifecycle.Call {
	if slices.Contains(calls, lifecycle.MarkJoin) {
		noteMark(s, m.Server, m.MarkValue(), nil)
	}
	return slices.DeleteFunc(calls, func(call lifecycle.Call) bool { return call == lifecycle.MarkJoin || call == lifecycle.DeleteServer })
}

// DropImagined forgets up to count of a dry run's orders for a group, which nothing needs any more.
func (m *Manager) DropImagined(group offering.GroupKey, count int) {
	m.update(func(s *state) {
		for _, order := range s.record.Orders {
			if count > 0 && s.cfg.DryRun && order.Sending && order.Group() == group && time.Since(order.Placed) > imaginedFor {
				s.record.Close(order)
				count--
			}
		}
		s.pools.dropShortlists()
	})
}
