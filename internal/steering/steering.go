// Package steering decides how many PreferNoSchedule taints each node of a pool carries, so that the scheduler
// sends new pods to servers in use and idle ones empty. It is pure.
//
// kube-scheduler gives a node 300*(most-count)/most points, where most is the highest count among the nodes that fit.
// It gives 200 to a node without a replica that the pod prefers to avoid, and up to 100 to the emptier node.
package steering

import (
	"cmp"
	"math"
	"slices"
	"time"

	"cherry-autoscaler/api/v1alpha1"
)

// MildBase is the count that a newly joined node gets under Mild, before its first ranking.
const MildBase = most

const (
	// most is the count of the least preferred nodes.
	most = 8
	// slack is how far a node's ideal count may move from its present one before it is changed. It spares writes.
	slack = 0.75
)

// Node is a Ready node of the pool.
type Node struct {
	// Created is when its server was bought, and PaidLeft what remains of the paid hour.
	Created  time.Time
	PaidLeft time.Duration
	// Used is the largest share of any resource that workloads request.
	Used           float64
	Empty, Prepaid bool
	// Stale marks a server that is due to be replaced.
	Stale bool
	// Taints is the count that the node has now.
	Taints int
}

// scale turns a node's rank and use into a count.
type scale struct {
	fewest, highest int
	// Each node starts at base. forRank taints come off the first in rank, and forUse off a full one. Others lose their share of each.
	base, forRank, forUse float64
}

var (
	// Mild's counts are at most 150 points apart, and that far only in favour of a well-used node. So taints and
	// emptiness together stay under 200.
	mild = scale{fewest: most / 2, highest: most, base: most, forRank: 2, forUse: 3}
	// Strong leaves a wide gap before the empty nodes. It has to outweigh the spreading of a large Deployment, which prefers them most.
	strongInUse = scale{fewest: 0, highest: 2, base: 2, forRank: 1, forUse: 1}
	strongEmpty = scale{fewest: most - 2, highest: most, base: most, forRank: 2}
)

// Taints returns the count that each node should carry, in the order of nodes. It is 0 for all under None.
func Taints(mode v1alpha1.Steering, nodes []Node) []int {
	counts := make([]int, len(nodes))
	if mode != v1alpha1.SteeringMild && mode != v1alpha1.SteeringStrong {
		return counts
	}
	s := scaleFor(mode, nodes)
	for rank, i := range ranking(nodes) {
		standing := float64(len(nodes)-1-rank) / float64(max(1, len(nodes)-1))
		switch node := nodes[i]; {
		case node.Stale:
			counts[i] = most
		case mode == v1alpha1.SteeringStrong && (rank == 0 || node.Prepaid):
			counts[i] = 0
		case mode == v1alpha1.SteeringStrong && !node.Empty:
			counts[i] = strongInUse.count(node, standing)
		default:
			counts[i] = s.count(node, standing)
		}
	}
	return counts
}

// scaleFor returns the scale of all nodes under Mild, and of the empty ones under Strong.
func scaleFor(mode v1alpha1.Steering, nodes []Node) scale {
	s := mild
	if mode == v1alpha1.SteeringStrong {
		s = strongEmpty
	}
	for _, node := range nodes {
		if node.Stale {
			s.highest = most - 1
		}
		// A busy stale node loses points both for its taints and for being full. Replicas must still be able to choose it.
		if node.Stale && node.Used > 0.5 && mode == v1alpha1.SteeringMild {
			s.fewest = most - 2
		}
	}
	return s
}

// count takes a standing from 0, for the last in rank, to 1.
func (s scale) count(node Node, standing float64) int {
	ideal := s.base - s.forRank*standing
	if node.Used > 0 {
		ideal -= s.forUse * min(node.Used, 1)
	}
	count := node.Taints
	if math.Abs(ideal-float64(count)) >= slack {
		count = int(math.Round(ideal))
	}
	return min(max(count, s.fewest), s.highest)
}

// The groups of nodes, most preferred first.
const (
	prepaid = iota
	inUse
	empty
	stale
)

func groupOf(node Node) int {
	switch {
	case node.Stale:
		return stale
	case node.Prepaid:
		return prepaid
	case node.Empty:
		return empty
	default:
		return inUse
	}
}

// ranking returns the indexes of the nodes, most preferred first. Within a group the oldest leads, since it has
// gathered the pods that run longest. But of the empty nodes, the one whose hour ends first is left alone.
func ranking(nodes []Node) []int {
	order := make([]int, len(nodes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := nodes[i], nodes[j]
		byPaidTime := 0
		if groupOf(a) == empty {
			byPaidTime = cmp.Compare(b.PaidLeft, a.PaidLeft)
		}
		// The last key keeps equals from swapping places when the caller lists them in another order.
		return cmp.Or(cmp.Compare(groupOf(a), groupOf(b)), byPaidTime, a.Created.Compare(b.Created), cmp.Compare(a.Taints, b.Taints))
	})
	return order
}
