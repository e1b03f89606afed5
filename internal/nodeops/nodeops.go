// Package nodeops makes the fleet's calls on Nodes and pods: it labels, taints, cordons, evicts and deletes.
package nodeops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// listTimeout allows for a list of thousands of nodes.
const listTimeout = time.Minute

// Client makes the calls. One on an object that is gone succeeds.
type Client struct {
	Kube kubernetes.Interface
	// DryRun makes every write succeed without being sent.
	DryRun bool
}

// Edit applies a change to a node. It sends nothing if the cached copy needs none.
func (c Client) Edit(ctx context.Context, cached *corev1.Node, edit Edit) error {
	if c.DryRun || !edit.Changes(cached) {
		return nil
	}
	nodes := c.Kube.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, cached.Name, metav1.GetOptions{})
		if err != nil || node.UID != cached.UID || !edit.Changes(node) {
			return err
		}
		edit(node)
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("update node %s: %w", cached.Name, err)
	}
	return nil
}

// Drain cordons a node and asks each pod to leave. A disruption budget may refuse, which is an error.
func (c Client) Drain(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	errs := []error{c.Edit(ctx, node, Cordon)}
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && !c.DryRun {
			errs = append(errs, c.evict(ctx, pod))
		}
	}
	return errors.Join(errs...)
}

func (c Client) evict(ctx context.Context, pod *corev1.Pod) error {
	err := c.Kube.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet makes its pod again under the same name, perhaps on another node.
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("evict pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// Delete removes a Node object, unless another one has taken its name.
func (c Client) Delete(ctx context.Context, node *corev1.Node) error {
	if c.DryRun {
		return nil
	}
	err := c.Kube.CoreV1().Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete node %s: %w", node.Name, err)
	}
	return nil
}

// Nodes lists the nodes from the API server, past any cache.
func (c Client) Nodes(ctx context.Context) ([]*corev1.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := c.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	nodes := make([]*corev1.Node, len(list.Items))
	for i := range list.Items {
		nodes[i] = &list.Items[i]
	}
	return nodes, nil
}

// PodsOn lists the pods of some nodes from the API server, past any cache, by node name.
func (c Client) PodsOn(ctx context.Context, nodes []string) (map[string][]*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	pods := map[string][]*corev1.Pod{}
	for _, node := range nodes {
		onNode := fields.OneTermEqualSelector("spec.nodeName", node).String()
		list, err := c.Kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: onNode})
		if err != nil {
			return nil, fmt.Errorf("list the pods of node %s: %w", node, err)
		}
		for i := range list.Items {
			if list.Items[i].Spec.NodeName == node {
				pods[node] = append(pods[node], &list.Items[i])
			}
		}
	}
	return pods, nil
}
