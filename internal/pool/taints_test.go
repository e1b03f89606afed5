package pool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

func TestAStartupTaintDoesNotLastEvenUnderTaints(t *testing.T) {
	for key, lasts := range map[string]bool{
		"node.cilium.io/agent-not-ready":                 false,
		"cni.istio.io/not-ready":                         false,
		"ebs.csi.aws.com/agent-not-ready":                false,
		"node.cloudprovider.kubernetes.io/uninitialized": false,
		"example.com/named-by-the-pool":                  false,
		"example.com/named-by-a-flag":                    false,
		"dedicated":                                      true,
		"csi.example.com/storage":                        true,
		"scsi.example.com/not-ready":                     true,
	} {
		t.Run(key, func(t *testing.T) {
			p := pool.Pool{IsFlagStartupTaint: func(key string) bool { return key == "example.com/named-by-a-flag" }}
			p.StartupTaints = []v1alpha1.Taint{{Key: "example.com/named-by-the-pool", Effect: "NoSchedule"}}
			p.Taints = []v1alpha1.Taint{{Key: key, Effect: "NoSchedule"}}
			assert.Equal(t, lasts, len(p.LastingTaints()) == 1)
		})
	}
}

func TestANodeRegistersWithEachTaintOnce(t *testing.T) {
	var p pool.Pool
	p.Taints = []v1alpha1.Taint{{Key: "lasting", Effect: "NoExecute"}, {Key: "both", Effect: "NoSchedule"}}
	p.StartupTaints = []v1alpha1.Taint{{Key: "both", Effect: "NoSchedule"}, {Key: "agent", Effect: "NoSchedule"}}
	want := []corev1.Taint{{Key: "lasting", Effect: "NoExecute"}, {Key: "both", Effect: "NoSchedule"}, {Key: "agent", Effect: "NoSchedule"}, pool.GateTaint}
	assert.Equal(t, want, p.RegistrationTaints())
}
