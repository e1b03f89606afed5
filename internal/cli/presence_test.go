package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSignOfLife(t *testing.T) {
	now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	const ours, never = "pod-abc_K3ZQ7ABC", 100_000 * time.Hour
	lease := func(holder string, age time.Duration) coordinationv1.LeaseSpec {
		return coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: new(metav1.NewMicroTime(now.Add(-age))), LeaseDurationSeconds: new(int32(15))}
	}
	for _, tc := range []struct {
		name    string
		lease   coordinationv1.LeaseSpec
		saveAge time.Duration
		running bool
	}{
		{"our lease", lease(ours, 2*time.Second), never, true},
		{"killed, with a recent save", lease(ours, time.Minute), 2 * time.Minute, false},
		{"stopped, and saved as it did", lease("", time.Second), 2 * time.Second, false},
		{"the in-tree provider has taken over", lease("cluster-autoscaler-5d9f", time.Second), time.Minute, false},
		{"a lease from the future", lease(ours, -time.Hour), never, false},
		{"no election", coordinationv1.LeaseSpec{}, 5 * time.Minute, true},
		{"no election any more", lease(ours, time.Hour), time.Minute, true},
		{"no election, and a save was missed", coordinationv1.LeaseSpec{}, 7 * time.Minute, false},
		{"nothing", coordinationv1.LeaseSpec{}, never, false},
	} {
		assert.Equal(t, tc.running, !signOfLife(tc.lease, now.Add(-tc.saveAge), now).IsZero(), tc.name)
	}
}
