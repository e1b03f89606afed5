package app

import (
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A new version of the core may reword a message, which would then fill the log again.
func TestTheCoreStillHasEachRepeatedMessage(t *testing.T) {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-autoscaler").Output()
	require.NoError(t, err)
	source := os.DirFS(strings.TrimSpace(string(dir)))
	missing := slices.Concat(coreRepeats.Routine, coreRepeats.Standing, []string{coreScaleUp})
	require.NoError(t, fs.WalkDir(source, "pkg", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		data, err := fs.ReadFile(source, path)
		text := string(data)
		missing = slices.DeleteFunc(missing, func(message string) bool { return strings.Contains(text, `.Info("`+message) })
		return err
	}))
	assert.Empty(t, missing)
}
