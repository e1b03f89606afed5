package nodestate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/nodestate"
)

func TestWhichPodsADrainMustMove(t *testing.T) {
	const cutoff = -10
	ownedBy := func(kind string) corev1.Pod {
		return corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}}}
	}
	annotated := func(key string) corev1.Pod {
		return corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{key: "true"}}}
	}
	for name, c := range map[string]struct {
		pod  corev1.Pod
		want bool
	}{
		"a bare pod":                {corev1.Pod{}, true},
		"a replica":                 {ownedBy("ReplicaSet"), true},
		"one that is being deleted": {corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Unix(1, 0))}}, true},
		"one at the cutoff":         {corev1.Pod{Spec: corev1.PodSpec{Priority: new(int32(cutoff))}}, true},
		"one below the cutoff":      {corev1.Pod{Spec: corev1.PodSpec{Priority: new(int32(cutoff - 1))}}, false},
		"a DaemonSet's":             {ownedBy("DaemonSet"), false},
		"one that asks to be such":  {annotated("cluster-autoscaler.kubernetes.io/daemonset-pod"), false},
		"a static pod":              {annotated(corev1.MirrorPodAnnotationKey), false},
		"one that has succeeded":    {corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}, false},
		"one that has failed":       {corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}}, false},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, nodestate.IsWorkload(&c.pod, cutoff)) })
	}
}
