// Package steering decides how many PreferNoSchedule taints each node of a pool carries, so that the scheduler
// sends new pods to servers in use and idle ones empty. It is pure.
package steering

import (
	"slices"
	"time"

	"cherry-autoscaler/api/v1alpha1"
)

// MildBase is the count that a newly joined node gets under Mild, before its first ranking.
const MildBase = 4

const strongMost = 8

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

// Taints returns the count that each node should carry, in the order of nodes.
func Taints(mode v1alpha1.Steering, nodes []Node, _ time.Time) []int {
	counts := make([]int, len(nodes))
	order := make([]int, len(nodes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return nodes[a].Created.Compare(nodes[b].Created) })
	for rank, i := range order {
		switch n := nodes[i]; {
		case mode == v1alpha1.SteeringStrong && n.Stale:
			counts[i] = strongMost
		case mode == v1alpha1.SteeringStrong:
			counts[i] = min(rank, strongMost-1)
		case mode != v1alpha1.SteeringMild:
		case n.Empty || n.Stale:
			counts[i] = MildBase
		default:
			counts[i] = MildBase / 2
		}
	}
	return counts
}
