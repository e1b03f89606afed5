package cherryservers

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/dryrun"
	"cherry-autoscaler/internal/headroom"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
)

// sameRelease spans the time from one paid hour's window to the next. A server that is unneeded in both is one decision.
const sameRelease = 70 * time.Minute

// dryRunReporter reports each of a dry run's decisions once. It is nil in a live autoscaler, where its methods do nothing and return false.
// Only the loop calls it.
type dryRunReporter struct {
	provider *Provider
	log      klog.Logger
	// released holds when each server was last found ready to go. replaced holds the servers that would have been replaced.
	released map[int]time.Time
	replaced map[int]bool
	// usedAtRelease holds how much of each released server was in use then.
	usedAtRelease map[int]float64
}

func newDryRunReporter(p *Provider) *dryRunReporter {
	return &dryRunReporter{provider: p, log: klog.Background(), released: map[int]time.Time{}, replaced: map[int]bool{}, usedAtRelease: map[int]float64{}}
}

// scalesUp reports a scale-up of the core's own.
func (r *dryRunReporter) scalesUp(result *status.ScaleUpStatus) {
	if r == nil || result.Result != status.ScaleUpSuccessful {
		return
	}
	if pods := result.PodsTriggeredScaleUp; len(pods) > 0 {
		why := "pod " + nodestate.PodName(pods[0]) + " waits for room"
		if len(pods) > 1 {
			why += fmt.Sprintf(", with %d more", len(pods)-1)
		}
		r.buys(result, "PendingPods", why)
		return
	}
	r.buys(result, "Minimum", "the pool is below its minimum")
}

func (r *dryRunReporter) buys(result *status.ScaleUpStatus, reason, why string) bool {
	if r == nil {
		return false
	}
	for _, info := range result.ScaleUpInfos {
		g, count := r.provider.groups.Load().byID[info.Group.Id()].atRefresh.Load(), info.NewSize-info.CurrentSize
		dryrun.Report(r.log, dryrun.Decision{
			Action: dryrun.Buy, Pool: g.Pool.Name, Servers: count, What: fmt.Sprintf("%d × %s", count, g.Key), Reason: reason, Why: why,
			Price: g.Price, Currency: r.provider.fleet.View().Currency,
		})
	}
	return true
}

func (r *dryRunReporter) report(action dryrun.Action, s *capacity.Server, reason, why string) {
	dryrun.Report(r.log, dryrun.Decision{
		Action: action, Pool: s.Pool, Servers: 1, What: "server " + s.String(), Reason: reason, Why: why,
		Price: s.Price, Currency: r.provider.fleet.View().Currency,
	})
}

// releases reports a server that the core would now drain and give back.
func (r *dryRunReporter) releases(s *capacity.Server) bool {
	if r == nil {
		return false
	}
	if !r.hasLeft(s) {
		r.report(dryrun.Release, s, "Unneeded", "it is not needed")
	}
	r.released[s.ID] = time.Now()
	r.usedAtRelease[s.ID] = s.Load.Used
	return true
}

// hasLeft reports a server that would be gone by now, so that it is not reported both as released and as replaced.
func (r *dryRunReporter) hasLeft(s *capacity.Server) bool {
	return r.hasReleased(s) || r.hasReplaced(s)
}

func (r *dryRunReporter) hasReleased(s *capacity.Server) bool {
	return r != nil && !r.released[s.ID].IsZero()
}

// replaces reports a server whose replacement would now begin, and takes that as done.
func (r *dryRunReporter) replaces(s *capacity.Server, how string) bool {
	if r == nil {
		return false
	}
	if !r.hasLeft(s) {
		r.report(dryrun.Replace, s, string(s.Replace), s.WhyReplace()+"; "+how)
	}
	r.replaced[s.ID] = true
	return true
}

func (r *dryRunReporter) hasReplaced(s *capacity.Server) bool {
	return r != nil && r.replaced[s.ID]
}

// review forgets the decisions that no longer hold, so that they can be made anew. It takes released servers out of the surveys' free room.
func (r *dryRunReporter) review(ca *cacontext.AutoscalingContext, surveys map[string]*poolSurvey) {
	if r == nil {
		return
	}
	view := r.provider.fleet.View()
	maps.DeleteFunc(r.replaced, func(id int, _ bool) bool { return view.ServerByID(id) == nil || view.ServerByID(id).Replace == "" })
	maps.DeleteFunc(r.released, func(_ int, at time.Time) bool { return time.Since(at) > sameRelease })
	maps.DeleteFunc(r.usedAtRelease, func(id int, _ float64) bool { return r.released[id].IsZero() })
	for _, id := range slices.Sorted(maps.Keys(r.released)) {
		s := view.ServerByID(id)
		if s == nil || s.Group == nil || r.isBusyAgain(ca, s) || !surveys[s.Pool].take(s) {
			delete(r.released, id)
		}
	}
	for _, p := range view.Pools {
		if survey := surveys[p.Name]; survey != nil {
			r.dropUnneededOrders(p, survey)
		}
	}
}

// isBusyAgain disregards a few small pods, which land on a released server only because it is still there.
func (r *dryRunReporter) isBusyAgain(ca *cacontext.AutoscalingContext, s *capacity.Server) bool {
	threshold := r.provider.options(s.Group.Pool.Spec, ca.NodeGroupDefaults).ScaleDownUtilizationThreshold
	return s.Load.Used > max(threshold, r.usedAtRelease[s.ID])
}

func (r *dryRunReporter) dropUnneededOrders(p *capacity.Pool, survey *poolSurvey) {
	spare := p.Members - p.Minimum
	if wanted := p.Usage.Target.Keep; wanted > 0 {
		spare = min(spare, (survey.free-wanted)/headroom.SlotsPerServer)
	}
	for _, g := range p.Groups {
		if count := min(spare, survey.unneeded[g.ID]); count > 0 {
			r.provider.fleet.DropImagined(g.GroupKey(), count)
			spare -= count
		}
	}
}

// describePurchase names what a scale-up has bought, with its price.
func (p *Provider) describePurchase(result *status.ScaleUpStatus) string {
	var parts []string
	for _, info := range result.ScaleUpInfos {
		g := p.groups.Load().byID[info.Group.Id()].atRefresh.Load()
		parts = append(parts, fmt.Sprintf("%d × %s at %s an hour", info.NewSize-info.CurrentSize, g.Key, offering.Money(g.Price, p.fleet.View().Currency)))
	}
	return strings.Join(parts, " and ")
}
