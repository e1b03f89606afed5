package profile_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/profile"
)

func TestAnOfferingBorrowsOnlyWhatHoldsForIt(t *testing.T) {
	const zone, hardware = "example.com/zone", "nvidia.com/gpu.product"
	set := profile.Set{"big/north": {Template: "v1-a", Labels: labels{"cni": "cilium", zone: "a", hardware: "A40"}, Resources: amount(fpga, "2")}}
	for name, c := range map[string]struct {
		key     offering.Key
		labels  []string
		devices int
	}{
		"its own place":  {offering.Key{Plan: "big", Region: "north"}, []string{"cni", zone, hardware}, 1},
		"another region": {offering.Key{Plan: "big", Region: "south"}, []string{"cni", hardware}, 1},
		"another plan":   {offering.Key{Plan: "small", Region: "north"}, []string{"cni", zone}, 0},
		"both differ":    {offering.Key{Plan: "small", Region: "south"}, []string{"cni"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			got := set.For(c.key)
			assert.Equal(t, c.labels, slices.Sorted(maps.Keys(got.Labels)))
			assert.Len(t, got.Resources, c.devices)
			assert.Len(t, set["big/north"].Labels, 3, "the lender is unchanged")
		})
	}
}

func TestAPoolAtZeroForgetsOnlyWhatKeepsPodsOff(t *testing.T) {
	left := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	p := profile.Profile{Template: "v1-a", Labels: labels{"cni": "cilium"}, Taints: taints("extra")}.WithoutNodes(left)
	p = p.WithoutNodes(left.Add(23 * time.Hour))
	assert.Equal(t, taints("extra"), p.Taints)
	p = p.WithoutNodes(left.Add(25 * time.Hour))
	assert.Empty(t, p.Taints)
	assert.Equal(t, labels{"cni": "cilium"}, p.Labels)
}
