package rollout_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/intstr"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/rollout"
)

func freeze(schedule string) edit {
	return budgets(v1alpha1.Budget{Nodes: intstr.FromInt32(0), Schedule: schedule, Duration: "10h"})
}

func TestWhatKeepsAReplacementFromBeginning(t *testing.T) {
	excused := func(f *facts) { f.server.Exemption = capacity.Progress{Stage: skipped, Message: "it is prepaid"} }
	cordoned := func(f *facts) {
		f.server.DrainHold = ledger.Hold{Reason: "Cordoned", Detail: "someone has cordoned it"}
	}
	unproven := func(f *facts) { f.Pool.Rollout.Proven = false }
	stopped := func(f *facts) { f.Pool.Rollout.Stop = ledger.Stop{Reason: "it never joined", At: now.Add(-time.Hour)} }
	stepCases{
		"nothing":                        {nil, rollout.Buy, provisioning, "on its way", true},
		"it is skipped":                  {[]edit{excused}, rollout.Wait, skipped, "prepaid", false},
		"a paused pool":                  {[]edit{paused}, rollout.Wait, blocked, "paused", false},
		"a halt":                         {[]edit{halted}, rollout.Wait, blocked, "the API is down", false},
		"another's cordon":               {[]edit{cordoned}, rollout.Wait, blocked, "cordoned", false},
		"a node that is not ready":       {[]edit{func(f *facts) { f.server.Drainable = false }}, rollout.Wait, waiting, "not ready", false},
		"a pod":                          {[]edit{podBlocks}, rollout.Wait, blocked, "shop/db", false},
		"a pod, though a person asks":    {[]edit{podBlocks, fitsNow, requestedAt(now)}, rollout.Wait, blocked, "shop/db", false},
		"the last place in the budget":   {[]edit{inProgress(1)}, rollout.Buy, provisioning, "", true},
		"a full budget":                  {[]edit{inProgress(2)}, rollout.Wait, waiting, "budget", false},
		"a full budget, and a request":   {[]edit{inProgress(2), fitsNow, requestedAt(now)}, rollout.Wait, waiting, "budget", false},
		"a freeze before it would join":  {[]edit{freeze("10 12 * * *")}, rollout.Wait, waiting, "budget", false},
		"a freeze well after that":       {[]edit{freeze("0 13 * * *")}, rollout.Buy, provisioning, "", true},
		"the first from new settings":    {[]edit{unproven}, rollout.Buy, provisioning, "", true},
		"the second, before that joins":  {[]edit{unproven, inProgress(1)}, rollout.Wait, waiting, "first new server", false},
		"the first has failed":           {[]edit{stopped}, rollout.Wait, blocked, "it never joined", false},
		"a request from before it fails": {[]edit{stopped, requestedAt(now.Add(-2 * time.Hour))}, rollout.Wait, blocked, "it never joined", false},
		"a request from after that":      {[]edit{stopped, requestedAt(now)}, rollout.Buy, provisioning, "", true},
	}.run(t)
}

func TestNothingIsBoughtWhereThePodsFitAndTheMinimumAllows(t *testing.T) {
	regionsShare := func(share int) edit {
		return func(f *facts) {
			f.Pool.SpreadRegions = true
			f.server.Group.Members = []*capacity.Server{f.server, {}}
			f.server.Group.Min = share
		}
	}
	stepCases{
		"one above the minimum":          {[]edit{minimum(4)}, rollout.Drain, draining, "", true},
		"at the minimum":                 {[]edit{minimum(5)}, rollout.Buy, provisioning, "", true},
		"the spare is being scaled down": {[]edit{minimum(4), oneUnneeded}, rollout.Buy, provisioning, "", true},
		"the spare is being replaced":    {[]edit{minimum(4), inProgress(1)}, rollout.Buy, provisioning, "", true},
		"the spare is not Ready yet":     {[]edit{minimum(5), oneArriving}, rollout.Wait, waiting, "on its way", false},
		"the spare has no node":          {[]edit{minimum(5), func(f *facts) { f.Pool.Members++ }}, rollout.Buy, provisioning, "", true},
		"they fit one on its way":        {[]edit{fitsSoon, oneArriving}, rollout.Wait, waiting, "on its way", false},
		"evicted pods may need the room": {[]edit{func(f *facts) { f.PodsInFlight = true }}, rollout.Wait, waiting, "drains of other nodes", false},
		"its region has one to spare":    {[]edit{regionsShare(1)}, rollout.Drain, draining, "", true},
		"its region has none":            {[]edit{regionsShare(2)}, rollout.Buy, provisioning, "", true},
	}.run(t, requestedAt(now), fitsNow)
}

