package capacity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/lifecycle"
)

func TestAServersStatusSaysWhatHappensToIt(t *testing.T) {
	podBlocks := func(f *fleet) {
		f.Progress = map[int]Progress{1: {v1alpha1.StageBlocked, "pod shop/db cannot be evicted"}}
	}
	for name, c := range map[string]struct {
		edits []edit
		want  string
	}{
		"it works":     {[]edit{servers(1, north)}, ""},
		"idle":         {[]edit{servers(1, north), twoEmpty}, "idle: its hour is paid, so it stays until Mar 2 12:20 UTC"},
		"idle and due": {[]edit{servers(1, north, asked), twoEmpty}, "to be replaced (Requested): it waits for its turn"},
		"blocked":      {[]edit{servers(1, north, asked), podBlocks}, "to be replaced (Requested): pod shop/db cannot be evicted"},
		"skipped":      {[]edit{servers(1, north, asked, localVolume), podBlocks}, "not replaced (Requested): only its node can reach volume data. To give that up, run: autoscaler replace 1"},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(c.edits...)
			assert.Equal(t, c.want, view.ServerByID(1).Status("EUR", now).Reason)
		})
	}
}

func TestAServersStatusHasItsFactsAsFields(t *testing.T) {
	described := func(m *lifecycle.Machine) {
		m.Server.Image = "debian_12_64bit"
		m.Server.IPs = []string{"192.0.2.7"}
		m.Server.Monthly = money("73")
	}
	view, _ := build(upgraded, replaceOn(v1alpha1.ReasonDrifted), twoEmpty,
		servers(1, north, described, builtFrom(oldImage)), servers(1, north, described, prepaid))
	hourly, term := view.ServerByID(1).Status("EUR", now), view.ServerByID(2).Status("EUR", now)
	assert.Equal(t, "debian_12_64bit", hourly.Image)
	assert.Equal(t, []string{"192.0.2.7"}, hourly.Addresses)
	assert.Equal(t, []string{"image"}, hourly.Drift)
	assert.Equal(t, &v1alpha1.ReplacementStatus{Reason: "Drifted", Stage: v1alpha1.StageWaiting}, hourly.Replacement)
	assert.Equal(t, &v1alpha1.IdleStatus{Reason: "PaidHour", LeavesAt: stamp(now.Add(20 * time.Minute))}, hourly.Idle)
	assert.Equal(t, []string{"0.10 EUR", ""}, []string{hourly.HourlyPrice, hourly.MonthlyPrice})
	assert.Equal(t, []string{"prepaid", "73.00 EUR"}, []string{term.HourlyPrice, term.MonthlyPrice})
	assert.Contains(t, view.ServerByID(1).WhyReplace(), "drifted in image")
}

func TestAServersConditions(t *testing.T) {
	for name, c := range map[string]struct {
		edit           edit
		ready, drifted bool
	}{
		"Ready":    {servers(1, north), true, false},
		"drifted":  {servers(1, north, builtFrom(oldImage)), true, true},
		"an order": {orders(1, north), false, false},
		"NotReady": {servers(1, north, silentFor(time.Minute)), false, false},
		"leaving":  {servers(1, north, releasing), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(upgraded, c.edit)
			conditions := view.Servers[0].Conditions()
			assert.Equal(t, c.ready, meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady))
			assert.Equal(t, c.drifted, meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionDrifted))
		})
	}
}
