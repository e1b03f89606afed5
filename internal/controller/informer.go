package controller

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/internal/bootstrap"
)

// plainLists has the informer list and then watch, which every client supports.
type plainLists struct{}

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

// startInformer returns once the informer has synced. It logs no bodies, since a pool's spec may hold user data.
// It stands in for controller-runtime's cache, which takes only a REST config and so cannot watch a simulated cluster.
func startInformer(ctx context.Context, c client.WithWatch, kind client.Object, newList func() client.ObjectList) (cache.SharedIndexInformer, error) {
	lister := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			list := newList()
			err := c.List(bootstrap.Quiet(ctx), list, &client.ListOptions{Raw: &opts, Limit: opts.Limit, Continue: opts.Continue})
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			return c.Watch(bootstrap.Quiet(ctx), newList(), &client.ListOptions{Raw: &opts})
		},
	}
	informer := cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(lister, plainLists{}), kind, 0, cache.Indexers{})
	if err := informer.SetTransform(ctrlcache.TransformStripManagedFields()); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil, ctx.Err()
	}
	return informer, nil
}

// cached returns the informer's copy of an object, or nil. The copy must not be changed.
func cached[T client.Object](informer cache.SharedIndexInformer, name string) T {
	item, _, _ := informer.GetStore().GetByKey(name) // The store is in memory, and cannot fail.
	obj, _ := item.(T)
	return obj
}
