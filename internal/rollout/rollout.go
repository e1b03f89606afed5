// Package rollout decides the next step in the replacement of a server. Every function is pure.
//
// The new server comes first. The old one is drained only once its pods fit on nodes that are Ready.
package rollout

import (
	"time"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
)

// Action is what to do about a server in this loop.
type Action int

// The actions.
const (
	// Wait does nothing.
	Wait Action = iota
	// Reserve keeps the server's successors for its pods.
	Reserve
	// Buy orders a server that can take all of its pods.
	Buy
	// Drain hands the server to the core, which evicts its pods and has it deleted.
	Drain
)

// Step is an action with what to record and to show.
type Step struct {
	Action Action
	// Replacement is what the record must hold before the action. For Buy, the orders are added to it.
	Replacement ledger.Replacement
	// Progress is empty if there is nothing new to say.
	Progress capacity.Progress
}

// Fit says where a server's pods could go.
type Fit int

// The fits.
const (
	FitsNowhere Fit = iota
	// FitsSoon needs a server that is on its way.
	FitsSoon
	FitsNow
)

// Cluster answers the questions that need the core's simulation of the scheduler. They are dear, so each is asked late.
type Cluster interface {
	// Blocker says what stops the server's drain, or is empty.
	Blocker(*capacity.Server) string
	Fit(*capacity.Server) Fit
	// FitsSuccessors reports whether its pods would fit its successors, if those had no other pods.
	FitsSuccessors(*capacity.Server) bool
	// Window is the part of a paid hour in which its drain may begin.
	Window(*capacity.Server) lifecycle.Window
	IsDraining(*capacity.Server) bool
}

// Env is what a decision needs to know beyond the server itself. The counts include what this loop has begun.
type Env struct {
	Now     time.Time
	Pool    *capacity.Pool
	Cluster Cluster
	// Halt says why nothing may be drained, or is empty.
	Halt string
	// InProgress counts the pool's replacements, and Draining those of them that are being drained.
	InProgress, Draining int
	// Unneeded counts the pool's nodes that are being removed by an ordinary scale-down.
	Unneeded int
	// DrainsFull is true while the core drains as many nodes as its flags allow.
	DrainsFull bool
	// PodsInFlight is true if an earlier drain has evicted pods that may not have been made again yet.
	PodsInFlight bool
}

// Next decides about a server that is due to be replaced.
func Next(s *capacity.Server, env Env) Step {
	switch {
	case s.Phase.Leaving():
		return Step{Replacement: s.Replacement}
	case s.Replace == "" && s.Replacement.Parked && s.Replacement.Reason == v1alpha1.ReasonFallback && env.Now.Before(s.Replacement.RetryAt.Add(longestSetback)):
		// Stock comes and goes, and must not end the wait after a wasted server.
		return Step{Replacement: s.Replacement}
	case s.Replace == "":
		return Step{}
	case env.Cluster.IsDraining(s):
		return step(Wait, s.Replacement, v1alpha1.StageDraining, drainingMessage)
	case s.Replacement.Active():
		return advance(s, env)
	}
	return begin(s, env)
}

const (
	drainingMessage    = "its pods are being moved"
	otherDrainsMessage = "it waits for the drains of other nodes to end"
)

func step(action Action, r ledger.Replacement, stage v1alpha1.ReplacementStage, message string) Step {
	return Step{Action: action, Replacement: r, Progress: capacity.Progress{Stage: stage, Message: message}}
}

// obstacle says why a server cannot be drained now, whatever the room for its pods.
func obstacle(s *capacity.Server, env Env) capacity.Progress {
	blocked := func(message string) capacity.Progress {
		return capacity.Progress{Stage: v1alpha1.StageBlocked, Message: message}
	}
	switch {
	case s.Exemption.Stage != "":
		return s.Exemption
	case env.Pool.Paused:
		return blocked("its pool is paused")
	case env.Halt != "":
		return blocked(env.Halt)
	case s.DrainHold.Reason != "":
		return blocked(s.DrainHold.Detail)
	case s.Replaces != nil:
		return capacity.Progress{Stage: v1alpha1.StageWaiting, Message: "it first takes the pods of the server that it replaces"}
	case !s.Drainable:
		return capacity.Progress{Stage: v1alpha1.StageWaiting, Message: "its node is not ready to be drained"}
	}
	if blocker := env.Cluster.Blocker(s); blocker != "" {
		return blocked(blocker)
	}
	return capacity.Progress{}
}

// spare is how many Ready nodes the pool has above its minimum, once those that are going have gone.
func (e Env) spare() int {
	return e.Pool.Ready - e.Draining - e.Unneeded - e.Pool.Minimum
}

// mustMakeRoom reports a pool that a successor has taken over its maximum, and whose waiting pods have filled that successor.
// It may not grow, so the old server goes, and its pods compete with those.
func mustMakeRoom(s *capacity.Server, env Env) bool {
	over := env.Pool.Ready - env.Draining - env.Unneeded - int(env.Pool.MaxSize)
	if over <= 0 || stateOfSuccessors(s) != ready {
		return false
	}
	for _, other := range env.Pool.Rollout.Due {
		if other != s && other.Replacement.Active() && other.Group != nil && !env.Cluster.IsDraining(other) && stateOfSuccessors(other) == ready {
			over -= len(other.Successors)
		}
	}
	return over > 0 && env.Cluster.FitsSuccessors(s)
}
