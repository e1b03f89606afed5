//go:build mutation

// Package mutation shows that the simulation can fail: it removes one guard at a time, and expects a broken promise.
package mutation

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var guards = []struct {
	name, file, guard, without, broken string
}{
	{
		"an order with no reply counts as placed", "internal/fleet/purchase.go",
		"case cherry.IsRefused(err):", "case err != nil:", "bought twice",
	},
	{
		"the core is reminded of servers on their way", "cloudprovider/cherryservers/scaleup.go",
		"u.registry.RegisterScaleUp(ctx, g, len(state.Members)+len(state.Leaving), now)", "", "bought twice",
	},
	{
		"an overdue server is given up", "internal/lifecycle/step.go",
		"if watched && m.overdue(env.Now) {", "if watched && false {", "leaked|never settled",
	},
	{
		"a prepaid server is kept", "internal/lifecycle/machine.go",
		"case m.Server.Prepaid:", "case false:", "destroyed",
	},
	{
		"the spend cap holds", "internal/capacity/limits.go",
		"if !limit.Valid || a.room == 0 {", "if true {", "over its cap",
	},
}

func TestSimulationCatchesARemovedGuard(t *testing.T) {
	for _, g := range guards {
		t.Run(g.name, func(t *testing.T) {
			path, err := filepath.Abs("../../" + g.file)
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), g.guard), "the guard has moved")

			mutant, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), g.guard, g.without, 1)), 0o600))
			require.NoError(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace":{%q:%q}}`, path, mutant), 0o600))
			out, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay, "../scenario", "-run", "^TestSimulation$").CombinedOutput()
			require.Error(t, err, "the simulation passed without the guard")
			require.Regexp(t, "promise broken: .*("+g.broken+")", string(out))
		})
	}
}
