package capacity

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/offering"
)

// roomCases give the room of north and of south, and the pool's obstacle.
type roomCases map[string]struct {
	edits        []edit
	north, south int
	obstacle     Reason
}

func (cases roomCases) run(t *testing.T) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			view, p := build(c.edits...)
			assert.Equal(t, c.north, view.Group(groupKey(north)).Room, "north")
			assert.Equal(t, c.south, view.Group(groupKey(south)).Room, "south")
			assert.Equal(t, c.obstacle, p.Obstacle.Reason)
		})
	}
}

func stock(inNorth, inSouth int) edit {
	return func(f *fleet) {
		f.spec.Offerings[0].Stock = &inNorth
		f.spec.Offerings[1].Stock = &inSouth
	}
}

func capped(amount string) edit { return func(f *fleet) { f.spec.SpendCap = money(amount) } }

func TestRoom(t *testing.T) {
	restsFor := func(left time.Duration) edit {
		return func(f *fleet) {
			f.Supply.Rests = map[offering.GroupKey]offering.Rest{groupKey(north): {Until: now.Add(left)}}
		}
	}
	taken := func(f *fleet) { f.Supply.Taken = map[offering.Key]int{north.Key: 2} }
	fullRecord := func(f *fleet) {
		for i := range ledger.MaxOpenOrders {
			f.Record.Open(&ledger.Order{ID: strconv.Itoa(i)})
		}
	}
	roomCases{
		"an empty pool":                        {nil, 10, 10, ""},
		"servers and orders share the maximum": {[]edit{servers(3, north), orders(2, south)}, 5, 5, ""},
		"above the maximum":                    {[]edit{servers(12, north)}, 0, 0, AtMaxSize},
		"stock, less what was just ordered":    {[]edit{stock(3, 4), taken}, 1, 4, ""},
		"all is sold out":                      {[]edit{stock(0, 0)}, 0, 0, OutOfStock},
		"an offering rests":                    {[]edit{restsFor(time.Second)}, 0, 10, ""},
		"its rest is over":                     {[]edit{restsFor(0)}, 10, 10, ""},
		"paused":                               {[]edit{func(f *fleet) { f.spec.Paused = true }}, 0, 0, Paused},
		"being deleted":                        {[]edit{func(f *fleet) { f.spec.Deleting = true }}, 0, 0, PoolDeleting},
		"a broken spec":                        {[]edit{func(f *fleet) { f.spec.Broken = "no plans" }}, 0, 0, InvalidSpec},
		"a stale inventory":                    {[]edit{func(f *fleet) { f.Stale = "cannot list" }}, 0, 0, APIUnavailable},
		"the core has halted":                  {[]edit{func(f *fleet) { f.Halted.All = "too many unready" }}, 0, 0, ClusterUnhealthy},
		"the core has halted one group":        {[]edit{func(f *fleet) { f.Halted.Groups = []string{groupKey(north).Name()} }}, 0, 10, ""},
		"the record is full":                   {[]edit{fullRecord}, 0, 0, TooManyOrders},
	}.run(t)
}

func TestAPoolPassesItsMaximumByItsBudgetToRepair(t *testing.T) {
	silent := func(count int, age time.Duration) edit { return servers(count, north, silentFor(age)) }
	reboots := func(f *fleet) { f.spec.Disruption = &v1alpha1.Disruption{Reboot: true} }
	roomCases{
		"one is silent":              {[]edit{servers(9, north), silent(1, time.Hour)}, 1, 1, ""},
		"it may yet come back":       {[]edit{servers(9, north), silent(1, time.Minute)}, 0, 0, AtMaxSize},
		"it is being rebooted":       {[]edit{servers(9, north), silent(1, 6*time.Minute), reboots}, 0, 0, AtMaxSize},
		"its new server is on order": {[]edit{servers(9, north), silent(1, time.Hour), orders(1, north)}, 0, 0, AtMaxSize},
		"more than the budget":       {[]edit{servers(7, north), silent(3, time.Hour), budget(2)}, 2, 2, ""},
		"fewer than the budget":      {[]edit{servers(9, north), silent(1, time.Hour), budget(2)}, 1, 1, ""},
		"a budget of none":           {[]edit{servers(9, north), silent(1, time.Hour), budget(0)}, 0, 0, AtMaxSize},
		"never past a spend cap":     {[]edit{servers(9, north), silent(1, time.Hour), capped("1.00")}, 0, 0, SpendCapReached},
	}.run(t)
}

