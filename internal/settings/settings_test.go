package settings_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/settings"
)

func encode(text string) string {
	return base64.StdEncoding.EncodeToString([]byte(text))
}

var clean = `[nodegroupdef "default"]
cluster-name = prod
project-id = 7
region = LT-Siauliai
plan = small
ssh-key-ids = 1
ssh-key-ids = 2
cloudinit = ` + encode("#!/bin/bash\necho {{.NodeGroup}}\n") + `

[nodegroupdef "big"]
plan = large
`

func load(t *testing.T, config string, env map[string]string, nodes ...string) (*settings.Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
	return settings.Load(settings.Input{CloudConfig: path, Nodes: nodes, APIRate: 1, Getenv: func(name string) string { return env[name] }})
}

var keyOnly = map[string]string{"CHERRY_AUTH_TOKEN": "key\n"}

func TestSectionsInherit(t *testing.T) {
	s, err := load(t, clean, keyOnly, "0:3:big", "1:2:plain")
	require.NoError(t, err)
	require.NoError(t, s.Require(true))
	assert.Equal(t, "prod", s.Cluster)
	assert.Equal(t, 7, s.Project)
	big := s.Pools[0]
	plain := s.Pools[1]
	assert.Equal(t, []string{"large", "small"}, []string{big.Plans[0], plain.Plans[0]})
	assert.Equal(t, []int{1, 2}, big.SSHKeyIDs)
	assert.Equal(t, []string{"LT-Siauliai"}, big.Regions)
	assert.Equal(t, pool.DefaultImage, big.Image)
	assert.Equal(t, []int32{1, 2}, []int32{plain.MinSize, plain.MaxSize})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, err := load(t, clean, keyOnly, "0:3:big")
	require.NoError(t, err)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, config := range map[string]string{
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR alone":        strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":          utf16,
		"letter case":     strings.NewReplacer("nodegroupdef", "NodeGroupDef", "plan =", "PLAN =").Replace(clean),
		"blank lines":     "\n\n" + strings.ReplaceAll(clean, "\n", "  \n\n"),
		"global":          strings.Replace(clean, `nodegroupdef "default"`, "global", 1),
		"keys in a list":  strings.Replace(clean, "1\nssh-key-ids = 2", "1, 2", 1),
		"a CRLF template": strings.Replace(clean, encode("#!/bin/bash\necho {{.NodeGroup}}\n"), encode("\ufeff#!/bin/bash\r\necho {{.NodeGroup}}\r\n"), 1),
	} {
		got, err := load(t, config, keyOnly, "0:3:big")
		require.NoError(t, err, name)
		assert.Equal(t, want.Pools, got.Pools, name)
	}
}

func loadFlags(t *testing.T, args ...string) (*settings.Settings, error) {
	t.Helper()
	in := settings.Input{Getenv: func(name string) string { return keyOnly[name] }}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	in.AddFlags(flags)
	require.NoError(t, flags.Parse(args))
	return settings.Load(in)
}

func TestFlagsThatAreNotGiven(t *testing.T) {
	s, err := loadFlags(t)
	require.NoError(t, err)
	assert.Empty(t, s.Headroom, "it depends on each pool's paid-hour hold")
	assert.Equal(t, v1alpha1.SteeringMild, s.Steering)
	assert.False(t, s.MaxMonthlySpend.Valid)
	assert.False(t, s.DryRun)
	assert.False(t, s.Client.ReadOnly)
}

func TestFlagsThatAreGiven(t *testing.T) {
	s, err := loadFlags(t, "--headroom=fast", "--steering= STRONG", "--max-monthly-spend=1500.50", "--dry-run")
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.HeadroomFast, s.Headroom)
	assert.Equal(t, v1alpha1.SteeringStrong, s.Steering)
	assert.Equal(t, "1500.5", s.MaxMonthlySpend.Decimal.String())
	assert.True(t, s.DryRun)
	assert.True(t, s.Client.ReadOnly, "a dry run sends Cherry nothing but reads")
}

func TestABadFlagIsNamed(t *testing.T) {
	for arg, want := range map[string]string{
		"--headroom=2":                 `--headroom: "2" must be one of [None Balanced Fast Instant]`,
		"--steering=true":              `--steering: "true" must be one of [None Mild Strong]`,
		"--max-monthly-spend=-1":       "--max-monthly-spend: ",
		"--max-monthly-spend=1,500":    "--max-monthly-spend: ",
		"--max-monthly-spend=1500 EUR": "--max-monthly-spend: ",
	} {
		_, err := loadFlags(t, arg)
		assert.ErrorContains(t, err, want, arg)
	}
}

func TestAllMistakesAreReportedTogether(t *testing.T) {
	_, err := load(t, `[global]
project-id = x
cluster-name = prod
api-server-endpoint = $(reboot)
cloudinit = `+encode("#!/bin/bash\n{{.Nope}} secret-in-the-template")+`
[nodegroupdef "a"]
cluster-name = other
plan = p
regoin = r
ssh-key-ids = one
os-partition-size = 10GB
hostname-pattern = fixed
[nodegroupdef "B"]
[nodegroupdef "c"]
cloudinit = %%%
`, map[string]string{"CHERRY_API_KEY": "two words", "CHERRY_API_URL": "http://api.test/v1/", "BOOTSTRAP_TOKEN_ID": "abcdef", "CHERRY_PROJECT_ID": "-1"},
		"0:3:a", "0:1:a", "0:1:b", "3:1:c", "x:1:d", "nonsense")
	for _, mistake := range []string{
		"CHERRY_API_KEY or CHERRY_AUTH_TOKEN: must hold the key alone", "CHERRY_API_URL: must use https", "CHERRY_PROJECT_ID:", "BOOTSTRAP_TOKEN_SECRET: set both",
		"[global] project-id:", "[global] api-server-endpoint:", "[global] cloudinit: template: line:2", `variable "regoin"`,
		`[nodegroupdef "a"] cluster-name: "other" differs`, `[nodegroupdef "a"] region: is missing`, `[nodegroupdef "a"] ssh-key-ids:`,
		`[nodegroupdef "a"] os-partition-size:`, `[nodegroupdef "a"] hostname-pattern: must use`, `[nodegroupdef "B"]: differs from "b" in letter case`,
		`[nodegroupdef "c"] cloudinit: is not base64`, `pool "a" is given twice`, "--nodes=3:1:c: max", "--nodes=x:1:d: min", "--nodes=nonsense: must be min:max:pool",
	} {
		assert.ErrorContains(t, err, mistake)
	}
	assert.NotContains(t, err.Error(), "two words")
	assert.NotContains(t, err.Error(), "secret-in-the-template")
	assert.Equal(t, 1, strings.Count(err.Error(), "api-server-endpoint"), "an inherited mistake is named once")
}
