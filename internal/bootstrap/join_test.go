package bootstrap_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/api/v1alpha1"
)

// joinUserData has commands that can be stopped too, and that fail if they run out of order.
func joinUserData(t *testing.T, flavor string) string {
	b := builtIn(flavor, v1alpha1.Join{
		PreInstallCommands: []string{"step pre-install", "apt-get update", "apt-get install nftables", "mark pre-install"},
		PreJoinCommands:    []string{"step pre-join", "apt-get install nftables", "has pre-install", `has installed || test -s "$ROOT/agent"`, "mark pre-join"},
		PostJoinCommands:   []string{"step post-join", "apt-get install nftables", "has pre-join", "has node", "mark post-join"},
	})
	b.NodeIP = v1alpha1.PrivateIP
	return render(t, b)
}

func TestJoinRecoversFromAStopAtEveryStep(t *testing.T) {
	for _, flavor := range flavors {
		userData := joinUserData(t, flavor)
		clean := newServer(t, flavor, userData)
		require.Equal(t, 1, clean.runUnit(), clean.log.String())
		steps := clean.steps()
		require.Greater(t, steps, 25)
		clean.requireJoined()

		for _, stop := range []string{failure, reboot, powerCut} {
			for step := 1; step <= steps; step++ {
				t.Run(fmt.Sprintf("%s/%s/%d", flavor, stop, step), func(t *testing.T) {
					t.Parallel()
					s := newServer(t, flavor, userData)
					s.stop = stop
					s.stopAt = step
					s.runUnit()
					require.Contains(t, s.log.String(), "stopped at")
					s.requireJoined()
				})
			}
		}
	}
}

func TestJoinOutlastsAnOutage(t *testing.T) {
	for _, c := range []struct{ flavor, fault string }{
		{"kubeadm", "request-held"},
		{"kubeadm", "repository-down"},
		{"kubeadm", "captive-portal"},
		{"kubeadm", "no-private-address"},
		{"k3s", "repository-down"},
		{"rke2", "captive-portal"},
		{"rke2", "no-private-address"},
	} {
		t.Run(c.flavor+"/"+c.fault, func(t *testing.T) {
			s := newServer(t, c.flavor, joinUserData(t, c.flavor))
			s.write(s.world+"/"+c.fault, "")
			assert.Equal(t, 2, s.runUnit())
			s.requireJoined()
		})
	}
}
