package cherryservers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/orchestrator"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"

	"cherry-autoscaler/internal/capacity"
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
		groups := slices.DeleteFunc(slices.Clone(p.Groups), func(g *capacity.Group) bool { return g.Room == 0 })
		// Should new nodes turn out to have no free slot, their number still ends the buying.
		if survey == nil || survey.free >= wanted || survey.empty >= wanted || len(groups) == 0 || !sv.refusedAt[p.Name].IsZero() {
			continue
		}
		result := sv.buyer.buy(ctx, ca, &ownScaleUp{groups: groups}, survey.placeholders(wanted-survey.free))
		if result.Result != status.ScaleUpSuccessful {
			sv.refusedAt[p.Name] = time.Now()
			continue
		}
		why := fmt.Sprintf("the pool wants free room of %g servers, and has %g", capacity.InServers(float64(wanted)), capacity.InServers(float64(survey.free)))
		if !sv.provider.rehearsal.buys(result, "Headroom", why) {
			sv.provider.fleet.Emit(fleet.Event{
				Subject: fleet.Subject{Pool: p.Name}, Reason: fleet.EventBoughtAhead, Message: "Buying " + sv.provider.describePurchase(result) + " ahead: " + why,
			})
		}
	}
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
// A server with pods takes all of its slots with it too, since its pods then need others.
func (sv *surveyor) take(s *capacity.Server) bool {
	survey := sv.pools[s.Pool]
	if survey == nil {
		return true
	}
	slots := s.Load.Slots
	if s.Load == (capacity.Load{}) {
		slots = headroom.SlotsPerServer
	}
	if s.Group.Pool.Usage.Needs(survey.free - slots) {
		return false
	}
	survey.free -= slots
	return true
}
