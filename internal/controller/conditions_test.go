package controller

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/backstop"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/pool"
)

// poolFacts is all that a pool's conditions are made from.
type poolFacts struct {
	object     v1alpha1.CherryNodePool
	resolution Resolution
	state      capacity.Pool
	view       capacity.View
}

func conditionsAfter(edit func(*poolFacts)) []metav1.Condition {
	p := pool.Unusable("workers", "", "")
	f := &poolFacts{
		resolution: Resolution{Pool: p},
		state:      capacity.Pool{Spec: &capacity.Spec{Pool: p}, Groups: []*capacity.Group{{}}},
		view:       capacity.View{Currency: "EUR"},
	}
	edit(f)
	return conditionsOf(&f.object, &f.resolution, &f.state, &f.view)
}

func keeps(count int) func(*poolFacts) {
	return func(f *poolFacts) {
		for i := range count {
			f.state.Kept = append(f.state.Kept, &capacity.Server{
				ID: i + 1, Hostname: "worker", Billed: true, Price: pool.Amount("0.50"), Reason: "kept for its volume", Hold: ledger.Hold{Reason: "LocalVolume"},
			})
		}
	}
}

func stoppedBuying(name string) func(*poolFacts) {
	return func(f *poolFacts) {
		f.view.Demands = map[backstop.Family]backstop.Demand{"a": {Pod: "shop/db", Pool: name, StoppedAt: time.Unix(1, 0), Cause: "untolerated taint"}}
	}
}

// rolloutStopped has a failed first server, and one more that is due at a stage.
func rolloutStopped(stage v1alpha1.ReplacementStage) func(*poolFacts) {
	return func(f *poolFacts) {
		f.state.Rollout.Stop = ledger.Stop{Reason: "it never joined", At: time.Unix(1, 0)}
		f.state.Rollout.Due = []*capacity.Server{{Replace: v1alpha1.ReasonDrifted, Progress: capacity.Progress{Stage: stage}}}
	}
}

func TestEachConcernFailsItsOwnCondition(t *testing.T) {
	const ready, canBuy, healthy = v1alpha1.ConditionReady, v1alpha1.ConditionCanBuy, v1alpha1.ConditionHealthy
	mistyped := func(f *poolFacts) { f.object.Annotations = map[string]string{v1alpha1.Group + "/max-sise": "3"} }
	soldOut := func(f *poolFacts) {
		f.state.Obstacle = capacity.Obstacle{Reason: capacity.OutOfStock, Message: "small is sold out"}
	}
	for name, c := range map[string]struct {
		edit                  func(*poolFacts)
		kind, reason, message string
	}{
		"a rejected edit":       {func(f *poolFacts) { f.resolution.Rejected = errors.New("bad") }, ready, "InvalidSpec", "last good settings stay in force"},
		"a mistyped annotation": {mistyped, ready, "UnknownAnnotation", "max-sise"},
		"no stock":              {soldOut, canBuy, "OutOfStock", "small is sold out"},
		"an unknown plan":       {func(f *poolFacts) { f.state.Problem = errors.New("no such plan") }, canBuy, "NotInCatalogue", "no such plan"},
		"a kept server":         {keeps(1), healthy, "LocalVolume", "server 1 (worker), at 0.50 EUR an hour, is kept for its volume"},
		"many kept servers":     {keeps(5), healthy, "LocalVolume", "5 servers are kept in all, at 2.50 EUR an hour"},
		"a pod was not helped":  {stoppedBuying("workers"), healthy, fleet.EventNotHelped, "untolerated taint"},
		"a bad image":           {rolloutStopped(v1alpha1.StageBlocked), healthy, "RolloutStopped", "the first new server failed (it never joined)"},
	} {
		t.Run(name, func(t *testing.T) {
			conditions := conditionsAfter(c.edit)
			for _, kind := range []string{ready, canBuy, healthy} {
				assert.Equal(t, kind != c.kind, meta.IsStatusConditionTrue(conditions, kind), kind)
			}
			reason, message := summarize(conditions)
			assert.Equal(t, c.reason, reason)
			assert.Contains(t, message, c.message)
		})
	}
}

func TestAnotherPoolsTroubleLeavesAPoolReady(t *testing.T) {
	reason, _ := summarize(conditionsAfter(stoppedBuying("other")))
	assert.Equal(t, "Ready", reason)
}

func TestAStopThatHoldsNothingBackLeavesAPoolReady(t *testing.T) {
	reason, _ := summarize(conditionsAfter(rolloutStopped(v1alpha1.StageSkipped)))
	assert.Equal(t, "Ready", reason)
}

func TestOneConcernDoesNotHideAnother(t *testing.T) {
	reason, message := summarize(conditionsAfter(func(f *poolFacts) {
		f.resolution.Rejected = errors.New("bad spec")
		keeps(1)(f)
		stoppedBuying("workers")(f)
	}))
	assert.Equal(t, "InvalidSpec", reason)
	for _, part := range []string{"bad spec", "kept for its volume", "shop/db"} {
		assert.Contains(t, message, part)
	}
}

func TestALongMessageIsCutBetweenCharacters(t *testing.T) {
	conditions := conditionsAfter(func(f *poolFacts) { f.resolution.Rejected = errors.New(strings.Repeat("€", 40000)) })
	assert.Equal(t, strings.Repeat("€", maxMessage), conditions[0].Message)
}

func TestAMistypedAnnotationComesAfterWhatIsFatal(t *testing.T) {
	for want, fatal := range map[string]func(*poolFacts){
		"InvalidSpec":    func(f *poolFacts) { f.resolution.Rejected = errors.New("no such plan") },
		"NotInCatalogue": func(f *poolFacts) { f.state.Problem = errors.New("no such plan") },
	} {
		reason, message := summarize(conditionsAfter(func(f *poolFacts) {
			f.object.Annotations = map[string]string{v1alpha1.Group + "/max-sise": "3"}
			fatal(f)
		}))
		assert.Equal(t, want, reason)
		assert.Regexp(t, "no such plan.*max-sise", message)
	}
}

func TestARefusedEditOwnsUpToItsPause(t *testing.T) {
	_, message := summarize(conditionsAfter(func(f *poolFacts) {
		f.resolution.Rejected = errors.New("bad")
		f.resolution.Pool.Paused = true
	}))
	assert.Equal(t, "bad; the pool is paused, and otherwise the last good settings stay in force", message)
}
