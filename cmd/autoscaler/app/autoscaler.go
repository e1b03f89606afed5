package app

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/cluster-autoscaler/pkg/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/core"
	"sigs.k8s.io/cluster-autoscaler/pkg/debuggingsnapshot"
	"sigs.k8s.io/cluster-autoscaler/pkg/loop"
	coremetrics "sigs.k8s.io/cluster-autoscaler/pkg/metrics"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"cherry-autoscaler/cloudprovider/cherryservers"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/controller"
	"cherry-autoscaler/internal/fleet"
)

// Monitors are served over HTTP, also while this process is not the leader.
type Monitors struct {
	Health    *coremetrics.HealthCheck
	Snapshots debuggingsnapshot.DebuggingSnapshotter
}

// NewMonitors starts nothing.
func NewMonitors(o *Options) Monitors {
	return Monitors{
		Health:    coremetrics.NewHealthCheck(o.Core.MaxInactivityTime, o.Core.MaxFailingTime, o.Core.MaxStartupTime),
		Snapshots: debuggingsnapshot.NewDebuggingSnapshotter(o.Core.DebuggingSnapshotEnabled),
	}
}

// Autoscaler is one term as leader: the core, the fleet and the controllers.
type Autoscaler struct {
	Monitors
	Fleet *fleet.Manager
	// Provider and Core are set by Start.
	Provider *cherryservers.Provider
	Core     *core.StaticAutoscaler

	opts     *Options
	cluster  *Cluster
	factory  informers.SharedInformerFactory
	cache    *informerCache
	events   record.EventBroadcaster
	recorder record.EventRecorder
	trigger  *trigger
	// serverEvents is nil where servers have no objects.
	serverEvents *controller.ServerEvents
}

// New wires the parts together, and starts none.
func New(o *Options, cluster *Cluster, monitors Monitors) *Autoscaler {
	a := &Autoscaler{
		Monitors: monitors, opts: o, cluster: cluster, trigger: newTrigger(o.Core.NewPodScaleUpDelay),
		factory: informers.NewSharedInformerFactoryWithOptions(cluster.Kube, 0, informers.WithTransform(ctrlcache.TransformStripManagedFields())),
		// Each order and release is an event of its own, so none is merged or dropped as spam.
		events: record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 1000, QPS: 10, MaxEvents: math.MaxInt32})),
	}
	a.recorder = a.events.NewRecorder(clientscheme.Scheme, corev1.EventSource{Component: "cherry-autoscaler"})
	a.cache = newInformerCache(a.factory, o.Core.ExpendablePodsPriorityCutoff)
	cfg := o.FleetConfig()
	cfg.Kube = cluster.Kube
	cfg.Cache = a.cache
	cfg.Recorder = a.recorder
	cfg.Wake = a.trigger.wake
	if cluster.Mirror {
		a.serverEvents = &controller.ServerEvents{Recorder: a.recorder}
		cfg.ServerEvents = a.serverEvents.Add
	}
	a.Fleet = fleet.New(cfg)
	return a
}

// Run starts everything and loops until ctx ends or another leader takes over.
func (a *Autoscaler) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		if err := a.Start(ctx, tasks); err != nil {
			return ignoreStop(ctx, err)
		}
		a.loop(ctx)
		return nil
	})
	return tasks.Wait()
}

