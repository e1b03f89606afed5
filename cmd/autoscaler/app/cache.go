package app

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

const podsByNode = "cherry-autoscaler/node"

// informerCache implements fleet.Cache on the informers that the core uses too. They read memory, and cannot fail.
type informerCache struct {
	nodes corelisters.NodeLister
	pods  cache.TypedIndexer[*corev1.Pod]
}

func newInformerCache(factory informers.SharedInformerFactory) informerCache {
	core := factory.Core().V1()
	return informerCache{nodes: core.Nodes().Lister(), pods: core.Pods().TypedInformer().GetTypedIndexer()}
}

// indexPodsByNode must run before the informers start.
func indexPodsByNode(factory informers.SharedInformerFactory) error {
	return factory.Core().V1().Pods().TypedInformer().AddTypedIndexers(cache.TypedIndexers[*corev1.Pod]{
		podsByNode: func(pod *corev1.Pod) ([]string, error) { return []string{pod.Spec.NodeName}, nil },
	})
}

func (c informerCache) Nodes() []*corev1.Node {
	nodes, _ := c.nodes.List(labels.Everything())
	return nodes
}

func (c informerCache) PodsOn(node string) []*corev1.Pod {
	pods, _ := c.pods.ByTypedIndex(podsByNode, node)
	return pods
}
