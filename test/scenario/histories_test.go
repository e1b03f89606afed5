package scenario

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"pgregory.net/rapid"

	"cherry-autoscaler/internal/simulator"
)

// history is all that one seed of the simulation draws.
type history struct {
	Quirks   simulator.Quirks
	Identity string
	// Start says how the nodes of pools a and b differ from their template, and Trap why those of pool c do not help its pod.
	Start, Trap string
	Pools       []poolLimits
	ClusterCap  string
	Hold        bool
	// Precious pods must not be evicted, and slow ones take their whole grace period to stop.
	Precious, Slow bool
	// Disruption is that of pools a and b, and Budget is the one in it. They are zero where servers are not replaced.
	Disruption string
	Budget     int
	Steps      []event
}

type poolLimits struct {
	Name     string
	Min, Max int
	Cap      string
	Choice   string
}

// What a pool may buy.
const (
	twoPlans   = "plans: [cheap, dear]"
	twoRegions = "plans: [dear], " + bothRegions
	twoMarkets = "requirements: {minCPU: 8}, markets: [spot, on-demand]"
)

type event struct {
	After  time.Duration
	Kind   string
	Amount int
}

// themes keep a history from being a little of everything. Each also gets the common kinds of event.
var (
	commonKinds = []string{"demand", "demand", "demand", "demand", "demand", "crash", "crash soon", "new leader", "late pod", "pool edit"}
	themes      = [][]string{
		{ // The API.
			"demand", "lost replies", "lost replies", "errors", "throttling", "outage", "short listings", "false 404s", "bad deploys", "refused deletes",
			"crash soon", "stock", "reclaim", "portal delete", "missing node", "retag", "kube errors",
		},
		{ // The cluster.
			"partition", "partition", "wide partition", "deleted node", "cordon", "cordon", "volume", "volume", "budget", "stranger", "pause",
			"wait", "wait", "wait", "errors", "refused deletes",
		},
		{ // Its control plane.
			"backup", "backup", "restore", "restore", "twin", "control plane down", "false 404s", "bad deploys", "lost replies", "wait", "wait",
		},
		{ // What is bought.
			"trap", "trap", "spot storm", "failing offering", "bad deploys", "stock", "reclaim", "throttling", "wait",
		},
	}
)

var histories = rapid.Custom(func(t *rapid.T) history {
	// Rapid favours small values, which would make most histories dull, so all is drawn evenly from its seed.
	dice := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "more")))
	h := history{
		Quirks:     drawQuirks(dice),
		Identity:   pick(dice, slices.Sorted(maps.Keys(identities))...),
		Start:      pick(dice, slices.Sorted(maps.Keys(slowStarts))...),
		Trap:       pick(dice, slices.Sorted(maps.Keys(traps))...),
		ClusterCap: pick(dice, "", "1.25"),
		Hold:       pick(dice, true, false),
		Precious:   pick(dice, true, false, false),
		Slow:       pick(dice, true, false, false),
	}
	for _, name := range []string{"a", "b"} {
		h.Pools = append(h.Pools, poolLimits{
			Name: name, Min: pick(dice, 0, 0, 0, 1, 2), Max: pick(dice, 3, 6, 10), Cap: pick(dice, "", "0.55"),
			Choice: pick(dice, twoPlans, twoRegions, twoMarkets),
		})
	}
	kinds := slices.Concat(commonKinds, pick(dice, themes...))
	h.Steps = []event{{Kind: "demand", Amount: dice.IntN(25)}}
	for range 30 {
		h.Steps = append(h.Steps, event{time.Duration(1<<dice.IntN(10)) * time.Second, pick(dice, kinds...), dice.IntN(25)})
	}
	return h
})

func drawQuirks(dice *rand.Rand) simulator.Quirks {
	flip := func() bool { return pick(dice, true, false) }
	lag := func() time.Duration { return pick(dice, 0, 20*time.Second, 50*time.Second) }
	return simulator.Quirks{
		PageLimit: pick(dice, 0, 7), NoTotal: flip(), Reorder: flip(),
		ListLag: 2 * lag(), GetLag: lag(), TagLag: 2 * lag(), Terminating: lag(), Linger: 2 * lag(), EarlyBoot: lag(),
		RetryAfter: flip(), NoEarlyDelete: flip(), Backorder: flip(), OwnHostnames: flip(), MergeTags: flip(),
		LooseJSON: flip(), HideStock: flip(), FalseStock: pick(dice, 0, 2), Threads: flip(), ZonelessTimes: pick(dice, true, false, false, false),
		SilentReclaim: flip(), SpotUnit: flip(), NoTeams: flip(), Slim: true,
	}
}

func pick[T bool | int | string | time.Duration | []string](dice *rand.Rand, options ...T) T {
	return options[dice.IntN(len(options))]
}
