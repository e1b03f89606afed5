package cherryservers

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"
)

// newPodAge is more than the core waits for further pods before it buys for new ones.
const newPodAge = 45 * time.Second

// planner does, in each loop, the work that no waiting pod asks for: it replaces servers and keeps headroom. Only the loop calls it.
//
// It plans once the core has placed the waiting pods in its snapshot. It buys at the end of the loop, so that those pods come first.
type planner struct {
	pods.PodListProcessor
	buyer    *buyer
	replacer *replacer
	surveyor *surveyor
	// mayBuy is true from this loop's planning for as long as its snapshot is complete, and no pod is about to need a server.
	mayBuy bool
}

func (a *planner) Process(ctx context.Context, ca *cacontext.AutoscalingContext, waiting []*corev1.Pod) ([]*corev1.Pod, error) {
	a.buyer.begin(ca)
	a.replacer.prepare(ctx, ca, len(waiting) > 0)
	unplaced, err := a.PodListProcessor.Process(ctx, ca, waiting)
	if err != nil {
		return unplaced, err
	}
	a.replacer.plan(ctx, ca)
	// Where minimums are filled, the core reports no scale-up that it has skipped. So both reasons for that are worked out here.
	if len(unplaced) > 0 && ca.MaxNodesTotal > 0 && len(a.buyer.nodes) >= ca.MaxNodesTotal {
		a.surveyor.noteScaleUp(&status.ScaleUpStatus{Result: status.ScaleUpLimitedByMaxNodesTotal})
	}
	a.surveyor.survey(ca)
	a.mayBuy = len(unplaced) == 0 || slices.ContainsFunc(unplaced, func(pod *corev1.Pod) bool { return time.Since(pod.CreationTimestamp.Time) > newPodAge })
	return unplaced, nil
}

// noteScaleUp takes the outcome of each of the core's own scale-ups.
func (a *planner) noteScaleUp(result *status.ScaleUpStatus) {
	if result.Result == status.ScaleUpSuccessful || result.Result == status.ScaleUpInCooldown {
		a.mayBuy = false
	}
	a.surveyor.noteScaleUp(result)
}

// finish runs at the end of each loop, also of one that was cut short.
func (a *planner) finish(ctx context.Context, ca *cacontext.AutoscalingContext) {
	if a.mayBuy && ctx.Err() == nil && !a.replacer.buy(ctx, ca) {
		a.surveyor.buy(ctx, ca)
	}
	a.mayBuy = false
	a.replacer.publish()
}
