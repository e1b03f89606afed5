package cherryservers

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"cherry-autoscaler/internal/nodeops"
	"cherry-autoscaler/internal/nodestate"
)

// drainClient is the core's client, with two of a drain's calls corrected. Left to itself, the core lifts a person's cordon
// when a drain fails, and evicts by name, which hits a pod that has been made again elsewhere.
type drainClient struct {
	kubernetes.Interface
	nodes corelisters.NodeLister
	pods  corelisters.PodLister
	// cordon is the core's flag. The core itself is told not to cordon.
	cordon bool

	mu sync.Mutex
	// draining holds the nodes that the core has tainted, which the cache may not show yet.
	draining sets.Set[string]
}

func (c *drainClient) CoreV1() typedcorev1.CoreV1Interface {
	return drainCore{c.Interface.CoreV1(), c}
}

func (c *drainClient) noteWritten(node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.draining {
		if _, err := c.nodes.Get(name); err != nil {
			c.draining.Delete(name)
		}
	}
	c.draining.Delete(node.Name)
	if nodestate.IsDraining(node) {
		c.draining.Insert(node.Name)
	}
}

func (c *drainClient) isDraining(node string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.draining.Has(node)
}

type drainCore struct {
	typedcorev1.CoreV1Interface
	client *drainClient
}

func (c drainCore) Nodes() typedcorev1.NodeInterface {
	return drainNodes{c.CoreV1Interface.Nodes(), c.client}
}

func (c drainCore) Pods(namespace string) typedcorev1.PodInterface {
	return drainPods{c.CoreV1Interface.Pods(namespace), c.client}
}

type drainNodes struct {
	typedcorev1.NodeInterface
	client *drainClient
}

// Update cordons with the core's taint, and lifts the cordon with it only if that is ours.
func (n drainNodes) Update(ctx context.Context, node *corev1.Node, opts metav1.UpdateOptions) (*corev1.Node, error) {
	node = node.DeepCopy()
	cached, err := n.client.nodes.Get(node.Name)
	// The cache may not show the taint yet. The annotation tells that from a drain which the fleet has called off.
	justTainted := n.client.isDraining(node.Name) && metav1.HasAnnotation(node.ObjectMeta, nodestate.CordonAnnotation)
	wasDraining := justTainted || (err == nil && nodestate.IsDraining(cached))
	nodeops.FollowDrainTaint(node, wasDraining, n.client.cordon)
	written, err := n.NodeInterface.Update(ctx, node, opts)
	if err == nil {
		n.client.noteWritten(node)
	}
	return written, err
}

type drainPods struct {
	typedcorev1.PodInterface
	client *drainClient
}

// Evict evicts only the pod that is on the node being drained. The core takes "not found" for success.
func (p drainPods) Evict(ctx context.Context, eviction *policyv1beta1.Eviction) error {
	gone := apierrors.NewNotFound(corev1.Resource("pods"), eviction.Name)
	pod, err := p.client.pods.Pods(eviction.Namespace).Get(eviction.Name)
	if err != nil || !p.client.isDraining(pod.Spec.NodeName) {
		return gone
	}
	eviction = eviction.DeepCopy()
	if eviction.DeleteOptions == nil {
		eviction.DeleteOptions = &metav1.DeleteOptions{}
	}
	eviction.DeleteOptions.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	return p.PodInterface.Evict(ctx, eviction)
}
