package settings_test

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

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
