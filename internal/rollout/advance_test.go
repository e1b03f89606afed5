package rollout_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/rollout"
)

func successor(change func(*capacity.Server)) edit {
	return func(f *facts) { change(f.server.Successors[0]) }
}

func dueFor(age time.Duration) edit {
	return func(f *facts) { f.server.Replacement.DueAt = now.Add(-age) }
}

func successorFailed(f *facts)   { f.server.Replacement.Failure = "it never joined" }
func successorVanished(f *facts) { f.server.Successors = nil }
func successorTooSmall(f *facts) { f.fitsSuccessors = false }

func successorCordoned(f *facts) { f.server.Successors[0].Node.Spec.Unschedulable = true }

func nodeGone(f *facts) {
	f.server.Node = nil
	f.server.Drainable = false
}

func noSuccessor(f *facts) {
	f.server.Successors = nil
	f.server.Replacement.Successors = nil
}

func TestNothingIsDrainedUntilItsSuccessorsAreReady(t *testing.T) {
	secondBooting := func(f *facts) {
		f.server.Replacement.Successors = []string{"new", "second"}
		f.server.Successors = append(f.server.Successors, &capacity.Server{Group: f.server.Group, State: lifecycle.Booting})
	}
	state := func(state lifecycle.State) edit { return successor(func(s *capacity.Server) { s.State = state }) }
	leavesIn := func(left time.Duration) edit { return func(f *facts) { f.server.Replacement.LeaveBy = now.Add(left) } }
	stepCases{
		"Ready":                     {nil, rollout.Drain, draining, "", true},
		"an order, outcome unknown": {[]edit{state(lifecycle.Unconfirmed)}, rollout.Reserve, provisioning, "on its way", true},
		"NotReady":                  {[]edit{state(lifecycle.Unready)}, rollout.Reserve, provisioning, "on its way", true},
		"settling":                  {[]edit{successor(func(s *capacity.Server) { s.Settling = true })}, rollout.Reserve, provisioning, "on its way", true},
		"one of two is Ready":       {[]edit{secondBooting}, rollout.Reserve, provisioning, "on its way", true},
		"failed":                    {[]edit{successorFailed}, rollout.Wait, blocked, "it never joined", false},
		"gone":                      {[]edit{successorVanished}, rollout.Wait, blocked, "called off", false},
		"no longer capacity":        {[]edit{successor(func(s *capacity.Server) { s.Group = nil })}, rollout.Wait, blocked, "called off", false},
		"cordoned":                  {[]edit{successorCordoned}, rollout.Wait, blocked, "cordoned", false},
		"the old Node is gone":      {[]edit{nodeGone, leavesIn(time.Hour)}, rollout.Reserve, waiting, "not ready", true},
		"a drain was cut short":     {[]edit{noSuccessor}, rollout.Wait, waiting, "did not finish", false},
		"Ready before its time":     {[]edit{leavesIn(11 * time.Minute)}, rollout.Reserve, provisioning, "ends at Mar 2 12:11 UTC", true},
		"Ready at its time":         {[]edit{leavesIn(10 * time.Minute)}, rollout.Drain, draining, "", true},
		"a person asks meanwhile":   {[]edit{leavesIn(time.Hour), requestedAt(now)}, rollout.Drain, draining, "", true},
	}.run(t, underWay, fitsNow)
}

