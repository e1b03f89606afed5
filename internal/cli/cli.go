// Package cli holds the operator's commands. They see the fleet through the same code as the loop.
package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

// sharedFlags are the autoscaler's flags that matter to commands. The others are accepted, and left out of the help.
var sharedFlags = []string{"cluster-name", "cloud-config", "nodes", "node-group-auto-discovery", "kubeconfig", "namespace", "max-hourly-spend"}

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
		return Usage(fmt.Errorf("unknown command %q%s", args[0], pool.Suggest(args[0], names)))
	}
	help := root.HelpFunc()
	for _, build := range []func(*session) *cobra.Command{validateCommand, plansCommand, statusCommand, waitCommand, cleanupCommand} {
		s := &session{read: read}
		cmd := build(s)
		cmd.Flags().StringArrayVarP(&s.files, "filename", "f", nil, "Read pools from this YAML file of CherryNodePools, or - for standard input, and not from the cluster.")
		cmd.Flags().StringVarP(&s.format, "output", "o", "table", "table or json.")
		positional := cmd.Args
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			s.in = cmd.InOrStdin()
			s.out = cmd.OutOrStdout()
			s.log = cmd.ErrOrStderr()
			if s.format != "table" && s.format != "json" {
				return Usage(fmt.Errorf("--output: %q must be table or json", s.format))
			}
			return Usage(positional(cmd, args))
		}
		cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
			root.PersistentFlags().VisitAll(func(f *pflag.Flag) { f.Hidden = !slices.Contains(sharedFlags, f.Name) })
			help(cmd, args)
		})
		root.AddCommand(cmd)
	}
}

// report is a command's result, which can be shown as text or encoded.
type report interface {
	print(w io.Writer)
}

func (s *session) show(r report) error {
	if s.format == "json" {
		encoder := json.NewEncoder(s.out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	}
	var text strings.Builder
	r.print(&text)
	_, err := io.WriteString(s.out, text.String())
	return err
}

// table prints aligned columns. Cells may come from the API, so control characters are dropped.
func table(w io.Writer, header string, rows [][]string) {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(aligned, strings.ReplaceAll(header, " ", "\t"))
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.Map(printable, cell)
			if cell == "" && i < len(row)-1 {
				row[i] = "-"
			}
		}
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	_ = aligned.Flush() // The writer's own errors are the caller's to see.
}

func printable(r rune) rune {
	if r < ' ' || r == 0x7f {
		return ' '
	}
	return r
}
