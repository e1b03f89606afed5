package rollout_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/rollout"
)

const (
	waiting      = v1alpha1.StageWaiting
	provisioning = v1alpha1.StageProvisioning
	draining     = v1alpha1.StageDraining
	blocked      = v1alpha1.StageBlocked
	skipped      = v1alpha1.StageSkipped
)

var now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// cluster gives fixed answers. A drain may begin from 10 minutes to one minute before the end of a paid hour.
type cluster struct {
	blocker                  string
	fit                      rollout.Fit
	fitsSuccessors, draining bool
}

func (c *cluster) Blocker(*capacity.Server) string      { return c.blocker }
func (c *cluster) Fit(*capacity.Server) rollout.Fit     { return c.fit }
func (c *cluster) FitsSuccessors(*capacity.Server) bool { return c.fitsSuccessors }
func (c *cluster) IsDraining(*capacity.Server) bool     { return c.draining }
func (*cluster) Window(s *capacity.Server) lifecycle.Window {
	if s.Node == nil {
		panic("a window needs a node, as the provider's does")
	}
	return lifecycle.Window{Opens: 10 * time.Minute, Closes: time.Minute}
}

// facts is all that a step is decided from.
type facts struct {
	rollout.Env
	cluster
	server *capacity.Server
}

type edit func(*facts)

// factsAfter starts from a drifted server whose pods fit nowhere, and for which it is time to order.
// Its pool has 5 of at most 10 servers and a budget of 2, and a new server takes 15 minutes.
func factsAfter(edits ...edit) *facts {
	spec := &capacity.Spec{Pool: &pool.Pool{PoolSpec: v1alpha1.PoolSpec{MaxSize: 10}}, Config: "current", Hold: true}
	p := &capacity.Pool{Spec: spec, Members: 5, Ready: 5, Lead: 15 * time.Minute, Rollout: capacity.Rollout{Budget: 2, Proven: true}}
	f := &facts{Env: rollout.Env{Now: now, Pool: p}, server: &capacity.Server{
		ID: 1, Group: &capacity.Group{Pool: p}, State: lifecycle.Running, Phase: lifecycle.Running.Phase(), Node: &corev1.Node{},
		Billed: true, Drainable: true, Replace: v1alpha1.ReasonDrifted,
	}}
	f.Cluster = &f.cluster
	for _, apply := range append([]edit{paidFor(18 * time.Minute), budgets()}, edits...) {
		apply(f)
	}
	return f
}

func next(edits ...edit) rollout.Step {
	f := factsAfter(edits...)
	return rollout.Next(f.server, f.Env)
}

func paidFor(left time.Duration) edit {
	return func(f *facts) { f.server.Created = now.Add(left - 100*time.Hour) }
}

func budgets(more ...v1alpha1.Budget) edit {
	return func(f *facts) {
		f.Pool.Disruption = &v1alpha1.Disruption{Budgets: append(more, v1alpha1.Budget{Nodes: intstr.FromInt32(2)})}
		f.Pool.Timing = f.Pool.Pool.Timing()
	}
}

func requestedAt(at time.Time) edit {
	return func(f *facts) {
		f.server.Replace = v1alpha1.ReasonRequested
		f.server.Request.Since = at
	}
}

// underWay records a replacement whose one successor is Ready and could take the pods.
func underWay(f *facts) {
	f.server.Replacement = ledger.Replacement{Reason: f.server.Replace, Config: "current", Successors: []string{"new"}}
	f.server.Successors = []*capacity.Server{{Group: f.server.Group, State: lifecycle.Running, Node: &corev1.Node{}}}
	f.fitsSuccessors = true
	f.InProgress++
	f.Pool.Members++
	f.Pool.Ready++
}

func oneArriving(f *facts) {
	f.Pool.Members++
	f.Pool.Arriving++
}

func minimum(size int) edit     { return func(f *facts) { f.Pool.Minimum = size } }
func maximum(size int32) edit   { return func(f *facts) { f.Pool.MaxSize = size } }
func inProgress(count int) edit { return func(f *facts) { f.InProgress = count } }
func fitsNow(f *facts)          { f.fit = rollout.FitsNow }
func fitsSoon(f *facts)         { f.fit = rollout.FitsSoon }
func podBlocks(f *facts)        { f.blocker = "pod shop/db cannot be evicted" }
func paused(f *facts)           { f.Pool.Paused = true }
func halted(f *facts)           { f.Halt = "the API is down" }
func oneUnneeded(f *facts)      { f.Unneeded = 1 }

// stepCases give the action, the stage and a part of the message, and whether the replacement is then under way.
type stepCases map[string]struct {
	edits   []edit
	action  rollout.Action
	stage   v1alpha1.ReplacementStage
	message string
	active  bool
}

func (cases stepCases) run(t *testing.T, first ...edit) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			step := next(append(first, c.edits...)...)
			assert.Equal(t, c.action, step.Action)
			assert.Equal(t, c.stage, step.Progress.Stage)
			assert.Contains(t, step.Progress.Message, c.message)
			assert.Equal(t, c.active, step.Replacement.Active(), "under way")
		})
	}
}

func TestAServerIsDrainedOnceAndOnlyWhileItIsDue(t *testing.T) {
	stepCases{
		"its drain has begun": {[]edit{func(f *facts) { f.draining = true }}, rollout.Wait, draining, "being moved", true},
		"it is being deleted": {[]edit{func(f *facts) { f.server.Phase = lifecycle.Releasing.Phase() }}, rollout.Wait, "", "", true},
		"the reason has gone": {[]edit{func(f *facts) { f.server.Replace = "" }}, rollout.Wait, "", "", false},
	}.run(t, underWay, fitsNow)
}
