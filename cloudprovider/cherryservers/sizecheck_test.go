package cherryservers

import (
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestPricePerPod(t *testing.T) {
	size := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	for name, c := range map[string]struct {
		requests corev1.ResourceList
		waiting  int64
		want     string
	}{
		"one pod pays for the whole server": {size("3", "1Gi"), 1, "12"},
		"few pods share it":                 {size("3", "1Gi"), 3, "4"},
		"CPUs limit how many share it":      {size("8", "0"), 100, "3"},
		"memory limits how many share it":   {size("1", "32Gi"), 100, "6"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, pricePerPod(decimal.NewFromInt(12), size("32", "64Gi"), c.requests, c.waiting).String())
		})
	}
}
