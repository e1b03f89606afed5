package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"
	coremetrics "sigs.k8s.io/cluster-autoscaler/pkg/metrics"

	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/logging"
	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/settings"
)

// accessTimeout bounds the check of the key, so that an outage delays the start only briefly.
const accessTimeout = 10 * time.Second

// Serve runs the process until ctx ends, which is a clean stop.
func Serve(ctx context.Context, o *Options) error {
	quietenCore(o.DryRun)
	log := klog.FromContext(ctx)
	log.Info("Starting cherry-autoscaler", "version", settings.Version, "cluster", o.Cluster, "project", o.Project)
	if o.DryRun {
		log.Info("This is a dry run: it reports what it would do, and changes nothing at Cherry or in the cluster")
	}
	for _, warning := range o.Warnings {
		logging.Warn(log, warning)
	}
	if o.Core.InterPodAffinityHostnameFastPath != utilfeature.DefaultFeatureGate.Enabled(features.InterPodAffinityHostnameFastPath) {
		gate := map[string]bool{string(features.InterPodAffinityHostnameFastPath): o.Core.InterPodAffinityHostnameFastPath}
		if err := utilfeature.DefaultMutableFeatureGate.SetFromMap(gate); err != nil {
			return err
		}
	}
	cluster, err := connectChecked(ctx, o)
	if err != nil {
		return ignoreStop(ctx, err)
	}

	coremetrics.RegisterAll(o.Core.EmitPerNodeGroupMetrics)
	metrics.Register(legacyregistry.Registerer())
	monitors := NewMonitors(o)
	stopHTTP, err := listen(ctx, o, monitors)
	if err != nil {
		return err
	}
	defer stopHTTP()

	lead := func(ctx context.Context) error {
		monitors.Health.StartMonitoring()
		a := New(o, cluster, monitors)
		legacyregistry.Registerer().MustRegister(fleet.NewCollector(a.Fleet))
		return a.Run(ctx)
	}
	if !o.Leader.LeaderElect {
		return lead(ctx)
	}
	return elect(ctx, o, cluster, lead)
}

// connectChecked asks Cherry and Kubernetes side by side, and reports the objections of both.
func connectChecked(ctx context.Context, o *Options) (*Cluster, error) {
	access := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, accessTimeout)
		defer cancel()
		access <- o.API.CheckAccess(ctx, o.Project)
	}()
	cluster, err := o.connectLoop()
	if err == nil {
		err = preflight(ctx, o, cluster)
	}
	return cluster, errors.Join(<-access, err)
}

func ignoreStop(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Whatever was under way was cut short on purpose.
	}
	return err
}

func listen(ctx context.Context, o *Options, monitors Monitors) (stop func(), err error) {
	mux := http.NewServeMux()
	mux.Handle("/metrics", legacyregistry.Handler())
	mux.Handle("/health-check", monitors.Health)
	if o.Core.DebuggingSnapshotEnabled {
		mux.HandleFunc("/snapshotz", monitors.Snapshots.ResponseHandler)
	}
	if o.Core.EnableProfiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Core.Address)
	if err != nil {
		return nil, fmt.Errorf("--address: %w", err)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			klog.FromContext(ctx).Error(err, "Metrics and the health check are no longer served")
		}
	}()
	return func() { _ = server.Close() }, nil
}
