package capacity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

const (
	template = "v2-aaaaabbbbbcccccdddddeeeee"
	oldImage = "v2-00000bbbbbcccccdddddeeeee"
)

type change = func(*lifecycle.Machine)

func builtFrom(hash string) change {
	return func(m *lifecycle.Machine) { m.Server.Tags = map[string]string{pool.TemplateTag: hash} }
}

func kubelet(version string) change {
	return func(m *lifecycle.Machine) { m.Node.Status.NodeInfo.KubeletVersion = version }
}

func aged(age time.Duration) change {
	return func(m *lifecycle.Machine) { m.Server.Created = now.Add(-age) }
}

// upgraded gives the pool its template, and the cluster version 1.37.2 an hour ago.
func upgraded(f *fleet) {
	f.spec.Template = template
	f.Record.SetClusterVersion("1.37.2", now.Add(-time.Hour))
}

func onlyNorth(f *fleet) {
	f.spec.Plans, f.spec.Regions, f.spec.Markets = []string{"small"}, []string{"north"}, []v1alpha1.Market{v1alpha1.OnDemand}
	f.Catalogue = offering.NewCatalogue([]cherry.Plan{{Slug: "small", Regions: []cherry.Region{{Slug: "north"}, {Slug: "south"}}}})
}

func TestWhatAServerDiffersIn(t *testing.T) {
	for name, c := range map[string]struct {
		edits []edit
		want  []string
	}{
		"nothing":                   {[]edit{servers(1, north, builtFrom(template), kubelet("v1.37.2")), onlyNorth}, nil},
		"its image":                 {[]edit{servers(1, north, builtFrom(oldImage))}, []string{"image"}},
		"it has no hash":            {[]edit{servers(1, north)}, nil},
		"another version's hash":    {[]edit{servers(1, north, builtFrom("v1-0123456789ab"))}, nil},
		"an older kubelet":          {[]edit{servers(1, north, kubelet("v1.37.1"))}, []string{"kubelet"}},
		"a distribution's suffix":   {[]edit{servers(1, north, kubelet("v1.37.2+k3s1"))}, nil},
		"a version that is none":    {[]edit{servers(1, north, kubelet("dev"))}, nil},
		"several":                   {[]edit{servers(1, south, builtFrom(oldImage), kubelet("v1.36.2")), onlyNorth}, []string{"image", "region", "kubelet"}},
		"its pool cannot be read":   {[]edit{servers(1, north, builtFrom(oldImage)), func(f *fleet) { f.spec.Broken = "no plans" }}, nil},
		"its pool no longer exists": {[]edit{servers(1, north, builtFrom(oldImage), orphaned)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(append(c.edits, upgraded)...)
			assert.Equal(t, c.want, view.ServerByID(1).Drift)
		})
	}
}

func TestAPoolCountsItsStaleServersThoughItReplacesNone(t *testing.T) {
	_, p := build(upgraded, servers(2, north, builtFrom(oldImage)), servers(3, north, builtFrom(template)),
		servers(1, north, builtFrom(template), kubelet("v1.36.0")), servers(1, north, builtFrom(oldImage), releasing))
	assert.Equal(t, 3, p.Stale)
	assert.Empty(t, p.Rollout.Due)
	assert.Nil(t, p.RolloutStatus())
}
