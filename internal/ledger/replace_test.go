package ledger

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/api/v1alpha1"
)

// replacing has server 7 of the pool workers in every field that a replacement uses.
func replacing() *Record {
	r := New()
	r.SetRequest(7, Request{Since: now, Named: true, LetGo: true})
	r.SetReplacement(7, Replacement{
		Reason: v1alpha1.ReasonDrifted, Config: "c1", Successors: []string{"abc"}, LeaveBy: now.Add(time.Hour), DueAt: now,
		Failure: "late", Parked: true, Setbacks: 2, RetryAt: now.Add(2 * time.Hour),
	})
	r.SetSilence(7, Silence{Since: now, RebootedAt: now})
	r.Stops["workers"] = Stop{Config: "c1", Reason: "late", At: now}
	r.NoteJoinTime(&Order{Pool: "workers"}, 15*time.Minute)
	r.SetClusterVersion("1.37.2", now)
	r.Unsaved = false
	return r
}

func TestAReplacementOutlastsARestart(t *testing.T) {
	data, err := replacing().Encode()
	require.NoError(t, err)
	read, err := Decode(string(data))
	require.NoError(t, err)
	assert.Equal(t, replacing(), read)
	assert.Equal(t, 1, read.Version, "an earlier release can still open it")
}

func TestARecordFromBeforeReplacementsTakesThem(t *testing.T) {
	text, err := os.ReadFile("../../test/scenario/testdata/record-v1.json")
	require.NoError(t, err)
	r, err := Decode(string(text))
	require.NoError(t, err)
	assert.Empty(t, r.Replacements)

	order := r.OrderOf(900003)
	r.SetRequest(7, Request{Since: now})
	r.SetReplacement(7, Replacement{Reason: v1alpha1.ReasonRequested, Successors: []string{order.ID}})
	r.FailSuccessor(order, "late", now)
	r.NoteJoinTime(order, time.Minute)
	assert.Equal(t, []int{1, 1, 1, 1}, []int{len(r.Requests), len(r.Replacements), len(r.Stops), len(r.JoinTimes)})
}

func TestANullAmongReplacementsIsDamage(t *testing.T) {
	for _, field := range []string{"requests", "replacements", "stops", "joinTimes"} {
		_, err := Decode(`{"version": 1, "` + field + `": null}`)
		assert.ErrorContains(t, err, "damaged", field)
	}
}

func TestWhatEndsLeavesTheRecord(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Record)
		// want counts requests, replacements, stops and join times.
		want []int
	}{
		"a request":     {func(r *Record) { r.SetRequest(7, Request{}) }, []int{0, 1, 1, 1}},
		"a replacement": {func(r *Record) { r.SetReplacement(7, Replacement{}) }, []int{1, 0, 1, 1}},
		"a server":      {func(r *Record) { r.Forget(7) }, []int{0, 0, 1, 1}},
		"a pool":        {func(r *Record) { r.SetPools([]string{"other"}) }, []int{1, 1, 0, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			r := replacing()
			c.change(r)
			assert.Equal(t, c.want, []int{len(r.Requests), len(r.Replacements), len(r.Stops), len(r.JoinTimes)})
			assert.True(t, r.Unsaved)
		})
	}
}

func TestOnlyASuccessorsFailureStopsARollout(t *testing.T) {
	for name, c := range map[string]struct {
		order  *Order
		parked bool
		want   Stop
	}{
		"a successor":                  {&Order{ID: "abc", Pool: "workers", Config: "c1"}, false, Stop{Config: "c1", Reason: "late", At: now}},
		"one of an attempt called off": {&Order{ID: "abc", Pool: "workers"}, true, Stop{}},
		"another order":                {&Order{ID: "other", Pool: "workers"}, false, Stop{}},
		"no order":                     {nil, false, Stop{}},
	} {
		t.Run(name, func(t *testing.T) {
			r := New()
			r.Replacements[7] = Replacement{Reason: v1alpha1.ReasonDrifted, Successors: []string{"first", "abc"}, Parked: c.parked}
			r.FailSuccessor(c.order, "late", now)
			assert.Equal(t, c.want, r.Stops["workers"])
			assert.Equal(t, c.want.Reason, r.Replacements[7].Failure)
			assert.Equal(t, c.want != Stop{}, r.Unsaved)
		})
	}
}

func TestOnlyTheLatestWatchedJoinsAreKept(t *testing.T) {
	r := New()
	for minutes := range time.Duration(25) {
		r.NoteJoinTime(&Order{Pool: "workers"}, minutes*time.Minute)
	}
	r.NoteJoinTime(&Order{Pool: "workers", Unwatched: time.Hour}, 2*time.Hour)
	r.NoteJoinTime(&Order{Pool: "workers", Unproven: true}, 2*time.Hour)
	require.Len(t, r.JoinTimes["workers"], joinsKept)
	assert.Equal(t, 24*time.Minute, r.JoinTimes["workers"][joinsKept-1])
}

func TestAClusterVersionDatesFromItsFirstSight(t *testing.T) {
	r, later := replacing(), now.Add(time.Hour)
	r.SetClusterVersion("1.37.2", later)
	assert.Equal(t, now, r.ClusterVersion.Since)
	assert.False(t, r.Unsaved)
	r.SetClusterVersion("1.38.0", later)
	assert.Equal(t, ClusterVersion{Version: "1.38.0", Since: later}, r.ClusterVersion)
	assert.True(t, r.Unsaved)
}
