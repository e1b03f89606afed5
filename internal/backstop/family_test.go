package backstop_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/backstop"
)

func TestSiblingsShareAControllerAndAskTheSameOfANode(t *testing.T) {
	first := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "a", OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "web", Controller: new(true)}}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Image: "web:1"}}},
	}
	cpu := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	for name, c := range map[string]struct {
		edit    func(*corev1.Pod)
		sibling bool
	}{
		"another image":      {func(p *corev1.Pod) { p.Spec.Containers[0].Image = "web:2" }, true},
		"another controller": {func(p *corev1.Pod) { p.OwnerReferences[0].UID = "db" }, false},
		"no controller":      {func(p *corev1.Pod) { p.OwnerReferences = nil }, false},
		"other requests":     {func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = cpu }, false},
		"a node selector":    {func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"tier": "web"} }, false},
		"a toleration":       {func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated"}} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			second := first.DeepCopy()
			second.Name = "b"
			second.UID = "b"
			c.edit(second)
			assert.Equal(t, c.sibling, backstop.FamilyOf(first) == backstop.FamilyOf(second))
		})
	}
}

func TestRunsOfOneJobAreSiblings(t *testing.T) {
	first := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ci", OwnerReferences: []metav1.OwnerReference{{Kind: "Job", UID: "run-1", Controller: new(true)}}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Image: "build:1"}}},
	}
	claim := corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "cache"}}}
	for name, c := range map[string]struct {
		edit    func(*corev1.Pod)
		sibling bool
	}{
		"the next run":      {func(p *corev1.Pod) { p.OwnerReferences[0].UID = "run-2" }, true},
		"a bare pod":        {func(p *corev1.Pod) { p.OwnerReferences = nil }, true},
		"another namespace": {func(p *corev1.Pod) { p.Namespace = "shop" }, false},
		"another app":       {func(p *corev1.Pod) { p.Labels = map[string]string{"app": "lint"} }, false},
		"another image":     {func(p *corev1.Pod) { p.Spec.Containers[0].Image = "build:2" }, false},
		"a claim":           {func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{claim} }, false},
	} {
		t.Run(name, func(t *testing.T) {
			second := first.DeepCopy()
			c.edit(second)
			assert.Equal(t, c.sibling, backstop.FamilyOf(first) == backstop.FamilyOf(second))
		})
	}
}
