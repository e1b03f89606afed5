package rollout

import (
	"cmp"
	"time"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
)

const (
	// blockedDrainTimeout is how long a drain that is due may be held up before its successor is no longer kept for it.
	blockedDrainTimeout = 30 * time.Minute
	// After an attempt that wasted a server, the next purchase waits for firstSetback, doubling up to longestSetback.
	firstSetback   = time.Hour
	longestSetback = 24 * time.Hour
	// lostRetry follows an order that came to nothing. The offering's own rests and failures bound those.
	lostRetry = 10 * time.Second

	provisioningMessage = "its new server is on its way"
)

type successorState int

const (
	none successorState = iota
	lost
	cordoned
	arriving
	ready
)

// stateOfSuccessors is that of the least advanced one.
func stateOfSuccessors(s *capacity.Server) successorState {
	switch {
	case len(s.Replacement.Successors) == 0:
		return none
	case len(s.Successors) < len(s.Replacement.Successors):
		return lost
	}
	state := ready
	for _, successor := range s.Successors {
		switch {
		case successor.Group == nil:
			return lost
		case successor.Node != nil && successor.Node.Spec.Unschedulable:
			return cordoned
		case successor.State != lifecycle.Running || successor.Settling:
			state = arriving
		}
	}
	return state
}

// advance decides about a server whose replacement is under way, and that is not being drained.
func advance(s *capacity.Server, env Env) Step {
	r := s.Replacement
	switch state := stateOfSuccessors(s); {
	case r.Failure != "":
		return setBack(r, r.Failure, env.Now)
	case state == cordoned:
		return setBack(r, "its new server was cordoned", env.Now)
	case state == lost:
		return park(r, "its new server did not last, or was never made", env.Now, lostRetry)
	case state == none:
		// Its drain has failed or was cut short, and no server is waiting for it.
		return park(r, "its drain did not finish", env.Now, 0)
	case state == arriving:
		return step(Reserve, r, v1alpha1.StageProvisioning, provisioningMessage)
	case s.Drainable && s.Replace != v1alpha1.ReasonRequested && r.LeaveBy.Sub(env.Now) > env.Cluster.Window(s).Opens:
		return step(Reserve, r, v1alpha1.StageProvisioning, "its new server is Ready, and it is drained before its paid hour ends at "+lifecycle.Clock(r.LeaveBy))
	}
	if env.DrainsFull {
		return step(Reserve, r, v1alpha1.StageWaiting, otherDrainsMessage)
	}
	r.DueAt = cmp.Or(r.DueAt, env.Now)
	return drainWhenFree(s, env, r)
}

// drainWhenFree decides about a server whose successors are Ready, and whose time has come.
func drainWhenFree(s *capacity.Server, env Env, r ledger.Replacement) Step {
	held := obstacle(s, env)
	if held.Stage == "" && env.Draining >= env.Pool.Rollout.Budget {
		held = capacity.Progress{Stage: v1alpha1.StageWaiting, Message: "the pool's budget allows no drain now"}
	}
	if held.Stage == "" {
		switch fit := env.Cluster.Fit(s); {
		case env.spare() > 0 && (fit == FitsNow || mustMakeRoom(s, env)):
			return step(Drain, r, v1alpha1.StageDraining, drainingMessage)
		case fit == FitsSoon || (fit == FitsNow && env.Pool.Arriving > 0):
			held = capacity.Progress{Stage: v1alpha1.StageProvisioning, Message: "it waits for another server that is on its way"}
		case env.Cluster.FitsSuccessors(s):
			// That server was not wasted, so another may be bought at once.
			return park(r, "its new server was needed for other pods, or for the pool's minimum", env.Now, 0)
		default:
			return setBack(r, "its pods do not fit its new server", env.Now)
		}
	}
	if env.Now.Sub(r.DueAt) > blockedDrainTimeout {
		return setBack(r, held.Message, env.Now)
	}
	return Step{Action: Reserve, Replacement: r, Progress: held}
}

// setBack calls off an attempt that has wasted a server.
func setBack(r ledger.Replacement, reason string, now time.Time) Step {
	delay := min(longestSetback, firstSetback<<min(r.Setbacks, 5))
	r.Setbacks++
	return park(r, reason, now, delay)
}

// park calls an attempt off. Its successors are from then on servers like any other, and go if they are not needed.
func park(r ledger.Replacement, reason string, now time.Time, delay time.Duration) Step {
	r.Parked = true
	r.Failure = reason
	r.DueAt = now
	if delay == 0 {
		return step(Wait, r, v1alpha1.StageWaiting, reason)
	}
	r.RetryAt = now.Add(delay)
	return step(Wait, r, v1alpha1.StageBlocked, retryMessage(r))
}
