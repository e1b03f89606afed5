package capacity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
)

func TestGroupsShareAMinimumOfFour(t *testing.T) {
	spread := func(f *fleet) { f.spec.SpreadRegions = true }
	for name, c := range map[string]struct {
		edits        []edit
		north, south int
	}{
		"the first choice gets it all":     {nil, 4, 0},
		"the first choice is sold out":     {[]edit{stock(0, 9)}, 0, 4},
		"what exists stays where it is":    {[]edit{servers(3, south)}, 1, 3},
		"orders count":                     {[]edit{orders(4, south)}, 0, 4},
		"a silent server is replaced":      {[]edit{servers(3, south), servers(1, south, silentFor(time.Hour))}, 1, 3},
		"a prepaid server counts":          {[]edit{servers(1, south, prepaid)}, 3, 0},
		"either group may lose the spare":  {[]edit{servers(3, north), servers(2, south)}, 2, 1},
		"a paused pool buys none":          {[]edit{servers(1, south), func(f *fleet) { f.spec.Paused = true }}, 0, 1},
		"a pool being deleted keeps none":  {[]edit{servers(4, north), func(f *fleet) { f.spec.Deleting = true }}, 0, 0},
		"spread from zero":                 {[]edit{spread}, 2, 2},
		"spread fills the emptier region":  {[]edit{spread, servers(2, north)}, 2, 2},
		"spread buys none to even out":     {[]edit{spread, servers(4, north)}, 4, 0},
		"spread yields to a lack of stock": {[]edit{spread, stock(9, 1)}, 3, 1},
		"spread holds through scale-down":  {[]edit{spread, servers(5, north), servers(2, south)}, 2, 2},
		"spread counts a prepaid server":   {[]edit{spread, servers(2, north, prepaid), stock(0, 9)}, 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(append(c.edits, func(f *fleet) { f.spec.MinSize = 4 })...)
			assert.Equal(t, c.north, view.Group(groupKey(north)).Min, "north")
			assert.Equal(t, c.south, view.Group(groupKey(south)).Min, "south")
		})
	}
}

func minSize(size int32) edit { return func(f *fleet) { f.spec.MinSize = size } }

// scheduled asks for servers for an hour each day. It is 12:00 now.
func scheduled(size int32, starts string) edit {
	return func(f *fleet) {
		f.spec.Schedules = []v1alpha1.Schedule{{Schedule: starts + " * * *", Duration: "1h", MinSize: size}}
		f.spec.Timing = f.spec.Pool.Timing()
	}
}

func TestAScheduleRaisesTheMinimumInTimeForItsServersToJoin(t *testing.T) {
	joined := func(times ...time.Duration) edit { return func(f *fleet) { f.Record.JoinTimes["workers"] = times } }
	for name, c := range map[string]struct {
		edits []edit
		want  int
	}{
		"31 minutes before":         {[]edit{scheduled(6, "31 12")}, 2},
		"30 minutes before":         {[]edit{scheduled(6, "30 12")}, 6},
		"its last minute":           {[]edit{scheduled(6, "1 11")}, 6},
		"it is over":                {[]edit{scheduled(6, "0 11")}, 2},
		"servers join sooner":       {[]edit{scheduled(6, "20 12"), joined(10 * time.Minute)}, 2},
		"the slowest join counts":   {[]edit{scheduled(6, "45 12"), joined(45*time.Minute, 10*time.Minute)}, 6},
		"it does not lower minSize": {[]edit{scheduled(1, "0 12")}, 2},
		"it does not pass maxSize":  {[]edit{scheduled(60, "0 12")}, 10},
		"the pool is being deleted": {[]edit{scheduled(6, "0 12"), func(f *fleet) { f.spec.Deleting = true }}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			view, p := build(append(c.edits, minSize(2))...)
			assert.Equal(t, c.want, p.Minimum)
			assert.Equal(t, c.want, view.Group(groupKey(north)).Min)
		})
	}
}

func TestOnlyNodesThatCountMakeASurplus(t *testing.T) {
	_, p := build(func(f *fleet) { f.spec.MinSize = 2 },
		servers(3, north), orders(2, north), servers(1, north, silentFor(time.Hour)), servers(1, north, releasing))
	assert.Equal(t, 1, p.Surplus)
}

func TestServersAreKeptForAScheduleThatIsNear(t *testing.T) {
	near := []edit{scheduled(6, "20 12"), func(f *fleet) { f.Record.JoinTimes["workers"] = []time.Duration{10 * time.Minute} }, servers(3, north)}
	_, p := build(near...)
	assert.Equal(t, 3, p.Minimum)

	_, p = build(append(near, servers(1, north, fromNewOrder), servers(1, north, asked, replacedBy(v1alpha1.ReasonRequested, "new")))...)
	assert.Equal(t, 4, p.Minimum, "a successor does not raise it")

	_, p = build(append(near, servers(1, north, fromNewOrder), servers(1, north, asked, replacedBy(v1alpha1.ReasonRequested, "new"), releasing))...)
	assert.Equal(t, 4, p.Minimum, "it counts once the old server is leaving")
}
