// Package testtool runs outside programs for tests, and reads the manual's examples for them.
package testtool

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Run runs a program from bin/tools or the PATH, and returns all its output. The test must be two folders below the root.
// If the program is missing, the test is skipped, except in CI, where it fails.
func Run(t testing.TB, stdin, name string, args ...string) (string, error) {
	t.Helper()
	path, err := exec.LookPath(filepath.Join("..", "..", "bin", "tools", name))
	if err != nil {
		path, err = exec.LookPath(name)
	}
	if err != nil {
		Missing(t, name+" is not installed")
	}
	cmd := exec.CommandContext(t.Context(), path, args...) //nolint:gosec // The test names it.
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Missing skips a test that lacks something, or fails it in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CHERRY_TEST_STRICT") != "" {
		t.Fatal(what)
	}
	t.Skip(what)
}
