package settings_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const trialPool = `apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata: {name: trial}
spec: {maxSize: 2, plans: [small], regions: [LT-Siauliai], bootstrap: {kubeadm: {}}}
`

func TestDryRunPools(t *testing.T) {
	for name, c := range map[string]struct {
		text, dryRun, refusal string
	}{
		"a pool":               {text: trialPool, dryRun: "true"},
		"as Windows saves it":  {text: "\ufeff" + strings.ReplaceAll(trialPool, "\n", "\r\n"), dryRun: "true"},
		"outside a dry run":    {trialPool, "false", "needs --dry-run"},
		"no pool":              {"", "true", "holds no CherryNodePool"},
		"twice":                {trialPool + "---\n" + trialPool, "true", `pool "trial": is given twice`},
		"a misspelt field":     {strings.Replace(trialPool, "maxSize", "maxsize", 1), "true", "maxsize"},
		"a label that is none": {strings.Replace(trialPool, "maxSize", "labels: {a: b c}, maxSize", 1), "true", "labels"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "pools.yaml")
			require.NoError(t, os.WriteFile(path, []byte(c.text), 0o600))
			s, err := loadFlags(t, "--dry-run="+c.dryRun, "--dry-run-pools="+path)
			if c.refusal != "" {
				assert.ErrorContains(t, err, "--dry-run-pools: ")
				assert.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			assert.True(t, s.PoolObjects)
			assert.EqualValues(t, 2, s.DryRunPools["trial"].Spec.MaxSize)
		})
	}
}
