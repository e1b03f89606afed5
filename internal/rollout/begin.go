package rollout

import (
	"fmt"
	"slices"
	"time"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
)

// orderWindow is how long in each hour a server's successor may be ordered.
const orderWindow = 5 * time.Minute

// AwaitingHour is the progress of a server that nothing holds up, and whose time has not come.
var AwaitingHour = capacity.Progress{Stage: v1alpha1.StageWaiting, Message: "it waits for the right time in its paid hour"}

// AwaitingTurn is the progress of a server whose successor is about to be ordered.
var AwaitingTurn = capacity.Progress{Stage: v1alpha1.StageWaiting, Message: "its new server is about to be ordered"}

// begin decides about a server whose replacement has not begun, or was called off.
func begin(s *capacity.Server, env Env) Step {
	if held := obstacle(s, env); held.Stage != "" {
		return Step{Replacement: s.Replacement, Progress: held}
	}
	if held := poolObstacle(s, env); held.Stage != "" {
		return Step{Replacement: s.Replacement, Progress: held}
	}
	attempt := ledger.Replacement{Reason: s.Replace, Config: env.Pool.Config, Successors: s.Replacement.Successors}
	// An edit of the pool or a new request may have mended what went wrong.
	if last := s.Replacement; last.Config == attempt.Config && !s.Request.Since.After(last.DueAt) {
		attempt.Setbacks = last.Setbacks
		attempt.RetryAt = last.RetryAt
	}
	// After an edit, the pool may be over its maximum only because that was lowered.
	if s.Replacement.Config == attempt.Config && !env.DrainsFull && mustMakeRoom(s, env) {
		return step(Drain, attempt, v1alpha1.StageDraining, drainingMessage)
	}
	attempt.Successors = nil
	return beginInTime(s, env, attempt)
}

// beginInTime drains a server whose pods fit elsewhere, or else buys its successor, each at its time in the paid hour.
func beginInTime(s *capacity.Server, env Env, attempt ledger.Replacement) Step {
	when := timingOf(s, env)
	if !when.drain && !when.order {
		return Step{Replacement: s.Replacement}
	}
	switch fit := fitWithoutPurchase(s, env); {
	case fit == FitsNow && when.drain && !env.PodsInFlight && !env.DrainsFull:
		return step(Drain, attempt, v1alpha1.StageDraining, drainingMessage)
	case fit == FitsSoon:
		return step(Wait, s.Replacement, v1alpha1.StageWaiting, "its pods will fit a server that is on its way")
	case fit == FitsNow && when.drain:
		return step(Wait, s.Replacement, v1alpha1.StageWaiting, otherDrainsMessage)
	case fit == FitsNow:
		return Step{Replacement: s.Replacement, Progress: AwaitingHour}
	case !when.order:
		return Step{Replacement: s.Replacement}
	}
	attempt.LeaveBy = when.leaveBy
	return buy(s, env, attempt)
}

// poolObstacle says why the pool cannot begin another replacement.
func poolObstacle(s *capacity.Server, env Env) capacity.Progress {
	rollout := env.Pool.Rollout
	switch {
	case !rollout.Stop.At.IsZero() && !s.Request.Since.After(rollout.Stop.At):
		return capacity.Progress{Stage: v1alpha1.StageBlocked, Message: rollout.StopMessage()}
	case env.InProgress >= rollout.Budget:
		return capacity.Progress{Stage: v1alpha1.StageWaiting, Message: "it waits for room in the pool's budget"}
	case !rollout.Proven && env.InProgress > 0:
		return capacity.Progress{Stage: v1alpha1.StageWaiting, Message: "it waits for the first new server to join"}
	}
	return capacity.Progress{}
}

// fitWithoutPurchase counts on no room that the pool's minimum, or its share in the server's region, needs.
func fitWithoutPurchase(s *capacity.Server, env Env) Fit {
	going := env.InProgress + env.Unneeded
	if env.Pool.Members-going <= env.Pool.Minimum || (env.Pool.SpreadRegions && len(s.Group.Members) <= s.Group.Min) {
		return FitsNowhere
	}
	switch {
	case env.Pool.Ready-going > env.Pool.Minimum:
		return env.Cluster.Fit(s)
	case env.Pool.Arriving > 0:
		return min(env.Cluster.Fit(s), FitsSoon)
	}
	return FitsNowhere
}

func buy(s *capacity.Server, env Env, attempt ledger.Replacement) Step {
	switch {
	case env.Now.Before(attempt.RetryAt):
		return step(Wait, s.Replacement, v1alpha1.StageBlocked, retryMessage(s.Replacement))
	case env.Pool.BudgetAt(env.Now.Add(env.Pool.Lead)) == 0:
		return step(Wait, s.Replacement, v1alpha1.StageWaiting, "the pool's budget would allow no drain once a new server had joined")
	}
	return step(Buy, attempt, v1alpha1.StageProvisioning, provisioningMessage)
}

func retryMessage(r ledger.Replacement) string {
	return fmt.Sprintf("the last attempt was called off (%s), and no other server is bought for it before %s", r.Failure, lifecycle.Clock(r.RetryAt))
}

// timing says what may begin now, so that a server leaves near the end of a paid hour.
type timing struct {
	order, drain bool
	// leaveBy is the end of the hour in which it would leave after an order now.
	leaveBy time.Time
}

func timingOf(s *capacity.Server, env Env) timing {
	paidUntil := s.PaidUntil(env.Now)
	// If the budget closes before the next paid hour's turn, that turn might never come.
	lastChance := env.Pool.BudgetAt(env.Now.Add(time.Hour+env.Pool.Lead)) == 0
	if s.Replace == v1alpha1.ReasonRequested || !env.Pool.Hold || paidUntil.IsZero() || lastChance {
		return timing{order: true, drain: true}
	}
	window := env.Cluster.Window(s)
	gone := env.Now.Add(env.Pool.Lead + window.Closes)
	leaveBy := s.PaidUntil(gone)
	return timing{order: leaveBy.Sub(gone) <= orderWindow, drain: window.Contains(paidUntil.Sub(env.Now)), leaveBy: leaveBy}
}

// NoPurchase begins the message of a server for which no successor can be bought.
const NoPurchase = "no new server can be bought for it: "

// Choices returns the groups that a server's successor may come from. If there are none, it says why.
func Choices(s *capacity.Server) ([]*capacity.Group, capacity.Progress) {
	p := s.Group.Pool
	groups := p.Groups
	if s.Replace == v1alpha1.ReasonFallback {
		groups = s.Group.Better
	}
	if len(groups) == 0 {
		return nil, AwaitingHour
	}
	open := slices.DeleteFunc(slices.Clone(groups), func(g *capacity.Group) bool { return g.SurgeRoom == 0 })
	if len(open) == 0 {
		return nil, capacity.Progress{Stage: v1alpha1.StageBlocked, Message: NoPurchase + groups[0].SurgeLimit.Message}
	}
	// A pool that spreads keeps the server's region, if it can.
	near := slices.DeleteFunc(slices.Clone(open), func(g *capacity.Group) bool { return g.Region != s.Region })
	if p.SpreadRegions && len(near) > 0 {
		return near, capacity.Progress{}
	}
	return open, capacity.Progress{}
}
