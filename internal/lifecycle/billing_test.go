package lifecycle

import (
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/ledger"
)

func TestPaidUntilIsTheEndOfTheStartedHour(t *testing.T) {
	created := now.Add(17 * time.Minute)
	for age, want := range map[time.Duration]time.Duration{
		-2 * time.Hour: time.Hour, 0: time.Hour, time.Hour - time.Second: time.Hour, time.Hour: 2 * time.Hour, 150 * time.Minute: 3 * time.Hour,
	} {
		assert.Equal(t, created.Add(want), PaidUntil(created, created.Add(age)), "at the age of %s", age)
	}
}

func TestAFailedJoinIsGivenUpWithinItsPaidHour(t *testing.T) {
	for name, c := range map[string]struct{ provision, unwatched, want time.Duration }{
		"well within the hour":       {30 * time.Minute, 0, 30 * time.Minute},
		"too near its end":           {59 * time.Minute, 0, 58 * time.Minute},
		"at its end":                 {time.Hour, 0, 58 * time.Minute},
		"a little into the next":     {64 * time.Minute, 0, 58 * time.Minute},
		"well into the next":         {90 * time.Minute, 0, 90 * time.Minute},
		"at the end of the second":   {2 * time.Hour, 0, 118 * time.Minute},
		"unwatched time is added":    {30 * time.Minute, 10 * time.Minute, 40 * time.Minute},
		"but does not start an hour": {30 * time.Minute, 31 * time.Minute, 58 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			f := booting(0)
			f.Times.Provision = c.provision
			f.Order.Unwatched = c.unwatched
			assert.Equal(t, c.want, f.Deadline().Sub(now))
		})
	}
}

func TestALateNodeGetsItsStartupTime(t *testing.T) {
	f := starting(29 * time.Minute)
	f.Node = newNode("worker", corev1.ConditionFalse, 0)
	assert.Equal(t, now.Add(f.Times.Startup), f.Deadline())
}

func TestLastHour(t *testing.T) {
	price := decimal.RequireFromString("0.5")
	priced := func() facts {
		return running().with(func(f *facts) {
			f.Server.Price = decimal.NewNullDecimal(price)
			f.Server.Created = ago(80 * time.Minute)
		})
	}
	hour := func(left time.Duration, ended bool) ledger.LastHour {
		return ledger.LastHour{Pool: "workers", Price: price, Until: now.Add(left), Ended: ended}
	}
	recorded := func(h ledger.LastHour) edit { return func(f *facts) { f.LastHour = h } }
	ended := deleteAccepted(0)
	for name, c := range map[string]struct {
		facts facts
		want  ledger.LastHour
	}{
		"it stays":                       {priced(), ledger.LastHour{}},
		"an order":                       {ordered(0), ledger.LastHour{}},
		"it is being released":           {priced().with(released(ledger.Unneeded)), hour(40*time.Minute, false)},
		"its delete was accepted":        {priced().with(ended), hour(40*time.Minute, true)},
		"its release was called off":     {priced().with(recorded(hour(40*time.Minute, false))), ledger.LastHour{}},
		"it ended in an earlier hour":    {priced().with(ended, recorded(hour(-20*time.Minute, true))), hour(-20*time.Minute, true)},
		"it went while no leader ran":    {priced().with(untagged, nodeDeleted, notFound, recorded(hour(time.Minute, false))), hour(time.Minute, true)},
		"a prepaid one has no last hour": {priced().with(ended, prepaid), ledger.LastHour{}},
		"nor has another's":              {priced().with(ended, untagged), ledger.LastHour{}},
	} {
		t.Run(name, func(t *testing.T) {
			got, leaving := LastHour(c.facts.Machine, now)
			assert.Equal(t, c.want, got)
			assert.Equal(t, !c.want.Until.IsZero(), leaving)
		})
	}
}
