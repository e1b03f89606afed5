package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/schedule"
)

func window(t *testing.T, starts, zone string, length time.Duration) schedule.Window {
	t.Helper()
	parsed, err := schedule.ParseStarts(starts)
	require.NoError(t, err)
	location, err := schedule.ParseZone(zone)
	require.NoError(t, err)
	return schedule.Window{Starts: parsed, Zone: location, Length: length}
}

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse("2006-01-02 15:04", text)
	require.NoError(t, err)
	return at
}

func TestAWindowOpensOnItsZonesClockAndStaysOpenForItsLength(t *testing.T) {
	for name, c := range map[string]struct {
		starts, zone string
		hours        time.Duration
		opensInUTC   string
	}{
		"no zone is UTC":            {"0 9 * * mon-fri", "", 10, "2026-03-02 09:00"},
		"a word, with spaces":       {" @daily ", " Asia/Kathmandu ", 1, "2026-03-01 18:15"},
		"over midnight":             {"0 22 * * fri", "Europe/Vilnius", 8, "2026-03-06 20:00"},
		"over a weekend":            {"0 18 * * fri", "America/New_York", 62, "2026-01-09 23:00"},
		"over the new year":         {"0 23 31 12 *", "", 2, "2026-12-31 23:00"},
		"Monday there, Sunday here": {"0 9 * * mon", "Pacific/Auckland", 1, "2026-03-01 20:00"},
		"a leap day":                {"0 0 29 2 *", "", 24, "2028-02-29 00:00"},
		"east, before spring":       {"0 9 * * *", "Europe/Vilnius", 10, "2026-03-28 07:00"},
		"east, spring's day":        {"0 9 * * *", "Europe/Vilnius", 10, "2026-03-29 06:00"},
		"east, before autumn":       {"0 9 * * *", "Europe/Vilnius", 10, "2026-10-24 06:00"},
		"east, autumn's day":        {"0 9 * * *", "Europe/Vilnius", 10, "2026-10-25 07:00"},
		"west, before spring":       {"0 9 * * *", "America/New_York", 10, "2026-03-07 14:00"},
		"west, spring's day":        {"0 9 * * *", "America/New_York", 10, "2026-03-08 13:00"},
		"west, before autumn":       {"0 9 * * *", "America/New_York", 10, "2026-10-31 13:00"},
		"west, autumn's day":        {"0 9 * * *", "America/New_York", 10, "2026-11-01 14:00"},
		"a day with no midnight":    {"0 9 * * sun", "America/Santiago", 10, "2026-09-06 12:00"},
		"a shift of half an hour":   {"0 9 * * *", "Australia/Lord_Howe", 10, "2026-10-03 22:00"},
	} {
		t.Run(name, func(t *testing.T) {
			w := window(t, c.starts, c.zone, c.hours*time.Hour)
			opens := utc(t, c.opensInUTC)
			closes := opens.Add(w.Length)
			for at, want := range map[time.Time]bool{opens.Add(-time.Second): false, opens: true, closes.Add(-time.Second): true, closes: false} {
				assert.Equal(t, want, w.OpenBetween(at, at), at)
			}
		})
	}
}

func TestAStartThatTheClocksSkipOrRepeatHappensOnce(t *testing.T) {
	for name, c := range map[string]struct{ starts, zone, changeInUTC string }{
		"east, skipped":           {"30 3 * * sun", "Europe/Vilnius", "2026-03-29 01:00"},
		"east, repeated":          {"30 3 * * sun", "Europe/Vilnius", "2026-10-25 01:00"},
		"west, skipped":           {"30 2 * * sun", "America/New_York", "2026-03-08 07:00"},
		"west, repeated":          {"30 1 * * sun", "America/New_York", "2026-11-01 06:00"},
		"east, midnight skipped":  {"0 0 * * sun", "Asia/Beirut", "2026-03-28 22:00"},
		"west, midnight skipped":  {"0 0 * * sun", "America/Santiago", "2026-09-06 04:00"},
		"west, midnight repeated": {"0 0 * * sun", "America/Havana", "2026-11-01 05:00"},
	} {
		t.Run(name, func(t *testing.T) {
			w := window(t, c.starts, c.zone, time.Minute)
			change := utc(t, c.changeInUTC)
			var open []time.Time
			for at := change.Add(-25 * time.Hour); at.Before(change.Add(25 * time.Hour)); at = at.Add(time.Minute) {
				if w.OpenBetween(at, at) {
					open = append(open, at)
				}
			}
			require.Len(t, open, 1)
			assert.WithinDuration(t, change, open[0], time.Hour)
		})
	}
}

func TestAWindowCountsIfItIsOpenAtAnyMomentOfASpan(t *testing.T) {
	w := window(t, "0 9 * * *", "", time.Hour)
	for span, want := range map[[2]string]bool{
		{"08:00", "08:59"}: false, {"08:30", "09:00"}: true, {"08:00", "11:00"}: true, {"09:59", "11:00"}: true, {"10:00", "23:00"}: false,
	} {
		assert.Equal(t, want, w.OpenBetween(utc(t, "2026-03-02 "+span[0]), utc(t, "2026-03-02 "+span[1])), span)
	}
}

func TestBadSchedules(t *testing.T) {
	const form = "must be minute, hour, day, month and weekday"
	for text, want := range map[string]string{
		"": form, "0 9 * *": form, "0 0 9 * * *": form, "0 24 * * *": form, "0 9 * * weekdays": form, "*/0 * * * *": form, "@sometimes": form,
		"TZ=UTC": "use timeZone", "CRON_TZ=Europe/Vilnius 0 9 * * *": "use timeZone", "@every 1h": "@every",
		"0 0 30 2 *": "never comes", "0 9 * , *": "never comes",
	} {
		_, err := schedule.ParseStarts(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestBadZones(t *testing.T) {
	for _, name := range []string{"Local", "Vilnius", "Europe", "+02:00", "../UTC"} {
		_, err := schedule.ParseZone(name)
		assert.ErrorContains(t, err, `"`+name+`" is no time zone`)
	}
}

func TestWholeDaysLeaveNoGapWhenTheClocksGoBack(t *testing.T) {
	lastHourOfSunday := utc(t, "2026-10-25 21:30")
	assert.True(t, window(t, "0 0 * * sat,sun", "Europe/Vilnius", 24*time.Hour).OpenBetween(lastHourOfSunday, lastHourOfSunday))
}
