package cherryservers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	podutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"

	"cherry-autoscaler/internal/backstop"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
)

const (
	// probeGap lets other pods have their loops while a probe cannot be bought.
	probeGap = time.Minute
	// gatherTime is how old a pod must be before the core scales up for it.
	gatherTime = 2 * time.Second
)

// farDearer is the ratio of prices for each pod from which it pays to find out whether the cheaper plan will do.
var farDearer = decimal.RequireFromString("2.5")

// sizeCheck keeps a pod from buying a far dearer plan only because a cheaper one's size is still a low guess.
// The pod waits for the cheaper plan's first node. If none is on its way, one is bought as a probe. Only the loop calls it.
type sizeCheck struct {
	pods.PodListProcessor
	provider *Provider

	// probe is set for a loop that is to buy one.
	probe     *unproven
	lastProbe time.Time
}

// unproven is a group whose plan has had no node yet, with its template at the largest that the node may turn out.
type unproven struct {
	group   *nodeGroup
	state   *capacity.Group
	guess   corev1.ResourceList
	largest *framework.NodeInfo
}

func (s *sizeCheck) Process(ctx context.Context, ca *cacontext.AutoscalingContext, waiting []*corev1.Pod) ([]*corev1.Pod, error) {
	s.probe = nil
	waiting, err := s.PodListProcessor.Process(ctx, ca, waiting)
	if err != nil || len(waiting) == 0 || !s.provider.opts.OwnExpander {
		return waiting, err
	}
	candidates, verdicts := s.unprovenGroups(ca), map[backstop.Family]*unproven{}
	siblings := sync.OnceValue(func() map[backstop.Family]int64 {
		counts := map[backstop.Family]int64{}
		for _, pod := range waiting {
			counts[backstop.FamilyOf(pod)]++
		}
		return counts
	})
	var passed []*corev1.Pod
	for _, pod := range waiting {
		cheaper := s.cheaperFor(ca, pod, candidates, verdicts, siblings)
		switch {
		case cheaper == nil:
			passed = append(passed, pod)
		case s.mayProbe(ca, cheaper, pod):
			s.probe = cheaper
			s.lastProbe = time.Now()
			return []*corev1.Pod{pod}, nil
		default:
			s.announceWait(cheaper.state, pod)
		}
	}
	return passed, nil
}

// unprovenGroups returns them by rising price.
func (s *sizeCheck) unprovenGroups(ca *cacontext.AutoscalingContext) []*unproven {
	var found []*unproven
	for id, g := range s.provider.groups.Load().byID {
		state := g.live()
		template, known := ca.TemplateNodeInfoRegistry.GetNodeInfo(id)
		if !known || state.Learned.Capacity != nil || !state.Price.Valid || (state.Room == 0 && len(state.Members) == 0) {
			continue
		}
		node := template.Node().DeepCopy()
		largest := state.Largest().Node(state.Pool.Pool, state.Learned)
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			node.Status.Capacity[name] = largest.Status.Capacity[name]
			node.Status.Allocatable[name] = largest.Status.Allocatable[name]
		}
		found = append(found, &unproven{g, state, template.Node().Status.Allocatable, framework.NewNodeInfo(node, nil, template.Pods()...)})
	}
	slices.SortFunc(found, func(a, b *unproven) int {
		return cmp.Or(offering.ComparePrice(a.state.Offering, b.state.Offering), cmp.Compare(a.state.ID, b.state.ID))
	})
	return found
}

// cheaperFor returns the group that a pod should wait for, or nil. Siblings share one verdict.
func (s *sizeCheck) cheaperFor(ca *cacontext.AutoscalingContext, pod *corev1.Pod, candidates []*unproven, verdicts map[backstop.Family]*unproven,
	siblings func() map[backstop.Family]int64,
) *unproven {
	requests := podutil.PodRequests(pod)
	mayFit := func(u *unproven) bool {
		return !fits(requests, u.guess) && fits(requests, u.largest.Node().Status.Allocatable)
	}
	if !slices.ContainsFunc(candidates, mayFit) {
		return nil
	}
	family := backstop.FamilyOf(pod)
	if verdict, known := verdicts[family]; known {
		return verdict
	}
	verdicts[family] = nil
	i := slices.IndexFunc(candidates, func(u *unproven) bool { return mayFit(u) && schedulable(ca, pod, u.largest) })
	if i >= 0 && s.onlyFarDearerFit(ca, pod, siblings()[family], candidates[i]) {
		verdicts[family] = candidates[i]
	}
	return verdicts[family]
}