func TestAServerLeavesNearTheEndOfItsPaidHour(t *testing.T) {
	const minute = time.Minute
	slow := func(f *facts) { f.Pool.Lead = 70 * minute }
	for name, c := range map[string]struct {
		edits   []edit
		want    rollout.Action
		leaveBy time.Time
	}{
		"too early to order":       {[]edit{paidFor(22 * minute)}, rollout.Wait, time.Time{}},
		"the first time to order":  {[]edit{paidFor(21 * minute)}, rollout.Buy, now.Add(21 * minute)},
		"the last time to order":   {[]edit{paidFor(17 * minute)}, rollout.Buy, now.Add(17 * minute)},
		"too late to order":        {[]edit{paidFor(15 * minute)}, rollout.Wait, time.Time{}},
		"time to drain, no room":   {[]edit{paidFor(5 * minute)}, rollout.Wait, time.Time{}},
		"a join takes over 1 hour": {[]edit{paidFor(13 * minute), slow}, rollout.Buy, now.Add(73 * minute)},
		"its pods fit, too early":  {[]edit{fitsNow}, rollout.Wait, time.Time{}},
		"its pods fit, in time":    {[]edit{fitsNow, paidFor(5 * minute)}, rollout.Drain, time.Time{}},
		"its pods fit, too late":   {[]edit{fitsNow, paidFor(30 * time.Second)}, rollout.Wait, time.Time{}},
		"a request does not wait":  {[]edit{paidFor(55 * minute), requestedAt(now)}, rollout.Buy, time.Time{}},
		"nor one before a freeze":  {[]edit{paidFor(55 * minute), freeze("0 13 * * *")}, rollout.Buy, time.Time{}},
		"nor does a pool, no hold": {[]edit{paidFor(55 * minute), func(f *facts) { f.Pool.Hold = false }}, rollout.Buy, time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			step := next(c.edits...)
			assert.Equal(t, c.want, step.Action)
			assert.Equal(t, c.leaveBy, step.Replacement.LeaveBy)
		})
	}
}

// calledOff has wasted two servers, and may buy again in an hour.
func calledOff(f *facts) {
	f.server.Replacement = ledger.Replacement{
		Reason: v1alpha1.ReasonDrifted, Config: "current", Successors: []string{"wasted"},
		Parked: true, Failure: "it never joined", Setbacks: 2, DueAt: now.Add(-time.Hour), RetryAt: now.Add(time.Hour),
	}
}

func TestAnAttemptThatWasCalledOffIsNotRepeatedAtOnce(t *testing.T) {
	stepCases{
		"before its time":    {nil, rollout.Wait, blocked, "(it never joined), and no other server is bought for it before Mar 2 13:00 UTC", false},
		"the same request":   {[]edit{requestedAt(now.Add(-2 * time.Hour))}, rollout.Wait, blocked, "called off", false},
		"a new request":      {[]edit{requestedAt(now)}, rollout.Buy, provisioning, "", true},
		"an edit":            {[]edit{func(f *facts) { f.Pool.Config = "edited" }}, rollout.Buy, provisioning, "", true},
		"it needs no server": {[]edit{fitsNow, paidFor(5 * time.Minute)}, rollout.Drain, draining, "", true},
	}.run(t, calledOff)
}

func TestTheNextAttemptKeepsTheSetbacksAndNotTheOrders(t *testing.T) {
	step := next(calledOff, func(f *facts) { f.Now = now.Add(time.Hour) })
	assert.Equal(t, rollout.Buy, step.Action)
	assert.Equal(t, 2, step.Replacement.Setbacks)
	assert.Empty(t, step.Replacement.Successors)
	assert.Empty(t, step.Replacement.Failure)
}

func TestAFallbackKeepsItsWaitWhileThePreferredServerIsSoldOut(t *testing.T) {
	soldOut := func(f *facts) {
		f.server.Replace = ""
		f.server.Replacement.Reason = v1alpha1.ReasonFallback
	}
	assert.Equal(t, 2, next(calledOff, soldOut).Replacement.Setbacks)
	assert.Zero(t, next(calledOff, soldOut, func(f *facts) { f.Now = now.Add(48 * time.Hour) }).Replacement)
}

func TestChoices(t *testing.T) {
	spread := func(f *facts) { f.Pool.SpreadRegions = true }
	fallback := func(f *facts) { f.server.Replace = v1alpha1.ReasonFallback }
	northIsBetter := func(f *facts) { f.server.Group.Better = f.Pool.Groups[:1] }
	soldOut := func(i int) edit {
		return func(f *facts) {
			g := f.Pool.Groups[i]
			g.SurgeRoom = 0
			g.SurgeLimit.Message = g.Region + " is sold out"
		}
	}
	inSouth := func(f *facts) {
		f.server.Region = "south"
		for _, region := range []string{"north", "south"} {
			f.Pool.Groups = append(f.Pool.Groups, &capacity.Group{Offering: offering.Offering{Key: offering.Key{Region: region}}, SurgeRoom: 1})
		}
	}
	noStock := capacity.Progress{Stage: blocked, Message: rollout.NoPurchase + "north is sold out"}
	for name, c := range map[string]struct {
		edits []edit
		want  []string
		why   capacity.Progress
	}{
		"all, in order of preference":   {want: []string{"north", "south"}},
		"one is sold out":               {edits: []edit{soldOut(0)}, want: []string{"south"}},
		"all are sold out":              {edits: []edit{soldOut(0), soldOut(1)}, why: noStock},
		"spread keeps the region":       {edits: []edit{spread}, want: []string{"south"}},
		"spread yields to stock":        {edits: []edit{spread, soldOut(1)}, want: []string{"north"}},
		"Fallback buys only better":     {edits: []edit{fallback, northIsBetter}, want: []string{"north"}},
		"Fallback, and that's sold out": {edits: []edit{fallback, northIsBetter, soldOut(0)}, why: noStock},
		"Fallback, and none is better":  {edits: []edit{fallback}, why: rollout.AwaitingHour},
	} {
		t.Run(name, func(t *testing.T) {
			groups, why := rollout.Choices(factsAfter(append([]edit{inSouth}, c.edits...)...).server)
			var regions []string
			for _, g := range groups {
				regions = append(regions, g.Region)
			}
			assert.Equal(t, c.want, regions)
			assert.Equal(t, c.why, why)
		})
	}
}
