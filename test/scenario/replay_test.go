package scenario

import (
	"encoding/csv"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/cmd/autoscaler/app"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/simulator"
)

var (
	fullReplay = flag.Bool("replay", false, "Replay and compare all cases, and not a few hours of one.")
	replayRuns = flag.Int("runs", 1, "Average this many runs of each case. They differ, since random host names break the scheduler's ties.")
	traceFile  = flag.String("trace-file", "", "A CSV file of arrival_s, run_s, cpu_milli and memory_mib. Default: a generated day.")
	chartFile  = flag.String("chart", "", "Draw the first case into this SVG file.")
)

// job is a pod that runs for a fixed time once scheduled, and is never evicted.
type job struct {
	arrival, run    time.Duration
	milliCPU, memMi int
}

func readTrace(path string) ([]job, error) {
	text, err := pool.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	const header = "arrival_s,run_s,cpu_milli,memory_mib"
	if err != nil || len(rows) < 2 || !strings.EqualFold(strings.Join(rows[0], ","), header) {
		return nil, fmt.Errorf("%s must be a CSV file with the header %s and at least one pod (%v)", path, header, err) //nolint:errorlint // It may be nil.
	}
	var jobs []job
	for i, row := range rows[1:] {
		var n [4]float64
		for j, cell := range row {
			if n[j], err = strconv.ParseFloat(strings.TrimSpace(cell), 64); err != nil || n[j] < 0 {
				return nil, fmt.Errorf("%s, pod %d: %s is %q, and must be a number from 0 up", path, i+1, rows[0][j], cell)
			}
		}
		jobs = append(jobs, job{time.Duration(n[0] * 1e9), time.Duration(n[1] * 1e9), int(n[2]), int(n[3])})
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return int(a.arrival - b.arrival) })
	return jobs, nil
}

// generatedDay has about ten pods an hour, more by day than by night, with log-normal run times around eight minutes.
func generatedDay() []job {
	dice := rand.New(rand.NewPCG(1, 2))
	var jobs []job
	for at := time.Duration(0); at < 24*time.Hour; {
		perHour := 10 - 7*math.Cos(2*math.Pi*at.Hours()/24)
		at += time.Duration(dice.ExpFloat64() / perHour * float64(time.Hour))
		run := min(6*time.Hour, time.Duration(math.Exp(1.5*dice.NormFloat64())*float64(8*time.Minute)))
		cpu := []int{2000, 3000, 3000, 4000, 6000, 10000, 12000, 15000}[dice.IntN(8)]
		jobs = append(jobs, job{at.Round(time.Second), run.Round(time.Second), cpu, cpu * 4})
	}
	return jobs
}

type setup struct {
	name, spec string
	// baseline has the core's own defaults and no paid-hour hold. soldOut empties the first region for 2 hours in every 8.
	baseline, soldOut bool
	// packed has the scheduler fill nodes, as its MostAllocated strategy does, where by default it spreads pods.
	packed bool
	// against names the baseline to compare with.
	against string
}

var setups = []setup{
	{name: "baseline", spec: "plans: [c32]", baseline: true},
	{name: "same plan", spec: "plans: [c32]", against: "baseline"},
	{name: "baseline, sold out", spec: "plans: [c32]", baseline: true, soldOut: true},
	{name: "second region, sold out", spec: "plans: [c32], " + bothRegions, soldOut: true, against: "baseline, sold out"},
	{name: "free choice", spec: "requirements: {minCPU: 8}", against: "baseline"},
	{name: "same plan, packing scheduler", spec: "plans: [c32]", packed: true, against: "baseline"},
	{name: "free choice, packing scheduler", spec: "requirements: {minCPU: 8}", packed: true, against: "baseline"},
}

type outcome struct {
	mean, p95 time.Duration
	hours     int64
	bill      decimal.Decimal
	samples   []sample
}

type sample struct {
	hour, demand, fleet, bill float64
}

