package testtool

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// root is the repository's, as seen from a test two folders below it.
const root = "../../"

var yamlBlock = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$")

// Block is a piece of YAML in the manual. Its first line says what it is: an excerpt of an example, Helm values or a pool.
// Any other must be part of a pool's spec.
type Block struct {
	Page, Text string
}

// Blocks returns all that the README and the manual have.
func Blocks(t testing.TB) (blocks []Block) {
	t.Helper()
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md"} {
		pages, err := filepath.Glob(root + pattern)
		require.NoError(t, err)
		for _, page := range pages {
			text, err := os.ReadFile(page) //nolint:gosec // It is in the repository.
			require.NoError(t, err)
			for _, match := range yamlBlock.FindAllSubmatch(text, -1) {
				blocks = append(blocks, Block{strings.TrimPrefix(page, root), string(match[1])})
			}
		}
	}
	require.NotEmpty(t, blocks)
	return blocks
}

// Excerpt returns the example that the block is from, and what it quotes.
func (b Block) Excerpt() (example, quoted string, is bool) {
	first, quoted, _ := strings.Cut(b.Text, "\n")
	example, is = strings.CutPrefix(first, "# From ")
	return example, quoted, is
}

// Manifest completes a block that is no excerpt to something that can be applied.
func (b Block) Manifest(t testing.TB) string {
	t.Helper()
	switch {
	case strings.HasPrefix(b.Text, "# values.yaml\n"):
		out, err := Run(t, b.Text, "helm", "template", root+"charts/cherry-autoscaler", "--namespace=kube-system",
			"--kube-version=1.37.0", "--values="+root+"examples/values/minimal.yaml", "--values=-")
		require.NoError(t, err, out)
		return out
	case strings.HasPrefix(b.Text, "apiVersion:"):
		return b.Text
	}
	return poolWith(t, b.Text)
}

// poolWith lays fields over the spec of the minimal example. It keeps any that a pool does not have, for the check to find.
func poolWith(t testing.TB, fields string) string {
	t.Helper()
	minimal, err := os.ReadFile(root + "examples/pools/minimal.yaml")
	require.NoError(t, err)
	var object struct {
		APIVersion string                     `json:"apiVersion"`
		Kind       string                     `json:"kind"`
		Metadata   json.RawMessage            `json:"metadata"`
		Spec       map[string]json.RawMessage `json:"spec"`
	}
	var spec map[string]json.RawMessage
	require.NoError(t, yaml.Unmarshal(minimal, &object))
	require.NoError(t, yaml.UnmarshalStrict([]byte(fields), &spec))
	maps.Copy(object.Spec, spec)
	text, err := yaml.Marshal(object)
	require.NoError(t, err)
	return string(text)
}
