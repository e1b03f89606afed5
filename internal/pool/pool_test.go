package pool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

type specEdit func(*v1alpha1.PoolSpec)

func edited(t *testing.T, edit specEdit) (*pool.Pool, error) {
	t.Helper()
	obj := parse(t, good)
	edit(&obj.Spec)
	return pool.FromObject(obj)
}

func declares(name, amount string) specEdit {
	return func(s *v1alpha1.PoolSpec) {
		s.Resources = map[string]resource.Quantity{name: resource.MustParse(amount)}
	}
}

func startupTaint(key string) specEdit {
	return func(s *v1alpha1.PoolSpec) { s.StartupTaints = []v1alpha1.Taint{{Key: key, Effect: "NoSchedule"}} }
}

func TestTheTemplateHashCoversOnlyWhatAServerIsBuiltFrom(t *testing.T) {
	before, err := pool.FromObject(parse(t, good))
	require.NoError(t, err)
	assert.True(t, pool.IsTemplateHash(before.TemplateHash()))
	assert.False(t, pool.IsTemplateHash("v0-"+before.Fingerprint()))

	for name, c := range map[string]struct {
		edit    specEdit
		changes bool
	}{
		"image":              {func(s *v1alpha1.PoolSpec) { s.Image = "debian_12_64bit" }, true},
		"labels":             {func(s *v1alpha1.PoolSpec) { s.Labels["a"] = "c" }, true},
		"taints":             {func(s *v1alpha1.PoolSpec) { s.Taints = nil }, true},
		"startupTaints":      {startupTaint("example.com/agent"), true},
		"reserved":           {func(s *v1alpha1.PoolSpec) { s.Reserved = &v1alpha1.Reserved{CPU: new(resource.MustParse("1"))} }, true},
		"bootstrap":          {func(s *v1alpha1.PoolSpec) { s.Bootstrap = v1alpha1.Bootstrap{UserData: "#!/bin/sh\n"} }, true},
		"minSize":            {func(s *v1alpha1.PoolSpec) { s.MinSize = 2 }, false},
		"maxSize":            {func(s *v1alpha1.PoolSpec) { s.MaxSize = 9 }, false},
		"paused":             {func(s *v1alpha1.PoolSpec) { s.Paused = true }, false},
		"plans":              {func(s *v1alpha1.PoolSpec) { s.Plans = append(s.Plans, "q") }, false},
		"regions":            {func(s *v1alpha1.PoolSpec) { s.Regions = append(s.Regions, "s") }, false},
		"maxHourlySpend":     {func(s *v1alpha1.PoolSpec) { s.MaxHourlySpend = "3" }, false},
		"deleteLocalVolumes": {func(s *v1alpha1.PoolSpec) { s.DeleteLocalVolumes = true }, false},
		"resources":          {declares("hugepages-2Mi", "4Gi"), false},
	} {
		t.Run(name, func(t *testing.T) {
			after, err := edited(t, c.edit)
			require.NoError(t, err)
			assert.NotEqual(t, before.Fingerprint(), after.Fingerprint())
			assert.Equal(t, c.changes, before.TemplateHash() != after.TemplateHash())
		})
	}
}

func TestDeclaredResourcesIncludeGPUs(t *testing.T) {
	p, err := edited(t, func(s *v1alpha1.PoolSpec) {
		declares("example.com/fpga", "1")(s)
		s.GPU = &v1alpha1.GPU{Count: 2}
	})
	require.NoError(t, err)
	got := map[corev1.ResourceName]int64{}
	for name, amount := range p.DeclaredResources() {
		got[name] = amount.Value()
	}
	assert.Equal(t, map[corev1.ResourceName]int64{"example.com/fpga": 1, "nvidia.com/gpu": 2}, got)
}

func TestMistakesInWhatANodeIsSaidToHave(t *testing.T) {
	gpuWithoutPlans := func(s *v1alpha1.PoolSpec) {
		s.Plans = nil
		s.Requirements = &v1alpha1.Requirements{}
		s.GPU = &v1alpha1.GPU{Count: 1}
	}
	for name, c := range map[string]struct {
		edit specEdit
		want string
	}{
		"a size under resources":       {declares("cpu", "8"), "must be huge pages"},
		"none of a resource":           {declares("example.com/fpga", "0"), "must be above 0"},
		"a malformed resource":         {declares("example.com/a b", "1"), "resources"},
		"a malformed start-up taint":   {startupTaint("a b"), "startupTaints"},
		"GPUs without a list of plans": {gpuWithoutPlans, "needs plans"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := edited(t, c.edit)
			assert.ErrorContains(t, err, c.want)
		})
	}
}
