//go:build live

package livetest_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/fleet/livetest"
	"cherry-autoscaler/internal/settings"
	"cherry-autoscaler/internal/simulator"
)

var simulate = flag.Bool("simulate", false, "Use the simulator even if there is an API key.")

// TestLive is `make test-live`.
func TestLive(t *testing.T) {
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if *simulate || cmp.Or(os.Getenv("CHERRY_API_KEY_FILE"), os.Getenv("CHERRY_API_KEY"), os.Getenv("CHERRY_AUTH_TOKEN")) == "" {
		const notice = "This is a rehearsal against the simulator, and says nothing about Cherry. A real run needs CHERRY_API_KEY and CHERRY_PROJECT_ID."
		fmt.Println(notice)
		cloud := simulator.NewCloud()
		cloud.With(func(s *simulator.State) { s.Plan(simulator.VPS).Deploy = 3 * time.Second })
		cfg := simulated(t, cloud, strings.NewReader("yes\n"), os.Stdout)
		cfg.Period = time.Second
		require.NoError(t, livetest.Run(ctx, cfg))
		require.Empty(t, cloud.Live())
		fmt.Println("\n" + notice)
		return
	}

	s, err := settings.Load(settings.Input{Getenv: os.Getenv, APIRate: cherry.DefaultRate})
	require.NoError(t, err)
	require.NoError(t, s.Require(false))
	require.NoError(t, livetest.Run(ctx, livetest.Config{Client: *s.Client, Project: s.Project, In: os.Stdin, Out: os.Stdout, Period: 3 * time.Second}))
}