// onlyFarDearerFit reports that some group can take the pod, and that each one is far dearer and not the user's first choice.
func (s *sizeCheck) onlyFarDearerFit(ca *cacontext.AutoscalingContext, pod *corev1.Pod, siblings int64, u *unproven) bool {
	cheaper, requests := u.state, podutil.PodRequests(pod)
	limit := pricePerPod(cheaper.Price.Decimal, u.largest.Node().Status.Allocatable, requests, siblings).Mul(farDearer)
	var anyFits bool
	for id, g := range s.provider.groups.Load().byID {
		state := g.live()
		template, known := ca.TemplateNodeInfoRegistry.GetNodeInfo(id)
		if !known || state.Room == 0 || !schedulable(ca, pod, template) {
			continue
		}
		preferred := state.Pool.Name == cheaper.Pool.Name && state.ComparePreference(cheaper) < 0
		price := pricePerPod(state.Price.Decimal, template.Node().Status.Allocatable, requests, siblings)
		if preferred || (state.Price.Valid && price.LessThan(limit)) {
			return false
		}
		anyFits = true
	}
	return anyFits
}

// pricePerPod shares a server's price among as many of the waiting pods as it would take.
func pricePerPod(price decimal.Decimal, allocatable, requests corev1.ResourceList, waiting int64) decimal.Decimal {
	taken := waiting
	for name, amount := range requests {
		if room := allocatable[name]; !amount.IsZero() {
			taken = min(taken, int64(room.AsApproximateFloat64()/amount.AsApproximateFloat64()))
		}
	}
	return price.Div(decimal.NewFromInt(max(taken, 1)))
}

// schedulable asks the core's scheduler simulation whether a pod would run on a new node.
func schedulable(ca *cacontext.AutoscalingContext, pod *corev1.Pod, template *framework.NodeInfo) bool {
	ca.ClusterSnapshot.Fork()
	defer ca.ClusterSnapshot.Revert()
	return ca.ClusterSnapshot.AddNodeInfo(template) == nil && ca.ClusterSnapshot.CheckPredicates(pod, template.Node().Name) == nil
}

func (s *sizeCheck) mayProbe(ca *cacontext.AutoscalingContext, cheaper *unproven, pod *corev1.Pod) bool {
	onItsWay := slices.ContainsFunc(s.provider.fleet.View().Servers, func(server *capacity.Server) bool {
		return server.Plan == cheaper.state.Plan && server.Phase.Arriving()
	})
	oldEnough := time.Since(pod.CreationTimestamp.Time) >= max(gatherTime, ca.NewPodScaleUpDelay)
	return !onItsWay && oldEnough && time.Since(s.lastProbe) > probeGap
}

// narrow leaves the core only the probe's group to choose from, in a loop that is to buy one.
func (s *sizeCheck) narrow(groups []cloudprovider.NodeGroup, infos map[string]*framework.NodeInfo) ([]cloudprovider.NodeGroup, map[string]*framework.NodeInfo) {
	if s.probe == nil {
		return groups, infos
	}
	infos = maps.Clone(infos)
	infos[s.probe.group.id] = s.probe.largest
	return []cloudprovider.NodeGroup{s.probe.group}, infos
}

func (s *sizeCheck) announceWait(cheaper *capacity.Group, pod *corev1.Pod) {
	s.provider.fleet.Announce("size of "+cheaper.Plan, fleet.Event{
		Subject: fleet.Subject{Pool: cheaper.Pool.Name}, Reason: fleet.EventUnsureShape,
		Message: fmt.Sprintf("Pod %s waits for the first node of plan %s to show its size, since the plans that are sure to fit cost far more",
			nodestate.PodName(pod), cheaper.Plan),
	})
}
