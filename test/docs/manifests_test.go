package docs

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/testtool"
)

// TestManifests needs no cluster. The end-to-end test gives the same manifests to a real API server.
func TestManifests(t *testing.T) {
	for _, block := range testtool.Blocks(t) {
		t.Run(block.Page, func(t *testing.T) {
			if example, quoted, isExcerpt := block.Excerpt(); isExcerpt {
				assert.Contains(t, unindented(read(t, example)), unindented(quoted))
				return
			}
			checkPools(t, block.Manifest(t))
		})
	}
}

func unindented(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimLeft(line, " "))
	}
	return strings.Join(lines, "")
}

// checkPools applies the CRD's rules, as the API server would, and then the autoscaler's own.
func checkPools(t *testing.T, text string) {
	t.Helper()
	objects, err := pool.ParseObjects(text)
	require.NoError(t, err)
	require.NotEmpty(t, objects)
	for i := range objects {
		p, err := pool.FromObject(&objects[i])
		require.NoError(t, err)
		require.NoError(t, pool.Mistyped(objects[i].Annotations))
		_, err = bootstrap.Check("prod", p)
		require.NoError(t, err)
	}
}
