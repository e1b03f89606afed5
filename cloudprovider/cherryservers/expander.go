package cherryservers

import (
	"cmp"
	"context"
	"math"
	"slices"

	"cherry-autoscaler/internal/capacity"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-autoscaler/pkg/expander"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"
	podutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/pod"
)

// bytesPerCPU weighs memory against CPU in a pod's size, about as plans are built.
const bytesPerCPU = 4 << 30

// expanderStrategy takes each pool's first choice, then the one that serves all waiting pods for the least money.
// The core's price expander would not do: it favours nodes of few cores over low cost.
type expanderStrategy struct {
	provider *Provider
}

type bid struct {
	option *expander.Option
	group  *capacity.Group
	// cost is by the hour, and served is the size of the pods that it takes.
	cost, served float64
	// total adds an estimate for the pods that it leaves waiting.
	total float64
}

func (e expanderStrategy) BestOption(_ context.Context, options []expander.Option, _ map[string]*framework.NodeInfo) *expander.Option {
	groups := e.provider.groups.Load().byID
	return cheapest(options, func(id string) *capacity.Group { return groups[id].atRefresh.Load() })
}

func cheapest(options []expander.Option, groupOf func(id string) *capacity.Group) *expander.Option {
	bids, demand := makeBids(options, groupOf)
	if len(bids) == 0 {
		return nil
	}
	var complete []bid
	dearest := 0.0
	for _, b := range bids {
		if b.group.Price.Valid {
			dearest = max(dearest, b.cost/b.served)
			if b.served > demand*(1-1e-9) {
				complete = append(complete, b)
			}
		}
	}
	for i := range bids {
		// Rounding lets equal sums of money tie.
		bids[i].total = math.Round(1e6 * (bids[i].cost + costOfRest(demand-bids[i].served, complete, dearest)))
	}
	// In a tie, fewer and larger servers leave their spare room in one piece.
	return slices.MinFunc(bids, func(a, b bid) int {
		return cmp.Or(cmp.Compare(a.total, b.total), cmp.Compare(b.served, a.served),
			cmp.Compare(a.option.NodeCount, b.option.NodeCount), cmp.Compare(a.group.ID, b.group.ID))
	}).option
}

// makeBids prices the options of each pool's best rank, and sizes all the pods that they could serve.
func makeBids(options []expander.Option, groupOf func(id string) *capacity.Group) (bids []bid, demand float64) {
	best := map[string]*capacity.Group{}
	for i, option := range options {
		g := groupOf(option.NodeGroup.Id())
		if other := best[g.Pool.Name]; other == nil || g.ComparePreference(other) < 0 {
			best[g.Pool.Name] = g
		}
		bids = append(bids, bid{option: &options[i], group: g, cost: math.Inf(1)})
	}
	bids = slices.DeleteFunc(bids, func(b bid) bool { return b.group.ComparePreference(best[b.group.Pool.Name]) > 0 })

	sizes := map[*corev1.Pod]float64{}
	for i := range bids {
		b := &bids[i]
		if b.group.Price.Valid {
			b.cost = b.group.Price.Decimal.InexactFloat64() * float64(b.option.NodeCount)
		}
		for _, pod := range b.option.Pods {
			if sizes[pod] == 0 {
				requests := podutil.PodRequests(pod)
				sizes[pod] = max(0.01, requests.Cpu().AsApproximateFloat64(), requests.Memory().AsApproximateFloat64()/bytesPerCPU)
				demand += sizes[pod]
			}
			b.served += sizes[pod]
		}
	}
	return bids, demand
}

// costOfRest estimates the pods left over in whole servers of an option that could take them all, or else at the dearest rate.
func costOfRest(rest float64, complete []bid, dearest float64) float64 {
	if len(complete) == 0 {
		return rest * dearest
	}
	least := math.Inf(1)
	for _, b := range complete {
		count := float64(b.option.NodeCount)
		least = min(least, math.Ceil(count*rest/b.served-1e-9)*b.cost/count)
	}
	return least
}
