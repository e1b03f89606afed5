package scenario

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"cherry-autoscaler/internal/pool"
)

const (
	batchHeader = "arrival_s,run_s,cpu_milli,memory_mib"
	webHeader   = "minute,requests"
	// largestCell keeps times and amounts from overflowing.
	largestCell = 1e9
	// meanReplicas is the size that a web trace is scaled to.
	meanReplicas = 60
	// learningTime is the start of a web trace that is played but not measured, unless that is over half of it.
	learningTime = 7 * 24 * time.Hour
)

// job is a pod that runs for a fixed time once scheduled.
type job struct {
	arrival, run    time.Duration
	milliCPU, memMi int
}

// webReplica runs until it is scaled away.
var webReplica = job{run: largestCell * time.Second, milliCPU: 2000, memMi: 4096}

// trace is either batch jobs in their order of arrival, or a web service's replicas in each minute.
type trace struct {
	jobs     []job
	replicas []int
}

func (t trace) length() time.Duration {
	if len(t.jobs) > 0 {
		return t.jobs[len(t.jobs)-1].arrival
	}
	return time.Duration(len(t.replicas)) * time.Minute
}

func (t trace) warmUp() time.Duration {
	return min(learningTime, time.Duration(len(t.replicas)/2)*time.Minute)
}

// jittered delays each job by up to 20 s, and changes its run time by up to 3%.
// One pod that just fits or just misses changes the hours that follow, so runs of the very same times all share their luck.
func (t trace) jittered(seed uint64) trace {
	dice := rand.New(rand.NewPCG(seed, 0))
	t.jobs = slices.Clone(t.jobs)
	for i := range t.jobs {
		j := &t.jobs[i]
		j.arrival += time.Duration(dice.IntN(21)) * time.Second
		j.run = time.Duration(float64(j.run) * (0.97 + 0.06*dice.Float64())).Round(time.Second)
	}
	slices.SortStableFunc(t.jobs, byArrival)
	return t
}

func byArrival(a, b job) int {
	return cmp.Compare(a.arrival, b.arrival)
}

// readTrace tells the kind of a file by its header, and multiplies its load. With no path, it generates a day of jobs.
func readTrace(path string, load int) (trace, error) {
	if path == "" {
		return trace{jobs: overlay(generatedDay(), load)}, nil
	}
	text, err := pool.ReadFile(path)
	if err != nil {
		return trace{}, err
	}
	t, err := parseTrace(text, load)
	if err != nil {
		return trace{}, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func parseTrace(text string, load int) (trace, error) {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		return trace{}, err
	}
	var header string
	if len(rows) > 1 {
		header = strings.ToLower(strings.Join(rows[0], ","))
	}
	if header != batchHeader && header != webHeader {
		return trace{}, fmt.Errorf("must be a CSV file with the header %q or %q, and at least one row", batchHeader, webHeader)
	}
	table, err := parseNumbers(rows)
	if err != nil {
		return trace{}, err
	}
	if header == webHeader {
		return webTrace(table, load)
	}
	var jobs []job
	for _, n := range table {
		jobs = append(jobs, job{time.Duration(n[0] * 1e9), time.Duration(n[1] * 1e9), int(n[2]), int(n[3])})
	}
	return trace{jobs: overlay(jobs, load)}, nil
}

func parseNumbers(rows [][]string) ([][]float64, error) {
	table := make([][]float64, len(rows)-1)
	for i, row := range rows[1:] {
		for j, cell := range row {
			n, err := strconv.ParseFloat(strings.TrimSpace(cell), 64)
			if err != nil || math.IsNaN(n) || n < 0 || n > largestCell {
				return nil, fmt.Errorf("row %d: %s is %q, and must be a number from 0 to %.0f", i+1, rows[0][j], cell, largestCell)
			}
			table[i] = append(table[i], n)
		}
	}
	return table, nil
}

// overlay cuts a trace into stretches of equal length and lays them over each other. It sorts the jobs.
func overlay(jobs []job, stretches int) []job {
	stretch := (slices.MaxFunc(jobs, byArrival).arrival / time.Duration(stretches)).Truncate(time.Second) + time.Second
	for i := range jobs {
		jobs[i].arrival %= stretch
	}
	slices.SortStableFunc(jobs, byArrival)
	return jobs
}

func webTrace(table [][]float64, load int) (trace, error) {
	var requests []float64
	for i, row := range table {
		if want := table[0][0] + float64(i); row[0] != want {
			return trace{}, fmt.Errorf("row %d: minute is %g, and must be %g, since minutes follow each other", i+1, row[0], want)
		}
		requests = append(requests, row[1])
	}
	if mean(requests) == 0 {
		return trace{}, errors.New("has no requests")
	}
	return trace{replicas: autoscale(requests, mean(requests)/float64(meanReplicas*load))}, nil
}

// autoscale plays a HorizontalPodAutoscaler on the 5-minute mean, with its default tolerance and scale-down window.
func autoscale(requests []float64, perReplica float64) []int {
	const window, tolerance = 5, 0.1
	var advised, replicas []int
	current := 0
	for i := range requests {
		since := max(0, i+1-window)
		need, advice := mean(requests[since:i+1])/perReplica, current
		if current == 0 || math.Abs(need/float64(current)-1) > tolerance {
			advice = max(1, int(math.Ceil(need)))
		}
		advised = append(advised, advice)
		current = max(advice, min(current, slices.Max(advised[since:])))
		replicas = append(replicas, current)
	}
	return replicas
}

func mean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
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
