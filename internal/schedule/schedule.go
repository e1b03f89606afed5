// Package schedule tells when a recurring window of time is open. Every function is pure.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"
)

// clockShift is more than any change of the clocks for daylight saving.
const clockShift = 3 * time.Hour

// Window opens at the times of a cron schedule, and stays open for Length.
type Window struct {
	Starts cron.Schedule
	Zone   *time.Location
	Length time.Duration
}

// ParseStarts reads five cron fields, or a word such as @daily.
func ParseStarts(text string) (cron.Schedule, error) {
	text = strings.TrimSpace(text)
	switch {
	case strings.Contains(text, "="):
		return nil, errors.New("must not name a time zone; use timeZone")
	case strings.HasPrefix(text, "@every"):
		return nil, errors.New("must name times of day, which @every does not")
	}
	starts, err := cron.ParseStandard(text)
	if err != nil {
		return nil, fmt.Errorf(`must be minute, hour, day, month and weekday, as in "0 9 * * mon-fri": %w`, err)
	}
	// The search covers five years from a leap year, so it finds any date that exists.
	if starts.Next(time.Date(2028, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("names a date that never comes")
	}
	return starts, nil
}

// ParseZone reads the name of a time zone. No name means UTC.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(cmp.Or(strings.TrimSpace(name), "UTC"))
	// The local zone would be that of wherever the autoscaler happens to run.
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%q is no time zone; write one such as Europe/Vilnius, in that letter case", name)
	}
	return zone, nil
}

// OpenBetween reports whether the window is open at any moment from one time to another.
//
// The schedule is read on a wall clock with no daylight saving, and each start is then placed in the zone.
// So a start in the hour that spring skips still happens, and one in the hour that autumn repeats happens once.
// A window lasts both for its length and until the clock has moved on by that, so that whole days leave no gap.
func (w Window) OpenBetween(from, to time.Time) bool {
	last := onClock(to.In(w.Zone), time.UTC).Add(clockShift)
	wall := onClock(from.Add(-w.Length).In(w.Zone), time.UTC).Add(-clockShift)
	for {
		wall = w.Starts.Next(wall)
		if wall.IsZero() || wall.After(last) {
			return false
		}
		start := onClock(wall, w.Zone)
		endsLater := start.Add(w.Length).After(from) || onClock(wall.Add(w.Length), w.Zone).After(from)
		if !start.After(to) && endsLater {
			return true
		}
	}
}

// onClock returns the moment at which a clock in another zone shows the same as t.
func onClock(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}
