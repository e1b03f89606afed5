package cherryservers

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/dryrun"
	"cherry-autoscaler/internal/headroom"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
)

// sameRelease spans the time from one paid hour's window to the next. A server that is unneeded in both is one decision.
const sameRelease = 70 * time.Minute

// rehearsal reports each of a dry run's decisions once. It is nil in a live autoscaler, where its methods do nothing and return false.
// Only the loop calls it.
type rehearsal struct {
	provider *Provider
	log      klog.Logger
	// released holds when each server was last found ready to go. replaced holds the servers that would have been replaced.
	released map[int]time.Time
	replaced map[int]bool
}

// scalesUp reports a scale-up of the core's own.
func (r *rehearsal) scalesUp(result *status.ScaleUpStatus) {
	if r == nil || result.Result != status.ScaleUpSuccessful {
		return
	}
	if pods := result.PodsTriggeredScaleUp; len(pods) > 0 {
		r.buys(result, "PendingPods", fmt.Sprintf("%d waiting pods need room, such as %s", len(pods), nodestate.PodName(pods[0])))
		return
	}
	r.buys(result, "Minimum", "the pool is below its minimum")
}

func (r *rehearsal) buys(result *status.ScaleUpStatus, reason, why string) bool {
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

func (r *rehearsal) report(action dryrun.Action, s *capacity.Server, reason, why string) {
	dryrun.Report(r.log, dryrun.Decision{
		Action: action, Pool: s.Pool, Servers: 1, What: "server " + s.String(), Reason: reason, Why: why,
		Price: s.Price, Currency: r.provider.fleet.View().Currency,
	})
}

// releases reports a server that the core would now drain and give back.
func (r *rehearsal) releases(s *capacity.Server) bool {
	if r == nil {
		return false
	}
	if !r.hasReleased(s) {
		r.report(dryrun.Release, s, "Unneeded", "it is not needed")
	}
	r.released[s.ID] = time.Now()
	return true
}

func (r *rehearsal) hasReleased(s *capacity.Server) bool {
	return r != nil && !r.released[s.ID].IsZero()
}

// replaces reports a server whose replacement would now begin, and takes that as done.
func (r *rehearsal) replaces(s *capacity.Server, how string) bool {
	if r == nil {
		return false
	}
	r.report(dryrun.Replace, s, string(s.Replace), s.WhyReplace()+"; "+how)
	r.replaced[s.ID] = true
	return true
}

func (r *rehearsal) hasReplaced(s *capacity.Server) bool {
	return r != nil && r.replaced[s.ID]
}

// dropUnneeded forgets the decisions that no longer hold, so that they can be made anew.
func (r *rehearsal) dropUnneeded(surveys map[string]*poolSurvey) {
	if r == nil {
		return
	}
	view := r.provider.fleet.View()
	maps.DeleteFunc(r.released, func(id int, at time.Time) bool { return view.ServerByID(id) == nil || time.Since(at) > sameRelease })
	maps.DeleteFunc(r.replaced, func(id int, _ bool) bool { return view.ServerByID(id) == nil || view.ServerByID(id).Replace == "" })
	for name, survey := range surveys {
		p := view.Pool(name)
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