func TestReplay(t *testing.T) {
	t.Parallel()
	jobs, chosen := generatedDay(), setups
	if *traceFile != "" {
		var err error
		jobs, err = readTrace(*traceFile)
		require.NoError(t, err)
	}
	if !*fullReplay {
		jobs, chosen = jobs[:len(jobs)/4], setups[1:2]
	}
	runs := map[string][]outcome{}
	t.Run("case", func(t *testing.T) {
		for _, s := range chosen {
			results := make([]outcome, *replayRuns)
			runs[s.name] = results
			for i := range results {
				t.Run(s.name, func(t *testing.T) {
					scenario(t, func(_ *testing.T, w *world) { results[i] = w.replay(s, jobs, time.Duration(i)*2*time.Hour) })
				})
			}
		}
	})
	if t.Failed() || !*fullReplay {
		return
	}
	outcomes := map[string]*outcome{}
	for name, results := range runs {
		outcomes[name] = average(results)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d pods\tMEAN WAIT\tP95\tSERVER-HOURS\tBILL\tWAIT VS BASELINE\tBILL VS BASELINE\n", len(jobs))
	for _, s := range chosen {
		o := outcomes[s.name]
		fmt.Fprintf(table, "%s\t%.0f s\t%.0f s\t%d\t%s EUR\t", s.name, o.mean.Seconds(), o.p95.Seconds(), o.hours, o.bill.StringFixed(2))
		if base := outcomes[s.against]; base != nil {
			fmt.Fprintf(table, "%+.1f%%\t%+.1f%%", 100*(o.mean.Seconds()/base.mean.Seconds()-1), 100*(o.bill.Div(base.bill).InexactFloat64()-1))
		}
		fmt.Fprintln(table)
	}
	require.NoError(t, table.Flush())
	if *chartFile != "" {
		require.NoError(t, os.WriteFile(*chartFile, drawChart(outcomes["baseline"].samples, outcomes["same plan"].samples), 0o600))
	}
}

func average(runs []outcome) *outcome {
	sum, n := outcome{samples: runs[0].samples}, len(runs)
	for _, o := range runs {
		sum.mean, sum.p95 = sum.mean+o.mean/time.Duration(n), sum.p95+o.p95/time.Duration(n)
		sum.hours, sum.bill = sum.hours+o.hours, sum.bill.Add(o.bill)
	}
	sum.hours, sum.bill = (sum.hours+int64(n)/2)/int64(n), sum.bill.Div(decimal.NewFromInt(int64(n)))
	return &sum
}

// baselineFlags puts back the core's own value of every default that differs here.
func baselineFlags() []string {
	flags := []string{noHold, "--expander=least-waste"}
	for _, d := range app.Defaults {
		// With the core's 15 minutes, no server would ever arrive in time.
		if d.Flag != "max-node-provision-time" {
			flags = append(flags, "--"+d.Flag+"="+app.CoreDefault(d.Flag))
		}
	}
	return flags
}

// replay runs the jobs to their end. Shift moves the stock-outs, so that four runs try every hour of the day.
func (w *world) replay(s setup, jobs []job, shift time.Duration) outcome {
	const plenty = 10_000
	w.cloud.With(func(c *simulator.State) {
		c.Plans, c.Quirks.HideStock = nil, s.baseline // The in-tree provider learns of a stock-out from a refusal.
		for cpus, price := range map[int]string{8: "0.134", 16: "0.268", 32: "0.536"} {
			plan := simulator.NewPlan(fmt.Sprint("c", cpus), cpus, 6*cpus, price, plenty, simulator.Lithuania, simulator.Amsterdam)
			plan.Frozen, c.Plans = true, append(c.Plans, plan)
		}
	})
	w.tick, w.packed = 5*time.Second, s.packed
	w.pool("workers", "{maxSize: 1000, "+s.spec+"}")
	if s.baseline {
		w.flags = append(w.flags, baselineFlags()...)
	}
	var waits []time.Duration
	waiting := map[string]job{}
	w.onStep = func() {
		for _, pod := range w.kube.Pods() {
			if j, ok := waiting[pod.Name]; ok && pod.Spec.NodeName != "" {
				delete(waiting, pod.Name)
				waits = append(waits, time.Since(pod.CreationTimestamp.Time))
				time.AfterFunc(j.run, func() { w.forceDeletePod(pod.Name) })
			}
		}
	}
	w.start()
	began := time.Now()
	for i, j := range jobs {
		time.AfterFunc(j.arrival, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			waiting[fmt.Sprint("job-", i)] = j
			w.createPod(metav1.ObjectMeta{Name: fmt.Sprint("job-", i)}, podSpec(fmt.Sprint(j.milliCPU, "m"), requesting(corev1.ResourceMemory, fmt.Sprint(j.memMi, "Mi"))))
		})
	}

	var o outcome
	last := jobs[len(jobs)-1].arrival
	for time.Since(began) <= last || len(w.kube.Pods())+w.live() > 0 {
		require.Less(w.t, time.Since(began), last+7*24*time.Hour, "some pods never ran; does each fit 32 CPUs and 192 GB?")
		if s.soldOut {
			w.stock("c32", simulator.Lithuania, map[bool]int{false: plenty}[(time.Since(began)+shift)%(8*time.Hour) >= 6*time.Hour])
		}
		o.samples = append(o.samples, w.sample(began))
		time.Sleep(5 * time.Minute)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	require.Len(w.t, waits, len(jobs))
	for _, span := range w.lifetimes() {
		assert.True(w.t, s.baseline || span%time.Hour >= 50*time.Minute, "a server was released after %s, with paid time left", span)
	}
	slices.Sort(waits)
	for _, wait := range waits {
		o.mean += wait / time.Duration(len(waits))
	}
	o.p95 = waits[len(waits)*95/100]
	w.cloud.With(func(c *simulator.State) { o.hours, o.bill = c.Bill() })
	return o
}

func (w *world) sample(began time.Time) sample {
	s := sample{hour: time.Since(began).Hours()}
	for _, pod := range w.kube.Pods() {
		s.demand += pod.Spec.Containers[0].Resources.Requests.Cpu().AsApproximateFloat64()
	}
	w.cloud.With(func(c *simulator.State) {
		for _, m := range c.Live() {
			s.fleet += float64(m.Plan.CPUs)
		}
		_, bill := c.Bill()
		s.bill = bill.InexactFloat64()
	})
	return s
}
