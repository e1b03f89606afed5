package cherryservers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaleup/orchestrator"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroups"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/backoff"

	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/stock"
)

// upcoming keeps the core aware of servers on their way. The core counts them only while it remembers
// a scale-up of their group, and forgets that on a restart, a time-out or a failure.
type upcoming struct {
	provider *Provider
	registry *clusterstate.ClusterStateRegistry
	defaults config.NodeGroupAutoscalingOptions
}

// Refresh renews the record in every loop. The core drops it by itself once nothing is upcoming.
func (u *upcoming) Refresh(ctx context.Context) {
	now := time.Now()
	for _, g := range u.provider.groups.Load().byKey {
		state := g.live()
		startup := u.provider.options(g.atRefresh.Load().Pool.Spec, u.defaults).MaxNodeStartupTime
		if state.Awaited || now.Sub(state.NewestNode) < startup {
			// The core subtracts failed instances from the count, and would drop a record that reaches zero.
			u.registry.RegisterScaleUp(ctx, g, len(state.Members)+len(state.Leaving), now)
		}
	}
}

// noBackoff replaces the core's backoff, which would hide a group's healthy orders along with a failed one.
// The fleet rests an offering through its MaxSize instead.
type noBackoff struct{}

func (noBackoff) Backoff(_ cloudprovider.NodeGroup, _ *framework.NodeInfo, _ cloudprovider.InstanceErrorInfo, now time.Time) time.Time {
	return now
}

func (noBackoff) BackoffStatus(cloudprovider.NodeGroup, *framework.NodeInfo, time.Time) backoff.Status {
	return backoff.Status{}
}

func (noBackoff) RemoveBackoff(cloudprovider.NodeGroup, *framework.NodeInfo) {}
func (noBackoff) RemoveStaleBackoffData(time.Time)                           {}

// stockCheck reads stock when pods need a server, and only then.
type stockCheck struct {
	nodegroups.NodeGroupListProcessor
	provider *Provider
	sizes    *sizeCheck
}

func (s stockCheck) Process(ctx context.Context, ca *cacontext.AutoscalingContext, groups []cloudprovider.NodeGroup,
	infos map[string]*framework.NodeInfo, pods []*corev1.Pod,
) ([]cloudprovider.NodeGroup, map[string]*framework.NodeInfo, error) {
	// A new pod gets stock that is newer than itself. A steady stream of pods costs one reading in 2 s at most.
	since, latest := time.Now().Add(-stock.WaitingAge), time.Now().Add(-2*time.Second)
	for _, pod := range pods {
		if created := pod.CreationTimestamp.Time; created.After(since) {
			since = created
		}
	}
	if since.After(latest) {
		since = latest
	}
	s.provider.fleet.RefreshStock(ctx, since)
	if own := s.provider.ownScaleUp.Load(); own != nil {
		groups = own.narrow(groups)
	} else {
		groups, infos = s.sizes.narrow(groups, infos)
	}
	return s.NodeGroupListProcessor.Process(ctx, ca, groups, infos, pods)
}

// explainer says why pods still wait. The core knows every obstacle only as "max node group size reached".
type explainer struct {
	status.ScaleUpStatusProcessor
	provider *Provider
	backstop *backstopFilter
	planner  *planner
}

func (e explainer) Process(ctx context.Context, ca *cacontext.AutoscalingContext, result *status.ScaleUpStatus) {
	e.backstop.notePurchases(result)
	e.planner.noteScaleUp(result)
	e.provider.dryRun.scalesUp(result)
	reasons, groups := map[string]status.Reasons{}, e.provider.groups.Load().byID
	for _, waiting := range result.PodsRemainUnschedulable {
		for id, reason := range waiting.SkippedNodeGroups {
			if reasons[id] == nil && groups[id] != nil && reason == status.Reasons(orchestrator.MaxLimitReachedReason) {
				reasons[id] = e.explain(groups[id], waiting.Pod, result.Result == status.ScaleUpNoOptionsAvailable)
			}
			if reasons[id] != nil {
				waiting.SkippedNodeGroups[id] = reasons[id]
			}
		}
	}
	e.ScaleUpStatusProcessor.Process(ctx, ca, result)
}

func (e explainer) explain(g *nodeGroup, pod *corev1.Pod, stuck bool) status.Reasons {
	obstacle := g.live().Obstacle()
	if obstacle.Reason == "" {
		return orchestrator.MaxLimitReachedReason
	}
	if stuck {
		e.provider.fleet.Announce("waiting", fleet.Event{
			Subject: fleet.Subject{Pool: g.key.Pool}, Warning: true, Reason: string(obstacle.Reason),
			Message: fmt.Sprintf("No server is bought for pod %s/%s: %s", pod.Namespace, pod.Name, obstacle.Message),
		})
	}
	return orchestrator.NewSkippedReasons(fmt.Sprintf("in pool %s: %s", g.key.Pool, obstacle.Message))
}
