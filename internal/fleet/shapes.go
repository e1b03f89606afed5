package fleet

import (
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/offering"
)

// learn keeps a node's real size. CPUs and memory hold for the plan in any pool, the rest for this pool's settings.
func (m *Manager) learn(s *server, p *poolState, config string) {
	seen := offering.ShapeOf(s.node)
	cpu, hasCPU := seen.Capacity[corev1.ResourceCPU]
	memory, hasMemory := seen.Capacity[corev1.ResourceMemory]
	if !hasCPU || !hasMemory {
		return
	}
	m.rec.Shapes[s.Plan] = shape{Shape: offering.Shape{Capacity: corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory}}}
	if key := p.Name + "/" + s.Plan; config == p.shape || m.rec.Shapes[key].Config != p.shape {
		m.rec.Shapes[key] = shape{seen, config}
	}
	m.recorded()
}

func (m *Manager) learned(p *poolState, plan string) offering.Shape {
	if own := m.rec.Shapes[p.Name+"/"+plan]; own.Config == p.shape {
		return own.Shape
	}
	return m.rec.Shapes[plan].Shape
}
