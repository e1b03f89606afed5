package cherryservers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	cacontext "sigs.k8s.io/cluster-autoscaler/pkg/context"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/pods"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/status"

	"cherry-autoscaler/internal/backstop"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/nodestate"
)

const (
	// maxPodEvents is how many of a family's pods are told that buying has stopped.
	maxPodEvents = 20
	// maxCause bounds the scheduler's message in the order record.
	maxCause = 500
)

// backstopFilter keeps pods from the scale-up when the servers bought for them have not helped. Only the loop calls it.
type backstopFilter struct {
	pods.PodListProcessor
	provider *Provider
	lister   corelisters.PodLister

	// families holds this loop's waiting pods. The pods that the core makes up for buffers and requests are not among them.
	families map[*corev1.Pod]backstop.Family
}

// waitingFamily is a family's state in one loop.
type waitingFamily struct {
	backstop.Demand
	// pods are sorted by age, the oldest first.
	pods    []*corev1.Pod
	pending bool
	// unplaced counts those for which the core has found no room.
	unplaced int
}

func (f *backstopFilter) Process(ctx context.Context, ca *cacontext.AutoscalingContext, waiting []*corev1.Pod) ([]*corev1.Pod, error) {
	view, now := f.provider.fleet.View(), time.Now()
	f.sortIntoFamilies(waiting)
	if len(view.Demands) == 0 {
		return f.PodListProcessor.Process(ctx, ca, waiting)
	}
	seen := view.Fingerprint()
	followed := f.follow(view.Demands, newOutcomes(ca, view), seen, now)

	// The core must not see a stopped pod at all, or the servers that it seems to fit would never count as idle.
	waiting = slices.DeleteFunc(slices.Clone(waiting), func(pod *corev1.Pod) bool {
		family := followed[f.families[pod]]
		return family != nil && family.Stopped()
	})
	unplaced, err := f.PodListProcessor.Process(ctx, ca, waiting)
	unplaced = slices.DeleteFunc(unplaced, func(pod *corev1.Pod) bool {
		family := followed[f.familyOf(pod)]
		if family == nil {
			return false
		}
		family.unplaced++
		return family.MustStop(false, now) || family.Allowance(family.unplaced, family.pending) < family.unplaced
	})

	demands := make(map[backstop.Family]backstop.Demand, len(followed))
	for key, family := range followed {
		if len(family.pods) > 0 && family.MustStop(family.unplaced == 0, now) {
			f.stop(family, seen, now)
		}
		demands[key] = family.Demand
	}
	f.provider.fleet.SetDemands(demands)
	return unplaced, err
}

func (f *backstopFilter) sortIntoFamilies(waiting []*corev1.Pod) {
	known := f.families
	f.families = make(map[*corev1.Pod]backstop.Family, len(waiting))
	for _, pod := range waiting {
		family, unchanged := known[pod]
		if !unchanged {
			family = backstop.FamilyOf(pod)
		}
		f.families[pod] = family
	}
}

// familyOf also finds the family of a copy that the core has made of a waiting pod. It is empty for a made-up pod.
func (f *backstopFilter) familyOf(pod *corev1.Pod) backstop.Family {
	if family, found := f.families[pod]; found {
		return family
	}
	original, _ := f.lister.Pods(pod.Namespace).Get(pod.Name) // No family has a nil pod.
	return f.families[original]
}

// follow brings each recorded demand up to date, and leaves out those that have ended.
func (f *backstopFilter) follow(demands map[backstop.Family]backstop.Demand, results outcomes, seen backstop.Fingerprint, now time.Time) map[backstop.Family]*waitingFamily {
	followed := make(map[backstop.Family]*waitingFamily, len(demands))
	for key, demand := range demands {
		if !f.wasScheduled(demand.Pod) {
			followed[key] = &waitingFamily{Demand: demand}
		}
	}
	for pod, key := range f.families {
		if family := followed[key]; family != nil {
			family.pods = append(family.pods, pod)
		}
	}
	for key, family := range followed {
		if len(family.pods) == 0 {
			if family.Expired(now) {
				delete(followed, key)
			}
			continue
		}
		slices.SortFunc(family.pods, compareAge)
		oldest := family.pods[0]
		family.Pod = nodestate.PodName(oldest)
		family.Demand, family.pending = family.Resume(seen, now).Judge(func(p backstop.Purchase) backstop.Outcome { return results.of(p, oldest) }, now)
	}
	return followed
}

func compareAge(a, b *corev1.Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), nodestate.ComparePods(a, b))
}

func (f *backstopFilter) wasScheduled(podName string) bool {
	namespace, name, _ := strings.Cut(podName, "/")
	pod, err := f.lister.Pods(namespace).Get(name)
	return err == nil && pod.Spec.NodeName != ""
}

func (f *backstopFilter) stop(family *waitingFamily, seen backstop.Fingerprint, now time.Time) {
	var cause string
	if _, condition := podutil.GetPodCondition(&family.pods[0].Status, corev1.PodScheduled); condition != nil {
		cause = fmt.Sprintf("%.*s", maxCause, condition.Message)
	}
	family.Demand = family.Stop(cause, seen, now)
	for _, pod := range family.pods[:min(len(family.pods), maxPodEvents)] {
		f.provider.recorder.Event(pod, corev1.EventTypeWarning, fleet.EventNotHelped, family.Explain())
	}
	f.provider.fleet.Announce(family.Pod, fleet.Event{
		Subject: fleet.Subject{Pool: family.Pool}, Warning: true, Reason: fleet.EventNotHelped, Message: family.Explain(),
	})
}

// notePurchases ties the servers of a scale-up to the pods that they were bought for.
func (f *backstopFilter) notePurchases(result *status.ScaleUpStatus) {
	if result.Result != status.ScaleUpSuccessful || len(result.PodsTriggeredScaleUp) == 0 {
		return
	}
	view := f.provider.fleet.View()
	var purchases []backstop.Purchase
	for _, info := range result.ScaleUpInfos {
		if g := f.provider.groups.Load().byID[info.Group.Id()]; g != nil {
			purchases = append(purchases, backstop.Purchase{Pool: g.key.Pool, Key: g.key.Key, At: g.live().LastOrdered()})
		}
	}
	demands, seen := map[backstop.Family]backstop.Demand{}, view.Fingerprint()
	maps.Copy(demands, view.Demands)
	noted := map[backstop.Family]bool{"": true}
	for _, pod := range result.PodsTriggeredScaleUp {
		key := f.familyOf(pod)
		demand, known := demands[key]
		if noted[key] || (!known && len(demands) >= backstop.MaxDemands) {
			continue
		}
		noted[key] = true
		demand.Pod = cmp.Or(demand.Pod, nodestate.PodName(pod))
		for _, purchase := range purchases {
			demand = demand.Add(purchase, seen)
		}
		demands[key] = demand
	}
	f.provider.fleet.SetDemands(demands)
}
