package bootstrap

import (
	"context"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

// nodeSample is how many nodes are asked. It keeps the reply small in a cluster of thousands.
const nodeSample = 100

// clusterNodeIP returns the kind of address that most of the cluster's nodes use, or the public one if none has more.
// Nodes that the autoscaler bought count only if there are no others, so that one pool's choice does not spread to the rest.
func (j Joiner) clusterNodeIP(ctx context.Context) (v1alpha1.NodeIP, error) {
	for _, selector := range []string{"!" + pool.MarketLabel, pool.MarketLabel} {
		nodes, err := j.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: nodeSample})
		if err != nil {
			return "", fmt.Errorf("see which addresses the cluster's nodes use: %w", err)
		}
		count := map[v1alpha1.NodeIP]int{}
		for i := range nodes.Items {
			count[addressKind(&nodes.Items[i])]++
		}
		if count[v1alpha1.PrivateIP] > count[v1alpha1.PublicIP] {
			return v1alpha1.PrivateIP, nil
		}
		if count[v1alpha1.PublicIP] > 0 {
			break
		}
	}
	return v1alpha1.PublicIP, nil
}

// addressKind judges a node's first internal IPv4 address. It is empty for a node with none.
func addressKind(node *corev1.Node) v1alpha1.NodeIP {
	for _, address := range node.Status.Addresses {
		ip, err := netip.ParseAddr(address.Address)
		if err != nil || !ip.Is4() || address.Type != corev1.NodeInternalIP {
			continue
		}
		if ip.IsPrivate() {
			return v1alpha1.PrivateIP
		}
		return v1alpha1.PublicIP
	}
	return ""
}
