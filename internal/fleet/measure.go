package fleet

import (
	"maps"
	"math"
	"time"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/headroom"
	"cherry-autoscaler/internal/history"
	"cherry-autoscaler/internal/usage"
)

// slotTolerance is the change in a slot's size from which recorded demand is converted to it.
const slotTolerance = 0.02

// Measurement is what the core's loop has found of the pools' use.
type Measurement struct {
	// Usage has no targets yet. It must not be changed afterwards.
	capacity.Usage
	// Slots has, for each pool, the size of a slot in each resource.
	Slots map[string]map[string]float64
	// Yield is true while pods wait for want of something that headroom could be using up.
	Yield bool
}

// Measure records each pool's demand, and works out the headroom that it wants.
func (m *Manager) Measure(found Measurement) {
	view, now := m.View(), time.Now()
	var same bool
	m.read(func(s *state) {
		for name, use := range found.Pools {
			p := view.Pool(name)
			if p == nil {
				continue
			}
			demand := s.demandOf(name, use.Resource, found.Slots[name])
			demand.Observe(usage.Steady(demand.Demand, use.Demand), now)
			if !found.Yield && !p.Paused && !p.Deleting && p.Obstacle.Reason != capacity.MonthlySpendReached {
				use.Target = demand.Target(p.HeadroomLevel, now)
			}
			found.Pools[name] = use
		}
		same = maps.Equal(found.Pools, s.use.Pools) && maps.Equal(found.Loads, s.use.Loads)
	})
	if !same {
		m.update(func(s *state) { s.use = found.Usage })
	}
}

// demandOf returns a pool's recorded demand, in slots of the present size.
func (s *state) demandOf(pool, binding string, slot map[string]float64) *headroom.History {
	if s.history.Demand == nil {
		s.history.Demand = map[string]*history.PoolDemand{}
	}
	demand := s.history.Demand[pool]
	if demand == nil {
		demand = &history.PoolDemand{}
		s.history.Demand[pool] = demand
	}
	resized := slot[demand.Resource] > 0 && math.Abs(demand.Slot/slot[demand.Resource]-1) > slotTolerance
	if resized {
		demand.Rescale(demand.Slot / slot[demand.Resource])
	}
	if resized || binding != demand.Resource {
		demand.Resource = binding
		demand.Slot = slot[binding]
	}
	return &demand.History
}
