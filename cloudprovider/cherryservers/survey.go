package cherryservers

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/headroom"
	"cherry-autoscaler/internal/usage"
)

// surveyGapPerServer spaces the surveys of a large cluster: 10 s apart at 1,000 servers, and 50 s at 5,000.
const surveyGapPerServer = 10 * time.Millisecond

// surveyor measures the pools in the core's snapshot, once waiting pods have been placed in it. Only the loop calls it.
type surveyor struct {
	provider *Provider
	buyer    *buyer
	replacer *replacer

	// pools is from the last survey, which was in this loop if fresh is true.
	pools      map[string]*poolSurvey
	surveyedAt time.Time
	fresh      bool
	// emptySince is by server.
	emptySince map[int]time.Time
	// starvedAt is when pods last waited for something that headroom could be using up.
	starvedAt time.Time
	// refusedAt is by pool.
	refusedAt map[string]time.Time
}

// poolSurvey sums up one pool.
type poolSurvey struct {
	resources []corev1.ResourceName
	// slot is what demand is measured in. freeSlot is the same without the resources that say little of free room.
	slot, freeSlot usage.Slot
	requested      usage.Amounts
	// system has, by group, what the pods that every node runs request.
	system map[string]usage.Amounts
	// free counts slots.
	free int
	// upcoming counts the nodes on their way, and empty all nodes with no workload, even cordoned ones.
	upcoming, empty int
	// unneeded counts, by group, the nodes that are both.
	unneeded map[string]int
}

func (sv *surveyor) survey(ca *cacontext.AutoscalingContext) {
	view, now := sv.provider.fleet.View(), time.Now()
	sv.fresh = now.Sub(sv.surveyedAt) >= time.Duration(len(view.Servers))*surveyGapPerServer
	if !sv.fresh {
		return
	}
	sv.surveyedAt = now
	sv.pools = make(map[string]*poolSurvey, len(view.Pools))
	for _, p := range view.Pools {
		if survey := newPoolSurvey(ca, p); survey != nil {
			sv.pools[p.Name] = survey
		}
	}
	found := fleet.Measurement{
		Usage: capacity.Usage{Loads: sv.measureNodes(ca, view, now), Pools: map[string]capacity.PoolUsage{}},
		Slots: map[string]map[string]float64{}, Yield: now.Sub(sv.starvedAt) < yieldTime,
	}
	for name, survey := range sv.pools {
		// The core may not know yet of an order that has just been placed.
		survey.free += headroom.SlotsPerServer * max(0, view.Pool(name).Arriving-survey.upcoming)
		demand, binding := survey.slot.Demand(survey.requested)
		found.Pools[name] = capacity.PoolUsage{Resource: string(survey.resources[binding]), Demand: demand, Free: survey.free}
		found.Slots[name] = map[string]float64{}
		for i, resource := range survey.resources {
			found.Slots[name][string(resource)] = survey.slot[i]
		}
	}
	sv.provider.fleet.Measure(found)
	sv.provider.dryRun.review(ca, sv.pools)
}

