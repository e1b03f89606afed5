package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

// errOnlySkipped ends the wait for a pool's Nodes. Only their pool's count tells that they are skipped, and that may lag.
var errOnlySkipped = errors.New("the servers that are left seem to be skipped")

// follow shows progress until the servers are gone, and keeps the report current.
func (r *replace) follow(ctx context.Context, targets []candidate, report *replaceReport) error {
	fmt.Fprintf(r.log, "Asked for %s to be replaced. That goes on if you stop this command; --cancel takes it back.\n", plural(len(targets), "server"))
	scope := targets[0].status.Pool
	asked := map[string]bool{}
	for _, c := range targets {
		asked[c.key()] = true
		if c.status.Pool != scope || pool.CheckName(scope) != nil {
			scope = ""
		}
	}
	err := r.poll(ctx, r.timeout, func(ctx context.Context) (outcome, error) {
		present, err := r.present(ctx, scope, targets[0].object != nil)
		if err != nil {
			return outcome{}, err
		}
		present = slices.DeleteFunc(present, func(c candidate) bool { return !asked[c.key()] })
		report.update(asked, present, r.whySkipped)
		return r.judge(present), nil
	})
	if errors.Is(err, errOnlySkipped) {
		return nil
	}
	return err
}

// present lists servers in the way that they were first found, so that their keys compare.
func (r *replace) present(ctx context.Context, scope string, byObject bool) ([]candidate, error) {
	if _, err := r.lastSeen(ctx); err != nil {
		return nil, err
	}
	if !byObject {
		return r.nodeCandidates(ctx, scope)
	}
	objects, err := r.listServerObjects(ctx, scope)
	return objectCandidates(objects), err
}

// whySkipped says why a server will not go, or is empty.
func (r *replace) whySkipped(c candidate) string {
	switch {
	case r.pool == "" && c.isSilent() && c.isSkipped():
		// One that was silent when it was named shows this only for the moment until it is let go.
		return "it has no Ready node, and has not been let go. If it had one when it was named, cancel the request and name it again"
	case c.isSkipped():
		return cmp.Or(c.status.Replacement.Message, "the autoscaler does not say why")
	case c.object == nil && onlySkippedAreLeft(r.poolObject(c.status.Pool)):
		return "its pool counts it as skipped, as for a local volume or a prepaid term"
	}
	return ""
}

func (r *replaceReport) update(asked map[string]bool, present []candidate, whySkipped func(candidate) string) {
	byKey := make(map[string]candidate, len(present))
	for _, c := range present {
		byKey[c.key()] = c
	}
	for i := range r.Servers {
		row := &r.Servers[i]
		switch c, there := byKey[row.key]; {
		case !asked[row.key]:
		case !there:
			row.State, row.Message = stateGone, ""
		case whySkipped(c) != "":
			row.State, row.Message = stateSkipped, whySkipped(c)
		default:
			row.State, row.Message = cmp.Or(string(c.stage()), stateRequested), c.progress()
		}
	}
}

// judge decides from the servers that are still there. It waits for as long as one of them can move.
func (r *replace) judge(present []candidate) outcome {
	var moving []candidate
	var stuck error
	for _, c := range present {
		obj := r.poolObject(c.status.Pool)
		switch skipped := r.whySkipped(c); {
		case skipped != "" && r.pool != "" && c.object != nil:
		case skipped != "" && r.pool != "":
			stuck = errOnlySkipped
		case skipped != "":
			stuck = cmp.Or(stuck, fmt.Errorf("%s is not replaced: %s", c.label(), skipped))
		case !c.isAsked() && c.stage() == "" && !phaseOf(c.status).Leaving():
			stuck = cmp.Or(stuck, fmt.Errorf("the request for %s has been taken back", c.label()))
		case isHeld(c, obj) != "":
			stuck = cmp.Or(stuck, fmt.Errorf("%s is not replaced: %s", c.label(), isHeld(c, obj)))
		default:
			moving = append(moving, c)
		}
	}
	switch {
	case len(moving) > 0:
		return outcome{line: describeProgress(moving)}
	case stuck != nil:
		return outcome{line: describeProgress(present), stuck: stuck}
	}
	return outcome{done: true}
}

// isHeld says what in a server's pool only a person can lift, or is empty. The pool's object may be nil.
func isHeld(c candidate, obj *v1alpha1.CherryNodePool) string {
	switch {
	case obj == nil || phaseOf(c.status).Leaving() || c.stage() == v1alpha1.StageDraining:
		return ""
	case pool.Paused(obj):
		return "pool " + obj.Name + " is paused"
	case obj.Status.Rollout != nil && obj.Status.Rollout.InProgress == 0 && !c.isSilent():
		return obj.Status.Rollout.Stopped
	}
	return ""
}

func (c candidate) progress() string {
	switch {
	case c.status.Replacement != nil && c.status.Replacement.Message != "":
		return c.status.Replacement.Message
	case phaseOf(c.status).Leaving():
		return "it is being deleted"
	case c.isSilent():
		return "it has no Ready node"
	}
	return "it waits for its turn"
}

// stagesByInterest has first what a person most wants to hear of.
var stagesByInterest = []v1alpha1.ReplacementStage{
	v1alpha1.StageBlocked, v1alpha1.StageDraining, v1alpha1.StageProvisioning, v1alpha1.StageWaiting, v1alpha1.StageSkipped, "",
}

// describeProgress counts servers that have yet to go, and says how one of them stands.
func describeProgress(servers []candidate) string {
	first := slices.MinFunc(servers, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(slices.Index(stagesByInterest, a.stage()), slices.Index(stagesByInterest, b.stage())), cmp.Compare(a.key(), b.key()))
	})
	return fmt.Sprintf("%s to go; %s: %s", plural(len(servers), "server"), first.label(), first.progress())
}
