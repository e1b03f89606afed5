package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	helpWidth   = 120
	helpAllFlag = "help-all"
)

// briefFlag is one of the autoscaler's flags, in the few words that --help has room for. --help-all has its full text.
type briefFlag struct {
	name, help string
	// shared marks those that matter to commands as well.
	shared bool
}

var briefFlags = []briefFlag{
	{"cluster-name", "The cluster's name, which its servers carry as a tag.", true},
	{"node-group-auto-discovery", "Set to cherryservers to read pools from CherryNodePool objects.", true},
	{"cloud-config", "A file of pools in the in-tree provider's format.", true},
	{"nodes", "One pool of the cloud-config, as MIN:MAX:POOL. Give it once for each.", true},
	{"kubeconfig", "The cluster to use, outside a pod.", true},
	{"namespace", "Where the autoscaler keeps its lease and records.", true},
	{"dry-run", "Logs what would be bought, released or replaced, and changes nothing.", false},
	{"dry-run-pools", "A file of pools that only the dry run sees.", false},
	{"max-hourly-spend", "Caps the hourly cost of all servers and orders, such as 25.00.", true},
	{"max-monthly-spend", "Stops purchases beyond pools' minimums at this spend in a month.", false},
	{"headroom", "Free room to have ready: None, Balanced, Fast or Instant.", false},
	{"steering", "How firmly pods are sent to servers in use: None, Mild or Strong.", false},
	{"paid-hour-hold", "Keeps an unneeded server until its paid hour ends.", false},
	{rateFlag, "Requests a second to the Cherry API. Commands default to 1.", true},
	{"order-record-name", "The ConfigMap that records orders.", false},
	{"priority-config-map-name", "The ConfigMap that --expander=priority reads.", false},
	{"scale-down-enabled", "Whether unneeded servers are given back.", false},
	{"scale-down-utilization-threshold", "A node with less than this share requested may be drained.", false},
	{"max-node-provision-time", "How long a server has to join.", false},
	{"max-nodes-total", "The most nodes in the whole cluster.", false},
	{"v", "The log's verbosity.", false},
}

// addHelp replaces cobra's help, which would list the core's hundreds of flags.
func addHelp(root *cobra.Command) {
	all := root.PersistentFlags().Bool(helpAllFlag, false, "Show the help with every flag.")
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		var text strings.Builder
		writeHelp(&text, cmd, *all)
		fmt.Fprint(cmd.OutOrStdout(), text.String())
	})
	// Cobra's own help command would answer a mistyped name with the root's help, and succeed.
	root.SetHelpCommand(&cobra.Command{
		Use: "help [COMMAND]", Short: "Show the help of a command",
		RunE: func(_ *cobra.Command, args []string) error {
			topic, rest, _ := root.Find(args) // What it cannot find is left in rest.
			if topic == root && len(rest) > 0 {
				return root.Args(root, rest)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	})
	for _, cmd := range append(root.Commands(), root) {
		positional := cmd.Args
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if *all {
				return pflag.ErrHelp
			}
			return positional(cmd, args)
		}
	}
}

func writeHelp(w io.Writer, cmd *cobra.Command, all bool) {
	fmt.Fprintln(w, wrap(cmp.Or(cmd.Long, cmd.Short+".")))
	if cmd.HasParent() {
		fmt.Fprintf(w, "\nUsage:\n  %s\n", cmd.UseLine())
	}
	if cmd.HasExample() {
		fmt.Fprintf(w, "\nExamples:\n%s\n", cmd.Example)
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintln(w, "\nCommands, each with its own --help:")
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				fmt.Fprintf(w, "  %-10s  %s\n", sub.Name(), sub.Short)
			}
		}
	}
	heading := "Flags"
	if cmd.HasParent() {
		fmt.Fprintf(w, "\nFlags:\n%s", cmd.LocalFlags().FlagUsagesWrapped(helpWidth))
		heading = "The autoscaler's flags"
	}
	if all {
		fmt.Fprintf(w, "\n%s:\n%s", heading, cmd.Root().PersistentFlags().FlagUsagesWrapped(helpWidth))
		return
	}
	fmt.Fprintf(w, "\n%s (--%s lists all):\n", heading, helpAllFlag)
	for _, brief := range briefFlags {
		if flag := cmd.Root().PersistentFlags().Lookup(brief.name); flag != nil && (brief.shared || !cmd.HasParent()) {
			fmt.Fprintf(w, "  %-44s  %s\n", withDefault(flag), brief.help)
		}
	}
}

func withDefault(flag *pflag.Flag) string {
	switch flag.DefValue {
	case "", "[]", "0", "false":
		return "--" + flag.Name
	}
	return "--" + flag.Name + "=" + flag.DefValue
}

// wrap breaks lines that are too long at their last space.
func wrap(text string) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		for len(line) > helpWidth && strings.Contains(line[:helpWidth], " ") {
			cut := strings.LastIndex(line[:helpWidth], " ")
			lines = append(lines, line[:cut])
			line = line[cut+1:]
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
