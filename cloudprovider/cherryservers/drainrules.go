package cherryservers

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/scaledown/pdb"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/drainability/rules/replicacount"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/utils/drain"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"

	"cherry-autoscaler/internal/nodestate"
)

// budgetsAge lets all silent nodes of one round share a reading of the disruption budgets.
const budgetsAge = time.Second

// DrainRules asks the core's own rules whether a node could be drained. Calls must not overlap.
type DrainRules struct {
	all rules.Rules
	// forDeleted leaves out the rule that wants a pod's controller to exist. It may be what deleted the pod.
	forDeleted rules.Rules
	listers    kubeutil.ListerRegistry
	context    drainability.DrainContext
}

// NewDrainRules takes the rules that the flags choose.
func NewDrainRules(opts config.AutoscalingOptions, listers kubeutil.ListerRegistry) *DrainRules {
	all := rules.Default(options.NewNodeDeleteOptions(opts))
	forDeleted := slices.DeleteFunc(slices.Clone(all), func(rule rules.Rule) bool {
		_, wantsController := rule.(*replicacount.Rule)
		return wantsController
	})
	return &DrainRules{all: all, forDeleted: forDeleted, listers: listers}
}

// Blocker says what would stop the drain of a node, or is empty. A silent one is judged as if it were live.
func (d *DrainRules) Blocker(node *corev1.Node, pods []*corev1.Pod) string {
	blocker, _ := d.find(node, pods)
	return blocker
}

func (d *DrainRules) find(node *corev1.Node, pods []*corev1.Pod) (string, drain.BlockingPodReason) {
	if nodestate.ScaleDownDisabled(node) {
		return "its node has the annotation scale-down-disabled", drain.NoReason
	}
	if err := d.refresh(); err != nil {
		return "the disruption budgets cannot be read: " + err.Error(), drain.NoReason
	}
	for _, pod := range pods {
		applied := d.all
		if pod.DeletionTimestamp != nil {
			// No kubelet has heard of the deletion, so the pod is judged as running.
			applied = d.forDeleted
			pod = pod.DeepCopy()
			pod.DeletionTimestamp = nil
		}
		status := applied.Drainable(context.Background(), &d.context, pod, framework.NewNodeInfo(node, nil))
		if status.Outcome == drainability.BlockDrain {
			return cannotEvict(pod, status.BlockingReason.String()), status.BlockingReason
		}
		if status.Outcome == drainability.WaitForCompletion {
			return "pod " + nodestate.PodName(pod) + " must run to its end", drain.NoReason
		}
	}
	return "", drain.NoReason
}

func (d *DrainRules) refresh() error {
	if time.Since(d.context.Timestamp) < budgetsAge {
		return nil
	}
	budgets, err := d.listers.PodDisruptionBudgetLister().List()
	if err != nil {
		return err
	}
	tracker := pdb.NewBasicRemainingPdbTracker()
	if err := tracker.SetPdbs(budgets); err != nil {
		return err
	}
	d.context = drainability.DrainContext{RemainingPdbTracker: tracker, Listers: d.listers, Timestamp: time.Now()}
	return nil
}

func cannotEvict(pod *corev1.Pod, reason string) string {
	return "pod " + nodestate.PodName(pod) + " cannot be evicted (" + reason + ")"
}

const letItFinish = "; to keep more such pods off while it finishes, taint the node NoSchedule"

// remedies say what a person can do about a pod that holds a replacement up.
var remedies = map[drain.BlockingPodReason]string{
	drain.LocalStorageRequested:    "; it has an emptyDir or hostPath volume, so annotate it safe-to-evict or set --skip-nodes-with-local-storage=false",
	drain.UnmovableKubeSystemPod:   "; give this system pod a PodDisruptionBudget, or wait until it is an hour old",
	drain.NotSafeToEvictAnnotation: letItFinish,
	drain.NotReplicated:            letItFinish,
}