// newPoolSurvey takes its slot from the group that has the most of the pool's servers, or else from the preferred one.
func newPoolSurvey(ca *cacontext.AutoscalingContext, p *capacity.Pool) *poolSurvey {
	if len(p.Groups) == 0 {
		return nil
	}
	usual := slices.MaxFunc(p.Groups, func(a, b *capacity.Group) int { return len(a.Members) - len(b.Members) })
	template, known := ca.TemplateNodeInfoRegistry.GetNodeInfo(usual.ID)
	if !known {
		return nil
	}
	others := slices.Sorted(maps.Keys(template.GetAllocatable().GetScalarResources()))
	survey := &poolSurvey{
		resources: append([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, others...),
		system:    map[string]usage.Amounts{}, unneeded: map[string]int{},
	}
	survey.requested = make(usage.Amounts, len(survey.resources))
	survey.slot = usage.SlotOf(survey.measure(ca, usual.ID, template, true).Room)
	// All plans take about as many pods, and only some have a device. So those count only where they bind.
	survey.freeSlot = slices.Clone(survey.slot)
	for i, name := range survey.resources {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory && string(name) != p.Usage.Resource {
			survey.freeSlot[i] = 0
		}
	}
	return survey
}

// measure takes from a node's amounts what its group's template says that system pods request.
func (s *poolSurvey) measure(ca *cacontext.AutoscalingContext, group string, info *framework.NodeInfo, empty bool) usage.Node {
	system := s.system[group]
	if system == nil {
		system = make(usage.Amounts, len(s.resources))
		if template, known := ca.TemplateNodeInfoRegistry.GetNodeInfo(group); known {
			_, system = s.amountsOf(template)
		}
		s.system[group] = system
	}
	room, requested := s.amountsOf(info)
	for i := range room {
		room[i] -= system[i]
		requested[i] = max(0, requested[i]-system[i])
	}
	if empty {
		clear(requested)
	}
	return usage.Node{Room: room, Requested: requested}
}

func (s *poolSurvey) amountsOf(info *framework.NodeInfo) (allocatable, requested usage.Amounts) {
	has, asked := info.GetAllocatable(), info.GetRequested()
	allocatable = append(make(usage.Amounts, 0, len(s.resources)), float64(has.GetMilliCPU()), float64(has.GetMemory()), float64(has.GetAllowedPodNumber()))
	requested = append(make(usage.Amounts, 0, len(s.resources)), float64(asked.GetMilliCPU()), float64(asked.GetMemory()), float64(len(info.GetPods())))
	for _, name := range s.resources[len(requested):] {
		allocatable = append(allocatable, float64(has.GetScalarResources()[name]))
		requested = append(requested, float64(asked.GetScalarResources()[name]))
	}
	return allocatable, requested
}

// measureNodes adds each node to its pool's survey, and returns the load of each server.
func (sv *surveyor) measureNodes(ca *cacontext.AutoscalingContext, view *capacity.View, now time.Time) map[int]capacity.Load {
	loads, empty := make(map[int]capacity.Load, len(view.Servers)), emptyOutsideSnapshot(ca, view)
	deleting := nodesBeingDeleted(ca.ScaleDownActuator.CheckStatus())
	infos, _ := ca.ClusterSnapshot.ListNodeInfos() // It reads memory.
	for _, info := range infos {
		node := info.Node()
		if isUpcomingCopy(node) {
			sv.addUpcoming(ca, info)
			continue
		}
		s := view.ServerOf(node)
		// The core has placed the pods of a node that is being drained elsewhere too.
		// An unready node counts for as long as its server is capacity, so that a blip buys nothing.
		if s == nil || sv.pools[s.Pool] == nil || deleting.Has(node.Name) || (s.Group == nil && !isReadyToCore(node)) {
			continue
		}
		unused := hasNoWorkload(info)
		loads[s.ID] = sv.pools[s.Pool].add(ca, cmp.Or(s.Group, emptyGroup).ID, info, unused, s.Replaces != nil)
		if unused && s.Group != nil && s.Node != nil {
			empty = append(empty, s)
		}
	}
	emptySince := make(map[int]time.Time, len(empty))
	for _, s := range empty {
		emptySince[s.ID] = cmp.Or(sv.emptySince[s.ID], now)
		load := loads[s.ID]
		load.LeavesAt = sv.provider.leavesAt(ca, s, emptySince[s.ID], now)
		loads[s.ID] = load
	}
	sv.emptySince = emptySince
	return loads
}

// emptyOutsideSnapshot finds the empty servers that the snapshot does not show as such.
// It lacks a node that is still settling, and during a drain it has put on a successor the pods that are to come.
func emptyOutsideSnapshot(ca *cacontext.AutoscalingContext, view *capacity.View) []*capacity.Server {
	byNode := map[string]*capacity.Server{}
	for _, s := range view.Servers {
		if s.Group != nil && s.Node != nil && (s.Settling || s.Replaces != nil) {
			byNode[s.Node.Name] = s
		}
	}
	if len(byNode) == 0 {
		return nil
	}
	pods, _ := ca.AllPodLister().List() // It reads memory.
	for _, pod := range pods {
		if byNode[pod.Spec.NodeName] != nil && isWorkload(pod) {
			delete(byNode, pod.Spec.NodeName)
		}
	}
	return slices.Collect(maps.Values(byNode))
}

func (sv *surveyor) addUpcoming(ca *cacontext.AutoscalingContext, info *framework.NodeInfo) {
	g := sv.provider.groups.Load().byID[info.Node().Annotations[groupAnnotation]]
	if g == nil || sv.pools[g.key.Pool] == nil {
		return
	}
	survey, empty := sv.pools[g.key.Pool], hasNoWorkload(info)
	survey.add(ca, g.id, info, empty, sv.replacer.hasClaimed(info.Node().Name))
	survey.upcoming++
	if empty {
		survey.unneeded[g.id]++
	}
}

// add counts a node. One that is claimed for the pods of a server that it replaces has no room to offer.
func (s *poolSurvey) add(ca *cacontext.AutoscalingContext, group string, info *framework.NodeInfo, empty, claimed bool) capacity.Load {
	node := s.measure(ca, group, info, empty)
	for i, amount := range node.Requested {
		s.requested[i] += amount
	}
	if empty && !claimed {
		s.empty++
	}
	if claimed || info.Node().Spec.Unschedulable {
		return capacity.Load{Used: node.Used()}
	}
	free, size := s.freeSlot.Free(node)
	s.free += free
	return capacity.Load{Used: node.Used(), Slots: size}
}
