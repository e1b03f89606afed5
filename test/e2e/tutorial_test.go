//go:build e2e

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// step is a command of the tutorial, with the output that the page shows for it.
type step struct {
	command, output string
}

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```$")
	// varying matches what differs from run to run: random names, times, ages and the widths of columns.
	varying = regexp.MustCompile(`workers-[a-z0-9]+|[\d-]+T[\d:]+Z|\d\d:\d\d \S+|\b(\d+[ms])+\b| +`)
	// progress matches a line that a command prints while it waits. Which of them appear is a matter of timing.
	progress = regexp.MustCompile(`(?m)^\[\w+\] .*\n`)
)

// tutorialSteps reads the page's console blocks, in which each command follows a "$ ".
func tutorialSteps(t *testing.T) []step {
	page, err := os.ReadFile(root + "docs/tutorial.md")
	require.NoError(t, err)
	var steps []step
	for _, block := range consoleBlock.FindAllStringSubmatch(string(page), -1) {
		require.True(t, strings.HasPrefix(block[1], "$ "), block[1])
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				steps = append(steps, step{command: command})
			} else {
				steps[len(steps)-1].output += line
			}
		}
	}
	require.NotEmpty(t, steps)
	return steps
}

func steadyPart(output string) string {
	return varying.ReplaceAllString(progress.ReplaceAllString(output, ""), "")
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	steps := tutorialSteps(t)
	p := startPlayground(t)
	for _, s := range steps {
		output := p.run(s.command)
		t.Logf("$ %s%s", s.command, output)
		assert.Equal(t, steadyPart(s.output), steadyPart(output), s.command)
	}
}
