package cherryservers

import (
	"context"
	"fmt"
	"time"

	"cherry-autoscaler/internal/capacity"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/actionablecluster"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
)

// These hooks tell the fleet when the core refuses to scale, so that no pool claims that it can buy.

// unhealthyCheck runs at the end of each loop, where the purchases that no pod waits for are made too.
type unhealthyCheck struct {
	status.AutoscalingStatusProcessor
	provider *Provider
	planner  *planner
}

func (u unhealthyCheck) Process(ctx context.Context, ca *cacontext.AutoscalingContext, registry *clusterstate.ClusterStateRegistry, now time.Time) error {
	u.planner.finish(ctx, ca)
	var halt capacity.Halt
	if !registry.IsClusterHealthy() {
		halt.All = fmt.Sprintf("all scaling has halted while %d nodes are unready, which is more than --ok-total-unready-count and --max-total-unready-percentage allow",
			len(registry.GetClusterReadiness().Unready))
	}
	for _, g := range u.provider.groups.Load().list {
		if !registry.IsNodeGroupHealthy(ctx, g.Id()) {
			halt.Groups = append(halt.Groups, g.Id())
		}
	}
	u.provider.fleet.SetHalted(halt)
	return u.AutoscalingStatusProcessor.Process(ctx, ca, registry, now)
}

// emptyClusterCheck runs at the start of each loop.
type emptyClusterCheck struct {
	actionablecluster.ActionableClusterProcessor
	provider *Provider
}

func (e emptyClusterCheck) ShouldAbort(ctx context.Context, ca *cacontext.AutoscalingContext, all, ready []*corev1.Node, now time.Time) (bool, caerrors.AutoscalerError) {
	abort, err := e.ActionableClusterProcessor.ShouldAbort(ctx, ca, all, ready, now)
	if abort {
		e.provider.fleet.SetHalted(capacity.Halt{All: "all scaling has halted while no node is Ready, because --scale-up-from-zero is off"})
	}
	return abort, err
}
