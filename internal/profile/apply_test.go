package profile_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/profile"
)

func TestSettled(t *testing.T) {
	device := profile.Profile{Resources: amount(fpga, "2")}
	label := profile.Profile{Labels: labels{"cni": "cilium"}}
	for name, c := range map[string]struct {
		profile  profile.Profile
		newcomer profile.Newcomer
		want     bool
	}{
		"it has the pool's own taint":          {profile.Profile{}, profile.Newcomer{Node: tainted("dedicated")}, true},
		"it has its device":                    {device, profile.Newcomer{Node: having(amount(fpga, "2"))}, true},
		"an empty node lacks its device":       {device, profile.Newcomer{Node: having(nil), Age: time.Hour}, false},
		"a busy node lacks its device":         {device, profile.Newcomer{Node: having(nil), Age: 10 * time.Minute, Busy: true}, false},
		"a busy node has long lacked it":       {device, profile.Newcomer{Node: having(nil), Age: time.Hour, Busy: true}, true},
		"it has an agent's label":              {label, profile.Newcomer{Node: labeled(labels{"cni": "cilium"})}, true},
		"it lacks an agent's label":            {label, profile.Newcomer{Node: labeled(nil)}, false},
		"that label never comes":               {label, profile.Newcomer{Node: labeled(nil), Age: 6 * time.Minute}, true},
		"it has an unknown taint":              {profile.Profile{}, profile.Newcomer{Node: tainted("unknown")}, false},
		"pods run in spite of that taint":      {profile.Profile{}, profile.Newcomer{Node: tainted("unknown"), Busy: true}, true},
		"its neighbours have that taint":       {profile.Profile{Taints: taints("unknown")}, profile.Newcomer{Node: tainted("unknown")}, true},
		"its neighbours lost the pool's taint": {profile.Profile{Built: true}, profile.Newcomer{Node: tainted("dedicated")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c.newcomer.Pool = workers()
			assert.Equal(t, c.want, c.profile.Settled(c.newcomer))
		})
	}
}

func TestDifferences(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*profile.Profile)
		want []string
	}{
		"nothing is known":       {func(p *profile.Profile) { *p = profile.Profile{} }, nil},
		"a further label":        {func(p *profile.Profile) { p.Labels = labels{"cni": "cilium"} }, nil},
		"a further device":       {func(p *profile.Profile) { p.Resources = amount("example.com/other", "1") }, nil},
		"a label's value":        {func(p *profile.Profile) { p.Labels = labels{"tier": "db"} }, []string{"nodes have the label tier=db, not web"}},
		"fewer devices":          {func(p *profile.Profile) { p.Resources = amount(fpga, "1") }, []string{"nodes have 1 of example.com/fpga, not 2"}},
		"older servers lack one": {func(p *profile.Profile) { *p = profile.Profile{Template: "v1-a"} }, nil},
		"a further taint": {
			func(p *profile.Profile) { p.Taints = taints("dedicated", "extra") }, []string{"nodes have the taint extra:NoSchedule, which the pool does not list"},
		},
		"a taint that is lifted": {
			func(p *profile.Profile) { p.Taints = nil }, []string{"nodes lose the taint dedicated:NoSchedule, so it belongs under startupTaints"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := profile.Profile{Template: "v1-a", Built: true, Taints: taints("dedicated"), Resources: amount(fpga, "2")}
			c.edit(&p)
			assert.Equal(t, c.want, p.Differences(workers(), offering.Offering{}))
		})
	}
}

func TestApplyCorrectsATemplate(t *testing.T) {
	for name, c := range map[string]struct {
		built bool
		want  []corev1.Taint
	}{
		"nodes built from the spec overrule it": {true, taints("extra")},
		"older nodes only add to it":            {false, taints("dedicated", "extra")},
	} {
		t.Run(name, func(t *testing.T) {
			node := offering.Offering{}.Node(workers(), offering.Shape{})
			profile.Profile{
				Template: "v1-a", Built: c.built, Labels: labels{"cni": "cilium"}, Taints: taints("extra"), Resources: amount(fpga, "4"), Features: []string{"A"},
			}.Apply(node)
			assert.Equal(t, c.want, node.Spec.Taints)
			assert.Subset(t, node.Labels, labels{"tier": "web", "cni": "cilium"})
			assert.Subset(t, node.Status.Allocatable, amount(fpga, "4"))
			assert.Equal(t, []string{"A"}, node.Status.DeclaredFeatures)
		})
	}
}
