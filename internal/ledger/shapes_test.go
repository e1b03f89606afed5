package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"cherry-autoscaler/internal/offering"
)

func TestOnePoolsCPUsInAnotherPool(t *testing.T) {
	const listed = 8
	for name, c := range map[string]struct {
		seen       []string
		own, other int64
	}{
		"threads that the catalogue leaves out": {[]string{"16"}, 16, 16},
		"CPUs that the pool has turned off":     {[]string{"4"}, 4, listed},
		"threads that it has turned off since":  {[]string{"16", "8"}, 8, 16},
	} {
		t.Run(name, func(t *testing.T) {
			r := New()
			for _, cpus := range c.seen {
				capacity := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus), corev1.ResourceMemory: resource.MustParse("32Gi")}
				r.LearnShape("own", "plan", Shape{Shape: offering.Shape{Capacity: capacity}, Config: "c1"}, "c1", listed)
			}
			own, other := r.ShapeOf("own", "plan", "c1"), r.ShapeOf("other", "plan", "c2")
			assert.Equal(t, c.own, own.Capacity.Cpu().Value())
			assert.Equal(t, c.other, other.Capacity.Cpu().Value())
		})
	}
}
