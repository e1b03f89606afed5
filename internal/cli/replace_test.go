package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"cherry-autoscaler/api/v1alpha1"
)

// askedFor is a server of the pool workers that has a request.
func askedFor(phase string, stage v1alpha1.ReplacementStage) candidate {
	obj := &v1alpha1.CherryServer{
		ObjectMeta: metav1.ObjectMeta{Name: "workers-a", Annotations: map[string]string{v1alpha1.ReplaceAnnotation: v1alpha1.ReplaceNamed}},
		Status:     v1alpha1.ServerStatus{ID: 7, Node: "node-a", Hostname: "host-a", Pool: "workers", Phase: phase},
	}
	if stage != "" {
		obj.Status.Replacement = &v1alpha1.ReplacementStatus{Reason: string(v1alpha1.ReasonRequested), Stage: stage, Message: "so it is"}
	}
	return candidate{status: obj.Status, object: obj}
}

func TestFindNamed(t *testing.T) {
	twin := askedFor("Ready", "")
	twin.status.ID, twin.status.Node, twin.object.Name = 8, "node-b", "workers-b"
	servers := []candidate{askedFor("Ready", ""), twin}

	found, err := findNamed(servers, []string{"node-a", "7", "workers-a"})
	require.NoError(t, err)
	assert.Equal(t, servers[:1], found)

	_, err = findNamed(servers, []string{"noed-b", "host-a", ""})
	assert.Equal(t, exitUsage, ExitCode(err))
	assert.ErrorContains(t, err, `did you mean "node-b"`)
	assert.ErrorContains(t, err, `"host-a" names 2 servers`)
	assert.ErrorContains(t, err, `there is no server ""`)
}

func TestJudge(t *testing.T) {
	type object = v1alpha1.CherryNodePool
	paused := func(o *object) { o.Spec.Paused = true }
	stopped := func(o *object) { o.Status.Rollout = &v1alpha1.RolloutStatus{Remaining: 1, Stopped: "a bad image"} }
	skipped := askedFor("Ready", v1alpha1.StageSkipped)
	skippedEarlier := askedFor("Ready", v1alpha1.StageSkipped)
	skippedEarlier.status.Replacement.Reason = string(v1alpha1.ReasonDrifted)
	takenBack := askedFor("Ready", "")
	takenBack.object.Annotations = nil
	for _, tc := range []struct {
		name, pool string
		edit       func(*object)
		present    []candidate
		want       string
	}{
		{name: "all are gone", want: "^done"},
		{name: "not yet seen", present: []candidate{askedFor("Ready", "")}, want: "^waits: 1 server to go; node-a: it waits"},
		{name: "blocked by a pod", present: []candidate{askedFor("Ready", v1alpha1.StageBlocked)}, want: "^waits: .*so it is"},
		{name: "named and skipped", present: []candidate{skipped}, want: "^stuck: node-a is not replaced: so it is"},
		{name: "skipped beside one that moves", present: []candidate{skipped, askedFor("Ready", v1alpha1.StageDraining)}, want: "^waits: 1 server"},
		{name: "skipped with its pool", pool: "workers", present: []candidate{skipped}, want: "^done"},
		{name: "skipped before the request", pool: "workers", present: []candidate{skippedEarlier}, want: "^waits"},
		{name: "kept, and not let go", present: []candidate{askedFor("NotReady", v1alpha1.StageSkipped)}, want: "^stuck: .*name it again"},
		{name: "paused", edit: paused, present: []candidate{askedFor("Ready", v1alpha1.StageBlocked)}, want: "^stuck: .*is paused"},
		{name: "paused in its drain", edit: paused, present: []candidate{askedFor("Ready", v1alpha1.StageDraining)}, want: "^waits"},
		{name: "stopped", edit: stopped, present: []candidate{askedFor("Ready", v1alpha1.StageBlocked)}, want: "^stuck: .*a bad image"},
		{name: "taken back", present: []candidate{takenBack}, want: "^stuck: .*taken back"},
	} {
		obj := object{ObjectMeta: metav1.ObjectMeta{Name: "workers"}}
		if tc.edit != nil {
			tc.edit(&obj)
		}
		r := &replace{session: &session{declared: []object{obj}}, pool: tc.pool}
		assert.Regexp(t, tc.want, verdictOf(r.judge(tc.present)), tc.name)
	}
}

func TestAPoolsRequestYieldsToANamedOneMadeMeanwhile(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	objects := fake.NewClientBuilder().WithScheme(scheme).Build()
	listed := &v1alpha1.CherryServer{ObjectMeta: metav1.ObjectMeta{Name: "workers-a"}}
	require.NoError(t, objects.Create(t.Context(), listed))
	stored := listed.DeepCopy()
	stored.Annotations = map[string]string{v1alpha1.ReplaceAnnotation: v1alpha1.ReplaceNamed}
	require.NoError(t, objects.Update(t.Context(), stored))

	r := &replace{session: &session{objects: objects}, pool: "workers"}
	require.NoError(t, r.request(t.Context(), []candidate{{object: listed}}))
	require.NoError(t, objects.Get(t.Context(), client.ObjectKeyFromObject(listed), stored))
	assert.Equal(t, v1alpha1.ReplaceNamed, stored.Annotations[v1alpha1.ReplaceAnnotation])
}
