package controller

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/fleet"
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
func (c *Pools) report(ctx context.Context, w *writes, obj *v1alpha1.CherryNodePool, view *fleet.View) {
	r, state := c.resolved[obj.UID], view.Pool(obj.Name)
	if state == nil || c.clash(obj.Name) != nil {
		state = &fleet.Pool{Pool: r.Pool}
	}
	held, deleting := slices.Contains(obj.Finalizers, finalizer), obj.DeletionTimestamp != nil
	empty := state.Deleting && len(state.Servers) == 0 && view.Stale == ""
	if (!held && !deleting) || (held && empty) {
		next := obj.DeepCopy()
		if !controllerutil.AddFinalizer(next, finalizer) {
			controllerutil.RemoveFinalizer(next, finalizer)
		}
		w.do(ctx, func(ctx context.Context) error {
			return ignoreRace(c.Client.Patch(ctx, next, client.MergeFromWithOptions(obj, client.MergeFromWithOptimisticLock{})))
		})
		return
	}

	status := v1alpha1.PoolStatus{
		ObservedGeneration: obj.Generation, MinSize: int(state.MinSize), MaxSize: int(state.MaxSize),
		Servers: len(state.Servers), Ready: state.Ready, Deploying: state.Arriving, HourlySpend: state.Spend.Format(view.Currency),
		LastFailure: state.LastFailure, Accepted: r.accepted, Conditions: slices.Clone(obj.Status.Conditions),
	}
	if view.ListedAt.IsZero() {
		// Nothing is known of the servers yet, which is not the same as there being none.
		old := obj.Status
		status.Servers, status.Ready, status.Deploying, status.HourlySpend, status.LastFailure = old.Servers, old.Ready, old.Deploying, old.HourlySpend, old.LastFailure
	}
	ready := readyCondition(obj, r, state)
	turned := meta.SetStatusCondition(&status.Conditions, ready)
	if equality.Semantic.DeepEqual(status, obj.Status) {
		return
	}
	next := obj.DeepCopy()
	next.Status = status
	w.do(ctx, func(ctx context.Context) error {
		err := c.Client.Status().Update(ctx, next)
		if err == nil && turned && (ready.Reason == string(fleet.InvalidSpec) || ready.Reason == ReasonUnknownAnnotation) {
			c.Recorder.Event(r.Pool.Object, corev1.EventTypeWarning, ready.Reason, ready.Message)
		}
		return ignoreRace(err)
	})
}

func readyCondition(obj *v1alpha1.CherryNodePool, r *Resolution, state *fleet.Pool) metav1.Condition {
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
	obstacle, mistyped := state.Obstacle, pool.Mistyped(obj.Annotations)
	switch {
	case state.Deleting:
		return condition(false, string(obstacle.Reason), obstacle.Message)
	case r.Rejected != nil && r.Pool.Broken == "":
		return condition(false, string(fleet.InvalidSpec), oneLine(r.Rejected)+"; the last good settings stay in force")
	case r.Rejected != nil:
		return condition(false, string(fleet.InvalidSpec), oneLine(r.Rejected))
	case mistyped != nil:
		return condition(false, ReasonUnknownAnnotation, oneLine(mistyped))
	case obstacle.IsFault():
		return condition(false, string(obstacle.Reason), obstacle.Message)
	case state.Problem != nil:
		return condition(false, string(fleet.NotInCatalogue), oneLine(state.Problem)+"; the rest of the pool works")
	case obstacle.Reason != "":
		return condition(true, string(obstacle.Reason), obstacle.Message)
	case r.warning != "":
		return condition(true, ReasonReady, r.warning)
	}
	return condition(true, ReasonReady, "the pool can buy")
}

// ignoreRace drops the errors of a write made on an out-of-date copy. The newer one brings another round.
func ignoreRace(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
