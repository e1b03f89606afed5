package v1beta1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Resources that every quota can limit.
const (
	ResourceCPU    ResourceName = "cpu"
	ResourceMemory ResourceName = "memory"
	ResourceNodes  ResourceName = "nodes"
)

// The quota's one condition, and its reasons.
const (
	ReconciledCondition     = "Reconciled"
	ReconciliationSucceeded = "ReconciliationSucceeded"
	ReconciliationFailed    = "ReconciliationFailed"
)

// +kubebuilder:object:root=true

// CapacityQuota caps the resources of the nodes that it selects.
type CapacityQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CapacityQuotaSpec   `json:"spec"`
	Status CapacityQuotaStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// CapacityQuotaList is a page of CapacityQuota objects.
type CapacityQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CapacityQuota `json:"items"`
}

// CapacityQuotaSpec selects nodes and sets their limits.
type CapacityQuotaSpec struct {
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	Limits   CapacityQuotaLimits   `json:"limits"`
}

// CapacityQuotaLimits is the most that the selected nodes may have together.
type CapacityQuotaLimits struct {
	Resources ResourceList `json:"resources"`
}

// CapacityQuotaStatus reports how much of the quota is taken.
type CapacityQuotaStatus struct {
	ObservedGeneration int64               `json:"observedGeneration,omitempty"`
	Used               *CapacityQuotaUsage `json:"used,omitempty"`
	Conditions         []metav1.Condition  `json:"conditions,omitempty"`
}

// CapacityQuotaUsage is what the selected nodes have together.
type CapacityQuotaUsage struct {
	Resources ResourceList `json:"resources"`
}

// ResourceName is a resource such as cpu.
type ResourceName string

// ResourceList is an amount for each resource.
type ResourceList map[ResourceName]resource.Quantity
