package capacity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/intstr"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
)

func disruption(d v1alpha1.Disruption) edit {
	return func(f *fleet) {
		f.spec.Disruption = &d
		f.spec.Timing = f.spec.Pool.Timing()
	}
}

func budget(nodes int32) edit {
	return disruption(v1alpha1.Disruption{Budgets: []v1alpha1.Budget{{Nodes: intstr.FromInt32(nodes)}}})
}

func replaceOn(reasons ...v1alpha1.ReplaceReason) edit {
	return disruption(v1alpha1.Disruption{ReplaceOn: reasons})
}

func asked(m *lifecycle.Machine)       { m.Request.Since = now }
func named(m *lifecycle.Machine)       { m.Request = ledger.Request{Since: now, Named: true} }
func localVolume(m *lifecycle.Machine) { m.Server.Volume = "data" }
func settling(m *lifecycle.Machine)    { m.Young.JoinedAt = now }

func replacedBy(reason v1alpha1.ReplaceReason, orders ...string) change {
	return func(m *lifecycle.Machine) { m.Replacement = ledger.Replacement{Reason: reason, Successors: orders} }
}

func fromNewOrder(m *lifecycle.Machine) { m.Server.OrderID = "new" }

func TestWhyAServerIsReplaced(t *testing.T) {
	const drifted, fallback, expired, requested = v1alpha1.ReasonDrifted, v1alpha1.ReasonFallback, v1alpha1.ReasonExpired, v1alpha1.ReasonRequested
	expires := disruption(v1alpha1.Disruption{ExpireAfter: "720h"})
	for name, c := range map[string]struct {
		edits []edit
		want  v1alpha1.ReplaceReason
	}{
		"by default, nothing":        {[]edit{servers(1, south, builtFrom(oldImage), aged(9999*time.Hour))}, ""},
		"but a request":              {[]edit{servers(1, north, asked)}, requested},
		"drift":                      {[]edit{servers(1, north, builtFrom(oldImage)), replaceOn(drifted)}, drifted},
		"no drift":                   {[]edit{servers(1, south, builtFrom(template)), replaceOn(drifted)}, ""},
		"drift, and a request":       {[]edit{servers(1, north, builtFrom(oldImage), asked), replaceOn(drifted)}, requested},
		"drift, and it is leaving":   {[]edit{servers(1, north, builtFrom(oldImage), releasing), replaceOn(drifted)}, ""},
		"drift, and so is its pool":  {[]edit{servers(1, north, builtFrom(oldImage)), replaceOn(drifted), func(f *fleet) { f.spec.Deleting = true }}, ""},
		"an edit was taken back":     {[]edit{servers(1, north, replacedBy(drifted)), replaceOn(drifted)}, ""},
		"nearly expired":             {[]edit{servers(1, north, aged(719*time.Hour)), expires}, ""},
		"expired":                    {[]edit{servers(1, north, aged(720*time.Hour)), expires}, expired},
		"of unknown age":             {[]edit{servers(1, north, func(m *lifecycle.Machine) { m.Server.Created = time.Time{} }), expires}, ""},
		"the first choice is back":   {[]edit{servers(1, south), replaceOn(fallback), stock(1, 0)}, fallback},
		"and the pool is full":       {[]edit{servers(10, south), replaceOn(fallback)}, fallback},
		"it is still sold out":       {[]edit{servers(1, south), replaceOn(fallback), stock(0, 9)}, ""},
		"a successor took the last":  {[]edit{servers(1, south, replacedBy(fallback)), replaceOn(fallback), stock(0, 9)}, fallback},
		"a request was withdrawn":    {[]edit{servers(1, north, replacedBy(requested)), replaceOn(fallback)}, ""},
		"its offering has left":      {[]edit{servers(1, north), replaceOn(fallback), func(f *fleet) { f.spec.Offerings = []offering.Offering{south} }}, ""},
		"it is the first choice":     {[]edit{servers(1, north), replaceOn(fallback)}, ""},
		"it is there for the spread": {[]edit{servers(1, south), replaceOn(fallback), func(f *fleet) { f.spec.SpreadRegions = true }}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(append(c.edits, upgraded)...)
			assert.Equal(t, c.want, view.ServerByID(1).Replace)
		})
	}
}