// Start brings up all but the loop. What goes on running is added to tasks, and ends with ctx.
func (a *Autoscaler) Start(ctx context.Context, tasks *errgroup.Group) error {
	if !a.opts.DryRun {
		a.events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: a.cluster.Kube.CoreV1().Events("")})
	}
	context.AfterFunc(ctx, a.events.Shutdown)
	if err := a.buildCore(ctx, tasks); err != nil {
		return err
	}
	var pools *controller.Pools
	if a.opts.PoolObjects {
		pools = &controller.Pools{
			Reader: controller.Reader{Settings: a.opts.Settings, Joiner: bootstrap.Joiner{Kube: a.cluster.Kube}},
			Client: a.cluster.Objects, Fleet: a.Fleet, Recorder: a.recorder,
		}
		if err := pools.Load(ctx); err != nil {
			return fmt.Errorf("read the pool objects: %w", err)
		}
	}
	if err := a.Fleet.Start(ctx); err != nil {
		return err
	}
	tasks.Go(a.Fleet.Wait)
	if pools != nil {
		tasks.Go(func() error { return pools.Run(ctx) })
	}
	if a.cluster.Mirror {
		mirror := controller.Mirror{Client: a.cluster.Objects, Fleet: a.Fleet, Cluster: a.opts.Cluster, Events: a.serverEvents, DryRun: a.opts.DryRun}
		tasks.Go(func() error { return ignoreStop(ctx, mirror.Run(ctx)) })
	}
	return a.awaitInventory(ctx)
}

// buildCore returns once the informers have synced, so that the fleet never mistakes an empty cache for missing nodes.
func (a *Autoscaler) buildCore(ctx context.Context, tasks *errgroup.Group) error {
	scheme, err := sharedScheme()
	if err != nil {
		return err
	}
	mgr, err := manager.New(a.cluster.Config, manager.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"},
		Cache: ctrlcache.Options{DefaultTransform: ctrlcache.TransformStripManagedFields()},
	})
	if err != nil {
		return err
	}
	if err := a.watch(); err != nil {
		return err
	}
	a.Provider = cherryservers.New(a.Fleet, a.recorder, a.opts.Provider)
	b := builder.New(a.opts.Core).WithKubeClient(a.cluster.Kube).WithManager(mgr).WithDebuggingSnapshotter(a.Snapshots)
	a.Core, err = a.Provider.Build(ctx, b, a.factory)
	if err != nil {
		return err
	}
	a.cache.drainRules = cherryservers.NewDrainRules(a.opts.Core, a.Core.ListerRegistry)
	// Quotas are all that the core uses the manager for.
	if a.opts.Core.CapacityQuotasEnabled {
		tasks.Go(func() error { return mgr.Start(ctx) })
		mgr.GetCache().WaitForCacheSync(ctx)
	}
	return nil
}

func (a *Autoscaler) watch() error {
	_, err := a.factory.Core().V1().Pods().TypedInformer().AddTypedEventHandler(a.trigger.podHandler())
	return errors.Join(err, a.cache.watch(a.Fleet.ClusterChanged))
}

// awaitInventory holds the loop back during an outage at start. The core's first loop lifts the taints that a crash
// left on its nodes, and must know by then which nodes those are. A restart would not help, so the wait counts as healthy.
func (a *Autoscaler) awaitInventory(ctx context.Context) error {
	for {
		a.Health.UpdateLastSuccessfulRun(time.Now())
		select {
		case <-a.Fleet.Loaded():
			return a.Provider.Refresh(ctx)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(a.opts.Core.ScanInterval):
		}
	}
}

func (a *Autoscaler) loop(ctx context.Context) {
	_ = a.Core.Start() // It starts a goroutine, and cannot fail.
	defer func() {
		a.Core.ExitCleanUp()
		if !a.opts.Core.WriteStatusConfigMap {
			a.Core.ClusterStateRegistry.Stop()
		}
	}()
	klog.FromContext(ctx).Info("Scaling", "pools", len(a.Fleet.View().Pools), "servers", len(a.Fleet.View().Servers))
	for iteration := 1; ctx.Err() == nil; iteration++ {
		began := time.Now()
		loop.RunAutoscalerOnce(ctx, a.Core, a.Health, began, iteration)
		acted := a.Core.LastScaleUpTime().Equal(began) || a.Core.LastScaleDownDeleteTime().Equal(began)
		a.trigger.wait(ctx, a.opts.Core.ScanInterval, a.opts.Core.FrequentLoopsEnabled, acted)
	}
}
