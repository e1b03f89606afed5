package offering

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	kubeletapis "k8s.io/kubelet/pkg/apis"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/pool"
)

// The share of the catalogue's memory and disk that a node is assumed to report. The figures are on the low side,
// since too high a guess buys a server that the pod does not fit.
const (
	usableMemoryPercent = 97
	usableDiskPercent   = 90
)

// The kubelet's defaults.
const (
	defaultMaxPods      = 110
	evictionMemory      = 100 << 20
	evictionDiskPercent = 10
)

// Shape is what a real node of some plan reported.
type Shape struct {
	Capacity    corev1.ResourceList `json:"capacity"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
}

var basicResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}

// IsBasic reports a resource that every node has, and that a Shape holds.
func IsBasic(name corev1.ResourceName) bool {
	return slices.Contains(basicResources, name)
}

// ShapeOf reads a node's basic resources.
func ShapeOf(node *corev1.Node) Shape {
	s := Shape{corev1.ResourceList{}, corev1.ResourceList{}}
	for _, name := range basicResources {
		if amount := node.Status.Capacity[name]; amount.Sign() > 0 {
			s.Capacity[name] = amount
			s.Allocatable[name] = node.Status.Allocatable[name]
		}
	}
	return s
}

// Labels returns the labels of a pool's node from this offering.
func (o Offering) Labels(p *pool.Pool) map[string]string {
	labels := map[string]string{
		pool.Label:                     p.Name,
		pool.MarketLabel:               string(o.Market),
		corev1.LabelOSStable:           "linux",
		corev1.LabelArchStable:         cmp.Or(p.Architecture, o.Architecture()),
		corev1.LabelInstanceTypeStable: o.Plan,
		corev1.LabelTopologyRegion:     o.Region,
	}
	// Slugs come from the API, and a bad label would stop the kubelet.
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" || len(content.IsLabelValue(value)) > 0 })
	if p.GPU != nil {
		labels[pool.GPULabel] = p.GPU.Model
	}
	maps.Copy(labels, p.Labels)
	return labels
}

// betaLabels gives the old name of each well-known label. Pods still select them, and only some controllers set them.
var betaLabels = map[string]string{
	corev1.LabelInstanceTypeStable: corev1.LabelInstanceType,
	corev1.LabelTopologyRegion:     corev1.LabelFailureDomainBetaRegion,
	corev1.LabelTopologyZone:       corev1.LabelFailureDomainBetaZone,
	corev1.LabelOSStable:           kubeletapis.LabelOS,
	corev1.LabelArchStable:         kubeletapis.LabelArch,
}

// NodeLabels returns Labels together with their old names: all that a template promises, and that a new node is given.
func (o Offering) NodeLabels(p *pool.Pool) map[string]string {
	labels := o.Labels(p)
	for key, beta := range betaLabels {
		if value, has := labels[key]; has {
			labels[beta] = value
		}
	}
	return labels
}

// Largest returns the offering at the most that its node may turn out to have: with two threads to a core,
// cores counted by the socket, and memory in powers of two.
func (o Offering) Largest() Offering {
	h := &o.Hardware
	if !h.ThreadsKnown && !strings.HasSuffix(h.Type, "vps") {
		h.CPUs *= 2
	}
	h.CPUs *= max(h.Sockets, 1)
	h.Memory = h.Memory / 1e9 << 30
	return o
}

// Node returns the node that this offering becomes in a pool, corrected by what earlier nodes of its plan reported.
func (o Offering) Node(p *pool.Pool, learned Shape) *corev1.Node {
	disk := o.Hardware.Disk
	if partition := int64(p.OSPartitionSize) * 1e9; partition > 0 {
		disk = min(cmp.Or(disk, partition), partition)
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(o.Hardware.CPUs, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(o.Hardware.Memory/100*usableMemoryPercent, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(disk/100*usableDiskPercent, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(defaultMaxPods, resource.DecimalSI),
	}
	maps.Copy(capacity, learned.Capacity)
	for name, configured := range p.Capacity {
		// An override beats a guess, but cannot promise more than a real node had.
		if seen, ok := learned.Capacity[name]; !ok || configured.Cmp(seen) < 0 {
			capacity[name] = configured
		}
	}
	maps.Copy(capacity, p.DeclaredResources())

	allocatable := corev1.ResourceList{}
	for name, amount := range capacity {
		free := amount.DeepCopy()
		free.Sub(overhead(p, name, amount, learned))
		if free.Sign() < 0 {
			free = resource.Quantity{}
		}
		allocatable[name] = free
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, Labels: o.NodeLabels(p)},
		Spec:       corev1.NodeSpec{Taints: p.LastingTaints()},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: allocatable,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// overhead is the part of a resource that pods cannot have.
func overhead(p *pool.Pool, name corev1.ResourceName, capacity resource.Quantity, learned Shape) resource.Quantity {
	if allocatable, ok := learned.Allocatable[name]; ok {
		kept := learned.Capacity[name].DeepCopy()
		kept.Sub(allocatable)
		return kept
	}
	kept := p.ReservedResources()[name].DeepCopy()
	if name == corev1.ResourceMemory {
		kept.Add(*resource.NewQuantity(evictionMemory, resource.BinarySI))
		for declared, amount := range p.Resources {
			if strings.HasPrefix(declared, corev1.ResourceHugePagesPrefix) {
				kept.Add(amount)
			}
		}
	}
	if name == corev1.ResourceEphemeralStorage {
		kept.Add(*resource.NewQuantity(capacity.Value()/100*evictionDiskPercent, resource.BinarySI))
	}
	return kept
}
