package scenario

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

// outcome is one run of a case, or the mean of several. It is the format of REPLAY_JSON.
type outcome struct {
	MeanWait float64 `json:"meanWaitSeconds"`
	P95Wait  float64 `json:"p95WaitSeconds"`
	// WithinMinute is the share of pods that waited a minute at most, from 0 to 1.
	WithinMinute float64 `json:"shareWithinMinute"`
	// Bill is in EUR.
	Bill        float64 `json:"bill"`
	ServerHours float64 `json:"serverHours"`
	Pods        float64 `json:"pods"`
	Evictions   float64 `json:"evictions"`
}

// summarize takes each pod's wait in seconds.
func summarize(waits []float64) outcome {
	slices.Sort(waits)
	prompt, _ := slices.BinarySearch(waits, math.Nextafter(60, 61))
	pods := float64(len(waits))
	return outcome{MeanWait: mean(waits), P95Wait: waits[len(waits)*95/100], WithinMinute: float64(prompt) / pods, Pods: pods}
}

func average(runs []outcome) outcome {
	of := func(field func(outcome) float64) float64 {
		var values []float64
		for _, o := range runs {
			values = append(values, field(o))
		}
		return math.Round(mean(values)*1e4) / 1e4
	}
	return outcome{
		MeanWait:     of(func(o outcome) float64 { return o.MeanWait }),
		P95Wait:      of(func(o outcome) float64 { return o.P95Wait }),
		WithinMinute: of(func(o outcome) float64 { return o.WithinMinute }),
		Bill:         of(func(o outcome) float64 { return o.Bill }),
		ServerHours:  of(func(o outcome) float64 { return o.ServerHours }),
		Pods:         of(func(o outcome) float64 { return o.Pods }),
		Evictions:    of(func(o outcome) float64 { return o.Evictions }),
	}
}

func printOutcomes(out io.Writer, cases []replayCase, outcomes map[string]outcome) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%.0f pods\tMEAN WAIT\tP95\tWITHIN 1 MIN\tEVICTIONS\tSERVER-HOURS\tBILL\tWAIT VS BASELINE\tBILL VS BASELINE\n", outcomes[cases[0].name].Pods)
	for _, c := range cases {
		o := outcomes[c.name]
		fmt.Fprintf(table, "%s\t%.0f s\t%.0f s\t%.1f%%\t%.0f\t%.0f\t%.2f EUR\t", c.name, o.MeanWait, o.P95Wait, 100*o.WithinMinute, o.Evictions, o.ServerHours, o.Bill)
		if base, ran := outcomes[c.against()]; ran && !c.baseline {
			fmt.Fprintf(table, "%+.1f%%\t%+.1f%%", 100*(o.MeanWait/base.MeanWait-1), 100*(o.Bill/base.Bill-1))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}
