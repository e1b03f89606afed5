package cherryservers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	scaledownstatus "sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/status"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/rollout"
)

// A loop considers beginning with about loopCandidates servers, shared among the pools. The rest have their turn in later loops.
const (
	loopCandidates                   = 500
	fewestCandidates, mostCandidates = 10, 100
)

// replacer carries out what package rollout decides. Only the loop calls it.
type replacer struct {
	status.ScaleDownStatusProcessor
	provider *Provider
	buyer    *buyer
	rules    *DrainRules

	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	drains  drainLog

	// These are this loop's. drainsLeft is how many more drains the core's flags allow.
	view         *capacity.View
	drainsLeft   int
	podsInFlight bool
	placement    *placement
	underWay     []*capacity.Server
	purchases    []plannedPurchase
	// progress and refusals are by server. They hold only servers that are due.
	progress map[int]capacity.Progress
	refusals map[int]refusal
	// loops tells whose turn it is in a large pool.
	loops int
}

// prepare runs before the core places waiting pods. It takes the nodes whose drain it has begun out of the snapshot,
// so that no server is bought for a pod that waits only for such a Node to be deleted.
func (r *replacer) prepare(ctx context.Context, ca *cacontext.AutoscalingContext, podsWait bool) {
	// In this order, a drain that ends meanwhile shows as under way, as failed, or as a server that is leaving.
	deletions := ca.ScaleDownActuator.CheckStatus()
	results, _ := ca.ScaleDownActuator.DeletionResults()
	r.drains.note(results, time.Now())
	if view := r.provider.fleet.View(); view != r.view {
		r.view = view
		r.forgetAllBut(view)
	}
	r.underWay = nil
	r.purchases = nil
	r.placement = nil
	r.loops++
	if len(r.progress)+len(r.drains.begun) == 0 {
		return
	}
	empty, drained := deletions.DeletionsInProgress()
	r.podsInFlight = len(drained) > 0
	r.drainsLeft = min(ca.MaxDrainParallelism-len(drained), ca.MaxScaleDownParallelism-len(drained)-len(empty))
	r.placement = newPlacement(ctx, ca, r, nodesBeingDeleted(deletions), podsWait)
	for name := range r.drains.begun {
		r.follow(ctx, ca, name)
	}
}

// follow takes a node out of the snapshot for as long as its drain lasts.
func (r *replacer) follow(ctx context.Context, ca *cacontext.AutoscalingContext, name string) {
	info, err := ca.ClusterSnapshot.GetNodeInfo(name)
	if err != nil {
		delete(r.drains.begun, name)
		return
	}
	switch s := r.view.ServerOf(info.Node()); {
	case s == nil || s.Node == nil:
		// It was deleted after the core had listed it.
		_ = ca.ClusterSnapshot.RemoveNodeInfo(ctx, name) // If it stays, the loop is no worse off than the core's own.
		delete(r.drains.begun, name)
	case r.placement.IsDraining(s) || s.Phase.Leaving():
		r.holdRoomFor(s)
	default:
		delete(r.drains.begun, name)
	}
}

// plan advances every replacement that is under way, and begins those that are due.
func (r *replacer) plan(ctx context.Context, ca *cacontext.AutoscalingContext) {
	if len(r.progress) == 0 {
		return
	}
	view := r.view
	envs := make([]*rollout.Env, len(view.Pools))
	var rolling int
	// What is under way in any pool has the first claim on room.
	for i, p := range view.Pools {
		if len(p.Rollout.Due) == 0 {
			continue
		}
		rolling++
		envs[i] = r.envOf(p, view)
		for _, s := range p.Rollout.Due {
			if s.Replacement.Active() {
				r.underWay = append(r.underWay, s)
				r.step(ctx, ca, s, envs[i])
			}
		}
	}
	share := min(max(loopCandidates/rolling, fewestCandidates), mostCandidates)
	for i, p := range view.Pools {
		for _, s := range r.inTurn(p, share) {
			r.step(ctx, ca, s, envs[i])
		}
	}
}

func (r *replacer) forgetAllBut(view *capacity.View) {
	progress, refusals, byNode := map[int]capacity.Progress{}, map[int]refusal{}, map[string]*capacity.Server{}
	for _, p := range view.Pools {
		for _, s := range p.Rollout.Due {
			progress[s.ID] = r.progress[s.ID]
			if s.Node != nil {
				byNode[s.Node.Name] = s
			}
			if last, refused := r.refusals[s.ID]; refused && last.config == p.Config {
				refusals[s.ID] = last
			}
		}
	}
	r.progress = progress
	r.refusals = refusals
	r.drains.forget(byNode, time.Now())
}

func (r *replacer) envOf(p *capacity.Pool, view *capacity.View) *rollout.Env {
	env := &rollout.Env{Now: r.placement.now, Pool: p, Cluster: r.placement, InProgress: p.Rollout.InProgress, PodsInFlight: r.podsInFlight}
	switch {
	case !r.placement.ca.ScaleDownEnabled:
		env.Halt = "--scale-down-enabled is off"
	case view.Unreachable:
		env.Halt = "the Cherry API is not answering"
	}
	for _, s := range p.Servers {
		switch {
		case s.Group == nil || !r.placement.IsDraining(s):
		case s.Replacement.Active():
			env.Draining++
		default:
			env.Unneeded++
		}
	}
	return env
}

