package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/logging"
)

// ourIdentity tells a replica of ours from another autoscaler, whose identity is its host name alone.
var ourIdentity = regexp.MustCompile(`_[A-Z2-7]{8}$`)

func (o *Options) leaseNamespace() string {
	return cmp.Or(o.Leader.ResourceNamespace, o.Namespace)
}

// elect runs lead while this process holds the lease. The lease is given up only after lead has returned.
func elect(ctx context.Context, o *Options, cluster *Cluster, lead func(context.Context) error) error {
	// A client of its own keeps a burst of other calls from delaying a renewal.
	kube, err := kubernetes.NewForConfig(cluster.Config)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // The random part alone would do.
	lock, err := resourcelock.New(o.Leader.ResourceLock, o.leaseNamespace(), o.Leader.ResourceName, kube.CoreV1(), kube.CoordinationV1(),
		resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, ReleaseOnCancel: true,
		LeaseDuration: o.Leader.LeaseDuration.Duration, RenewDeadline: o.Leader.RenewDeadline.Duration, RetryPeriod: o.Leader.RetryPeriod.Duration,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
			OnNewLeader:      func(leader string) { logStandby(klog.FromContext(ctx), lock, leader) },
		},
	})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}

	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(campaign)
	}()
	defer func() {
		resign()
		<-ended
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-won:
		leading, stop := context.WithCancel(ctx)
		defer stop()
		context.AfterFunc(term, stop)
		if err := lead(leading); err != nil || ctx.Err() != nil {
			return err
		}
		return errors.New("lost the leader's lease")
	}
}

// logStandby says who holds the lease, unless this process or nobody does.
func logStandby(log klog.Logger, lock resourcelock.Interface, leader string) {
	keys := []logging.Key{{Name: "leader", Value: leader}, {Name: "lease", Value: lock.Describe()}}
	switch {
	case leader == "" || leader == lock.Identity():
	case ourIdentity.MatchString(leader):
		logging.With(log, keys...).Info("Standing by: another cherry-autoscaler holds the lease. This one does nothing now, and takes over when that one stops")
	default:
		logging.Warn(log, "Standing by: a different autoscaler holds the lease. This one does nothing now. "+
			"It takes over, and starts to buy and delete servers, as soon as that one stops or restarts. "+
			"To switch now, stop the other one. To only watch, use --dry-run", keys...)
	}
}
