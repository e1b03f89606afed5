package sandbox

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// reportBack does what a kubelet does when it is in touch again. The node controller has marked its node and pods as not ready.
func (s *Sandbox) reportBack(ctx context.Context, inTouch map[string]bool) error {
	var errs []error
	for name, reachable := range inTouch {
		node, err := s.nodes.Get(name)
		if !reachable || err != nil {
			continue
		}
		if i, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); ready != nil && ready.Status == corev1.ConditionUnknown {
			node = node.DeepCopy()
			node.Status.Conditions[i] = corev1.NodeCondition{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(), LastHeartbeatTime: metav1.Now(),
			}
			_, err = s.Kube.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
			errs = append(errs, err)
		}
	}
	for _, pod := range s.Pods() {
		if inTouch[pod.Spec.NodeName] && pod.Status.Phase == corev1.PodRunning && !podutil.IsPodReady(pod) {
			pod = pod.DeepCopy()
			podutil.UpdatePodCondition(&pod.Status, &corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
			_, err := s.Kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
