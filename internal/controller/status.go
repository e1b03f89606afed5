package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
)

const finalizer = v1alpha1.Group + "/servers"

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
	status.MinSize = max(int(state.MinSize), state.Minimum)
	status.MaxSize = int(state.MaxSize)
	status.Accepted = r.accepted
	// Before the first listing nothing is known of the servers, so the figures of the last run stay.
	if !view.ListedAt.IsZero() {
		status.Servers = len(state.Servers)
		status.Ready = state.Ready
		status.Deploying = state.Arriving
		status.Stale = state.Stale
		status.Rollout = state.RolloutStatus()
		status.Headroom = state.HeadroomStatus()
		status.Steering = state.Steering.String()
		status.HourlySpend = state.Spend.Format(view.Currency)
		status.LastFailure = state.LastFailure
		status.Differences = state.Differences()
	}
	conditions := conditionsOf(obj, r, state, view)
	ready := conditions[0]
	readyChanged := meta.SetStatusCondition(&status.Conditions, ready)
	for _, condition := range conditions[1:] {
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	status.Reason, status.Message = summarize(conditions)
	if equality.Semantic.DeepEqual(status, obj.Status) {
		return nil
	}
	next := obj.DeepCopy()
	next.Status = status
	if err := c.Client.Status().Update(ctx, next); err != nil {
		return ignoreRace(err)
	}
	if readyChanged && ready.Status == metav1.ConditionFalse {
		c.Recorder.Event(r.Pool.Object, corev1.EventTypeWarning, ready.Reason, ready.Message)
	}
	return nil
}