func TestWhichServersAreExcused(t *testing.T) {
	const skipped, waiting = v1alpha1.StageSkipped, v1alpha1.StageWaiting
	old := servers(1, north, builtFrom(template), kubelet("v1.36.0"))
	newOneGets := func(version string) edit {
		return servers(1, north, builtFrom(template), kubelet(version), aged(30*time.Minute))
	}
	for name, c := range map[string]struct {
		edits   []edit
		stage   v1alpha1.ReplacementStage
		message string
	}{
		"a local volume":             {[]edit{servers(1, north, asked, localVolume)}, skipped, "volume data. To give that up, run: autoscaler replace 1"},
		"a person names it":          {[]edit{servers(1, north, named, localVolume)}, "", ""},
		"deleteLocalVolumes is set":  {[]edit{servers(1, north, asked, localVolume), func(f *fleet) { f.spec.DeleteLocalVolumes = true }}, skipped, "volume data"},
		"prepaid, even by name":      {[]edit{servers(1, north, named, prepaid)}, skipped, "prepaid"},
		"silent":                     {[]edit{servers(1, north, asked, silentFor(time.Hour))}, skipped, "no Ready node that could be drained. To delete it, run: autoscaler cleanup 1"},
		"an old kubelet":             {[]edit{old, newOneGets("v1.37.2")}, "", ""},
		"new servers get it too":     {[]edit{old, newOneGets("v1.36.0")}, skipped, "new servers get kubelet v1.36.0 too"},
		"but its image is old":       {[]edit{servers(1, north, builtFrom(oldImage), kubelet("v1.36.0")), newOneGets("v1.36.0")}, "", ""},
		"the upgrade has just begun": {[]edit{old, func(f *fleet) { f.Record.ClusterVersion.Since = now.Add(-time.Minute) }}, waiting, "only just changed"},
	} {
		t.Run(name, func(t *testing.T) {
			view, p := build(append([]edit{upgraded, replaceOn(v1alpha1.ReasonDrifted)}, c.edits...)...)
			s := view.ServerByID(1)
			assert.Contains(t, p.Rollout.Due, s)
			assert.Equal(t, c.stage, s.Exemption.Stage)
			assert.Contains(t, s.Progress.Message, c.message)
		})
	}
}

func TestNamedServersComeFirstAndThenTheOldest(t *testing.T) {
	_, p := build(servers(2, north, asked), servers(1, north, named, aged(time.Hour)), servers(1, north, asked, aged(99*time.Hour)), servers(1, north))
	var ids []int
	for _, s := range p.Rollout.Due {
		ids = append(ids, s.ID)
	}
	assert.Equal(t, []int{3, 4, 1, 2}, ids)
}

func TestASuccessorDoesNotWidenTheBudget(t *testing.T) {
	parked := func(m *lifecycle.Machine) { m.Replacement.Parked = true }
	for name, c := range map[string]struct {
		change             change
		inProgress, budget int
	}{
		"under way":        {asked, 1, 1},
		"being released":   {releasing, 1, 1},
		"no longer billed": {func(m *lifecycle.Machine) { releasing(m); deleted(m) }, 0, 1},
		"called off":       {parked, 0, 2},
	} {
		t.Run(name, func(t *testing.T) {
			view, p := build(func(f *fleet) { f.spec.MaxSize = 50 },
				servers(1, north, replacedBy(v1alpha1.ReasonRequested, "new", "lost"), c.change), servers(1, north, fromNewOrder), servers(9, north))
			assert.Equal(t, c.inProgress, p.Rollout.InProgress)
			assert.Equal(t, c.budget, p.Rollout.Budget)
			assert.Equal(t, []*Server{view.ServerByID(2)}, view.ServerByID(1).Successors)
			assert.Equal(t, c.inProgress == 1, view.ServerByID(2).Replaces != nil)
		})
	}
}

func TestAFailedFirstServerStopsARollout(t *testing.T) {
	failed := func(config string, age time.Duration) edit {
		return func(f *fleet) {
			f.Record.Stops["workers"] = ledger.Stop{Config: config, Reason: "it never joined", At: now.Add(-age)}
		}
	}
	for name, c := range map[string]struct {
		edit            edit
		proven, stopped bool
	}{
		"an hour ago":              {failed("current", time.Hour), false, true},
		"a day ago":                {failed("current", 24*time.Hour), false, false},
		"before an edit":           {failed("earlier", time.Hour), false, false},
		"another has joined":       {servers(1, north, builtFrom(template)), true, false},
		"another has yet to start": {servers(1, north, builtFrom(template), settling), false, true},
		"another is silent":        {servers(1, north, builtFrom(template), silentFor(time.Hour)), false, true},
		"one is in the old region": {func(f *fleet) { servers(1, south, builtFrom(template))(f); onlyNorth(f) }, false, true},
		"one has no hash":          {servers(1, north), false, true},
		"one predates the upgrade": {servers(1, north, builtFrom(template), kubelet("v1.36.0")), false, true},
	} {
		t.Run(name, func(t *testing.T) {
			_, p := build(upgraded, replaceOn(v1alpha1.ReasonDrifted), servers(2, north, builtFrom(oldImage)), failed("current", time.Minute), c.edit)
			assert.Equal(t, c.proven, p.Rollout.Proven)
			assert.Equal(t, c.stopped, p.RolloutStatus().Stopped != "")
		})
	}
}

func TestRolloutStatusCountsEachServerOnce(t *testing.T) {
	const requested = v1alpha1.ReasonRequested
	_, p := build(budget(3), func(f *fleet) { f.Progress = map[int]Progress{1: {Stage: v1alpha1.StageBlocked}} },
		servers(2, north, asked), servers(1, north, asked, replacedBy(requested)), servers(1, north, replacedBy(requested), releasing),
		servers(1, north, asked, localVolume), servers(1, north))
	assert.Equal(t, &v1alpha1.RolloutStatus{Remaining: 4, InProgress: 2, Budget: 3, Blocked: 1, Skipped: 1}, p.RolloutStatus())
}

func TestAKeptServerThatTakesUpTheBudgetIsNamedAsTheLimit(t *testing.T) {
	_, p := build(servers(10, north, asked), servers(1, north, silentFor(100*time.Hour)))
	assert.Zero(t, p.Groups[0].SurgeRoom)
	assert.Contains(t, p.Groups[0].SurgeLimit.Message, "silent")
}
