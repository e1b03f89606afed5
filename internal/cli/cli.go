// Package cli holds the operator's commands. They see the fleet through the same code as the loop.
package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cherry-autoscaler/internal/pool"
)

// Exit codes.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitTimeout = 3
)

type codedError struct {
	error
	code int
}

func (e codedError) Unwrap() error { return e.error }

// Usage marks a mistake in flags, environment or configuration. It passes nil through.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return codedError{err, exitUsage}
}

// ExitCode is the process's status for an error.
func ExitCode(err error) int {
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	if err != nil {
		return exitFailed
	}
	return 0
}

// Describe formats an error for the terminal, one problem to a line.
func Describe(err error) string {
	lines := pool.Problems(err)
	if len(lines) > 1 {
		lines = slices.Insert(lines, 0, fmt.Sprintf("%d problems:", len(lines)))
	}
	return "Error: " + strings.Join(lines, "\n  - ")
}

// commands build the operator's commands, each with a session of its own.
var commands = []func(*session) *cobra.Command{
	validateCommand,
	plansCommand,
	statusCommand,
	costsCommand,
	waitCommand,
	replaceCommand,
	cleanupCommand,
	versionCommand,
}

// AddCommands adds the commands to the autoscaler's root command.
func AddCommands(root *cobra.Command, read func(offline bool) (Environment, error)) {
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return Usage(fmt.Errorf("%w; see %s --help", err, cmd.CommandPath()))
	})
	root.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		if strings.HasSuffix(args[0], ".yaml") || strings.HasSuffix(args[0], ".yml") {
			return Usage(fmt.Errorf("unknown command %q; to check that file, run: %s validate %s", args[0], cmd.Name(), args[0]))
		}
		return Usage(fmt.Errorf("unknown command %q%s", args[0], pool.Suggest(args[0], names)))
	}
	root.Version = currentVersion().String()
	root.SetVersionTemplate("{{.Version}}\n")
	for _, build := range commands {
		s := &session{read: read}
		cmd := build(s)
		if !s.clusterOnly {
			cmd.Flags().StringArrayVarP(&s.files, "filename", "f", nil, "Read pools from this YAML file of CherryNodePools, or - for standard input, and not from the cluster.")
		}
		cmd.Flags().StringVarP(&s.format, "output", "o", formatTable, s.formats()+".")
		positional := cmd.Args
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			s.in = cmd.InOrStdin()
			s.out = cmd.OutOrStdout()
			s.log = cmd.ErrOrStderr()
			s.flags = cmd.Flags()
			if takesNone := cmd.Use == cmd.Name(); takesNone && len(args) > 0 {
				return Usage(s.strayArgument(cmd, args[0]))
			}
			return Usage(errors.Join(s.checkFormat(), positional(cmd, args)))
		}
		root.AddCommand(cmd)
	}
	addHelp(root)
}

// strayArgument says what to type in place of an argument that a command does not take.
func (s *session) strayArgument(cmd *cobra.Command, arg string) error {
	advice := "see " + cmd.CommandPath() + " --help"
	switch {
	case !s.clusterOnly && strings.ContainsAny(arg, "./"):
		advice = "for a file of pools, pass -f " + arg
	case cmd.Flags().Lookup("pool") != nil:
		advice = "for a pool, pass --pool=" + arg
	}
	return fmt.Errorf("%s takes no argument such as %q; %s", cmd.Name(), arg, advice)
}
