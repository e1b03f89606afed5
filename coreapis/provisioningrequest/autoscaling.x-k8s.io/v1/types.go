package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Condition types of a request.
const (
	Accepted       = "Accepted"
	BookingExpired = "BookingExpired"
	Failed         = "Failed"
	Provisioned    = "Provisioned"
)

// Provisioning classes that the core serves.
const (
	ProvisioningClassCheckCapacity           = "check-capacity.autoscaling.x-k8s.io"
	ProvisioningClassBestEffortAtomicScaleUp = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
)

// Annotations that tie a pod to the request whose capacity it uses.
const (
	ProvisioningRequestPodAnnotationKey = "autoscaling.x-k8s.io/consume-provisioning-request"
	ProvisioningClassPodAnnotationKey   = "autoscaling.x-k8s.io/provisioning-class-name"
)

// +genclient
// +kubebuilder:object:root=true

// ProvisioningRequest asks for room for a set of pods as a whole.
type ProvisioningRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ProvisioningRequestSpec   `json:"spec"`
	Status ProvisioningRequestStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// ProvisioningRequestList is a page of ProvisioningRequest objects.
type ProvisioningRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ProvisioningRequest `json:"items"`
}

// ProvisioningRequestSpec lists the pods and says how to make room for them.
type ProvisioningRequestSpec struct {
	PodSets               []PodSet             `json:"podSets"`
	ProvisioningClassName string               `json:"provisioningClassName"`
	Parameters            map[string]Parameter `json:"parameters,omitempty"`
}

// PodSet is a number of pods of one shape.
type PodSet struct {
	PodTemplateRef Reference `json:"podTemplateRef"`
	Count          int32     `json:"count"`
}

// Reference names an object in the request's namespace.
type Reference struct {
	Name string `json:"name"`
}

// ProvisioningRequestStatus reports how far the request has come.
type ProvisioningRequestStatus struct {
	Conditions               []metav1.Condition `json:"conditions,omitempty"`
	ProvisioningClassDetails map[string]Detail  `json:"provisioningClassDetails,omitempty"`
}

// Parameter is an input that only the provisioning class interprets.
type Parameter string

// Detail is an output that only the provisioning class interprets.
type Detail string
