package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/parallel"
)

const (
	// reconcileGap lets a burst of node events share one round.
	reconcileGap = 200 * time.Millisecond
	// watchPeriod keeps the clocks of silent, cordoned and young servers running when listings are slow.
	watchPeriod = time.Minute
	// maxKubeCalls is how many calls to the API server a round makes at a time.
	maxKubeCalls = 16
	// maxSteps bounds the changes to one server in a round. The longest chain has six.
	maxSteps = 7
)

// reconciler moves every order and server on, and makes the calls that follow from that.
type reconciler struct {
	m *Manager
	// markLoaded tells the core that it may start, once the first round has been decided.
	markLoaded func()
}

// roundPlan is what a round has decided to do.
type roundPlan struct {
	tasks   []task
	marks   []*inventory.Server
	reboots []*inventory.Server
	deletes []int
}

func (r reconciler) run(ctx context.Context) {
	faults := faultLog{failed: "Some changes to the cluster failed, and will be retried", recovered: "Changes to the cluster succeed again"}
	for r.m.reconcileSoon.wait(ctx, r.period()) {
		faults.note(ctx, r.round(ctx))
		trigger(nil).wait(ctx, reconcileGap)
	}
}

// period is long when nothing is in flight, since each listing and each node event brings a round anyway.
func (r reconciler) period() time.Duration {
	period := inventory.StaleAfter
	r.m.read(func(s *state) {
		if s.blind || s.record.Unsaved || s.record.InFlight() || len(s.record.Revoke) > 0 {
			period = busyPeriod
		} else if len(s.record.Silences)+len(s.record.Cordons)+len(s.record.Young) > 0 {
			period = watchPeriod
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
	r.m.read(func(s *state) { s.events.reportStanding(view, s.inventory, s.stock.At) })

	r.m.charge(view, chargePeriod)
	r.markLoaded()
	for _, server := range plan.reboots {
		r.m.work.Go(func() { r.m.reboot(ctx, server) })
	}

	if len(plan.marks) > 0 {
		r.m.work.Go(func() { marker{r.m}.markAll(ctx, plan.marks) })
	}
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
	s.watch(now)
	s.prune(now)
	s.pinVolumes()
	for name, p := range s.pools {
		if p.Broken == "" {
			s.record.NoteTemplate(name, p.Template)
		}
	}
	plan, env := &roundPlan{}, s.env(now)
	holds, toLearnFrom := map[int]ledger.Hold{}, samples{}
	for m := range s.machines {
		m = r.advance(s, m, env, plan)
		if m.Server == nil {
			continue
		}
		if hold := lifecycle.HoldOf(m, env); hold.Reason != "" {
			holds[m.Server.ID] = hold
		}
		s.noteLastHour(m, now)
		toLearnFrom.add(s, m, now)
	}
	s.requestsKnown = s.requestsKnown || !env.ObjectsUnread
	s.record.SetHolds(holds)
	s.learn(toLearnFrom, now)
	for token := range s.record.Revoke {
		plan.tasks = append(plan.tasks, r.revokeToken(token))
	}
	return plan
}

// advance steps one machine until it needs no more changes, and plans the calls of that last step.
// It returns the machine as it then is.
func (r reconciler) advance(s *state, m lifecycle.Machine, env lifecycle.Env, plan *roundPlan) lifecycle.Machine {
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
			r.plan(s, m, calls, env, plan)
		}
		if !changed || m.Server == nil {
			break
		}
		m = s.machineOf(m.Server)
	}
	return m
}

// plan turns calls into tasks.
func (r reconciler) plan(s *state, m lifecycle.Machine, calls []lifecycle.Call, env lifecycle.Env, plan *roundPlan) {
	ops, node := r.m.nodeOps, m.Node
	edit := func(edit nodeops.Edit) task {
		return func(ctx context.Context) error { return ops.Edit(ctx, node, edit) }
	}
	if s.cfg.DryRun {
		calls = s.withoutCherry(m, calls)
	}
	for _, call := range calls {
		switch call {
		case lifecycle.AddMetadata:
			plan.tasks = append(plan.tasks, r.addMetadata(m))
		case lifecycle.SetProviderID:
			plan.tasks = append(plan.tasks, edit(nodeops.SetProviderID(m.Server.ProviderID)))
		case lifecycle.LiftGate:
			plan.tasks = append(plan.tasks, r.liftGate(m, s.steering[m.PoolName]))
		case lifecycle.MarkJoin:
			m.Server.Mark.InFlight = true
			plan.marks = append(plan.marks, m.Server)
		case lifecycle.Cordon:
			plan.tasks = append(plan.tasks, edit(nodeops.Cordon))
		case lifecycle.Uncordon:
			plan.tasks = append(plan.tasks, edit(nodeops.Uncordon))
		case lifecycle.CancelRelease:
			plan.tasks = append(plan.tasks, r.cancelRelease(m, env))
		case lifecycle.Drain:
			pods := podsOf(node, env.Usage(m))
			plan.tasks = append(plan.tasks, func(ctx context.Context) error { return ops.Drain(ctx, node, pods) })
		case lifecycle.DeleteNode:
			plan.tasks = append(plan.tasks, func(ctx context.Context) error { return ops.Delete(ctx, node) })
		case lifecycle.Reboot:
			s.planReboot(m, env.Now, plan)
		case lifecycle.DeleteServer:
			m.Server.Delete.InFlight = true
			plan.deletes = append(plan.deletes, m.Server.ID)
		}
	}
}
