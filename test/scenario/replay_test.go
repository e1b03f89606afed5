package scenario

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/cmd/autoscaler/app"
)

var (
	fullReplay   = flag.Bool("replay", false, "Replay and compare the chosen cases, and not a few hours of one.")
	caseNames    = flag.String("cases", "", "The cases to replay, with commas between, or all. Default: "+usualCases+".")
	replayRuns   = flag.Int("runs", 1, "Average this many runs of each case. They differ, since random host names break the scheduler's ties.")
	traceFile    = flag.String("trace-file", "", "A CSV file with the header "+batchHeader+" or "+webHeader+". Default: a generated day.")
	replayLoad   = flag.Int("load", 1, "Multiply the load: lay this many stretches of a batch trace over each other, or run as many times the replicas.")
	replayEvict  = flag.Bool("evict", false, "Let the autoscaler evict pods.")
	replaySpread = flag.Bool("spread", false, "Place and remove a web trace's replicas as those of a Deployment are.")
	replayJitter = flag.Bool("jitter", false, "Shift a batch trace's times a little, in another way for each run.")
	jsonFile     = flag.String("replay-json", "", "Write each case's figures into this JSON file.")
	chartFile    = flag.String("chart", "", "Draw wait against bill into this SVG file.")
)

type replayCase struct {
	name, spec string
	flags      []string
	// baseline has the core's own defaults and no paid-hour hold. soldOut empties the first region for 2 hours in every 8.
	baseline, soldOut bool
	// packed has the scheduler fill nodes, as its MostAllocated strategy does, where by default it spreads pods.
	packed bool
}

// against names the baseline to compare with.
func (c replayCase) against() string {
	if c.soldOut {
		return "baseline-sold-out"
	}
	return "baseline"
}

const (
	usualCases = "baseline,none,default,fast,instant"
	onePlan    = "plans: [c32]"
	anyPlan    = "requirements: {minCPU: 8}"
)

var (
	holdOnly    = []string{"--headroom=None", "--steering=None"}
	replayCases = []replayCase{
		{name: "baseline", spec: onePlan, baseline: true},
		{name: "none", spec: onePlan + ", headroom: None"},
		{name: "default", spec: onePlan},
		{name: "fast", spec: onePlan + ", headroom: Fast"},
		{name: "instant", spec: onePlan + ", headroom: Instant"},
		{name: "strong", spec: onePlan, flags: []string{"--steering=Strong"}},
		{name: "hold-only", spec: onePlan, flags: holdOnly},
		{name: "baseline-sold-out", spec: onePlan, baseline: true, soldOut: true},
		{name: "second-region", spec: onePlan + ", " + bothRegions, soldOut: true},
		{name: "free-choice", spec: anyPlan},
		{name: "packing", spec: onePlan, packed: true},
		{name: "free-choice-packing", spec: anyPlan, packed: true},
	}
)

// baselineFlags puts back the core's own value of every default that differs here.
func baselineFlags() []string {
	flags := append([]string{noHold, "--expander=least-waste"}, holdOnly...)
	for _, d := range app.Defaults {
		// With the core's 15 minutes, no server would ever arrive in time.
		if d.Flag != "max-node-provision-time" {
			flags = append(flags, "--"+d.Flag+"="+app.CoreDefault(d.Flag))
		}
	}
	return flags
}

func chooseCases(list string) ([]replayCase, error) {
	if list == "all" {
		return replayCases, nil
	}
	var known []string
	for _, c := range replayCases {
		known = append(known, c.name)
	}
	var chosen []replayCase
	for name := range strings.SplitSeq(cmp.Or(list, usualCases), ",") {
		i := slices.Index(known, strings.ToLower(strings.TrimSpace(name)))
		if i < 0 {
			return nil, fmt.Errorf("CASES: there is no case %q; choose from %s, or say all", name, strings.Join(known, ", "))
		}
		if !slices.ContainsFunc(chosen, func(c replayCase) bool { return c.name == known[i] }) {
			chosen = append(chosen, replayCases[i])
		}
	}
	return chosen, nil
}

func TestReplay(t *testing.T) {
	t.Parallel()
	if !*fullReplay {
		replayBriefly(t)
		return
	}
	require.Positive(t, *replayRuns, "RUNS")
	require.Positive(t, *replayLoad, "LOAD")
	require.DirExists(t, filepath.Dir(*jsonFile), "REPLAY_JSON")
	require.DirExists(t, filepath.Dir(*chartFile), "CHART_OUT")
	cases, err := chooseCases(*caseNames)
	require.NoError(t, err)
	played, err := readTrace(*traceFile, *replayLoad)
	require.NoError(t, err)
	require.False(t, *replaySpread && len(played.replicas) == 0, "SPREAD is for a web trace")

	outcomes := replayAll(t, cases, played)
	require.NoError(t, printOutcomes(os.Stdout, cases, outcomes))
	if *jsonFile != "" {
		text, err := json.MarshalIndent(outcomes, "", "  ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(*jsonFile, append(text, '\n'), 0o600))
	}
	if *chartFile != "" {
		require.NoError(t, os.WriteFile(*chartFile, drawChart(cases, outcomes), 0o600))
	}
}

func replayAll(t *testing.T, cases []replayCase, played trace) map[string]outcome {
	runs := map[string][]outcome{}
	t.Run("case", func(t *testing.T) {
		for _, c := range cases {
			results := make([]outcome, *replayRuns)
			runs[c.name] = results
			for i := range results {
				t.Run(c.name, func(t *testing.T) {
					scenario(t, func(t *testing.T, w *world) {
						own := played
						if *replayJitter {
							own = played.jittered(uint64(i))
						}
						results[i] = w.replay(c, own, podTraits{evictable: *replayEvict, spread: *replaySpread}, time.Duration(i)*2*time.Hour)
						t.Logf("%+v", results[i])
					})
				})
			}
		}
	})
	if t.Failed() {
		t.FailNow()
	}
	outcomes := map[string]outcome{}
	for name, results := range runs {
		outcomes[name] = average(results)
	}
	return outcomes
}

// replayBriefly keeps the replay working, at the cost of a few simulated hours.
func replayBriefly(t *testing.T) {
	cases, err := chooseCases("default")
	require.NoError(t, err)
	t.Run("batch", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			jobs := generatedDay()[:30]
			assert.InDelta(t, len(jobs), w.replay(cases[0], trace{jobs: jobs}, podTraits{}, 0).Pods, 0)
		})
	})
	t.Run("web, as a Deployment", func(t *testing.T) {
		scenario(t, func(t *testing.T, w *world) {
			// Only the last two replicas come after the warm-up, and the second server has room for them.
			replicas := slices.Concat(slices.Repeat([]int{20}, 40), slices.Repeat([]int{22}, 20))
			o := w.replay(cases[0], trace{replicas: replicas}, podTraits{evictable: true, spread: true}, 0)
			assert.InDelta(t, 2, o.Pods, 0)
			assert.InDelta(t, 1, o.WithinMinute, 0)
		})
	})
}