func TestWhatHoldsUpADrainThatIsDue(t *testing.T) {
	stepCases{
		"a pod":                          {[]edit{fitsNow, podBlocks, dueFor(30 * time.Minute)}, rollout.Reserve, blocked, "shop/db", true},
		"a pod, for too long":            {[]edit{fitsNow, podBlocks, dueFor(31 * time.Minute)}, rollout.Wait, blocked, "shop/db", false},
		"a pause":                        {[]edit{fitsNow, paused}, rollout.Reserve, blocked, "paused", true},
		"a halt":                         {[]edit{fitsNow, halted}, rollout.Reserve, blocked, "the API is down", true},
		"a budget that has shrunk":       {[]edit{fitsNow, func(f *facts) { f.Pool.Rollout.Budget = 0 }}, rollout.Reserve, waiting, "budget", true},
		"other drains fill the budget":   {[]edit{fitsNow, func(f *facts) { f.Draining = 2 }}, rollout.Reserve, waiting, "budget", true},
		"not the minimum that it kept":   {[]edit{fitsNow, minimum(5)}, rollout.Drain, draining, "", true},
		"a minimum that has risen":       {[]edit{fitsNow, minimum(6)}, rollout.Wait, waiting, "minimum", false},
		"the minimum, with one on order": {[]edit{fitsNow, minimum(6), oneArriving}, rollout.Reserve, provisioning, "another server", true},
		"the minimum, with one going":    {[]edit{fitsNow, minimum(5), oneUnneeded}, rollout.Wait, waiting, "minimum", false},
		"pods that need another server":  {[]edit{fitsSoon, oneArriving}, rollout.Reserve, provisioning, "another server", true},
		"others have filled the new one": {nil, rollout.Wait, waiting, "other pods", false},
		"a new server that is too small": {[]edit{successorTooSmall}, rollout.Wait, blocked, "do not fit", false},
	}.run(t, underWay)
}

func TestWaitingPodsCannotKeepAPoolAboveItsMaximum(t *testing.T) {
	anotherUnderWay := func(f *facts) {
		f.Pool.Rollout.Due = []*capacity.Server{f.server, factsAfter(underWay).server}
		f.Pool.Members++
		f.Pool.Ready++
	}
	parked := func(f *facts) {
		f.server.Replacement.Parked = true
		f.InProgress = 0
	}
	stepCases{
		"they have filled the new server": {nil, rollout.Drain, draining, "", true},
		"the attempt was called off":      {[]edit{parked}, rollout.Drain, draining, "", true},
		"a pod still blocks":              {[]edit{podBlocks}, rollout.Reserve, blocked, "shop/db", true},
		"only an order passes it":         {[]edit{maximum(6), oneArriving}, rollout.Wait, waiting, "other pods", false},
		"another's new server passes it":  {[]edit{maximum(6), anotherUnderWay}, rollout.Wait, waiting, "other pods", false},
		"another server is going":         {[]edit{oneUnneeded}, rollout.Wait, waiting, "other pods", false},
		"the new server is too small":     {[]edit{successorTooSmall}, rollout.Wait, blocked, "do not fit", false},
	}.run(t, underWay, maximum(5))
}

func TestABlockedDrainIsTimedFromWhenItWasFirstDue(t *testing.T) {
	assert.Equal(t, now, next(underWay, podBlocks).Replacement.DueAt)
	assert.Equal(t, now.Add(-time.Minute), next(underWay, podBlocks, dueFor(time.Minute)).Replacement.DueAt)
}

func TestEachWastedServerDoublesTheWaitForTheNext(t *testing.T) {
	after := func(setbacks int) edit { return func(f *facts) { f.server.Replacement.Setbacks = setbacks } }
	for name, c := range map[string]struct {
		edits    []edit
		setbacks int
		retryAt  time.Time
	}{
		"the first failure":    {[]edit{successorFailed}, 1, now.Add(time.Hour)},
		"the third":            {[]edit{successorFailed, after(2)}, 3, now.Add(4 * time.Hour)},
		"the hundredth":        {[]edit{successorFailed, after(99)}, 100, now.Add(24 * time.Hour)},
		"a blocked drain":      {[]edit{podBlocks, dueFor(time.Hour)}, 1, now.Add(time.Hour)},
		"a server too small":   {[]edit{successorTooSmall}, 1, now.Add(time.Hour)},
		"a cordoned server":    {[]edit{successorCordoned}, 1, now.Add(time.Hour)},
		"none was made":        {[]edit{successorVanished}, 0, now.Add(10 * time.Second)},
		"other pods needed it": {nil, 0, time.Time{}},
	} {
		t.Run(name, func(t *testing.T) {
			r := next(append([]edit{underWay}, c.edits...)...).Replacement
			assert.True(t, r.Parked)
			assert.Equal(t, c.setbacks, r.Setbacks)
			assert.Equal(t, c.retryAt, r.RetryAt)
		})
	}
}
