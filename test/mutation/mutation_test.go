//go:build mutation

// Package mutation shows that the tests can fail: it removes one guard at a time, and expects a broken promise.
//
// The scenarios are compiled once, with a switch around each guard. An environment variable then picks the guard to remove.
package mutation

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// maxSeeds is how many histories the simulation gets to notice a missing guard. It stops at the first that does.
const maxSeeds = 400

// guard is a safety rule in the code. It has a condition for each place that checks it.
type guard struct {
	name       string
	conditions []condition
	// scenario names the test that must notice, for a case too rare for the simulation.
	scenario string
	// broken matches the failure that is expected.
	broken string
}

// condition is a place in the source. Its text marks an expression as «this», which takes a fixed value without the guard.
type condition struct {
	file, text string
	without    bool
}

func never(file, text string) condition  { return condition{file, text, false} }
func always(file, text string) condition { return condition{file, text, true} }

func TestRemovedGuardBreaksAPromise(t *testing.T) {
	binary := compileWithSwitches(t)
	for _, g := range guards {
		t.Run(g.name, func(t *testing.T) {
			test := cmp.Or(g.scenario, "TestSimulation")
			run := exec.CommandContext(t.Context(), binary, "-test.v", "-test.run=^"+test+"$", fmt.Sprint("-seeds=", maxSeeds))
			run.Dir = "../scenario"
			run.Env = append(os.Environ(), "REMOVED_GUARD="+g.name)
			failure := firstMatch(t, run, regexp.MustCompile(g.broken))
			require.NotEmpty(t, failure, "without the guard, %s did not fail with %q", test, g.broken)
			t.Log(failure)
		})
	}
}

// firstMatch runs a program until its output matches.
func firstMatch(t *testing.T, run *exec.Cmd, pattern *regexp.Regexp) (match string) {
	out, err := run.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, run.Start())
	for lines := bufio.NewReader(out); match == "" && err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		match = pattern.FindString(line)
	}
	_ = run.Process.Kill() // It may have ended by itself.
	_ = run.Wait()
	return match
}

var marked = regexp.MustCompile(`«(.*)»`)

// compileWithSwitches builds the scenarios from an overlay, which leaves the source files as they are.
func compileWithSwitches(t *testing.T) (binary string) {
	sources := map[string]string{}
	for _, g := range guards {
		for _, c := range g.conditions {
			path, err := filepath.Abs("../../" + c.file)
			require.NoError(t, err)
			if sources[path] == "" {
				sources[path] = read(t, path)
				sources[filepath.Join(filepath.Dir(path), "mutation_switch.go")] = switchFile(path)
			}
			original := marked.ReplaceAllString(c.text, "$1")
			require.Equal(t, 1, strings.Count(sources[path], original), "guard %q has moved: %s", g.name, original)
			switched := marked.ReplaceAllString(c.text, fmt.Sprintf("unlessRemoved(%q, $1, %t)", g.name, c.without))
			sources[path] = strings.Replace(sources[path], original, switched, 1)
		}
	}
	binary = filepath.Join(t.TempDir(), "scenario.test")
	out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-o", binary, "-overlay", writeOverlay(t, sources), "../scenario").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return binary
}

// switchFile is the source of unlessRemoved for the package that a file is in.
func switchFile(beside string) string {
	return "package " + filepath.Base(filepath.Dir(beside)) + `

import "os"

var removedGuard = os.Getenv("REMOVED_GUARD")

func unlessRemoved(guard string, with, without bool) bool {
	if guard == removedGuard {
		return without
	}
	return with
}
`
}

func writeOverlay(t *testing.T, sources map[string]string) string {
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range sources {
		overlay.Replace[path] = write(t, "source.go", []byte(source))
	}
	encoded, err := json.Marshal(overlay)
	require.NoError(t, err)
	return write(t, "overlay.json", encoded)
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func write(t *testing.T, name string, data []byte) (path string) {
	path = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}
