package capacity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/headroom"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/pool"
)

// twoEmpty measures servers 1 and 2 as empty, and the second as due to go first.
func twoEmpty(f *fleet) {
	f.spec.Hold = true
	f.Usage.Loads = map[int]Load{1: {Slots: 4, LeavesAt: now.Add(20 * time.Minute)}, 2: {Slots: 4, LeavesAt: now.Add(10 * time.Minute)}}
}

func TestWhyAnEmptyServerStays(t *testing.T) {
	keeps := func(slots int) edit {
		return func(f *fleet) {
			f.Usage.Pools = map[string]PoolUsage{"workers": {Free: 8, Target: headroom.Target{Keep: slots}}}
		}
	}
	first := func(apply change) edit { return func(f *fleet) { apply(&f.machines[0]) } }
	held := func(m *lifecycle.Machine) { m.Hold.Reason = string(lifecycle.HoldLocalVolume) }
	third := servers(1, north, asked, replacedBy(v1alpha1.ReasonRequested, "new"))
	for name, c := range map[string]struct {
		edits         []edit
		first, second IdleReason
	}{
		"their hours are paid":   {nil, IdlePaidHour, IdlePaidHour},
		"the hold is off":        {[]edit{func(f *fleet) { f.spec.Hold = false }}, IdleUnneededTime, IdleUnneededTime},
		"one has a workload":     {[]edit{func(f *fleet) { f.Usage.Loads[1] = Load{Slots: 4} }, minSize(1)}, "", IdlePaidHour},
		"a minimum of one":       {[]edit{minSize(1)}, IdleMinimum, IdlePaidHour},
		"a schedule":             {[]edit{scheduled(2, "0 12")}, IdleSchedule, IdleSchedule},
		"a server of headroom":   {[]edit{keeps(4)}, IdleHeadroom, IdlePaidHour},
		"a little more":          {[]edit{keeps(5)}, IdleHeadroom, IdleHeadroom},
		"a pause":                {[]edit{func(f *fleet) { f.spec.Paused = true }}, IdleScaleDownOff, IdleScaleDownOff},
		"scale-down is off":      {[]edit{func(f *fleet) { f.ScaleDownDisabled = true }}, IdleScaleDownOff, IdleScaleDownOff},
		"one is kept":            {[]edit{first(held), minSize(1)}, "LocalVolume", IdlePaidHour},
		"one is new":             {[]edit{first(settling)}, IdleSettling, IdlePaidHour},
		"one is leaving":         {[]edit{first(releasing), minSize(1)}, "", IdleMinimum},
		"one replaces the third": {[]edit{first(fromNewOrder), third, minSize(2)}, IdleReplacing, IdleMinimum},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(append([]edit{servers(2, north), twoEmpty}, c.edits...)...)
			assert.Equal(t, []IdleReason{c.first, c.second}, []IdleReason{view.ServerByID(1).Idle.Reason, view.ServerByID(2).Idle.Reason})
		})
	}
}

func TestHeadroomIsShownInServers(t *testing.T) {
	p := &Pool{Spec: &Spec{HeadroomLevel: v1alpha1.HeadroomFast}, Usage: PoolUsage{Resource: "cpu", Free: 6, Target: headroom.Target{Keep: 3, Forecast: 9.8}}}
	assert.Equal(t, &v1alpha1.HeadroomStatus{Level: "Fast", Wanted: "0.75", Held: "1.50", Resource: "cpu"}, p.HeadroomStatus())
	p.Usage.Target.HasForecast = true
	assert.Equal(t, "2.50", p.HeadroomStatus().Forecast)
}

func TestAPoolsHeadroomOverridesTheFlag(t *testing.T) {
	for name, c := range map[string]struct {
		hold            bool
		own, flag, want v1alpha1.Headroom
	}{
		"the default":      {true, "", "", v1alpha1.HeadroomBalanced},
		"without the hold": {false, "", "", v1alpha1.HeadroomNone},
		"the flag":         {false, "", v1alpha1.HeadroomFast, v1alpha1.HeadroomFast},
		"the pool":         {true, v1alpha1.HeadroomNone, v1alpha1.HeadroomFast, v1alpha1.HeadroomNone},
	} {
		spec := &Spec{Pool: &pool.Pool{PoolSpec: v1alpha1.PoolSpec{Headroom: c.own}}}
		assert.Equal(t, c.want, spec.WithDefaults(c.hold, c.flag, "").HeadroomLevel, name)
	}
}
