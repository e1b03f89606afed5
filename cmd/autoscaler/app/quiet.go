package app

import (
	"slices"
	"time"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/logging"
)

// coreScaleUp would tell the reader of a dry run that something was bought.
const coreScaleUp = "Scale-up: setting group size"

// coreRepeats are the messages that the core logs at the default verbosity in every loop, or on a timer.
var coreRepeats = logging.Rules{
	Routine: []string{
		"Found pods in the cluster",
		"Node is unneeded",
		"Start refreshing cloud provider node instances cache",
		"Refresh cloud provider node instances cache finished",
		// A node group or a node has just come or gone.
		"AcceptableRanges have not been populated yet",
		"Failed to find acceptable ranges",
		"Acceptable range for node group not found",
		"Failed to find readiness information",
		"Readiness for node group not found",
		"Nodegroup is nil for node",
		"No node group for node, skipping",
		"Can't retrieve node from snapshot, removing from unremovable nodes",
		"Pod has deletion timestamp set, skipping injection",
		"Some nodes that failed to create were removed",
	},
	Standing: []string{
		"Cluster is not ready for autoscaling",
		"Max total nodes in cluster reached",
		"Node group is not ready for scaleup",
		"ScaleUpToNodeGroupMinSize",
		"Expander filtered out all options",
		"Not all recently evicted pods could be injected",
		"Some nodes skipped in scale down simulation",
		"Processing single provisioning request",
		"Binpacking is cut short",
	},
	Subject: "nodeGroupId", Interval: 10 * time.Minute,
}

// quietenCore leaves the log whole from -v=1 on. It does the same under LoggingAlphaOptions, where the log may be buffered.
func quietenCore(dryRun bool) {
	if klog.V(1).Enabled() || utilfeature.DefaultFeatureGate.Enabled(logsapi.LoggingAlphaOptions) {
		return
	}
	rules := coreRepeats
	if dryRun {
		rules.Routine = append(slices.Clone(rules.Routine), coreScaleUp)
	}
	logging.Install(rules)
}
