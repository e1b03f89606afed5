// Package v1beta1 holds the CapacityQuota type that the autoscaler core imports.
//
// +kubebuilder:object:generate=true
// +groupName=autoscaling.x-k8s.io
package v1beta1
