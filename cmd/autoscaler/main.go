// Command autoscaler is the Kubernetes cluster autoscaler for Cherry Servers, and its operator's commands.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"
	"k8s.io/klog/v2"
	coreflags "sigs.k8s.io/cluster-autoscaler/pkg/config/flags"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"cherry-autoscaler/cmd/autoscaler/app"
	"cherry-autoscaler/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	err := newCommand().ExecuteContext(ctx)
	klog.Flush()
	if err != nil {
		fmt.Fprintln(os.Stderr, cli.Describe(err))
	}
	os.Exit(cli.ExitCode(err))
}

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "autoscaler",
		Short: "The Kubernetes cluster autoscaler for Cherry Servers",
		Long: `With no command, it runs the autoscaler: pods wait, it buys the right server; a server idles, it gives it back.

The API key comes from CHERRY_API_KEY, CHERRY_AUTH_TOKEN or CHERRY_API_KEY_FILE, and the project from CHERRY_PROJECT_ID.`,
		Example: `  autoscaler --cluster-name=prod --node-group-auto-discovery=cherryservers
  autoscaler --cloud-config=/config/cloud-config --nodes=0:10:workers`,
		SilenceUsage: true, SilenceErrors: true,
	}
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	fs := root.PersistentFlags()
	flags := app.NewFlags(fs, os.Getenv)
	startLogging := addLoggingFlags(fs)

	root.PersistentPreRunE = func(*cobra.Command, []string) error { return cli.Usage(startLogging()) }
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		options, err := flags.ReadForLoop()
		if err != nil {
			return cli.Usage(err)
		}
		return app.Serve(cmd.Context(), options)
	}
	cli.AddCommands(root, flags.Environment)
	return root
}

// addLoggingFlags declares the flags of Kubernetes components, klog's old ones included, and returns what applies them.
func addLoggingFlags(fs *pflag.FlagSet) func() error {
	gates, config := utilfeature.DefaultMutableFeatureGate, logsapi.NewLoggingConfiguration()
	gateErr := logsapi.AddFeatureGates(gates)
	gates.AddFlag(fs)
	logsapi.AddFlags(config, fs)
	klog.InitFlags(nil)
	fs.AddGoFlagSet(flag.CommandLine)
	return func() error {
		if gateErr != nil {
			return gateErr
		}
		streams, err := coreflags.ComputeLoggingOptions(fs)
		if err == nil {
			err = logsapi.ValidateAndApplyWithOptions(config, streams, gates)
		}
		// Secrets are kept out of client-go's logs by a logger in the context, so no gate may turn that off.
		klog.EnableContextualLogging(true)
		ctrllog.SetLogger(klog.Background())
		return err
	}
}