// inTurn returns the servers whose replacement may begin in this loop. The most urgent are always among them.
func (r *replacer) inTurn(p *capacity.Pool, most int) []*capacity.Server {
	waiting := slices.DeleteFunc(slices.Clone(p.Rollout.Due), func(s *capacity.Server) bool {
		return s.Replacement.Active() || r.placement.now.Sub(r.refusals[s.ID].at) < refusalGap || r.provider.dryRun.hasReplaced(s)
	})
	// A server that the core would not buy for must not use up the budget's turn each time.
	slices.SortStableFunc(waiting, func(a, b *capacity.Server) int { return r.lastTurn(a).Compare(r.lastTurn(b)) })
	if len(waiting) <= most {
		return waiting
	}
	urgent := most / 5
	rest := waiting[urgent:]
	from := r.loops * (most - urgent) % len(rest)
	return slices.Concat(waiting[:urgent], slices.Concat(rest[from:], rest[:from])[:most-urgent])
}

// lastTurn is when a server was last refused. One that a person has named keeps its place while its refusals cost no turn.
func (r *replacer) lastTurn(s *capacity.Server) time.Time {
	if last := r.refusals[s.ID]; !s.Request.Named || last.tookTurn {
		return last.at
	}
	return time.Time{}
}

// restorePlaces puts a pool's named servers first again, once the turn that they gave up has been used.
func (r *replacer) restorePlaces(p *capacity.Pool) {
	for _, s := range p.Rollout.Due {
		if last := r.refusals[s.ID]; last.tookTurn {
			last.tookTurn = false
			r.refusals[s.ID] = last
		}
	}
}

func (r *replacer) step(ctx context.Context, ca *cacontext.AutoscalingContext, s *capacity.Server, env *rollout.Env) {
	env.DrainsFull = r.drainsLeft <= 0
	step := rollout.Next(s, *env)
	// A purchase that is sure to fail takes no place in the budget.
	if step.Action == rollout.Buy {
		if groups, held := rollout.Choices(s); len(groups) == 0 {
			r.refuse(s, held, false)
			return
		}
	}
	r.progress[s.ID] = cmp.Or(step.Progress, r.refusals[s.ID].Progress, rollout.AwaitingHour)
	if step.Replacement.Active() && !s.Replacement.Active() {
		env.InProgress++
	}
	switch step.Action {
	case rollout.Buy:
		r.progress[s.ID] = cmp.Or(r.refusals[s.ID].Progress, rollout.AwaitingTurn)
		r.purchases = append(r.purchases, plannedPurchase{s, step})
	case rollout.Drain:
		env.Draining++
		r.drainsLeft--
		r.restorePlaces(env.Pool)
		r.drain(ctx, ca, s, step.Replacement)
		r.holdRoomFor(s)
	case rollout.Reserve:
		r.record(ctx, s, step.Replacement)
		r.placement.claim(s)
	case rollout.Wait:
		r.record(ctx, s, step.Replacement)
	}
}

func (r *replacer) record(ctx context.Context, s *capacity.Server, next ledger.Replacement) {
	if !reflect.DeepEqual(next, s.Replacement) {
		_ = r.provider.fleet.SetReplacement(ctx, s, next) // The next loop decides again.
	}
}

// drain hands a server to the core, once the record has shown that this process still leads.
func (r *replacer) drain(ctx context.Context, ca *cacontext.AutoscalingContext, s *capacity.Server, next ledger.Replacement) {
	if r.provider.dryRun.replaces(s, "its pods fit on other nodes") {
		return
	}
	err := r.provider.fleet.SetReplacement(ctx, s, next)
	if err == nil {
		err = startDrain(ctx, ca, s.Node)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot begin the drain of a server that is being replaced", "server", s.ID)
		r.drains.fail(s.Node.Name, "its drain could not begin: "+err.Error(), time.Now())
		return
	}
	r.drains.begun[s.Node.Name] = true
	ca.RemainingPdbTracker.RemovePods(r.placement.podsOf(s))
}

func startDrain(ctx context.Context, ca *cacontext.AutoscalingContext, node *corev1.Node) error {
	result, _, err := ca.ScaleDownActuator.StartDeletion(ctx, nil, []*corev1.Node{node})
	switch {
	case err != nil:
		return err
	case result == scaledownstatus.ScaleDownNoNodeDeleted:
		return errors.New("the core is draining as many nodes as its flags allow")
	}
	return nil
}

// holdRoomFor keeps the room that a draining server's pods need. If it cannot tell which that is, no other drain begins in this loop.
func (r *replacer) holdRoomFor(s *capacity.Server) {
	if !r.placement.evacuate(s) {
		r.drainsLeft = 0
	}
}

// Process notes the drains that have failed during the loop, since the core then forgets them.
func (r *replacer) Process(ctx context.Context, ca *cacontext.AutoscalingContext, result *scaledownstatus.ScaleDownStatus) {
	r.drains.note(result.NodeDeleteResults, time.Now())
	r.ScaleDownStatusProcessor.Process(ctx, ca, result)
}

// hasClaimed reports a node that this loop keeps for the pods of a server that is being replaced.
func (r *replacer) hasClaimed(node string) bool {
	return r.placement != nil && r.placement.rooms().claimed[node] != 0
}

// publish tells the fleet what this loop has found.
func (r *replacer) publish() {
	r.provider.fleet.SetProgress(maps.Clone(r.progress))
}
