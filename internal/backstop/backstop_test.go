package backstop_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/backstop"
)

var (
	now  = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	seen = backstop.Fingerprint{Pools: "pools", Nodes: "nodes"}
)

const waiting = 5

// buy adds one purchase and judges it.
func buy(d backstop.Demand, outcome backstop.Outcome) (backstop.Demand, bool) {
	return d.Add(backstop.Purchase{Pool: "workers", At: now}, seen).Judge(func(backstop.Purchase) backstop.Outcome { return outcome }, now)
}

func unhelpful(servers int) backstop.Outcome {
	return backstop.Outcome{Unhelpful: servers, JoinedAt: now.Add(-5 * time.Minute)}
}

func stopped() backstop.Demand {
	d, _ := buy(backstop.Demand{Pod: "shop/db"}, unhelpful(2))
	return d.Stop("0/3 nodes are available.", seen, now)
}

func TestBuyingStopsAfterTwoServersThatDidNotHelp(t *testing.T) {
	for name, c := range map[string]struct {
		outcomes      []backstop.Outcome
		pending, stop bool
	}{
		"one did not help":              {[]backstop.Outcome{unhelpful(1)}, false, false},
		"two, one after the other":      {[]backstop.Outcome{unhelpful(1), unhelpful(1)}, false, true},
		"two at once":                   {[]backstop.Outcome{unhelpful(2)}, false, true},
		"one helped in between":         {[]backstop.Outcome{unhelpful(1), {Helped: true}, unhelpful(1)}, false, false},
		"two never joined":              {[]backstop.Outcome{{}, {}}, false, false},
		"two are on their way":          {[]backstop.Outcome{{Arriving: 2}}, false, false},
		"two joined, one is on its way": {[]backstop.Outcome{{Arriving: 1, Unhelpful: 2}}, true, false},
		"the scheduler has had no time": {[]backstop.Outcome{{Unhelpful: 2, JoinedAt: now.Add(-time.Second)}}, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			var d backstop.Demand
			var pending bool
			for _, outcome := range c.outcomes {
				d, pending = buy(d, outcome)
			}
			assert.Equal(t, c.stop, d.MustStop(false, now))
			assert.Equal(t, c.pending, d.Allowance(waiting, pending) == 0, "purchases wait for the verdict")
		})
	}
}

func TestOneMissIsEnoughForAPodThatOnlySeemsToFit(t *testing.T) {
	d, _ := buy(backstop.Demand{}, unhelpful(1))
	assert.False(t, d.MustStop(true, now.Add(5*time.Minute)))
	assert.True(t, d.MustStop(true, now.Add(11*time.Minute)))
	assert.False(t, d.MustStop(false, now.Add(11*time.Minute)))
}

func TestBuyingResumes(t *testing.T) {
	for name, c := range map[string]struct {
		seen  backstop.Fingerprint
		after time.Duration
		want  int
	}{
		"not within the hour":             {seen, 59 * time.Minute, 0},
		"with one trial after an hour":    {seen, time.Hour, 1},
		"with one trial if nodes changed": {backstop.Fingerprint{Pools: seen.Pools, Nodes: "other"}, time.Minute, 1},
		"wholly if a pool was edited":     {backstop.Fingerprint{Pools: "other", Nodes: seen.Nodes}, time.Minute, waiting},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, stopped().Resume(c.seen, now.Add(c.after)).Allowance(waiting, false))
		})
	}
}

func TestOneTrialServerDecides(t *testing.T) {
	trial := stopped().Resume(seen, now.Add(time.Hour))

	d, pending := buy(trial, backstop.Outcome{Arriving: 1})
	assert.Zero(t, d.Allowance(waiting, pending), "it is on its way")
	d, _ = buy(trial, unhelpful(1))
	assert.True(t, d.MustStop(false, now), "it did not help")
	d, pending = buy(trial, backstop.Outcome{Helped: true})
	assert.Equal(t, waiting, d.Allowance(waiting, pending), "it helped")
}

func TestAStopIsRememberedForAnHourWithoutPods(t *testing.T) {
	assert.False(t, stopped().Expired(now.Add(59*time.Minute)))
	assert.True(t, stopped().Expired(now.Add(61*time.Minute)))
}

func TestAStopNamesThePodTheSchedulersReasonAndTheNextTrial(t *testing.T) {
	for _, part := range []string{"pod shop/db", "0/3 nodes are available. Buying", "13:00 UTC"} {
		assert.Contains(t, stopped().Explain(), part)
	}
}
