//go:build e2e

package e2e

import (
	"path/filepath"

	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/testtool"
)

// checkExamples has the API server validate every example, also those in the manual, and what the chart makes of each file of values.
// It lacks the kinds of Argo CD, Flux and the Prometheus Operator.
func (c *cluster) checkExamples() {
	c.installCoreCRDs()
	apply := []string{"apply", "--dry-run=server", "--server-side", "--force-conflicts", "--validate=strict", "--filename"}
	for _, folder := range []string{"pools", "workloads", "manifests"} {
		c.tool("", "kubectl", append(apply, root+"examples/"+folder)...)
	}
	files, err := filepath.Glob(root + "examples/values/*.yaml")
	require.NoError(c.t, err)
	require.NotEmpty(c.t, files)
	for _, file := range files {
		rendered := c.helm("{}", "template", chart, "--values", file, "--set=serviceMonitor.enabled=false,prometheusRule.enabled=false")
		c.tool(rendered, "kubectl", append(apply, "-")...)
	}
	for _, block := range testtool.Blocks(c.t) {
		if _, _, isExcerpt := block.Excerpt(); !isExcerpt {
			c.tool(block.Manifest(c.t), "kubectl", append(apply, "-")...)
		}
	}
}
