// Package profile learns from a pool's nodes what its next node will be like, beyond its size. It does no I/O.
//
// A template is a guess. The scheduler sees labels, taints, devices, features and DaemonSet pods that no spec lists.
package profile

import (
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// blockersLast is how long what keeps pods off a node is believed once no node is left to confirm it.
// Its cause may have been removed, and only a new node can show that.
const blockersLast = 24 * time.Hour

// Profile is what the nodes of one pool, plan and region have in common. Nothing in it is changed once it is made.
type Profile struct {
	// Template is the hash of the pool's settings that the nodes were built from.
	Template string `json:"template"`
	// Software is the fingerprint of their image and user data.
	Software string `json:"software,omitempty"`
	// Built is true if their tags say so. Older servers are only taken to be current, and do not overrule the spec.
	Built bool `json:"built,omitempty"`
	// Guess is true for what is carried over an edit of the settings, until a node from the new ones has joined.
	Guess bool `json:"guess,omitempty"`
	// Vacant is when the last of them left.
	Vacant metav1.Time `json:"vacant,omitzero"`

	// Labels holds those that the template lacks, or has with another value.
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
	// Resources are allocatable, and leave out the basic ones of an offering.Shape.
	Resources corev1.ResourceList `json:"resources,omitempty"`
	Features  []string            `json:"features,omitempty"`
	// Daemons holds what the pod of each DaemonSet really requests, by namespace/name. Static is the sum for static pods.
	Daemons map[string]corev1.ResourceList `json:"daemons,omitempty"`
	Static  corev1.ResourceList            `json:"static,omitempty"`
}

// Known is false for the zero value, which changes no template.
func (p Profile) Known() bool {
	return p.Template != ""
}

// Equal reports whether two profiles say the same.
func (p Profile) Equal(other Profile) bool {
	return equality.Semantic.DeepEqual(p, other)
}

// WithoutNodes returns the profile of a place that has no node now.
func (p Profile) WithoutNodes(now time.Time) Profile {
	switch {
	case p.Vacant.IsZero():
		p.Vacant = metav1.NewTime(now)
	case now.Sub(p.Vacant.Time) > blockersLast:
		p.Taints = nil
		p.Daemons = nil
		p.Static = nil
		p.Built = false
	}
	return p
}

// AfterEdit guesses that nodes from a pool's new settings offer what its old ones do, wherever the spec is silent.
// Without that, a pod that needs such a label or device could never buy the node that would show it. What kept pods off is dropped.
// New software outdates it all, but for a cloud-config pool, which has no way to declare labels and devices.
func (p Profile) AfterEdit(spec *pool.Pool, template, software string) Profile {
	if !p.Known() || (software != p.Software && spec.Object != nil) {
		return Profile{}
	}
	guess := Profile{
		Template: template, Software: software, Guess: true, Labels: maps.Clone(p.Labels), Resources: maps.Clone(p.Resources), Features: p.Features,
	}
	for key := range spec.Labels {
		delete(guess.Labels, key)
	}
	for name := range spec.DeclaredResources() {
		delete(guess.Resources, name)
	}
	return guess
}

// Set holds a pool's profiles by Place.
type Set map[string]Profile

// Place names a plan in a region. The market makes no difference to a node.
func Place(key offering.Key) string {
	return key.Plan + "/" + key.Region
}

// hardwareDomains are those of labels that agents set by the hardware that they find.
var hardwareDomains = []string{"feature.node.kubernetes.io", "nvidia.com", "amd.com", "intel.com"}

// For returns the profile of an offering. One that has had no node borrows what holds anywhere from another.
func (s Set) For(key offering.Key) Profile {
	if own, known := s[Place(key)]; known || len(s) == 0 {
		return own
	}
	places := slices.Sorted(maps.Keys(s))
	i := slices.IndexFunc(places, func(place string) bool { return strings.HasPrefix(place, key.Plan+"/") })
	samePlan := i >= 0
	place := places[max(i, 0)]
	sameRegion := strings.HasSuffix(place, "/"+key.Region)

	borrowed := s[place]
	borrowed.Labels = maps.Clone(borrowed.Labels)
	maps.DeleteFunc(borrowed.Labels, func(label, _ string) bool {
		if nodestate.IsPlaceLabel(label) {
			return !sameRegion
		}
		return !samePlan && isHardwareLabel(label)
	})
	if !samePlan {
		borrowed.Resources = nil
	}
	return borrowed
}

func isHardwareLabel(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return nodestate.IsPlaceLabel(key) || nodestate.IsSharedLabel(key) ||
		slices.ContainsFunc(hardwareDomains, func(known string) bool { return strings.HasSuffix(domain, known) })
}
