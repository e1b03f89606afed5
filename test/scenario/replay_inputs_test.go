package scenario

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplayRefusesBadTraces(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                            "must be a CSV file with the header",
		batchHeader:                   "at least one row",
		"a,b\n1,2":                    "must be a CSV file with the header",
		batchHeader + "\n1,2,3":       "wrong number of fields",
		batchHeader + "\n1,NaN,3,4":   `row 1: run_s is "NaN"`,
		batchHeader + "\n1e300,2,3,4": `row 1: arrival_s is "1e300"`,
		webHeader + "\n0,5\n1,-5":     `row 2: requests is "-5"`,
		webHeader + "\n0,5\n2,5":      "row 2: minute is 2, and must be 1",
		webHeader + "\n0,0":           "has no requests",
	} {
		_, err := parseTrace(text, 1)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestReplayMultipliesTheLoad(t *testing.T) {
	t.Parallel()
	batch, err := parseTrace(batchHeader+"\n199,1,3,0\n10,1,1,0\n105,1,2,0", 2)
	require.NoError(t, err)
	assert.Equal(t, []job{{5 * time.Second, time.Second, 2, 0}, {10 * time.Second, time.Second, 1, 0}, {99 * time.Second, time.Second, 3, 0}}, batch.jobs)

	web, err := parseTrace(webHeader+"\n7,120\n8,120", 2)
	require.NoError(t, err)
	assert.Equal(t, []int{2 * meanReplicas, 2 * meanReplicas}, web.replicas)
}

func TestReplayScalesLikeAnHPA(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []int{20, 20, 20}, autoscale([]float64{20, 22, 23}, 1), "within the tolerance")
	assert.Equal(t, []int{10, 20}, autoscale([]float64{10, 30}, 1), "up at once, by the mean")
	assert.Equal(t, []int{12, 12, 12, 12, 12, 6, 4}, autoscale([]float64{12, 0, 0, 0, 0, 0, 0}, 1), "down after five minutes")
}

func TestReplayChoosesCases(t *testing.T) {
	t.Parallel()
	cases, err := chooseCases("Fast, baseline,fast")
	require.NoError(t, err)
	require.Len(t, cases, 2)
	assert.Equal(t, []string{"fast", "baseline"}, []string{cases[0].name, cases[1].name})

	_, err = chooseCases("baseline,quick")
	assert.ErrorContains(t, err, `there is no case "quick"; choose from baseline, none, default, fast`)
}

func TestReplaySummarizesWaits(t *testing.T) {
	t.Parallel()
	assert.Equal(t, outcome{MeanWait: 255, P95Wait: 900, WithinMinute: 0.75, Pods: 4}, summarize([]float64{900, 60, 0, 60}))
}

func TestJitterMovesJobsALittleAndAlikeForEachCase(t *testing.T) {
	exact := trace{jobs: []job{{arrival: time.Hour, run: 100 * time.Minute}, {arrival: 2 * time.Hour, run: 100 * time.Minute}}}
	moved := exact.jittered(1)
	assert.Equal(t, moved, exact.jittered(1))
	assert.NotEqual(t, moved, exact.jittered(2))
	for i, j := range moved.jobs {
		assert.InDelta(t, 10, (j.arrival - exact.jobs[i].arrival).Seconds(), 10)
		assert.InDelta(t, 100, j.run.Minutes(), 3)
	}
}
