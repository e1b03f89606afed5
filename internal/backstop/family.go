package backstop

import (
	"encoding/json"
	"hash/fnv"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Family names a pod together with its siblings: the pods of one Parent that ask the same of a node.
// A pod that is changed, or made again with other wishes, is of a new family.
type Family string

// FamilyOf returns a pod's family.
func FamilyOf(pod *corev1.Pod) Family {
	spec := &pod.Spec
	wishes := corev1.PodSpec{
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
		TopologySpreadConstraints: spec.TopologySpreadConstraints, SchedulerName: spec.SchedulerName,
		Overhead: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}),
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(Parent(pod))) // Neither a hash nor plain data can fail.
	_ = json.NewEncoder(hash).Encode(&wishes)
	return Family(strconv.FormatUint(hash.Sum64(), 36))
}

// Parent is the same for all pods of one workload. Bare pods, Jobs and CI runners get a new owner or none for each run,
// so they go by their namespace, their app label, their images and their claims.
func Parent(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && (owner.Kind == "ReplicaSet" || owner.Kind == "StatefulSet") {
		return string(owner.UID)
	}
	parts := []string{pod.Namespace, pod.Labels["app"], pod.Labels["app.kubernetes.io/name"]}
	for _, container := range pod.Spec.Containers {
		parts = append(parts, container.Image)
	}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			parts = append(parts, claim.ClaimName)
		}
	}
	return strings.Join(parts, " ")
}
