package cherryservers

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/rollout"
)

// maxPurchases bounds the successors that one loop buys, since each takes a write of the record.
const maxPurchases = 20

type plannedPurchase struct {
	server *capacity.Server
	step   rollout.Step
}

// refusal says why no successor could be bought, under the pool's settings of that time.
type refusal struct {
	capacity.Progress
	at     time.Time
	config string
	// tookTurn is true if the attempt had a place in the budget, and no other server of the pool has advanced since.
	tookTurn bool
}

// buy orders the successors that this loop has planned, and reports whether it bought any.
func (r *replacer) buy(ctx context.Context, ca *cacontext.AutoscalingContext) (bought bool) {
	for _, planned := range r.purchases[:min(len(r.purchases), maxPurchases)] {
		s := planned.server
		switch held := r.buySuccessor(ctx, ca, planned); held {
		case capacity.Progress{}:
			delete(r.refusals, s.ID)
			r.progress[s.ID] = planned.step.Progress
			r.restorePlaces(s.Group.Pool)
			bought = true
		case rollout.AwaitingTurn:
		default:
			r.refuse(s, held, true)
		}
	}
	return bought
}

func (r *replacer) refuse(s *capacity.Server, why capacity.Progress, tookTurn bool) {
	r.refusals[s.ID] = refusal{why, time.Now(), s.Group.Pool.Config, tookTurn}
	r.progress[s.ID] = why
}

// buySuccessor returns what held the purchase up, if anything did. With AwaitingTurn, the next loop may try again.
func (r *replacer) buySuccessor(ctx context.Context, ca *cacontext.AutoscalingContext, planned plannedPurchase) capacity.Progress {
	// Earlier purchases have changed the room.
	s := r.provider.fleet.View().ServerByID(planned.server.ID)
	if s == nil || s.Group == nil || s.Node == nil {
		return rollout.AwaitingTurn
	}
	groups, held := rollout.Choices(s)
	if len(groups) == 0 {
		return held
	}
	// The pods must not be in their own way, as they would be if they repel each other across a region.
	ca.ClusterSnapshot.Fork()
	defer ca.ClusterSnapshot.Revert()
	pods, err := r.placement.takeOut(s)
	if err != nil {
		return rollout.AwaitingTurn
	}
	if len(pods) == 0 {
		pods = []*corev1.Pod{placeholder("successor", nil)}
	}
	request := &ownScaleUp{groups: groups, succession: &fleet.Succession{Server: s.ID, Replacement: planned.step.Replacement}}
	result := r.buyer.buy(ctx, ca, request, pods)
	// The order has failed after all, as when the last of the stock has just gone. The next loop has fresher facts.
	if result.ScaleUpError != nil {
		klog.FromContext(ctx).V(1).Info("Cannot order a successor", "server", s.ID, "err", (*result.ScaleUpError).Error())
		return rollout.AwaitingTurn
	}
	if result.Result != status.ScaleUpSuccessful {
		return explainRefusal(s, result)
	}
	r.provider.dryRun.replaces(s, "it would first buy "+r.provider.describePurchase(result))
	return capacity.Progress{}
}

func explainRefusal(s *capacity.Server, result *status.ScaleUpStatus) capacity.Progress {
	blocked := func(why string) capacity.Progress {
		return capacity.Progress{Stage: v1alpha1.StageBlocked, Message: rollout.NoPurchase + why}
	}
	if result.Result == status.ScaleUpLimitedByMaxNodesTotal {
		return blocked("the cluster is at --max-nodes-total")
	}
	waiting := slices.SortedFunc(slices.Values(result.PodsRemainUnschedulable), func(a, b status.NoScaleUpInfo) int { return nodestate.ComparePods(a.Pod, b.Pod) })
	for _, info := range waiting {
		for _, id := range slices.Sorted(maps.Keys(info.RejectedNodeGroups)) {
			reason := info.RejectedNodeGroups[id]
			if _, fromScheduler := reason.(error); !fromScheduler {
				continue
			}
			why := "pod " + nodestate.PodName(info.Pod) + " fits none that is on offer: " + firstReason(reason)
			if s.Replace == v1alpha1.ReasonFallback {
				return capacity.Progress{Stage: v1alpha1.StageSkipped, Message: "of the preferred servers, " + why}
			}
			return blocked(why)
		}
		for _, id := range slices.Sorted(maps.Keys(info.SkippedNodeGroups)) {
			return blocked(firstReason(info.SkippedNodeGroups[id]))
		}
	}
	return blocked("its pods need more new servers than the pool's limits and the stock allow")
}

func firstReason(reasons status.Reasons) string {
	if all := reasons.Reasons(); len(all) > 0 {
		return all[0]
	}
	return "the scheduler gives no reason"
}
