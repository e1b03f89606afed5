package steering

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/api/v1alpha1"
)

var now = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func aged(hours int, used float64) Node {
	return Node{Created: now.Add(-time.Duration(hours) * time.Hour), Used: used, Empty: used == 0}
}

func with(node Node, change func(*Node)) Node {
	change(&node)
	return node
}

func TestTaints(t *testing.T) {
	isStale := func(n *Node) { n.Stale = true }
	paid := func(left time.Duration) func(*Node) { return func(n *Node) { n.PaidLeft = left } }
	for _, c := range []struct {
		name         string
		nodes        []Node
		mild, strong []int
	}{
		{"no nodes", nil, []int{}, []int{}},
		{"one node", []Node{aged(1, 0)}, []int{8}, []int{0}},
		{"the older leads", []Node{aged(1, 0.3), aged(2, 0.3), aged(3, 0.3)}, []int{7, 6, 5}, []int{2, 1, 0}},
		{"use counts as well as age", []Node{aged(3, 0.1), aged(2, 0.1), aged(1, 1)}, []int{6, 7, 5}, []int{0, 1, 1}},
		{"an empty node is last, however old", []Node{aged(9, 0), aged(1, 0.7)}, []int{8, 4}, []int{8, 0}},
		{
			"the empty node that is due first is last",
			[]Node{with(aged(2, 0), paid(6*time.Minute)), with(aged(1, 0), paid(40*time.Minute))},
			[]int{8, 6},
			[]int{8, 0},
		},
		{"prepaid leads, even when empty", []Node{aged(9, 0.3), with(aged(1, 0), func(n *Node) { n.Prepaid = true })}, []int{7, 6}, []int{2, 0}},
		{"stale is behind even an empty node", []Node{with(aged(9, 0.2), isStale), aged(2, 0.7), aged(1, 0)}, []int{8, 4, 7}, []int{8, 0, 7}},
		{"a busy stale node narrows Mild", []Node{with(aged(9, 0.9), isStale), aged(2, 0.7), aged(1, 0)}, []int{8, 6, 7}, []int{8, 0, 7}},
		{"use out of range", []Node{aged(2, math.NaN()), aged(1, 7)}, []int{6, 5}, []int{0, 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.mild, Taints(v1alpha1.SteeringMild, c.nodes))
			assert.Equal(t, c.strong, Taints(v1alpha1.SteeringStrong, c.nodes))
			assert.Equal(t, make([]int, len(c.nodes)), Taints(v1alpha1.SteeringNone, c.nodes))
		})
	}
}

func apply(mode v1alpha1.Steering, nodes []Node) (changes int) {
	for i, count := range Taints(mode, nodes) {
		if nodes[i].Taints != count {
			nodes[i].Taints = count
			changes++
		}
	}
	return changes
}

func TestCountsSettle(t *testing.T) {
	for _, mode := range []v1alpha1.Steering{v1alpha1.SteeringMild, v1alpha1.SteeringStrong} {
		t.Run(string(mode), func(t *testing.T) {
			twins := slices.Repeat([]Node{aged(1, 0.3)}, 20)
			require.Positive(t, apply(mode, twins))
			slices.Reverse(twins)
			assert.Zero(t, apply(mode, twins), "the order of the list matters")

			for used := 0.1; used < 0.9; used += 0.01 {
				nodes := []Node{aged(2, 1), aged(1, used)}
				apply(mode, nodes)
				changes := 0
				for i := range 10 {
					nodes[1].Used = used + 0.1*float64(i%2)
					changes += apply(mode, nodes)
				}
				assert.LessOrEqual(t, changes, 1, "a small pod that comes and goes at %.2f", used)
			}
		})
	}
}

// load is the share of CPU and of memory.
type load [2]float64

func (l load) plus(other load) load { return load{l[0] + other[0], l[1] + other[1]} }
func (l load) dominant() float64    { return max(l[0], l[1]) }

// points are kube-scheduler's for taints, LeastAllocated and BalancedAllocation, without its rounding.
func points(taints, highest int, used, pod load) float64 {
	balance := func(l load) float64 { return 100 - 50*math.Abs(l[0]-l[1]) }
	after := used.plus(pod)
	return 300*float64(highest-taints)/float64(highest) + 100 - 50*(after[0]+after[1]) + (balance(after)-balance(used))/2
}

// widestLead returns the most points by which one node beats another, over random pools and pods.
func widestLead(mode v1alpha1.Steering) (widest float64) {
	dice := rand.New(rand.NewPCG(1, 2))
	share := func() float64 { return max(0, 1.3*dice.Float64()-0.3) }
	for range 50_000 {
		nodes := make([]Node, 2+dice.IntN(4))
		loads := make([]load, len(nodes))
		for i := range nodes {
			loads[i] = load{share(), share()}
			nodes[i] = aged(dice.IntN(9), loads[i].dominant())
			nodes[i].Stale, nodes[i].Prepaid, nodes[i].Taints = dice.IntN(8) == 0, dice.IntN(8) == 0, dice.IntN(most+1)
		}
		counts, pod := Taints(mode, nodes), load{share() * share(), share() * share()}
		if loads[0].plus(pod).dominant() > 1 || loads[1].plus(pod).dominant() > 1 {
			continue
		}
		highest := max(counts[0], counts[1], 1) // The gap is widest when no other node fits.
		widest = max(widest, points(counts[0], highest, loads[0], pod)-points(counts[1], highest, loads[1], pod))
	}
	return widest
}

func TestOnlyStrongOutweighsTheWishToBeApart(t *testing.T) {
	const apart, rounding = 200.0, 6.0
	assert.Less(t, widestLead(v1alpha1.SteeringMild), apart-rounding)
	assert.Greater(t, widestLead(v1alpha1.SteeringStrong), apart)
}

// A replica on an idle server would keep it for good, since a Deployment shrinks on its fullest node first.
func TestStrongKeepsAReplicaOffAnEmptyNodeOnceTheOldestIsFull(t *testing.T) {
	const spreading = 200.0
	replica, halfFull := load{0.06, 0.02}, load{0.5, 0.17}
	counts := Taints(v1alpha1.SteeringStrong, []Node{aged(3, 1), aged(2, halfFull.dominant()), aged(1, 0)})
	inUse, empty := points(counts[1], counts[2], halfFull, replica), points(counts[2], counts[2], load{}, replica)
	assert.Greater(t, inUse-empty, spreading)
}
