// Package controller connects the fleet to our CRDs: it reads pool objects, reports on them, and mirrors servers.
package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/internal/bootstrap"
)

const (
	// period is how far a status or a mirrored server may lag. A round that finds no change writes nothing.
	period = 2 * time.Second
	// minGap lets the informer catch up with a round's writes, and slows a fight with another writer.
	minGap = 250 * time.Millisecond
	// retryPause follows a round with failed writes.
	retryPause   = 5 * time.Second
	maxWrites    = 16
	writeTimeout = 30 * time.Second
)

// plainLists has the informer list and then watch, which every client supports.
type plainLists struct{}

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

type object interface {
	comparable
	client.Object
}

// watched is an informer with a signal for any change.
type watched[T object] struct {
	store   cache.Store
	changed chan struct{}
}

// startWatch returns once the informer has synced. It is quiet, since a pool's spec may hold user data.
func startWatch[T object](ctx context.Context, c client.WithWatch, kind T, newList func() client.ObjectList) (*watched[T], error) {
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			list := newList()
			return list, c.List(bootstrap.Quiet(ctx), list, &client.ListOptions{Raw: &opts, Limit: opts.Limit, Continue: opts.Continue})
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			return c.Watch(bootstrap.Quiet(ctx), newList(), &client.ListOptions{Raw: &opts})
		},
	}
	informer := cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(source, plainLists{}), kind, 0, nil)
	w := &watched[T]{informer.GetStore(), make(chan struct{}, 1)}
	notify := func() {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
	_, err := cache.NewTypedSharedIndexInformer[T](informer).AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc: func(T) { notify() }, UpdateFunc: func(_, _ T) { notify() }, DeleteFunc: func(cache.DeletedObject[T]) { notify() },
	})
	if err = errors.Join(err, informer.SetTransform(ctrlcache.TransformStripManagedFields())); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil, ctx.Err()
	}
	return w, nil
}

func (w *watched[T]) objects() map[string]T {
	items := w.store.List()
	objects := make(map[string]T, len(items))
	for _, item := range items {
		if obj, ok := item.(T); ok {
			objects[obj.GetName()] = obj
		}
	}
	return objects
}

// repeat runs a round at each change and each period, until ctx ends.
func (w *watched[T]) repeat(ctx context.Context, what string, round func(ctx context.Context, changed bool) error) {
	for changed := true; ; {
		wake, wait := w.changed, period
		if err := round(ctx, changed); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Some writes failed, and will be retried", "of", what)
			wake, wait = nil, retryPause
		}
		time.Sleep(minGap)
		select {
		case <-wake:
			changed = true
		case <-time.After(wait - minGap):
			changed = wake == nil
		case <-ctx.Done():
			return
		}
	}
}

// writes runs API calls concurrently and gathers their errors.
type writes struct {
	group errgroup.Group
	mu    sync.Mutex
	errs  []error
}

func newWrites() *writes {
	w := &writes{}
	w.group.SetLimit(maxWrites)
	return w
}

func (w *writes) do(ctx context.Context, call func(context.Context) error) {
	w.group.Go(func() error {
		ctx, cancel := context.WithTimeout(bootstrap.Quiet(ctx), writeTimeout)
		defer cancel()
		if err := call(ctx); err != nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.errs = append(w.errs, err)
		}
		return nil
	})
}

func (w *writes) wait() error {
	const shown = 5
	_ = w.group.Wait() // Errors are gathered, not returned.
	return errors.Join(w.errs[:min(len(w.errs), shown)]...)
}
