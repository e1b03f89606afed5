// Package v1 holds the ProvisioningRequest type that the autoscaler core imports.
//
// +kubebuilder:object:generate=true
// +groupName=autoscaling.x-k8s.io
package v1
