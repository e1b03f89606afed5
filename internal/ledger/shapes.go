package ledger

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/profile"
)

// Shape is the size that a real node had.
type Shape struct {
	offering.Shape
	// Config is the shape fingerprint under which a pool's node was ordered.
	Config string `json:"config,omitempty"`
}

// LearnShape keeps a node's real size for its pool's settings. A node from older settings does not replace
// what a node from the current ones has shown.
//
// Its CPUs and memory also hold for the plan in other pools. A pool may turn CPUs off, so the others are told
// of no fewer than the catalogue lists or than any node has had.
func (r *Record) LearnShape(pool, plan string, seen Shape, currentConfig string, listedCPUs int64) {
	cpu, hasCPU := seen.Capacity[corev1.ResourceCPU]
	memory, hasMemory := seen.Capacity[corev1.ResourceMemory]
	if !hasCPU || !hasMemory {
		return
	}
	earlier := r.Shapes[plan].Capacity[corev1.ResourceCPU]
	cpu = *resource.NewQuantity(max(cpu.Value(), earlier.Value(), listedCPUs), resource.DecimalSI)
	r.Shapes[plan] = Shape{Shape: offering.Shape{Capacity: corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory}}}
	key := pool + "/" + plan
	if seen.Config == currentConfig || r.Shapes[key].Config != currentConfig {
		r.Shapes[key] = seen
	}
	r.Touch()
}

// KnowsShape reports whether a node of this pool and plan has been seen.
func (r *Record) KnowsShape(pool, plan string) bool {
	_, known := r.Shapes[pool+"/"+plan]
	return known
}

// ShapeOf returns what is known of a plan's nodes in a pool with these settings.
func (r *Record) ShapeOf(pool, plan, config string) offering.Shape {
	if own := r.Shapes[pool+"/"+plan]; own.Config == config {
		return own.Shape
	}
	return r.Shapes[plan].Shape
}

// ProfileOf returns what is known of an offering's nodes in a pool, if they were built from this template.
func (r *Record) ProfileOf(pool string, key offering.Key, template string) profile.Profile {
	if known := r.Profiles[pool].For(key); known.Template == template {
		return known
	}
	return profile.Profile{}
}

// NoteTemplate keeps the first template hash that a pool is seen with. One of another version cannot be compared, and gives way.
func (r *Record) NoteTemplate(name, template string) {
	if !pool.IsTemplateHash(r.FirstTemplates[name]) {
		r.FirstTemplates[name] = template
		r.Touch()
	}
}
