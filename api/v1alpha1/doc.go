// Package v1alpha1 holds the CherryNodePool and CherryServer kinds.
//
// +kubebuilder:object:generate=true
// +groupName=autoscaling.cherryservers.com
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Group is the API group, and the prefix of our labels, annotations and taints.
const Group = "autoscaling.cherryservers.com"

// PoolKind is the kind of a pool object.
const PoolKind = "CherryNodePool"

// GroupVersion is the API group and version of this package.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha1"}

// AddToScheme registers both kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &CherryNodePool{}, &CherryNodePoolList{}, &CherryServer{}, &CherryServerList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
