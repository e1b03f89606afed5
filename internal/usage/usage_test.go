package usage_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/usage"
)

// usual is a server with 8 CPUs, 32 GB and no GPU.
var usual = usage.Amounts{8, 32, 0}

func TestANodeIsMeasuredInTheResourceThatBinds(t *testing.T) {
	for name, c := range map[string]struct {
		room, requested usage.Amounts
		used            float64
		free, size      int
	}{
		"empty":                {usual, usage.Amounts{0, 0, 0}, 0, 4, 4},
		"CPU binds":            {usual, usage.Amounts{4, 8, 0}, 0.5, 2, 4},
		"memory binds":         {usual, usage.Amounts{2, 24, 0}, 0.75, 1, 4},
		"part of a slot":       {usual, usage.Amounts{1, 0, 0}, 0.125, 3, 4},
		"more than it has":     {usual, usage.Amounts{16, 0, 0}, 1, 0, 4},
		"a resource it lacks":  {usual, usage.Amounts{0, 0, 1}, 0, 4, 4},
		"a hair smaller":       {usage.Amounts{8, 31.9, 0}, usage.Amounts{0, 0, 0}, 0, 4, 4},
		"larger in CPUs alone": {usage.Amounts{16, 32, 0}, usage.Amounts{8, 0, 0}, 0.5, 4, 4},
		"twice the size":       {usage.Amounts{16, 64, 0}, usage.Amounts{4, 0, 0}, 0.25, 6, 8},
		"daemons take it all":  {usage.Amounts{-4, 32, 0}, usage.Amounts{0, 0, 0}, 0, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			node := usage.Node{Room: c.room, Requested: c.requested}
			free, size := usage.SlotOf(usual).Free(node)
			assert.InDelta(t, c.used, node.Used(), 1e-9)
			assert.Equal(t, []int{c.free, c.size}, []int{free, size})
		})
	}
}

func TestAPoolOfUnknownSizeHasNoSlots(t *testing.T) {
	free, size := usage.SlotOf(usage.Amounts{0, 0, 0}).Free(usage.Node{Room: usual, Requested: usage.Amounts{0, 0, 0}})
	assert.Equal(t, []int{0, 0}, []int{free, size})
}

func TestDemand(t *testing.T) {
	for name, c := range map[string]struct {
		requested usage.Amounts
		slots     float64
		binding   int
	}{
		"none":                      {usage.Amounts{0, 0, 0}, 0, 0},
		"CPU binds":                 {usage.Amounts{21, 8, 0}, 10.5, 0},
		"memory binds":              {usage.Amounts{2, 64, 0}, 8, 1},
		"a resource the pool lacks": {usage.Amounts{2, 0, 5}, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			slots, binding := usage.SlotOf(usual).Demand(c.requested)
			assert.InDelta(t, c.slots, slots, 1e-9)
			assert.Equal(t, c.binding, binding)
		})
	}
}

func TestSmallChangesOfDemandCountOnlyOnceTheyAddUp(t *testing.T) {
	assert.InDelta(t, 3.0, usage.Steady(3, 3.1), 0)
	assert.InDelta(t, 3.0, usage.Steady(3, 2.9), 0)
	assert.InDelta(t, 3.25, usage.Steady(3, 3.25), 0)
	assert.InDelta(t, 0.0, usage.Steady(3, 0), 0)
}
