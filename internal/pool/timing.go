package pool

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/schedule"
)

const (
	// defaultBudgetPercent holds while no budget is active.
	defaultBudgetPercent = 10
	// minExpiry is the hour that each server is paid for.
	minExpiry = time.Hour
	// longest bounds durations far above any use, and below an overflow.
	longest = 100 * 365 * 24 * time.Hour
)

// Timing is a pool's schedules, budgets and expiry, parsed.
type Timing struct {
	// ExpireAfter is 0 for never.
	ExpireAfter time.Duration
	minimums    []timedMinimum
	budgets     []budget
}

type timedMinimum struct {
	window schedule.Window
	size   int
}

type budget struct {
	// window is nil for a budget that is always active.
	window  *schedule.Window
	amount  int
	percent bool
}

// ScheduledMinimum is the highest minimum of the schedules that are active at any moment between two times.
func (t Timing) ScheduledMinimum(from, to time.Time) (size int) {
	for _, m := range t.minimums {
		if m.size > size && m.window.OpenBetween(from, to) {
			size = m.size
		}
	}
	return size
}

// Budget is how many of a pool's servers may be replaced at once at a time.
func (t Timing) Budget(servers int, at time.Time) int {
	tightest := -1
	for _, b := range t.budgets {
		if allowed := b.of(servers); (tightest < 0 || allowed < tightest) && (b.window == nil || b.window.OpenBetween(at, at)) {
			tightest = allowed
		}
	}
	if tightest < 0 {
		return budget{amount: defaultBudgetPercent, percent: true}.of(servers)
	}
	return tightest
}

func (b budget) of(servers int) int {
	if b.percent {
		return (servers*b.amount + 99) / 100
	}
	return b.amount
}

// Timing parses the settings of a validated pool.
func (p *Pool) Timing() Timing {
	timing, errs := p.parseTiming()
	if len(errs) > 0 {
		return Timing{budgets: []budget{{}}} // Nothing is replaced by settings that cannot be read.
	}
	return timing
}

func (p *Pool) parseTiming() (Timing, field.ErrorList) {
	var parser timingParser
	var timing Timing
	for i, s := range p.Schedules {
		window := parser.window(field.NewPath("schedules").Index(i), s.Schedule, s.Duration, s.TimeZone)
		timing.minimums = append(timing.minimums, timedMinimum{window, int(s.MinSize)})
	}
	if p.Disruption == nil {
		return timing, parser.errs
	}
	path := field.NewPath("disruption")
	if p.Disruption.ExpireAfter != "" {
		timing.ExpireAfter = parser.duration(path.Child("expireAfter"), p.Disruption.ExpireAfter, minExpiry)
	}
	for i, b := range p.Disruption.Budgets {
		place := path.Child("budgets").Index(i)
		parsed := parser.nodes(place.Child("nodes"), b.Nodes)
		if b.Schedule != "" {
			parsed.window = new(parser.window(place, b.Schedule, b.Duration, b.TimeZone))
		}
		timing.budgets = append(timing.budgets, parsed)
	}
	return timing, parser.errs
}

// timingParser gathers all mistakes.
type timingParser struct {
	errs field.ErrorList
}

func (t *timingParser) note(path *field.Path, err error) {
	if err != nil {
		t.errs = append(t.errs, invalid(path, err.Error()))
	}
}

func (t *timingParser) window(path *field.Path, starts string, length v1alpha1.Duration, zone string) schedule.Window {
	window := schedule.Window{Length: t.duration(path.Child("duration"), length, time.Minute)}
	var err error
	window.Starts, err = schedule.ParseStarts(starts)
	t.note(path.Child("schedule"), err)
	window.Zone, err = schedule.ParseZone(zone)
	t.note(path.Child("timeZone"), err)
	return window
}

func (t *timingParser) duration(path *field.Path, text v1alpha1.Duration, least time.Duration) time.Duration {
	d, err := time.ParseDuration(string(text))
	if err != nil || d < least || d > longest {
		t.note(path, fmt.Errorf("must be a duration such as 10h or 1h30m, from %s to 100 years; write days as hours", strings.TrimSuffix(least.String(), "0s")))
	}
	return d
}

func (t *timingParser) nodes(path *field.Path, nodes intstr.IntOrString) budget {
	digits, percent := strings.CutSuffix(strings.TrimSpace(nodes.String()), "%")
	amount, err := strconv.Atoi(digits)
	if err != nil || amount < 0 || amount > MaxSize || (percent && amount > 100) {
		t.note(path, fmt.Errorf(`%q must be a whole number from 0 to %d, or a share from "0%%" to "100%%"`, nodes.String(), MaxSize))
	}
	return budget{amount: amount, percent: percent}
}
