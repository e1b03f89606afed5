package cherryservers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/clusterstate"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/actionablecluster"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"
)

// The core has two ways to stop all scaling. These hooks tell the fleet of both, so that no pool claims that it can buy.

// unhealthyCheck runs at the end of each loop.
type unhealthyCheck struct {
	status.AutoscalingStatusProcessor
	provider *Provider
}

func (u unhealthyCheck) Process(ctx context.Context, ca *cacontext.AutoscalingContext, registry *clusterstate.ClusterStateRegistry, now time.Time) error {
	var why string
	if !registry.IsClusterHealthy() {
		why = fmt.Sprintf("all scaling has halted while %d nodes are unready, which is more than --ok-total-unready-count and --max-total-unready-percentage allow",
			len(registry.GetClusterReadiness().Unready))
	}
	u.provider.fleet.SetHalted(why)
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
		e.provider.fleet.SetHalted("all scaling has halted while no node is Ready, because --scale-up-from-zero is off")
	}
	return abort, err
}
