package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestCountingFailures(t *testing.T) {
	type event func(*Record)
	minute := func(n int) time.Time { return now.Add(time.Duration(n) * time.Minute) }
	fails := func(kind FailureKind, ordered, at int) event {
		return func(r *Record) {
			r.CountFailure(Failure{Kind: kind, Group: group, Config: "c1", OrderedAt: minute(ordered)}, minute(at))
		}
	}
	starts := func(r *Record) { r.NoteStarted(group) }
	lasts := func(ordered int) event { return func(r *Record) { r.NoteLasted(group, minute(ordered)) } }
	look := func(at int) event { return func(r *Record) { r.Watch(minute(at)) } }

	for name, c := range map[string]struct {
		events             []event
		ofPool, ofOffering int
	}{
		"a failed join counts against both":         {[]event{fails(NotJoined, 0, 30), fails(NotJoined, 0, 30)}, 2, 2},
		"a failed deployment is not the pool's":     {[]event{fails(NotDeployed, 0, 5)}, 0, 1},
		"one storm counts once":                     {[]event{fails(Lost, 0, 20), fails(Lost, 0, 20), fails(Lost, 1, 21)}, 0, 1},
		"the loss of a replacement counts again":    {[]event{fails(Lost, 0, 20), fails(Lost, 20, 40)}, 0, 2},
		"a start ends a run of failed joins":        {[]event{fails(NotJoined, 0, 30), starts}, 0, 0},
		"a start does not end a run of losses":      {[]event{fails(Lost, 0, 20), starts}, 0, 1},
		"a replacement that lasts does":             {[]event{fails(Lost, 0, 20), lasts(21)}, 0, 0},
		"an earlier server that lasts does not":     {[]event{fails(Lost, 0, 20), lasts(0)}, 0, 1},
		"an offering's failures are kept for hours": {[]event{fails(NotDeployed, 0, 0), look(300)}, 0, 1},
		"an offering's failures are not kept a day": {[]event{fails(NotDeployed, 0, 0), look(1440)}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := New()
			for _, happen := range c.events {
				happen(r)
			}
			assert.Equal(t, c.ofPool, r.FailuresOf(group.Pool, "c1").Total(), "of the pool")
			assert.Equal(t, c.ofOffering, r.OfferingFailuresOf(group, "c1").Total(), "of the offering")
			assert.Zero(t, r.FailuresOf(group.Pool, "edited"))
			assert.Zero(t, r.OfferingFailuresOf(group, "edited"))
		})
	}
}
