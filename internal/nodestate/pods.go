package nodestate

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// IsWorkload reports a pod that a drain would have to move. Pods below the expendable priority are not drained.
func IsWorkload(pod *corev1.Pod, expendablePriority int) bool {
	expendable := pod.Spec.Priority != nil && int(*pod.Spec.Priority) < expendablePriority
	return !IsStatic(pod) && !IsDaemon(pod) && !podutil.IsPodTerminal(pod) && !expendable
}

// IsStatic reports a pod that the kubelet runs from a file.
func IsStatic(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

// IsDaemon reports a pod of a DaemonSet, or one that asks to be treated as such.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return (owner != nil && owner.Kind == "DaemonSet") || pod.Annotations["cluster-autoscaler.kubernetes.io/daemonset-pod"] == "true"
}

// GraceEnded reports a deleted pod whose grace period is over. Until then it may still be saving its work.
func GraceEnded(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.After(pod.DeletionTimestamp.Time)
}

// PodName gives a pod's namespace and name.
func PodName(pod *corev1.Pod) string {
	return pod.Namespace + "/" + pod.Name
}

// ComparePods sorts pods by namespace and name.
func ComparePods(a, b *corev1.Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
