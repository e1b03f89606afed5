package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/pool"
)

const finalizer = v1alpha1.Group + "/servers"

// Reasons of the Ready condition, beside those of the fleet's obstacles.
const (
	ReasonReady             = "Ready"
	ReasonUnknownAnnotation = "UnknownAnnotation"
)

// maxMessage keeps a condition readable, and within the API server's limit.
const maxMessage = 2000

// report makes at most one write to a pool object: its finalizer, or else its status.
func (c *Pools) report(ctx context.Context, obj *v1alpha1.CherryNodePool, r *Resolution) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	view := c.Fleet.View()
	state := view.Pool(obj.Name)
	if state == nil || c.clash(obj.Name) != nil {
		state = &capacity.Pool{Spec: &capacity.Spec{Pool: r.Pool}}
	}
	held := controllerutil.ContainsFinalizer(obj, finalizer)
	emptied := state.Deleting && len(state.Servers) == 0 && view.Stale == ""
	switch {
	case !held && obj.DeletionTimestamp == nil:
		return c.patchFinalizer(ctx, obj, controllerutil.AddFinalizer)
	case held && emptied:
		return c.patchFinalizer(ctx, obj, controllerutil.RemoveFinalizer)
	}
	return c.updateStatus(ctx, obj, r, state, view)
}

func (c *Pools) patchFinalizer(ctx context.Context, obj *v1alpha1.CherryNodePool, edit func(client.Object, string) bool) error {
	next := obj.DeepCopy()
	edit(next, finalizer)
	return ignoreRace(c.Client.Patch(ctx, next, client.MergeFromWithOptions(obj, client.MergeFromWithOptimisticLock{})))
}

func (c *Pools) updateStatus(ctx context.Context, obj *v1alpha1.CherryNodePool, r *Resolution, state *capacity.Pool, view *capacity.View) error {
	status := *obj.Status.DeepCopy()
	status.ObservedGeneration = obj.Generation
	status.MinSize = int(state.MinSize)
	status.MaxSize = int(state.MaxSize)
	status.Accepted = r.accepted
	// Before the first listing nothing is known of the servers, so the figures of the last run stay.
	if !view.ListedAt.IsZero() {
		status.Servers = len(state.Servers)
		status.Ready = state.Ready
		status.Deploying = state.Arriving
		status.HourlySpend = state.Spend.Format(view.Currency)
		status.LastFailure = state.LastFailure
	}
	ready := readyCondition(obj, r, state)
	readyChanged := meta.SetStatusCondition(&status.Conditions, ready)
	if equality.Semantic.DeepEqual(status, obj.Status) {
		return nil
	}
	next := obj.DeepCopy()
	next.Status = status
	if err := c.Client.Status().Update(ctx, next); err != nil {
		return ignoreRace(err)
	}
	if readyChanged && (ready.Reason == string(capacity.InvalidSpec) || ready.Reason == ReasonUnknownAnnotation) {
		c.Recorder.Event(r.Pool.Object, corev1.EventTypeWarning, ready.Reason, ready.Message)
	}
	return nil
}

func readyCondition(obj *v1alpha1.CherryNodePool, r *Resolution, state *capacity.Pool) metav1.Condition {
	condition := func(ok bool, reason, message string) metav1.Condition {
		status := metav1.ConditionFalse
		if ok {
			status = metav1.ConditionTrue
		}
		return metav1.Condition{
			Type: v1alpha1.ConditionReady, Status: status, Reason: reason, ObservedGeneration: obj.Generation,
			Message: fmt.Sprintf("%.*s", maxMessage, message),
		}
	}
	obstacle := state.Obstacle
	mistyped := pool.Mistyped(obj.Annotations)
	switch {
	case state.Deleting:
		return condition(false, string(obstacle.Reason), obstacle.Message)
	case r.Rejected != nil && r.Pool.Broken == "":
		return condition(false, string(capacity.InvalidSpec), oneLine(r.Rejected)+"; the last good settings stay in force")
	case r.Rejected != nil:
		return condition(false, string(capacity.InvalidSpec), oneLine(r.Rejected))
	case mistyped != nil:
		return condition(false, ReasonUnknownAnnotation, oneLine(mistyped))
	case obstacle.IsFault():
		return condition(false, string(obstacle.Reason), obstacle.Message)
	case state.Problem != nil:
		return condition(false, string(capacity.NotInCatalogue), oneLine(state.Problem)+"; the rest of the pool works")
	case obstacle.Reason != "":
		return condition(true, string(obstacle.Reason), obstacle.Message)
	case r.warning != "":
		return condition(true, ReasonReady, r.warning)
	}
	return condition(true, ReasonReady, "the pool can buy")
}
