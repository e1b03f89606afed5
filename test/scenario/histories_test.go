package scenario

import (
	"math/rand/v2"
	"time"

	"pgregory.net/rapid"

	"cherry-autoscaler/internal/simulator"
)

type history struct {
	Quirks     simulator.Quirks
	Identity   string
	Pools      []poolLimits
	ClusterCap string
	Hold       bool
	Steps      []event
}

type poolLimits struct {
	Name     string
	Min, Max int
	Cap      string
	Choice   string
}

type event struct {
	After  time.Duration
	Kind   string
	Amount int
}

var histories = rapid.Custom(func(t *rapid.T) history {
	flip := func(name string) bool { return rapid.Bool().Draw(t, name) }
	pick := func(name string, options ...int) int { return rapid.SampledFrom(options).Draw(t, name) }
	lag := func(name string) time.Duration { return time.Duration(pick(name, 0, 20, 50)) * time.Second }
	h := history{
		Quirks: simulator.Quirks{
			PageLimit: pick("page", 0, 7), NoTotal: flip("total"), Reorder: flip("reorder"),
			ListLag: 2 * lag("list"), GetLag: lag("get"), TagLag: 2 * lag("tags"), Terminating: lag("terminating"), Linger: 2 * lag("linger"),
			RetryAfter: flip("retry"), NoEarlyDelete: flip("early"), Backorder: flip("backorder"), OwnHostnames: flip("hostnames"),
			LooseJSON: flip("json"), HideStock: flip("hide"), FalseStock: pick("false", 0, 2), Threads: flip("threads"),
			SilentReclaim: flip("silent"), NoTeams: flip("teams"), Slim: true,
		},
		Identity:   rapid.SampledFrom([]string{"cherry", "empty", "bare", "k3s", "rke2 under another name"}).Draw(t, "identity"),
		ClusterCap: rapid.SampledFrom([]string{"", "1.25"}).Draw(t, "cap"),
		Hold:       flip("hold"),
	}
	for _, name := range []string{"a", "b"} {
		h.Pools = append(h.Pools, poolLimits{
			Name: name, Min: pick("min", 0, 0, 0, 0, 1), Max: pick("max", 3, 6, 10), Cap: rapid.SampledFrom([]string{"", "0.55"}).Draw(t, "cap"),
			Choice: rapid.SampledFrom([]string{
				"plans: [cheap, dear]", "plans: [dear], " + bothRegions, "requirements: {minCPU: 8}, markets: [spot, on-demand]",
			}).Draw(t, "choice"),
		})
	}
	// Rapid favours small values, which would make most histories dull, so the steps are drawn evenly from its seed.
	dice := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "steps"), rapid.Uint64().Draw(t, "more")))
	kinds := []string{
		"demand", "demand", "demand", "demand", "demand", "demand", "lost replies", "errors", "throttling", "outage", "short listings", "bad deploys",
		"refused deletes", "crash", "crash soon", "crash soon", "new leader", "stock", "reclaim", "portal delete", "missing node", "retag", "kube errors",
	}
	for range 30 {
		h.Steps = append(h.Steps, event{time.Duration(1<<dice.IntN(10)) * time.Second, kinds[dice.IntN(len(kinds))], dice.IntN(25)})
	}
	return h
})
