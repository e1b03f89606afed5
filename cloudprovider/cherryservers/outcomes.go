package cherryservers

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	podutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"cherry-autoscaler/internal/backstop"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
)

// outcomes tells what has become of purchases. It must be asked before the core places waiting pods in its snapshot.
type outcomes struct {
	ca *cacontext.AutoscalingContext
	// recent holds the servers that are on order or have just joined.
	recent map[purchaseKey][]*capacity.Server
}

type purchaseKey struct {
	group offering.GroupKey
	at    int64
}

func newOutcomes(ca *cacontext.AutoscalingContext, view *capacity.View) outcomes {
	o := outcomes{ca: ca, recent: map[purchaseKey][]*capacity.Server{}}
	for _, s := range view.Servers {
		if s.Group != nil && !s.OrderedAt.IsZero() {
			key := purchaseKey{s.Group.GroupKey(), s.OrderedAt.UnixNano()}
			o.recent[key] = append(o.recent[key], s)
		}
	}
	return o
}

// of judges a purchase for a pod that still waits.
func (o outcomes) of(p backstop.Purchase, pod *corev1.Pod) (outcome backstop.Outcome) {
	servers := o.recent[purchaseKey{offering.GroupKey{Pool: p.Pool, Key: p.Key}, p.At.UnixNano()}]
	outcome.Gone = len(servers) == 0
	for _, s := range servers {
		if s.State != lifecycle.Running || s.Settling {
			outcome.Arriving++
			continue
		}
		info, err := o.ca.ClusterSnapshot.GetNodeInfo(s.Node.Name)
		switch {
		case err != nil:
			outcome.Arriving++ // The loop began before it had settled.
		case hasSibling(info, pod):
			outcome.Helped = true
		case !filledByOthers(info, pod):
			outcome.Unhelpful++
			if s.SettledAt.After(outcome.JoinedAt) {
				outcome.JoinedAt = s.SettledAt
			}
		}
	}
	return outcome
}

func hasSibling(info *framework.NodeInfo, pod *corev1.Pod) bool {
	return slices.ContainsFunc(info.Pods(), func(other *framework.PodInfo) bool {
		return backstop.Parent(other.Pod) == backstop.Parent(pod) && backstop.FamilyOf(other.Pod) == backstop.FamilyOf(pod)
	})
}

// filledByOthers reports a node that had room for the pod until other workloads took it.
// Such a purchase has helped, and the next one may well help this pod.
func filledByOthers(info *framework.NodeInfo, pod *corev1.Pod) bool {
	system, all := requestsOf(pod), requestsOf(pod)
	for _, other := range info.Pods() {
		all = quota.Add(all, requestsOf(other.Pod))
		if !isWorkload(other.Pod) {
			system = quota.Add(system, requestsOf(other.Pod))
		}
	}
	allocatable := info.Node().Status.Allocatable
	return fits(system, allocatable) && !fits(all, allocatable)
}

// requestsOf includes the pod's place among the most pods that a node takes.
func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return quota.Add(podutil.PodRequests(pod), corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)})
}

func fits(requests, allocatable corev1.ResourceList) bool {
	for name, amount := range requests {
		if amount.Cmp(allocatable[name]) > 0 {
			return false
		}
	}
	return true
}

func isWorkload(pod *corev1.Pod) bool {
	return !nodestate.IsDaemon(pod) && !nodestate.IsStatic(pod)
}
