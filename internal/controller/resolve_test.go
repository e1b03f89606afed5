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
