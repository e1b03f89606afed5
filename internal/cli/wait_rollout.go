package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/controller"
	"cherry-autoscaler/internal/pool"
)

// lookAtRollout never asks Cherry, since a roll-out moves only while the autoscaler runs.
func (w *waiter) lookAtRollout(ctx context.Context) (outcome, error) {
	err := w.checkRunning(ctx, w.name)
	if errors.Is(err, errNoSuchPool) {
		return outcome{failed: err}, nil
	}
	if err != nil {
		return outcome{}, err
	}
	obj := w.poolObject(w.name)
	if obj != nil {
		w.last = poolOfObject(obj)
		if found := rolloutOutlook(obj); !found.done {
			return found, nil
		}
	}
	// A request is on its server before it shows in the pool's status.
	servers, err := w.candidates(ctx, w.name)
	if err != nil {
		return outcome{}, err
	}
	if err := w.addNodeRequests(ctx, servers); err != nil {
		return outcome{}, err
	}
	if obj == nil {
		w.last = w.poolOfServers(w.name, servers)
	}
	return w.judgeServers(servers, obj), nil
}

func (w *waiter) judgeServers(servers []candidate, obj *v1alpha1.CherryNodePool) outcome {
	var due, skipped []candidate
	for _, c := range servers {
		switch {
		case c.isSkipped():
			skipped = append(skipped, c)
		case c.isDue(obj):
			due = append(due, c)
		}
	}
	if len(due) > 0 {
		return outcome{line: describeProgress(due)}
	}
	for _, c := range skipped {
		fmt.Fprintf(w.log, "Skipped %s: %s\n", c.label(), strings.Map(printable, c.status.Replacement.Message))
	}
	return outcome{done: true}
}

// rolloutOutlook reads a roll-out from its pool's status.
func rolloutOutlook(obj *v1alpha1.CherryNodePool) outcome {
	if !controller.Observed(obj) {
		return outcome{line: behindLine(obj.Name)}
	}
	rollout := obj.Status.Rollout
	if rollout == nil || rollout.Remaining == 0 {
		if ready := meta.FindStatusCondition(obj.Status.Conditions, v1alpha1.ConditionReady); ready.Reason == string(capacity.InvalidSpec) {
			// The status may still be about an annotation that has been mended since.
			refused := fmt.Errorf("pool %s has nothing to roll out, because its settings were refused: %s", obj.Name, ready.Message)
			return outcome{line: refused.Error(), stuck: refused}
		}
		return outcome{done: true}
	}
	line := fmt.Sprintf("pool %s has %s", obj.Name, describeRollout(rollout))
	switch {
	case pool.Paused(obj):
		return outcome{failed: fmt.Errorf("%s, and is paused", line)}
	case rollout.Stopped != "" && rollout.InProgress == 0:
		return outcome{line: line, stuck: errors.New(line)}
	}
	return outcome{line: line}
}
