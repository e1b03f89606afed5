//go:build e2e && dist

package e2e

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func onlyMatch(t *testing.T, pattern string) string {
	t.Helper()
	matches, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.Len(t, matches, 1, pattern)
	return matches[0]
}

// unpackDist copies dist/ out of the checkout, checks it and unpacks the archives.
func unpackDist(t *testing.T) (dir string) {
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(root+"dist")))
	sums, err := os.ReadFile(dir + "/SHA256SUMS")
	require.NoError(t, err)
	require.Equal(t, 3, strings.Count(string(sums), "\n"))
	for _, pattern := range []string{"*-amd64.tar.gz", "*-arm64.tar.gz", "*.tgz"} {
		file := onlyMatch(t, dir+"/"+pattern)
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Contains(t, string(sums), fmt.Sprintf("%x  %s\n", sha256.Sum256(data), filepath.Base(file)))
		out, err := exec.CommandContext(t.Context(), "tar", "-C", dir, "-xzf", file).CombinedOutput()
		require.NoError(t, err, string(out))
	}
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		program, err := elf.Open(onlyMatch(t, dir+"/*-"+arch+"/autoscaler"))
		require.NoError(t, err)
		assert.Equal(t, machine, program.Machine)
		assert.Nil(t, program.Section(".interp"), "it needs no C library")
		require.NoError(t, program.Close())
	}
	return dir
}

func TestDistScalesACluster(t *testing.T) {
	dir := unpackDist(t)
	unpacked := onlyMatch(t, dir+"/*-linux-"+runtime.GOARCH)
	c := newCluster(t)
	t.Chdir(unpacked)
	c.binary = unpacked + "/autoscaler"
	c.createKeySecret()
	c.tool("", "helm", "install", release, onlyMatch(t, dir+"/*.tgz"), "--namespace=kube-system", "--values=examples/values/minimal.yaml",
		"--set=cherry.apiURL="+c.APIURL())
	out, code := c.command("validate -f examples/pools/minimal.yaml --cluster-name=prod")
	assert.Zero(t, code, out)

	c.startPod(quick...)
	c.deploy("2", "")
	c.awaitCount("pods", c.running, 2)
	c.kubectl("scale deployment web --replicas=0")
	c.awaitCount("servers to go", c.servers, 0)
	assert.Equal(t, 2, c.orders())
}
