package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/settings"
)

func TestResolveAfterARestart(t *testing.T) {
	type object = v1alpha1.CherryNodePool
	reader := Reader{Settings: &settings.Settings{Cluster: "prod"}}
	catalogue := offering.NewCatalogue([]cherry.Plan{{Slug: "small", Regions: []cherry.Region{{Slug: "north"}}}})
	for _, tc := range []struct {
		name                       string
		edit                       func(*object)
		noCatalogue, neverAccepted bool
		maxSize                    int32
		rejected, broken, paused   bool
	}{
		{name: "a good edit", maxSize: 9},
		{name: "an edit waits for the catalogue", noCatalogue: true, maxSize: 5},
		{name: "an unknown plan", edit: func(o *object) { o.Spec.Plans = []string{"gone"} }, maxSize: 5, rejected: true},
		{name: "a bad annotation", edit: func(o *object) { o.Annotations[v1alpha1.Group+"/min-size"] = "10" }, maxSize: 5, rejected: true},
		{name: "a bad pause pauses", edit: func(o *object) { o.Annotations[v1alpha1.Group+"/paused"] = "yes" }, maxSize: 5, rejected: true, paused: true},
		{name: "a bad bootstrap has no fallback", edit: func(o *object) { o.Spec.Bootstrap = v1alpha1.Bootstrap{UserData: "{{"} }, maxSize: 5, rejected: true, broken: true},
		{name: "never good", edit: func(o *object) { o.Spec.Image = "fedora" }, neverAccepted: true, rejected: true, broken: true, paused: true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			obj := &object{
				ObjectMeta: metav1.ObjectMeta{Name: "workers", Annotations: map[string]string{}},
				Spec: v1alpha1.PoolSpec{
					MaxSize: 5, Plans: []string{"small"}, Regions: []string{"north"}, Bootstrap: v1alpha1.Bootstrap{Kubeadm: &v1alpha1.Kubeadm{}},
				},
			}
			first := reader.Resolve(t.Context(), obj, nil, catalogue)
			require.NoError(t, first.Rejected)
			require.NotContains(t, first.accepted, "kubeadm")
			if !tc.neverAccepted {
				obj.Status.Accepted = first.accepted
			}
			obj.Spec.MaxSize = 9
			if tc.edit != nil {
				tc.edit(obj)
			}
			known := catalogue
			if tc.noCatalogue {
				known = nil
			}

			r := reader.Resolve(t.Context(), obj, nil, known)
			assert.Equal(t, tc.maxSize, r.Pool.MaxSize)
			assert.Equal(t, tc.rejected, r.Rejected != nil, "rejected: %v", r.Rejected)
			assert.Equal(t, tc.broken, r.Pool.Broken != "", "broken: %s", r.Pool.Broken)
			assert.Equal(t, tc.paused, r.Pool.Paused)
		})
	}
}

func acceptedPool() *v1alpha1.CherryNodePool {
	obj := &v1alpha1.CherryNodePool{
		ObjectMeta: metav1.ObjectMeta{Name: "workers", Generation: 1, Annotations: map[string]string{}},
		Spec: v1alpha1.PoolSpec{
			MaxSize: 5, Plans: []string{"small"}, Regions: []string{"north"}, Bootstrap: v1alpha1.Bootstrap{Kubeadm: &v1alpha1.Kubeadm{}},
		},
	}
	obj.Status = v1alpha1.PoolStatus{ObservedGeneration: 1, Accepted: acceptedOf(obj), Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady}}}
	return obj
}

func TestARefusedEditNamesAllOfItsMistakes(t *testing.T) {
	catalogue := offering.NewCatalogue([]cherry.Plan{{Slug: "small", Regions: []cherry.Region{{Slug: "north"}}}})
	obj := acceptedPool()
	obj.Annotations[v1alpha1.Group+"/paused"] = "yes"
	obj.Spec.Plans = []string{"smal"}

	r := Reader{Settings: &settings.Settings{Cluster: "prod"}}.Resolve(t.Context(), obj, nil, catalogue)
	assert.ErrorContains(t, r.Rejected, "pauses the pool")
	assert.ErrorContains(t, r.Rejected, `did you mean "small"`)
}

func TestObserved(t *testing.T) {
	type object = v1alpha1.CherryNodePool
	resize := func(o *object) { o.Annotations[v1alpha1.Group+"/min-size"] = "3" }
	for _, tc := range []struct {
		name string
		edit func(*object)
		want bool
	}{
		{"no edit", func(*object) {}, true},
		{"another tool's annotation", func(o *object) { o.Annotations["example.com/note"] = "x" }, true},
		{"a new pool", func(o *object) { o.Status = v1alpha1.PoolStatus{} }, false},
		{"an edit of the bootstrap", func(o *object) { o.Generation++ }, false},
		{"an edit that waits for the catalogue", func(o *object) { o.Spec.MaxSize++ }, false},
		{"an edit of an annotation", resize, false},
		{"a refused edit", func(o *object) { resize(o); o.Status.Conditions[0].Reason = "InvalidSpec" }, true},
	} {
		obj := acceptedPool()
		tc.edit(obj)
		assert.Equal(t, tc.want, Observed(obj), tc.name)
	}
}
