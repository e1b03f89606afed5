package docs

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/testtool"
)

// TestManifests checks each YAML block as what its first line says it is: an excerpt of an example, Helm values or a pool.
// Any other block must be part of a pool's spec.
func TestManifests(t *testing.T) {
	for _, page := range files(t, ".md") {
		if !inManual(page) && page != "README.md" {
			continue
		}
		for _, block := range fenced.FindAllStringSubmatch(read(t, page), -1) {
			if block[1] == "yaml" {
				t.Run(page, func(t *testing.T) { checkManifest(t, block[2]) })
			}
		}
	}
}

func checkManifest(t *testing.T, text string) {
	t.Helper()
	first, rest, _ := strings.Cut(text, "\n")
	example, isExcerpt := strings.CutPrefix(first, "# From ")
	switch {
	case isExcerpt:
		assert.Contains(t, unindented(read(t, example)), unindented(rest))
	case first == "# values.yaml":
		out, err := testtool.Run(t, text, "helm", "template", root+"charts/cherry-autoscaler",
			"--kube-version=1.37.0", "--values="+root+"examples/values/minimal.yaml", "--values=-")
		require.NoError(t, err, out)
		checkPools(t, out)
	case strings.HasPrefix(first, "apiVersion:"):
		checkPools(t, text)
	default:
		checkPools(t, poolWith(t, text))
	}
}

func unindented(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimLeft(line, " "))
	}
	return strings.Join(lines, "")
}

// poolWith lays fields over the spec of the minimal example.
func poolWith(t *testing.T, fields string) string {
	t.Helper()
	var object, spec map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "examples/pools/minimal.yaml")), &object))
	require.NoError(t, yaml.UnmarshalStrict([]byte(fields), &spec))
	minimal, ok := object["spec"].(map[string]any)
	require.True(t, ok)
	maps.Copy(minimal, spec)
	text, err := yaml.Marshal(object)
	require.NoError(t, err)
	return string(text)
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
