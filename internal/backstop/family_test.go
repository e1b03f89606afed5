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
		ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "a", OwnerReferences: []metav1.OwnerReference{{UID: "web", Controller: new(true)}}},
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
