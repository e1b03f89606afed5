package simulator

import (
	"cmp"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NewNode is the Node that a machine registers.
func NewNode(m *Machine, boot Boot) *corev1.Node {
	disk := int64(min(m.Plan.DiskGB, cmp.Or(m.PartitionGB, m.Plan.DiskGB))) * 1e9 * 95 / 100
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(m.Plan.CPUs), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(int64(m.Plan.MemoryGB)<<30*96/100, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(disk, resource.BinarySI),
		corev1.ResourcePods:             resource.MustParse(cmp.Or(boot.MaxPods, "110")),
	}
	if m.Plan.GPUs > 0 {
		capacity["nvidia.com/gpu"] = *resource.NewQuantity(int64(m.Plan.GPUs), resource.DecimalSI)
	}
	eviction := map[corev1.ResourceName]int64{corev1.ResourceMemory: 100 << 20, corev1.ResourceEphemeralStorage: disk / 10}
	allocatable := capacity.DeepCopy()
	for name, amount := range allocatable {
		amount.Sub(boot.Reserved[name])
		amount.Sub(*resource.NewQuantity(eviction[name], resource.BinarySI))
		allocatable[name] = amount
	}

	labels := map[string]string{corev1.LabelHostname: m.Hostname, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	if m.Plan.Type == "arm-vds" {
		labels[corev1.LabelArchStable] = "arm64"
	}
	maps.Copy(labels, boot.Labels)
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(), LastHeartbeatTime: metav1.Now()}
	if m.Fate == JoinsNotReady {
		ready.Status = corev1.ConditionFalse
		boot.Taints = append(boot.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.Hostname, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: fmt.Sprintf("cherryservers://%d", m.ID), Taints: boot.Taints},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable, Conditions: []corev1.NodeCondition{ready},
			Addresses: addresses(m, boot), NodeInfo: corev1.NodeSystemInfo{KubeletVersion: cmp.Or(m.Kubelet, boot.Kubelet)},
		},
	}
}

// addresses are the ones that a Node shows. A kubelet reports one IP address, always as internal: that of the default route,
// which is the public one, unless it is told another. Only a cloud controller manager reports both.
func addresses(m *Machine, boot Boot) []corev1.NodeAddress {
	hostname := corev1.NodeAddress{Type: corev1.NodeHostName, Address: m.Hostname}
	private := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: m.PrivateIP()}
	switch {
	case boot.ExternalCloudProvider:
		return []corev1.NodeAddress{private, {Type: corev1.NodeExternalIP, Address: m.PublicIP()}, hostname}
	case boot.PrivateIP:
		return []corev1.NodeAddress{private, hostname}
	}
	return []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.PublicIP()}, hostname}
}
