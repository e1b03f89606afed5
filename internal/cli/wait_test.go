package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
)

// workers is a pool of 2 to 5 servers.
func workers(ready, arriving int, edits ...func(*standing)) standing {
	p := standing{poolStatus: poolStatus{Name: "workers", MinSize: 2, MaxSize: 5, Ready: ready, Deploying: arriving}, members: ready + arriving}
	for _, edit := range edits {
		edit(&p)
	}
	return p
}

// verdictOf puts an outcome in words.
func verdictOf(o outcome) string {
	switch {
	case o.failed != nil:
		return "failed: " + o.failed.Error()
	case o.stuck != nil:
		return "stuck: " + o.stuck.Error()
	case o.done:
		return "done"
	}
	return "waits: " + o.line
}

func TestOutlook(t *testing.T) {
	leaving := func(p *standing) { p.leaving = true }
	behind := func(p *standing) { p.behind = true }
	paused := func(p *standing) { p.Reason, p.Message, p.blocked = "Paused", "it is paused", true }
	refused := func(p *standing) { p.Reason, p.Message = "OrderRefused", "an order was refused" }
	invalid := func(p *standing) { p.MaxSize, p.Message, p.blocked = 0, "a field is wrong", true }
	for _, tc := range []struct {
		pool   standing
		target int
		want   string
	}{
		{workers(2, 0), noTarget, "^done"},
		{workers(1, 0), noTarget, "^waits: .*1 of 2 nodes ready"},
		{workers(2, 1), noTarget, "^waits: .*1 on their way"},
		{workers(2, 0, leaving), noTarget, "^waits: .*some are leaving"},
		{workers(1, 1, leaving), 1, "^done"},
		{workers(2, 1), 3, "^waits"},
		{workers(2, 0), 3, "^waits: .*it grows only for waiting pods"},
		{workers(2, 0), 6, "^failed: .*its maximum is 5"},
		{workers(1, 0, paused), 2, "^failed: .*: it is paused"},
		{workers(0, 0, invalid), 1, "^failed: .*: a field is wrong"},
		{workers(1, 1, paused), 2, "^waits: .*1 on their way$"},
		{workers(1, 0, refused), 2, "^waits: .*: an order was refused"},
		{workers(2, 0, behind), noTarget, "^waits: .*last edit"},
		{workers(2, 0, behind), 6, "^waits: .*last edit"},
	} {
		assert.Regexp(t, tc.want, verdictOf(outlook(tc.pool, tc.target)))
	}
}

// observedPool is a pool whose status has caught up with it.
func observedPool(edit func(*v1alpha1.CherryNodePool)) *v1alpha1.CherryNodePool {
	obj := &v1alpha1.CherryNodePool{ObjectMeta: metav1.ObjectMeta{Name: "workers"}, Status: v1alpha1.PoolStatus{
		Accepted: `{"spec":{}}`, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady}},
	}}
	edit(obj)
	return obj
}

func TestRolloutOutlook(t *testing.T) {
	type object = v1alpha1.CherryNodePool
	rolling := func(r v1alpha1.RolloutStatus) func(*object) { return func(o *object) { o.Status.Rollout = &r } }
	for _, tc := range []struct {
		edit func(*object)
		want string
	}{
		{func(*object) {}, "^done"},
		{func(o *object) { o.Generation++ }, "^waits: .*last edit"},
		{func(o *object) { o.Status.Conditions[0].Reason = "InvalidSpec" }, "^stuck: .*settings were refused"},
		{rolling(v1alpha1.RolloutStatus{Skipped: 2}), "^done"},
		{rolling(v1alpha1.RolloutStatus{Remaining: 3, InProgress: 1, Budget: 2, Blocked: 1}), "^waits: .*3 servers to replace, 1 in progress, at most 2 at once, 1 blocked$"},
		{rolling(v1alpha1.RolloutStatus{Remaining: 3, Stopped: "a bad image"}), "^stuck: .*a bad image"},
		{rolling(v1alpha1.RolloutStatus{Remaining: 3, InProgress: 1, Stopped: "a bad image"}), "^waits"},
		{func(o *object) {
			o.Spec.Paused, o.Status.Accepted = true, `{"spec":{"paused":true}}`
			o.Status.Rollout = &v1alpha1.RolloutStatus{Remaining: 1}
		}, "^failed: .*is paused"},
	} {
		assert.Regexp(t, tc.want, verdictOf(rolloutOutlook(observedPool(tc.edit))))
	}
}
