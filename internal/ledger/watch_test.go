package ledger

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTimeWithoutAWatcherDoesNotCount(t *testing.T) {
	for name, c := range map[string]struct{ lastLook, placed, ofOrder, ofSilence time.Duration }{
		"a short pause":                   {2 * time.Minute, time.Hour, 0, 0},
		"a gap":                           {20 * time.Minute, time.Hour, 20 * time.Minute, 20 * time.Minute},
		"an order from within such a gap": {20 * time.Minute, 5 * time.Minute, 5 * time.Minute, 20 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := New()
			r.WatchedAt = now.Add(-c.lastLook)
			r.Open(&Order{ID: "a", Placed: now.Add(-c.placed)})
			r.SetSilence(7, Silence{Since: now.Add(-time.Hour)})
			assert.Equal(t, c.ofSilence > 0, r.Watch(now))
			assert.False(t, r.Watch(now.Add(time.Second)), "a gap counts once")
			assert.Equal(t, c.ofOrder, r.Orders["a"].Unwatched)
			assert.Equal(t, c.ofSilence, r.Silences[7].Unwatched)
		})
	}
}

func TestARecordThatWasNeverWatchedGivesItsOrdersAllTheirTime(t *testing.T) {
	r := New()
	r.Open(&Order{ID: "a", Placed: now.Add(-time.Hour)})
	assert.True(t, r.Watch(now))
	assert.Equal(t, time.Hour, r.Orders["a"].Unwatched)
}

func TestALookIsSavedOnlyWhileAClockRuns(t *testing.T) {
	for name, c := range map[string]struct {
		setUp  func(*Record)
		writes int
	}{
		"a quiet fleet":   {func(*Record) {}, 0},
		"an open order":   {func(r *Record) { r.Open(&Order{ID: "a"}) }, 60},
		"a silent server": {func(r *Record) { r.SetSilence(7, Silence{Since: now}) }, 6},
	} {
		t.Run(name, func(t *testing.T) {
			r := New()
			r.WatchedAt = now
			c.setUp(r)
			writes := 0
			for look := range 360 {
				r.Unsaved = false
				r.Watch(now.Add(time.Duration(look+1) * 10 * time.Second))
				if r.Unsaved {
					writes++
				}
			}
			assert.Equal(t, c.writes, writes, "in an hour")
		})
	}
}

func TestOnlyOurOwnDroppedOrdersAreRememberedAndForADay(t *testing.T) {
	r := New()
	for _, order := range []*Order{{ID: "ours", Placed: now, Token: "abcdef"}, {ID: "adopted", Placed: now, Unproven: true}} {
		r.Open(order)
		r.Drop(order)
	}
	assert.False(t, r.InFlight())
	assert.Equal(t, map[string]bool{"abcdef": true}, r.Revoke)
	r.Watch(now.Add(23 * time.Hour))
	assert.Equal(t, map[string]time.Time{"ours": now}, r.Dropped)
	r.Watch(now.Add(25 * time.Hour))
	assert.Empty(t, r.Dropped)
}
