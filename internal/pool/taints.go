package pool

import (
	"slices"
	"strings"

	taintutil "k8s.io/kubernetes/pkg/util/taints"

	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"cherry-autoscaler/api/v1alpha1"
)

// GateTaint keeps pods off a new node until Cherry calls its server active and its join is marked.
var GateTaint = corev1.Taint{Key: v1alpha1.Group + "/deploying", Effect: corev1.TaintEffectNoSchedule}

// IsKnownStartupTaint reports a taint that a common agent lifts once it runs on a new node.
func IsKnownStartupTaint(key string) bool {
	switch key {
	case GateTaint.Key, cloudproviderapi.TaintExternalCloudProvider, "node.cilium.io/agent-not-ready", "cni.istio.io/not-ready":
		return true
	}
	// CSI drivers name theirs after themselves, as in ebs.csi.aws.com/agent-not-ready.
	domain, name, _ := strings.Cut(key, "/")
	isCSI := slices.Contains(strings.Split(domain, "."), "csi") && strings.HasSuffix(name, "not-ready")
	return isCSI || domain == "readiness.k8s.io"
}

// IsStartupTaint reports a taint that the pool's nodes have only while they start, even if the pool lists it under taints.
func (p *Pool) IsStartupTaint(key string) bool {
	named := func(t v1alpha1.Taint) bool { return t.Key == key }
	return IsKnownStartupTaint(key) || (p.IsFlagStartupTaint != nil && p.IsFlagStartupTaint(key)) || slices.ContainsFunc(p.StartupTaints, named)
}

// NodeTaints returns the pool's taints as Kubernetes has them.
func (p *Pool) NodeTaints() []corev1.Taint {
	return convertTaints(p.Taints)
}

// LastingTaints returns those of them that stay.
func (p *Pool) LastingTaints() []corev1.Taint {
	return slices.DeleteFunc(p.NodeTaints(), func(t corev1.Taint) bool { return p.IsStartupTaint(t.Key) })
}

// RegistrationTaints returns the taints that user data gives a node as it registers.
func (p *Pool) RegistrationTaints() []corev1.Taint {
	taints := p.NodeTaints()
	for _, taint := range append(convertTaints(p.StartupTaints), GateTaint) {
		if !HasTaint(taints, taint) {
			taints = append(taints, taint)
		}
	}
	return taints
}

// HasTaint reports whether a taint's key and effect are in a list.
func HasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return taintutil.TaintExists(taints, &taint)
}

func convertTaints(declared []v1alpha1.Taint) []corev1.Taint {
	var taints []corev1.Taint
	for _, t := range declared {
		taints = append(taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: corev1.TaintEffect(t.Effect)})
	}
	return taints
}
