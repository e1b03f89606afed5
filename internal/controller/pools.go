package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/logging"
	"cherry-autoscaler/internal/pool"
)

// Pools keeps the fleet's pools in step with the CherryNodePools, and their status in step with the fleet.
type Pools struct {
	Reader
	Client   client.WithWatch
	Fleet    *fleet.Manager
	Recorder record.EventRecorder

	informer cache.SharedIndexInformer
	// lastView is the view that outdated saw last.
	lastView *capacity.View

	// mu guards known, and is held while the fleet is given its pools, so that an older set never replaces a newer one.
	mu    sync.Mutex
	known map[string]knownPool
	// logged holds the mistakes that a dry run last logged, by pool.
	logged map[string]string
}

// knownPool is what the fleet has been told about one pool object.
type knownPool struct {
	resolution   *Resolution
	hasFinalizer bool
}

// Load gives the fleet its pools. It must come before the fleet starts, or their servers would look like orphans.
func (c *Pools) Load(ctx context.Context) error {
	informer, err := startInformer(ctx, c.Client, &v1alpha1.CherryNodePool{}, func() client.ObjectList { return &v1alpha1.CherryNodePoolList{} })
	if err != nil {
		return err
	}
	c.informer = informer
	known := map[string]knownPool{}
	for _, name := range slices.AppendSeq(informer.GetStore().ListKeys(), maps.Keys(c.DryRunPools)) {
		if obj := c.object(name); obj != nil {
			known[name] = c.refresh(ctx, obj, nil)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = known
	c.logged = map[string]string{}
	c.publishLocked()
	return nil
}

// Run follows the objects until ctx ends. Load must have succeeded.
func (c *Pools) Run(ctx context.Context) error {
	return run(ctx, "cherrynodepool", c.informer, c)
}

// object prefers a dry run's own pool to the cluster's.
func (c *Pools) object(name string) *v1alpha1.CherryNodePool {
	if obj := c.DryRunPools[name]; obj != nil {
		return obj
	}
	return cached[*v1alpha1.CherryNodePool](c.informer, name)
}

// outdated names every pool after a change to the fleet, and otherwise those that are due to be read again.
func (c *Pools) outdated() []string {
	view := c.Fleet.View()
	fleetChanged := view != c.lastView
	c.lastView = view

	c.mu.Lock()
	defer c.mu.Unlock()
	var names []string
	for name, known := range c.known {
		if fleetChanged || known.resolution.due() {
			names = append(names, name)
		}
	}
	return names
}

func (c *Pools) reconcile(ctx context.Context, name string) error {
	obj := c.object(name)
	if obj == nil {
		c.forget(name)
		return nil
	}
	known := c.refresh(ctx, obj, c.lastResolution(name))
	c.remember(name, known)
	if c.DryRun {
		c.logMistakes(obj, known.resolution)
		return nil
	}
	return c.report(ctx, obj, known.resolution)
}

// logMistakes stands in for the status, which a dry run does not write. The logger of a reconcile's context is silent.
func (c *Pools) logMistakes(obj *v1alpha1.CherryNodePool, resolution *Resolution) {
	var mistakes string
	if err := errors.Join(resolution.Rejected, pool.Mistyped(obj.Annotations)); err != nil {
		mistakes = err.Error()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if mistakes != "" && mistakes != c.logged[obj.Name] {
		logging.Warn(klog.Background(), "Dry run: a pool has mistakes, so its settings may not be in force",
			logging.Key{Name: "pool", Value: obj.Name}, logging.Key{Name: "err", Value: mistakes})
	}
	c.logged[obj.Name] = mistakes
}

// refresh resolves an object, unless its last resolution still holds.
func (c *Pools) refresh(ctx context.Context, obj *v1alpha1.CherryNodePool, last *Resolution) knownPool {
	if last != nil && last.from.UID != obj.UID {
		last = nil // A new object under an old name inherits no settings.
	}
	known := knownPool{resolution: last, hasFinalizer: c.DryRun || slices.Contains(obj.Finalizers, finalizer)}
	if last == nil || !last.current(obj) {
		known.resolution = c.Resolve(ctx, obj, last, c.Fleet.View().Catalogue)
	}
	return known
}

func (c *Pools) lastResolution(name string) *Resolution {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known[name].resolution
}

func (c *Pools) remember(name string, known knownPool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known[name] != known {
		c.known[name] = known
		c.publishLocked()
	}
}

func (c *Pools) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.known, name)
	delete(c.logged, name)
	c.publishLocked()
}

// publishLocked gives the fleet the pools of --nodes and those of the objects. On a clash of names, the flag wins.
func (c *Pools) publishLocked() {
	pools := slices.Clone(c.Pools)
	for name, known := range c.known {
		if c.clash(name) == nil {
			pools = append(pools, known.forFleet())
		}
	}
	c.Fleet.SetPools(pools)
}

// forFleet keeps a pool from buying until it has its finalizer. Deleting the object would otherwise orphan what it bought.
func (k knownPool) forFleet() *pool.Pool {
	p := k.resolution.Pool
	if k.hasFinalizer || p.Broken != "" {
		return p
	}
	waiting := *p
	waiting.Broken = "its finalizer is not set yet"
	return &waiting
}
