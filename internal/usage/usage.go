// Package usage measures how much of a pool its pods request, and how much room is left. Every function is pure.
//
// The unit is the slot: a quarter of the pool's usual server, in each of its resources.
package usage

import (
	"math"

	"cherry-autoscaler/internal/headroom"
)

// Amounts has one amount for each resource that a pool is measured in, always in the same order.
type Amounts []float64

// Node is a node of the pool, or one that is on its way.
type Node struct {
	// Room is what is left of it for workloads, beside the pods that every node runs. Requested is what they have taken.
	Room, Requested Amounts
}

// Used is the largest share of any resource that workloads have taken.
func (n Node) Used() (share float64) {
	for i, room := range n.Room {
		if room > 0 {
			share = max(share, n.Requested[i]/room)
		}
	}
	return min(share, 1)
}

// Slot is a slot's size.
type Slot Amounts

// SlotOf divides the room of a pool's usual server.
func SlotOf(room Amounts) Slot {
	slot := make(Slot, len(room))
	for i, amount := range room {
		slot[i] = amount / headroom.SlotsPerServer
	}
	return slot
}

// Free counts the whole slots that are free on a node. Size counts those that it has when empty.
func (s Slot) Free(n Node) (free, size int) {
	// A node that is a hair smaller than its template still has all of its slots.
	const tolerance = 0.02
	leastFree, leastSize := math.Inf(1), math.Inf(1)
	for i, amount := range s {
		if amount > 0 {
			leastFree = min(leastFree, (n.Room[i]-n.Requested[i])/amount)
			leastSize = min(leastSize, n.Room[i]/amount)
		}
	}
	if math.IsInf(leastSize, 1) {
		return 0, 0
	}
	return int(max(0, leastFree+tolerance)), int(max(0, leastSize+tolerance))
}

// Demand gives requests in slots of the resource that binds, and that resource's index.
func (s Slot) Demand(requested Amounts) (slots float64, binding int) {
	for i, amount := range s {
		if amount > 0 && requested[i]/amount > slots {
			slots = requested[i] / amount
			binding = i
		}
	}
	return slots, binding
}

// Steady returns the demand to record, given the last that was. It passes over a change of under a twentieth of a server,
// so that a small job which runs now and then does not keep a whole server ready. Such changes still add up.
func Steady(last, demand float64) float64 {
	const leastChange = 0.2
	if math.Abs(demand-last) < leastChange {
		return last
	}
	return demand
}
