package cherryservers

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/orchestrator"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/costs"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/headroom"
)

const (
	// yieldTime is how long after pods were starved no pool has headroom.
	yieldTime = 10 * time.Minute
	// maxSlots bounds the slots that one loop buys for a pool.
	maxSlots = 200
)

// noteScaleUp looks out for pods that wait for a limit which pools share: the cluster's spend, its size or a quota.
func (sv *surveyor) noteScaleUp(result *status.ScaleUpStatus) {
	starved := result.Result == status.ScaleUpLimitedByMaxNodesTotal
	for _, waiting := range result.PodsRemainUnschedulable {
		for id, reason := range waiting.SkippedNodeGroups {
			_, isQuota := reason.(*orchestrator.MaxResourceLimitReached)
			g := sv.provider.groups.Load().byID[id]
			starved = starved || isQuota || (g != nil && g.live().Obstacle().IsShared())
		}
	}
	if starved && result.Result != status.ScaleUpSuccessful {
		sv.starvedAt = time.Now()
	}
}

// buy orders the headroom that pools lack.
func (sv *surveyor) buy(ctx context.Context, ca *cacontext.AutoscalingContext) {
	if !sv.fresh || time.Since(sv.starvedAt) < yieldTime {
		return
	}
	maps.DeleteFunc(sv.refusedAt, func(_ string, at time.Time) bool { return time.Since(at) > refusalGap })
	for _, p := range sv.provider.fleet.View().Pools {
		survey, wanted := sv.pools[p.Name], p.Usage.Target.Order
		// Should new nodes turn out to have no free slot, their number still ends the buying.
		if survey == nil || survey.free >= wanted || survey.empty >= wanted || !sv.refusedAt[p.Name].IsZero() {
			continue
		}
		groups, slots := affordable(p, sv.provider.fleet.View().Month, wanted-survey.free)
		if len(groups) == 0 {
			continue
		}
		result := sv.buyer.buy(ctx, ca, &ownScaleUp{groups: groups}, survey.placeholders(slots))
		if result.Result != status.ScaleUpSuccessful {
			sv.refusedAt[p.Name] = time.Now()
			continue
		}
		why := fmt.Sprintf("the pool buys when its free room is below %g servers, and it has %g", capacity.InServers(float64(wanted)), capacity.InServers(float64(survey.free)))
		if !sv.provider.dryRun.buys(result, "Headroom", why) {
			sv.provider.fleet.Emit(fleet.Event{
				Subject: fleet.Subject{Pool: p.Name}, Reason: fleet.EventBoughtAhead, Message: "Buying " + sv.provider.describePurchase(result) + " ahead: " + why,
			})
		}
	}
}

// affordable returns the groups that may supply headroom, and how many of the lacking slots to ask them for.
// A server must fit the monthly limit until the month ends. Otherwise it would stop the purchases that pods wait for.
func affordable(p *capacity.Pool, month capacity.Month, lacking int) (groups []*capacity.Group, slots int) {
	slots = lacking
	hoursLeft := decimal.NewFromInt(int64(max(1, costs.HoursLeft(time.Now()))))
	for _, g := range p.Groups {
		servers := g.Room
		if month.Limit.Valid && g.Price.Decimal.IsPositive() && servers > 0 {
			servers = int(month.Limit.Decimal.Sub(month.Projected).Div(g.Price.Decimal.Mul(hoursLeft)).IntPart())
			if servers > 0 {
				slots = min(slots, servers*headroom.SlotsPerServer)
			}
		}
		if servers > 0 {
			groups = append(groups, g)
		}
	}
	return groups, slots
}

// placeholders make one pod for each slot. They ask for no devices, which cannot be split, and which all of a pool's servers have alike.
func (s *poolSurvey) placeholders(slots int) []*corev1.Pod {
	requests := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(s.slot[0]), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(s.slot[1]), resource.BinarySI),
	}
	pods := make([]*corev1.Pod, min(slots, maxSlots))
	for i := range pods {
		pods[i] = placeholder(fmt.Sprint("headroom-", i), requests)
	}
	return pods
}

// take reports whether a pool's headroom can spare a server, and if so counts that as gone.
func (sv *surveyor) take(s *capacity.Server) bool {
	return sv.pools[s.Pool].take(s)
}

// take counts all slots of a server with pods too, since its pods then need others. A pool with no survey spares any server.
func (s *poolSurvey) take(server *capacity.Server) bool {
	if s == nil {
		return true
	}
	slots := server.Load.Slots
	if server.Load == (capacity.Load{}) {
		slots = headroom.SlotsPerServer
	}
	if slots > 0 && server.Group.Pool.Usage.Needs(s.free-slots) {
		return false
	}
	s.free -= slots
	return true
}
