package main

import (
	"strings"
	"sync"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/settings"
)

// command is built once, since it declares klog's global flags.
var command = sync.OnceValue(newCommand)

func output(t *testing.T, args ...string) string {
	t.Helper()
	root := command()
	var out strings.Builder
	root.SetOut(&out)
	root.SetArgs(args)
	ran, err := root.ExecuteC()
	require.NoError(t, err)
	for _, name := range []string{"help", "help-all", "version"} {
		if ran.Flags().Changed(name) {
			require.NoError(t, ran.Flags().Set(name, "false"))
		}
	}
	return out.String()
}

func TestHelpFitsTwoScreens(t *testing.T) {
	helps := []string{output(t, "--help")}
	for _, sub := range command().Commands() {
		helps = append(helps, output(t, sub.Name(), "--help"))
	}
	for _, help := range helps {
		assert.Less(t, strings.Count(help, "\n"), 50, help)
		for line := range strings.SplitSeq(help, "\n") {
			assert.LessOrEqual(t, len(line), 120, line)
		}
	}
}

func TestHelpHasOurFlagsAndHelpAllHasTheRest(t *testing.T) {
	brief, all := output(t, "--help"), output(t, "--help-all")
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(settings.Input).AddFlags(own)
	own.VisitAll(func(f *pflag.Flag) { assert.Contains(t, brief, "--"+f.Name) })
	assert.NotContains(t, brief, "--scan-interval")
	command().PersistentFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			assert.Contains(t, all, "--"+f.Name)
		}
	})
	assert.Contains(t, output(t, "wait", "--help-all"), "--leader-elect-resource-name")
}

func TestVersion(t *testing.T) {
	assert.Regexp(t, `^cherry-autoscaler dev \(cluster-autoscaler core \S+\)\n$`, output(t, "version"))
	assert.Equal(t, output(t, "--version"), output(t, "version"))
}
