// Package controller connects the fleet to our CRDs: it reads pool objects, reports on them, and mirrors servers.
package controller

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"cherry-autoscaler/internal/bootstrap"
)

const (
	// resyncPeriod is how far a status or a mirrored server may lag behind the fleet.
	resyncPeriod = 2 * time.Second
	// eventDelay merges a burst of edits to one object, and slows a fight with another writer.
	eventDelay = 250 * time.Millisecond
	// The delay after an object's failed write doubles from firstRetry up to lastRetry.
	firstRetry = 5 * time.Second
	lastRetry  = 30 * time.Second
	// workers bounds the concurrent writes of one controller.
	workers = 16
	// callTimeout frees a worker from a request that hangs.
	callTimeout = 30 * time.Second
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// reconciler keeps the objects of one cluster-scoped kind in step with the fleet.
type reconciler interface {
	// reconcile brings one object up to date. It runs concurrently, but never for the same name.
	reconcile(ctx context.Context, name string) error
	// outdated names the objects that need a reconcile although no watch event says so.
	// One goroutine calls it, every resyncPeriod.
	outdated() []string
}

// run drives a reconciler with a controller-runtime controller until ctx ends.
func run(ctx context.Context, name string, informer ctrlcache.Informer, r reconciler) error {
	c, err := controller.NewUnmanaged(name, controller.Options{
		Reconciler: reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, reconcileOnce(ctx, r, req.Name)
		}),
		Logger:                  klog.FromContext(ctx),
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, lastRetry),
		// A queue with no name keeps no metrics, which nothing here would serve.
		NewQueue: func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) queue {
			return workqueue.NewTypedRateLimitingQueue(limiter)
		},
		// Names must otherwise be unique in a process, and simulations run several autoscalers in one.
		SkipNameValidation: new(true),
		RecoverPanic:       new(false),
	})
	if err != nil {
		return err
	}
	if err := c.Watch(objectEvents(informer)); err != nil {
		return err
	}
	if err := c.Watch(resyncs(r)); err != nil {
		return err
	}
	return ignoreShutdown(ctx, c.Start(ctx))
}

func reconcileOnce(ctx context.Context, r reconciler, name string) error {
	select {
	case <-ctx.Done():
		return nil // The queue hands out its remaining items during a shutdown.
	default:
	}
	// At high verbosity client-go logs bodies, and a pool's spec may hold user data.
	return ignoreShutdown(ctx, r.reconcile(bootstrap.Quiet(ctx), name))
}

// objectEvents queues each object that the informer sees change.
func objectEvents(informer ctrlcache.Informer) source.Source {
	return &source.Informer{Informer: informer, Handler: handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) {
			q.Add(requestFor(e.Object.GetName()))
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			q.AddAfter(requestFor(e.ObjectNew.GetName()), eventDelay)
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
			q.AddAfter(requestFor(e.Object.GetName()), eventDelay)
		},
	}}
}

// resyncs queues the objects that have fallen behind the fleet, which sends no events of its own.
func resyncs(r reconciler) source.Source {
	return source.Func(func(ctx context.Context, q queue) error {
		go wait.UntilWithContext(ctx, func(context.Context) {
			for _, name := range r.outdated() {
				// An object whose write has failed is due for a retry already, and keeps its back-off.
				if req := requestFor(name); q.NumRequeues(req) == 0 {
					q.Add(req)
				}
			}
		}, resyncPeriod)
		return nil
	})
}

func requestFor(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}

// ignoreShutdown drops an error once ctx has ended, since the shutdown is its likely cause.
func ignoreShutdown(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// ignoreRace drops the error of a write that was based on an out-of-date copy.
// The watch event of the newer copy brings another reconcile.
func ignoreRace(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
