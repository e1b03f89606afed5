package capacity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/offering"
)

func failures(count int, kind ledger.FailureKind, o offering.Offering, age time.Duration) edit {
	return func(f *fleet) {
		at := now.Add(-age)
		for range count {
			f.Record.CountFailure(ledger.Failure{Kind: kind, Group: groupKey(o), Config: "current", OrderedAt: at}, at)
		}
	}
}

func TestFailingOfferingsRest(t *testing.T) {
	const recently, longAgo = 59 * time.Minute, 61 * time.Minute
	northFails := failures(3, ledger.NotDeployed, north, recently)
	northFailed := failures(3, ledger.NotDeployed, north, longAgo)
	noJoins := failures(3, ledger.NotJoined, north, recently)
	roomCases{
		"two failures stop nothing":          {[]edit{failures(2, ledger.NotDeployed, north, recently)}, 10, 10, ""},
		"three stop that offering alone":     {[]edit{northFails}, 0, 10, ""},
		"so do three losses":                 {[]edit{failures(3, ledger.Lost, north, recently)}, 0, 10, ""},
		"the pool stops when all have":       {[]edit{northFails, failures(3, ledger.Lost, south, recently)}, 0, 0, JoinFailures},
		"one trial after an hour":            {[]edit{northFailed}, 1, 10, ""},
		"no second trial beside it":          {[]edit{northFailed, orders(1, north)}, 0, 9, ""},
		"an edit of the pool starts afresh":  {[]edit{noJoins, func(f *fleet) { f.spec.Config = "edited" }}, 10, 10, ""},
		"failed joins slow the others down":  {[]edit{noJoins}, 0, 1, ""},
		"the others wait for that one trial": {[]edit{noJoins, orders(1, south)}, 0, 0, AwaitingTrial},
	}.run(t)
}

func TestAFailingOfferingLosesItsPlace(t *testing.T) {
	for name, c := range map[string]struct {
		edit  edit
		first string
	}{
		"one failure":               {failures(1, ledger.NotDeployed, north, time.Minute), "north"},
		"two failures":              {failures(2, ledger.NotDeployed, north, time.Minute), "south"},
		"two failures, an hour ago": {failures(2, ledger.NotDeployed, north, 61*time.Minute), "north"},
	} {
		t.Run(name, func(t *testing.T) {
			_, p := build(c.edit)
			assert.Equal(t, c.first, p.Groups[0].Region)
		})
	}
}
