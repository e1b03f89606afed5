package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"cherry-autoscaler/internal/history"
)

const (
	// clockSlack allows for a clock here that differs from the autoscaler's.
	clockSlack = 10 * time.Second
	// saveLasts is how long a saved history shows that the autoscaler runs. It saves at its start and every 5 minutes.
	saveLasts = 6 * time.Minute
)

var errNotRunning = errors.New("the autoscaler is not running")

// ourIdentity matches the random end of our name in the lease. The in-tree provider takes the same lease, by its host name alone.
var ourIdentity = regexp.MustCompile(`_[A-Z2-7]{8}$`)

// lastSeen returns the autoscaler's latest sign of life, or errNotRunning. Its objects are current only while it runs.
func (s *session) lastSeen(ctx context.Context) (time.Time, error) {
	if s.recorded.Cluster == "" {
		// It has never run here, so the namespace or the cluster may be the wrong one.
		return time.Time{}, fmt.Errorf("%w in namespace %s", errNotRunning, s.Fleet.Namespace)
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	leases := s.Fleet.Kube.CoordinationV1().Leases(cmp.Or(s.flag("leader-elect-resource-namespace"), s.Fleet.Namespace))
	var lease coordinationv1.LeaseSpec
	// Without a lease, or the right to read it, the history decides.
	if found, err := leases.Get(ctx, s.flag("leader-elect-resource-name"), metav1.GetOptions{}); err == nil {
		lease = found.Spec
	}
	seen := signOfLife(lease, time.Time{}, time.Now())
	if seen.IsZero() {
		seen = signOfLife(lease, s.heartbeat(ctx).SavedAt, time.Now())
	}
	if seen.IsZero() {
		return time.Time{}, errNotRunning
	}
	return seen, nil
}

func (s *session) isRunning(ctx context.Context) bool {
	_, err := s.lastSeen(ctx)
	return err == nil
}

// checkRunning fails unless the autoscaler runs and, for a name that is not empty, has that pool.
func (s *session) checkRunning(ctx context.Context, poolName string) error {
	if _, err := s.lastSeen(ctx); err != nil {
		return err
	}
	if names := s.poolNames(); poolName != "" && !slices.Contains(names, poolName) {
		return noSuchPool(poolName, names)
	}
	return nil
}

// heartbeat returns the history, which is empty if it cannot be read.
func (s *session) heartbeat(ctx context.Context) *history.History {
	saved, err := history.NewStore(s.Fleet.Kube, s.Fleet.Namespace, s.Fleet.HistoryName()).Read(ctx)
	if err != nil {
		return history.New()
	}
	return saved
}

// signOfLife is zero unless the lease or the last save shows that the autoscaler runs now.
func signOfLife(lease coordinationv1.LeaseSpec, savedAt, now time.Time) time.Time {
	holder := ptr.Deref(lease.HolderIdentity, "")
	renewed := ptr.Deref(lease.RenewTime, metav1.MicroTime{}).Time
	term := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0))*time.Second + clockSlack
	if ourIdentity.MatchString(holder) && now.Sub(renewed).Abs() <= term {
		return renewed
	}
	// A save from before the lease ended is that of a process which has stopped since, or has been replaced by another product.
	if now.Sub(savedAt).Abs() <= saveLasts && savedAt.Sub(renewed) > term {
		return savedAt
	}
	return time.Time{}
}
