// Package app is the autoscaler process: its flags, its start-up checks, leader election and the loop.
// It is apart from main so that simulations can run the same loop with the same defaults.
package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	cloudproviderapi "k8s.io/cloud-provider/api"
	componentconfig "k8s.io/component-base/config"
	componentoptions "k8s.io/component-base/config/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/config/flags"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/taints"

	"cherry-autoscaler/cloudprovider/cherryservers"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/settings"
	"cherry-autoscaler/internal/stock"
)

// Default replaces one of the core's defaults.
type Default struct {
	Flag, Value, Why string
}

// Defaults suit servers that take a quarter of an hour to come and are paid by the started hour.
var Defaults = []Default{
	{"max-node-provision-time", fleet.DefaultProvisionTime.String(), "Bare metal has taken 27 minutes to deploy."},
	{"scale-down-unready-time", fleet.DefaultUnreadyTime.String(), "A silent server may only be cut off, and a wrong delete costs its disks."},
	{"scale-down-unneeded-time", "30s", "The paid hour is what keeps an idle server around. A pool without that hold gets 10 minutes."},
	{"scale-down-delay-after-add", "0s", "A scale-up must not make another server miss the end of its paid hour."},
	{"scale-down-delay-after-failure", "30s", "Nor must one failed delete."},
	{"scale-down-delay-type-local", "true", "Such a delay then holds for one group alone."},
	{"unremovable-node-recheck-timeout", "1m0s", "A node that becomes removable is noticed within its window."},
	{"max-scale-down-parallelism", "50", "Servers that were bought together are due together."},
	{"max-drain-parallelism", "30", "The same. Disruption budgets still hold."},
	{"node-delete-delay-after-taint", "2s", "Pods are looked for once more just before the delete."},
	{"initial-node-group-backoff-duration", "1m0s", "How long a refused offering rests. The next offering is tried at once."},
	{"max-node-group-backoff-duration", "10m0s", "The longest such rest."},
	{"scaleup-simulation-for-skipped-node-groups-enabled", "true", "A waiting pod's event names only the pools that it would fit."},
	{"kube-client-qps", "50", "A scale-up or scale-down touches many objects at once."},
	{"kube-client-burst", "100", "The same."},
}

// CoreDefault returns the core's own default of a flag.
func CoreDefault(name string) string {
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(flags.AutoscalingFlags).AddFlags(fs)
	return fs.Lookup(name).DefValue
}

// Flags are the core's flags and ours.
type Flags struct {
	Input  settings.Input
	set    *pflag.FlagSet
	core   flags.AutoscalingFlags
	leader componentconfig.LeaderElectionConfiguration
}

// NewFlags declares all flags but those for logging.
func NewFlags(fs *pflag.FlagSet, getenv func(string) string) *Flags {
	f := &Flags{set: fs, Input: settings.Input{Getenv: getenv}, leader: componentconfig.LeaderElectionConfiguration{
		// The in-tree provider's lease, so that the two never run side by side.
		LeaderElect: true, ResourceLock: resourcelock.LeasesResourceLock, ResourceName: "cluster-autoscaler",
		LeaseDuration: metav1.Duration{Duration: 15 * time.Second},
		RenewDeadline: metav1.Duration{Duration: 10 * time.Second},
		RetryPeriod:   metav1.Duration{Duration: 2 * time.Second},
	}}
	f.core.AddFlags(fs)
	f.Input.AddFlags(fs)
	componentoptions.BindLeaderElectionFlags(&f.leader, fs)
	for _, d := range Defaults {
		flag := fs.Lookup(d.Flag)
		_ = flag.Value.Set(d.Value) // A test holds each default against its flag.
		flag.DefValue = d.Value
	}
	fs.Lookup("expander").DefValue = "the pool's order of preference, then the lowest cost"
	fs.Lookup("node-group-auto-discovery").Usage = "Set to " + settings.ProviderName + " to read pools from CherryNodePool objects."
	fs.Lookup("enforce-node-group-min-size").Usage += " By default this is done for CherryNodePools alone."
	return f
}

// Options is the checked configuration of the loop.
type Options struct {
	*settings.Settings
	// API is nil where the settings have no client.
	API      *fleet.API
	Core     config.AutoscalingOptions
	Provider cherryservers.Options
	Leader   componentconfig.LeaderElectionConfiguration
}

