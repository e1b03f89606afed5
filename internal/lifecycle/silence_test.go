package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
)

func recordedSilence(t *testing.T, f facts) ledger.Silence {
	t.Helper()
	actions := Step(f.Machine, f.environment())
	require.Len(t, actions, 1)
	change, _ := actions[0].(Change)
	require.Equal(t, SetSilence, change.Kind)
	return change.Silence
}

func TestSilenceBeforeTheFirstLookCountsAsUnwatched(t *testing.T) {
	f := silent(3*time.Hour).with(busy, undrainable)
	f.Silence = ledger.Silence{}
	want := ledger.Silence{Since: ago(3 * time.Hour), Unwatched: 3 * time.Hour, Pods: 1, Blocker: f.usage.DrainBlocker}
	assert.Equal(t, want, recordedSilence(t, f))
}

func TestAPodRemovedFromASilentNodeStillKeepsIt(t *testing.T) {
	f := silent(3 * time.Hour)
	f.Silence.Pods = 1
	f.Silence.Blocker = "pod shop/db has no controller"
	f.Silence = recordedSilence(t, f)
	hold := HoldOf(f.Machine, f.environment())
	assert.Equal(t, string(HoldMayBeInUse), hold.Reason)
	assert.Contains(t, hold.Detail, "shop/db")
}

func TestADeletedNodeMustHaveBeenSeenEmpty(t *testing.T) {
	deleted := func() facts { return running().with(nodeDeleted) }
	assert.Equal(t, ledger.Silence{Since: now, LeftEmpty: true}, recordedSilence(t, deleted()))

	for name, c := range map[string]struct {
		edit edit
		want string
	}{
		"a pod is still bound to it":   {busy, "while pod shop/db ran on it"},
		"it had pods at the last look": {func(f *facts) { f.Silence.Pods = 2 }, "pods may have run"},
		"a pod vanished just before":   {func(f *facts) { f.usage.PodVanishedAt = ago(10 * time.Second) }, "pods may have run"},
		"it held a volume":             {localVolume, "volume data"},
		"a drain would have stopped":   {undrainable, "has no controller"},
		"this leader never saw it":     {func(f *facts) { f.Server.LastNode = nil }, "unobserved"},
		"it went during an outage":     {func(f *facts) { f.env.BlindUntil = ago(time.Minute) }, "unobserved"},
	} {
		t.Run(name, func(t *testing.T) {
			silence := recordedSilence(t, deleted().with(c.edit))
			assert.True(t, silence.Final)
			assert.False(t, silence.LeftEmpty)
			assert.Contains(t, silence.Blocker, c.want)
		})
	}
}

func TestCensusCountsJoinedServers(t *testing.T) {
	for name, c := range map[string]struct {
		facts facts
		want  Census
	}{
		"Ready":          {running(), Census{Joined: 1}},
		"silent":         {silent(time.Hour), Census{Joined: 1, Silent: 1}},
		"without a Node": {lost(time.Hour), Census{Joined: 1, Silent: 1}},
		"still starting": {starting(time.Minute), Census{Joined: 1}},
		"an order":       {ordered(time.Minute), Census{}},
		"never joined":   {booting(time.Minute), Census{}},
		"terminating":    {silent(time.Hour).with(stage(cherry.Terminating)), Census{}},
		"gone":           {silent(time.Hour).with(notFound), Census{}},
	} {
		t.Run(name, func(t *testing.T) {
			var got Census
			got.Count(c.facts.Machine)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestSilenceIsWidespreadAboveOneNodeAndAFifth(t *testing.T) {
	for census, want := range map[Census]bool{
		{Joined: 1, Silent: 1}: false, {Joined: 2, Silent: 2}: true, {Joined: 10, Silent: 2}: false, {Joined: 9, Silent: 2}: true,
	} {
		assert.Equal(t, want, census.Widespread(), "%+v", census)
	}
}
