package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/parallel"
)

const (
	// reconcileGap lets a burst of node events share one round.
	reconcileGap = 200 * time.Millisecond
	// maxKubeCalls is how many calls to the API server a round makes at a time.
	maxKubeCalls = 16
	// maxSteps bounds the changes to one server in a round. The longest chain has four.
	maxSteps = 5
)

// reconciler moves every order and server on, and makes the calls that follow from that.
type reconciler struct {
	m *Manager
}

// task is a call that a round makes once it has let go of the lock.
type task func(context.Context) error

// roundPlan is what a round has decided to do.
type roundPlan struct {
	tasks   []task
	deletes []int
}

func (r reconciler) run(ctx context.Context) {
	for r.m.reconcileSoon.wait(ctx, r.period()) {
		if err := r.round(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Some changes to the cluster failed, and will be retried")
		}
		trigger(nil).wait(ctx, reconcileGap)
	}
}

// period is long when nothing is in flight, since each listing and each node event brings a round anyway.
func (r reconciler) period() time.Duration {
	period := inventory.StaleAfter
	r.m.read(func(s *state) {
		if s.record.Unsaved || s.record.InFlight() || len(s.record.Revoke) > 0 {
			period = busyPeriod
		}
	})
	return period
}

func (r reconciler) round(ctx context.Context) error {
	var plan *roundPlan
	r.m.update(func(s *state) {
		if !s.inventory.ListedAt.IsZero() {
			plan = r.decide(s, time.Now())
		}
	})
	if plan == nil {
		return nil
	}
	view := r.m.View()
	r.m.read(func(s *state) { s.events.reportStanding(view, s.inventory) })

	if len(plan.deletes) > 0 {
		r.m.work.Go(func() { deleter{r.m}.resume(ctx, plan.deletes) })
	}
	errs := parallel.Each(plan.tasks, maxKubeCalls, func(do task) error {
		ctx, cancel := context.WithTimeout(ctx, kubeTimeout)
		defer cancel()
		return do(ctx)
	})
	return errors.Join(firstError(errs), r.m.journal.saveChanges(ctx))
}

// firstError keeps the log short, since many calls tend to fail for one cause.
func firstError(errs []error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}

// decide makes every change that is due, and plans the calls.
func (r reconciler) decide(s *state, now time.Time) *roundPlan {
	s.observe(now)
	s.record.SetPools(s.pools.names())
	s.deleteRetries.GC()
	plan, env := &roundPlan{}, s.env(now)
	for m := range s.machines {
		r.advance(s, m, env, plan)
	}
	for token := range s.record.Revoke {
		plan.tasks = append(plan.tasks, r.revokeToken(token))
	}
	return plan
}

// advance steps one machine until it needs no more changes, and plans the calls of that last step.
func (r reconciler) advance(s *state, m lifecycle.Machine, env lifecycle.Env, plan *roundPlan) {
	for range maxSteps {
		var calls []lifecycle.Call
		changed := false
		for _, action := range lifecycle.Step(m, env) {
			switch action := action.(type) {
			case lifecycle.Change:
				s.apply(m, action, env.Now)
				changed = true
			case lifecycle.Call:
				calls = append(calls, action)
			}
		}
		if !changed {
			r.plan(s, m, calls, plan)
			return
		}
		if m.Server == nil {
			return
		}
		m = s.machineOf(m.Server)
	}
}

// plan turns calls into tasks. A task runs without the lock, so it takes what it needs of the machine now.
func (r reconciler) plan(s *state, m lifecycle.Machine, calls []lifecycle.Call, plan *roundPlan) {
	ops, node := r.m.nodeOps, m.Node
	edit := func(edit nodeops.Edit) task {
		return func(ctx context.Context) error { return ops.Edit(ctx, node, edit) }
	}
	for _, call := range calls {
		switch call {
		case lifecycle.AddMetadata:
			plan.tasks = append(plan.tasks, edit(missingMetadata(m)))
		case lifecycle.Cordon:
			plan.tasks = append(plan.tasks, edit(nodeops.Cordon))
		case lifecycle.Uncordon:
			plan.tasks = append(plan.tasks, edit(nodeops.Uncordon))
		case lifecycle.CancelRelease:
			plan.tasks = append(plan.tasks, r.cancelRelease(m))
		case lifecycle.Drain:
			pods := s.usage(m).Pods
			plan.tasks = append(plan.tasks, func(ctx context.Context) error { return ops.Drain(ctx, node, pods) })
		case lifecycle.DeleteNode:
			plan.tasks = append(plan.tasks, func(ctx context.Context) error { return ops.Delete(ctx, node) })
		case lifecycle.DeleteServer:
			m.Server.Delete.InFlight = true
			plan.deletes = append(plan.deletes, m.Server.ID)
		}
	}
}

// cancelRelease calls off the delete of a server that has come into use.
// The cordon goes first, so that a crash between the two cannot leave it on a server that is no longer ours.
func (r reconciler) cancelRelease(m lifecycle.Machine) task {
	server, node := m.Server, m.Node
	server.Delete.RetryAt = time.Now().Add(kubeTimeout) // No delete may start while the cordon comes off.
	return func(ctx context.Context) error {
		if node != nil {
			if err := r.m.nodeOps.Edit(ctx, node, nodeops.Uncordon); err != nil {
				return err
			}
		}
		r.m.update(func(s *state) {
			s.events.emit(aboutServer(server).normal(EventDeleteCanceled, "Server "+server.String()+" stays: it has come into use"))
			s.record.CancelRelease(server.ID)
			s.deleteRetries.Reset(server.ProviderID)
			server.Delete = inventory.Delete{}
		})
		return nil
	}
}

func (r reconciler) revokeToken(id string) task {
	return func(ctx context.Context) error {
		if err := r.m.joiner.Revoke(ctx, id); err != nil {
			return err
		}
		r.m.read(func(s *state) {
			delete(s.record.Revoke, id)
			s.record.Touch()
		})
		return nil
	}
}