// Read checks the flags, the environment and the cloud-config. With an error, it still returns what could be read.
func (f *Flags) Read() (*Options, error) {
	core, coreErr := f.core.Options()
	if coreErr != nil {
		return nil, coreErr
	}
	in := f.Input
	in.CloudConfig = core.CloudConfig
	in.ClusterName = core.ClusterName
	in.Namespace = core.ConfigNamespace
	in.Nodes = core.NodeGroups
	in.AutoDiscovery = core.NodeGroupAutoDiscovery
	s, err := settings.Load(in)

	core.ClusterName = s.Cluster
	// A Ready node that waits for the cloud controller manager takes no pods yet, and must not be bought again.
	core.StartupTaints = append(core.StartupTaints, cloudproviderapi.TaintExternalCloudProvider, pool.GateTaint.Key)
	// The in-tree provider buys no server for a minimum alone, and a move from it must not start to.
	fillAll := core.EnforceNodeGroupMinSize
	if !f.set.Changed("enforce-node-group-min-size") {
		core.EnforceNodeGroupMinSize = true // The provider shows the core only the minimums that are to be filled.
	}
	o := &Options{Settings: s, Core: core, Leader: f.leader, Provider: cherryservers.Options{
		DryRun: s.DryRun, OwnExpander: !f.set.Changed("expander"), PriorityTable: in.PriorityTable, FillCloudConfigPools: fillAll,
	}}
	if s.DryRun {
		o.disableWrites()
	}
	if s.Client != nil {
		o.API = fleet.NewAPI(*s.Client)
	}
	if !f.set.Changed("scale-down-unneeded-time") {
		o.Provider.UnneededTimeWithoutHold = config.DefaultScaleDownUnneededTime
	}
	return o, errors.Join(err, checkCore(core, in.PriorityTable))
}

// ReadForLoop is Read with all that the loop cannot do without.
func (f *Flags) ReadForLoop() (*Options, error) {
	o, err := f.Read()
	if o == nil {
		return nil, err
	}
	if len(o.Core.NodeGroups) == 0 && !o.PoolObjects {
		err = errors.Join(err, errors.New("there are no pools: pass --nodes=min:max:pool, or --node-group-auto-discovery="+settings.ProviderName))
	}
	return o, errors.Join(err, o.Require(true))
}

func checkCore(core config.AutoscalingOptions, priorityTable string) error {
	var errs []error
	if core.CloudProviderName != settings.ProviderName {
		errs = append(errs, fmt.Errorf("--cloud-provider: %q must be %s", core.CloudProviderName, settings.ProviderName))
	}
	if core.NodeGroupDefaults.MaxNodeProvisionTime <= 0 || core.ScanInterval <= 0 {
		errs = append(errs, errors.New("--max-node-provision-time, --scan-interval: must be above 0"))
	}
	known := slices.Concat(expander.AvailableExpanders, []string{expander.LeastNodesExpanderName})
	for name := range strings.SplitSeq(core.ExpanderNames, ",") {
		if !slices.Contains(known, name) {
			errs = append(errs, fmt.Errorf("--expander: %q is unknown%s", name, pool.Suggest(name, known)))
		}
	}
	if priorityTable != "" && !strings.Contains(core.ExpanderNames, expander.PriorityBasedExpanderName) {
		errs = append(errs, errors.New("--priority-config-map-name: needs --expander=priority"))
	}
	return errors.Join(errs...)
}

// FleetConfig is the part of the fleet's configuration that flags decide.
func (o *Options) FleetConfig() fleet.Config {
	defaults := o.Core.NodeGroupDefaults
	return fleet.Config{
		Settings:          o.Settings,
		API:               o.API,
		Times:             lifecycle.Times{Provision: defaults.MaxNodeProvisionTime, Startup: defaults.MaxNodeStartupTime, Unready: defaults.ScaleDownUnreadyTime},
		ScaleDownDisabled: !o.Core.ScaleDownEnabled,
		Backoff: stock.Backoff{
			Initial: o.Core.InitialNodeGroupBackoffDuration, Max: o.Core.MaxNodeGroupBackoffDuration, Reset: o.Core.NodeGroupBackoffResetTimeout,
		},
		ExpendablePriority: o.Core.ExpendablePodsPriorityCutoff,
		IsStartupTaint:     taints.NewTaintConfig(o.Core).IsStartupTaint,
	}
}
