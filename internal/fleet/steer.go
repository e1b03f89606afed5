package fleet

import (
	"context"
	"errors"
	"maps"
	"time"

	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/parallel"
)

const (
	// The period grows with the cluster, to 75 s at 5,000 servers, where the scheduler scores only a sample of the nodes anyway.
	steerPeriod    = 15 * time.Second
	steerPerServer = 15 * time.Millisecond
	// A pass changes at most maxSteered nodes, one at a time, so that orders and drains keep their share of the client.
	// If more are left, the next pass comes after steerGap.
	maxSteered = 200
	steerGap   = time.Second
	// unsteerTime is how long a stop may take to remove the taints. It is less than stopGrace.
	unsteerTime = 10 * time.Second
)

// steerer keeps the taints that send new pods to the servers in use.
type steerer struct {
	m *Manager
}

func (st steerer) run(ctx context.Context) {
	faults := faultLog{failed: "Cannot steer pods, and will try again", recovered: "Pods are steered again"}
	for period := time.Duration(0); trigger(nil).wait(ctx, period); {
		more, err := st.pass(ctx)
		faults.note(ctx, err)
		period = max(steerPeriod, time.Duration(len(st.m.View().Servers))*steerPerServer)
		if more && err == nil {
			period = steerGap
		}
	}
	if !errors.Is(context.Cause(ctx), ErrDeposed) {
		st.unsteer()
	}
}

func (st steerer) pass(ctx context.Context) (more bool, err error) {
	view, nodes, now := st.m.View(), st.m.cfg.Cache.Nodes(), time.Now()
	chosen := view.ChooseSteering(nodes, now)
	var changed bool
	st.m.read(func(s *state) { changed = !maps.Equal(chosen, s.steering) })
	if changed {
		st.m.update(func(s *state) { s.steering = chosen })
	}
	if st.m.cfg.DryRun {
		return false, nil
	}
	changes := view.PlanSteering(nodes, chosen, now)
	return len(changes) > maxSteered, st.apply(ctx, changes[:min(len(changes), maxSteered)], 1)
}

// unsteer takes the taints off at a stop, which may be an uninstall. The next leader puts them back.
func (st steerer) unsteer() {
	ctx, cancel := context.WithTimeout(st.m.inFlightCtx, unsteerTime)
	defer cancel()
	if err := st.apply(ctx, st.m.View().PlanSteering(st.m.cfg.Cache.Nodes(), nil, time.Now()), maxKubeCalls); err != nil {
		klog.FromContext(ctx).Error(err, "Some nodes keep their steering taints")
	}
}

func (st steerer) apply(ctx context.Context, changes []capacity.SteeringChange, atOnce int) error {
	return firstError(parallel.Each(changes, atOnce, func(change capacity.SteeringChange) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		ctx, cancel := context.WithTimeout(ctx, kubeTimeout)
		defer cancel()
		return st.m.nodeOps.Edit(ctx, change.Node, nodeops.Steer(change.Taints, st.m.cfg.Cluster))
	}))
}
