package pool_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

func scheduled(starts string, length v1alpha1.Duration, zone string) specEdit {
	return func(s *v1alpha1.PoolSpec) {
		s.Schedules = []v1alpha1.Schedule{{Schedule: starts, Duration: length, TimeZone: zone, MinSize: 1}}
	}
}

func expires(after v1alpha1.Duration) specEdit {
	return func(s *v1alpha1.PoolSpec) { s.Disruption = &v1alpha1.Disruption{ExpireAfter: after} }
}

func budgeted(nodes, starts string) specEdit {
	return func(s *v1alpha1.PoolSpec) {
		s.Disruption = &v1alpha1.Disruption{Budgets: []v1alpha1.Budget{{Nodes: intstr.Parse(nodes), Schedule: starts}}}
	}
}

func timingOf(t *testing.T, fields string) pool.Timing {
	t.Helper()
	p, err := pool.FromObject(parse(t, withFields("bootstrap: {kubeadm: {}}, "+fields)))
	require.NoError(t, err)
	return p.Timing()
}

// onMonday is an hour in UTC. Vilnius is two hours ahead.
func onMonday(hour int) time.Time { return time.Date(2026, time.March, 2, hour, 0, 0, 0, time.UTC) }

func TestTheTightestActiveBudgetHolds(t *testing.T) {
	const byDay = `schedule: "0 8 * * mon-fri", duration: 10h, timeZone: Europe/Vilnius}`
	for name, c := range map[string]struct {
		budgets             string
		servers, hour, want int
	}{
		"the default is a tenth":   {"", 50, 12, 5},
		"rounded up":               {"", 51, 12, 6},
		"of one server":            {"", 1, 12, 1},
		"a number":                 {`{nodes: 20}`, 50, 12, 20},
		"a number as text":         {`{nodes: "3"}`, 50, 12, 3},
		"no share":                 {`{nodes: "0%"}`, 50, 12, 0},
		"the share is tighter":     {`{nodes: 4}, {nodes: "25%"}`, 9, 12, 3},
		"the number is tighter":    {`{nodes: 4}, {nodes: "25%"}`, 50, 12, 4},
		"before a freeze":          {`{nodes: "20%"}, {nodes: "0", ` + byDay, 50, 5, 10},
		"a freeze begins":          {`{nodes: "20%"}, {nodes: "0", ` + byDay, 50, 6, 0},
		"a freeze has ended":       {`{nodes: "20%"}, {nodes: "0", ` + byDay, 50, 16, 10},
		"wider than the default":   {`{nodes: "100%", ` + byDay, 50, 12, 50},
		"none is active at a time": {`{nodes: "100%", ` + byDay, 50, 20, 5},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, timingOf(t, "disruption: {budgets: ["+c.budgets+"]}").Budget(c.servers, onMonday(c.hour)))
		})
	}
}

func TestTheHighestActiveScheduleHolds(t *testing.T) {
	timing := timingOf(t, `schedules: [{schedule: "0 12 * * *", duration: 1h, minSize: 4},
  {schedule: "0 9 * * mon-fri", duration: 10h, timeZone: Europe/Vilnius, minSize: 2}]`)
	for hours, want := range map[[2]int]int{{6, 6}: 0, {6, 7}: 2, {12, 12}: 4, {11, 14}: 4, {13, 13}: 2, {17, 23}: 0} {
		assert.Equal(t, want, timing.ScheduledMinimum(onMonday(hours[0]), onMonday(hours[1])), hours)
	}
}

func TestServersExpireOnlyIfThePoolSaysSo(t *testing.T) {
	assert.Zero(t, timingOf(t, "disruption: {}").ExpireAfter)
	assert.Equal(t, 720*time.Hour, timingOf(t, "disruption: {expireAfter: 720h}").ExpireAfter)
}

func TestMistakesInTimingNameTheirField(t *testing.T) {
	for name, c := range map[string]struct {
		edit specEdit
		want string
	}{
		"no cron":            {scheduled("9am", "1h", ""), "schedules[0].schedule: "},
		"no zone":            {scheduled("@daily", "1h", "Vilnius"), "schedules[0].timeZone: "},
		"no length":          {scheduled("@daily", "0s", ""), "schedules[0].duration: "},
		"days":               {expires("30d"), "write days as hours"},
		"under a paid hour":  {expires("59m"), "disruption.expireAfter: "},
		"centuries":          {expires("2000000h"), "disruption.expireAfter: "},
		"a negative budget":  {budgeted("-1", ""), "disruption.budgets[0].nodes: "},
		"more than all":      {budgeted("101%", ""), "disruption.budgets[0].nodes: "},
		"a fraction":         {budgeted("2.5%", ""), "disruption.budgets[0].nodes: "},
		"a start but no end": {budgeted("1", "@daily"), "disruption.budgets[0].duration: "},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := edited(t, c.edit)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestTimingThatCannotBeReadReplacesNothing(t *testing.T) {
	var p pool.Pool
	expires("soon")(&p.PoolSpec)
	assert.Zero(t, p.Timing().Budget(50, onMonday(12)))
}

// Failures and orders are kept under the fingerprint.
func TestTimingLeavesTheFingerprintAlone(t *testing.T) {
	before, err := pool.FromObject(parse(t, good))
	require.NoError(t, err)
	for _, edit := range []specEdit{scheduled("@daily", "1h", ""), expires("720h"), func(s *v1alpha1.PoolSpec) { s.Headroom = v1alpha1.HeadroomFast }} {
		after, err := edited(t, edit)
		require.NoError(t, err)
		assert.Equal(t, before.Fingerprint(), after.Fingerprint())
	}
}