func TestOnlyAReplacementMayUseTheBudgetAboveTheMaximum(t *testing.T) {
	for name, c := range map[string]struct {
		edit  edit
		room  int
		limit Reason
	}{
		"the budget":            {budget(2), 2, AtMaxSize},
		"part of it is in use":  {orders(1, north), 1, AtMaxSize},
		"all of it is in use":   {orders(2, north), 0, AtMaxSize},
		"a repair shares it":    {servers(1, north, silentFor(time.Hour)), 1, AtMaxSize},
		"the pool's cap":        {capped("1.10"), 1, SpendCapReached},
		"the cluster's cap":     {func(f *fleet) { f.SpendCap = money("1.00") }, 0, SpendCapReached},
		"the month's cap":       {monthly("0", "700"), 0, MonthlySpendReached},
		"no stock":              {stock(0, 9), 0, OutOfStock},
		"the pool is on a halt": {func(f *fleet) { f.Halted.All = "too many unready" }, 0, ClusterUnhealthy},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(servers(10, north, asked), budget(2), c.edit)
			g := view.Group(groupKey(north))
			assert.Zero(t, g.Room)
			assert.Equal(t, c.room, g.SurgeRoom)
			assert.Equal(t, c.limit, g.SurgeLimit.Reason)
		})
	}
}

func TestSpendCaps(t *testing.T) {
	poolCap := func(f *fleet) { f.spec.SpendCap = money("0.60") }
	clusterCap := func(f *fleet) { f.SpendCap = money("0.60") }
	lastHour := func(pool string, left time.Duration) edit {
		return func(f *fleet) {
			f.Record.SetLastHour(99, ledger.LastHour{Pool: pool, Price: money("0.40").Decimal, Until: now.Add(left), Ended: true})
		}
	}
	roomCases{
		"the cap may be met exactly":             {[]edit{poolCap}, 6, 2, ""},
		"servers and orders both spend":          {[]edit{poolCap, servers(1, south), orders(2, north)}, 1, 0, ""},
		"a silent server still costs":            {[]edit{poolCap, servers(6, north, silentFor(time.Hour))}, 0, 0, SpendCapReached},
		"spending is above the cap":              {[]edit{poolCap, servers(4, south)}, 0, 0, SpendCapReached},
		"a prepaid server costs nothing":         {[]edit{poolCap, servers(2, south, prepaid)}, 6, 2, ""},
		"a server being released counts once":    {[]edit{poolCap, servers(1, south, releasing)}, 3, 1, ""},
		"so does one that was just deleted":      {[]edit{poolCap, servers(1, south, releasing, deleted)}, 3, 1, ""},
		"a gone server's hour is not over":       {[]edit{poolCap, lastHour("workers", time.Second)}, 2, 0, ""},
		"a gone server's hour is over":           {[]edit{poolCap, lastHour("workers", 0)}, 6, 2, ""},
		"another pool's hour and the pool's cap": {[]edit{poolCap, lastHour("other", time.Minute)}, 6, 2, ""},
		"another pool's hour and the cluster's":  {[]edit{clusterCap, lastHour("other", time.Minute)}, 2, 0, ""},
		"orphans count for the cluster":          {[]edit{clusterCap, servers(2, south, orphaned)}, 1, 0, ""},
		"the tighter cap holds":                  {[]edit{poolCap, func(f *fleet) { f.SpendCap = money("0.30") }}, 3, 1, ""},
		"a server has no price":                  {[]edit{poolCap, servers(1, north, unpriced)}, 0, 0, SpendCapReached},
		"an offering has no price":               {[]edit{poolCap, func(f *fleet) { f.spec.Offerings[0].Price.Valid = false }}, 0, 2, ""},
		"no price matters without a cap":         {[]edit{servers(1, north, unpriced)}, 9, 9, ""},
		"a cap is named before a lack of stock":  {[]edit{poolCap, servers(2, south), stock(0, 5)}, 0, 0, SpendCapReached},
	}.run(t)
}

func TestOneTrialServerWhenMostOfTheClusterIsSilent(t *testing.T) {
	silent := servers(3, north, silentFor(10*time.Minute))
	ready := func(count int) edit { return func(f *fleet) { f.ReadyWorkers = count } }
	joined := func(age time.Duration) edit { return func(f *fleet) { f.Record.LastJoin = now.Add(-age) } }
	roomCases{
		"most are silent":            {[]edit{silent, ready(2)}, 1, 1, ""},
		"half are silent":            {[]edit{silent, ready(3)}, 8, 8, ""},
		"the trial is on its way":    {[]edit{silent, ready(2), orders(1, south)}, 0, 0, AwaitingTrial},
		"a server has joined since":  {[]edit{silent, ready(2), joined(time.Minute)}, 8, 8, ""},
		"the last join came earlier": {[]edit{silent, ready(2), joined(time.Hour)}, 1, 1, ""},
	}.run(t)
}
