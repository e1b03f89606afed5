package app

import (
	"errors"
	"maps"
	"sync"
	"time"

	storagelisters "k8s.io/client-go/listers/storage/v1"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"cherry-autoscaler/cloudprovider/cherryservers"
	"cherry-autoscaler/internal/nodestate"
)

const (
	podsByNode = "cherry-autoscaler/node"
	// vanishedFor is how long a vanished pod is remembered. The fleet looks at a deleted Node within seconds.
	vanishedFor = 5 * time.Minute
)

// informerCache implements fleet.Cache on the informers that the core uses too. They read memory, and cannot fail.
type informerCache struct {
	core               coreinformers.Interface
	csiNodes           storagelisters.CSINodeLister
	expendablePriority int
	// drainRules is set once the core has been built, before the fleet starts.
	drainRules *cherryservers.DrainRules

	mu sync.Mutex
	// vanished holds, by node name, when a running pod last left with no sign that it had been stopped.
	vanished map[string]time.Time
	prunedAt time.Time
}

func newInformerCache(factory informers.SharedInformerFactory, expendablePriority int) *informerCache {
	return &informerCache{
		core: factory.Core().V1(), csiNodes: factory.Storage().V1().CSINodes().Lister(),
		expendablePriority: expendablePriority, vanished: map[string]time.Time{},
	}
}

// watch must run before the informers start. It calls changed when the fleet has something new to look at.
func (c *informerCache) watch(changed func()) error {
	pods := c.core.Pods().TypedInformer()
	indexErr := pods.AddTypedIndexers(cache.TypedIndexers[*corev1.Pod]{
		podsByNode: func(pod *corev1.Pod) ([]string, error) { return []string{pod.Spec.NodeName}, nil },
	})
	_, podsErr := pods.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[*corev1.Pod]{DeleteFunc: c.notePodDeleted})
	_, nodesErr := c.core.Nodes().TypedInformer().AddTypedEventHandler(onChange(changed, nodestate.Differs))
	_, volumesErr := c.core.PersistentVolumes().TypedInformer().AddTypedEventHandler(onChange(changed, volumeDiffers))
	return errors.Join(indexErr, podsErr, nodesErr, volumesErr)
}

func onChange[T cache.Object](changed func(), differs func(old, current T) bool) cache.TypedResourceEventHandlerFuncs[T] {
	return cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc:    func(T) { changed() },
		DeleteFunc: func(cache.DeletedObject[T]) { changed() },
		UpdateFunc: func(old, current T) {
			if differs(old, current) {
				changed()
			}
		},
	}
}

func volumeDiffers(old, volume *corev1.PersistentVolume) bool {
	return old.Status.Phase != volume.Status.Phase || !equality.Semantic.DeepEqual(old.Spec, volume.Spec)
}

// notePodDeleted looks out for pods that go in one step, as in a restore of etcd. A pod that is stopped is first marked as deleted.
func (c *informerCache) notePodDeleted(deleted cache.DeletedObject[*corev1.Pod]) {
	pod := deleted.OptionalObj
	if pod == nil || pod.DeletionTimestamp != nil || !nodestate.IsWorkload(pod, c.expendablePriority) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.vanished[pod.Spec.NodeName] = now
	if now.Sub(c.prunedAt) > vanishedFor {
		maps.DeleteFunc(c.vanished, func(_ string, at time.Time) bool { return now.Sub(at) > vanishedFor })
		c.prunedAt = now
	}
}

func (c *informerCache) PodVanishedAt(node string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.vanished[node]
}

func (c *informerCache) Nodes() []*corev1.Node {
	nodes, _ := c.core.Nodes().Lister().List(labels.Everything())
	return nodes
}

func (c *informerCache) PodsOn(node string) []*corev1.Pod {
	pods, _ := c.core.Pods().TypedInformer().GetTypedIndexer().ByTypedIndex(podsByNode, node)
	return pods
}

func (c *informerCache) Volumes() []*corev1.PersistentVolume {
	volumes, _ := c.core.PersistentVolumes().Lister().List(labels.Everything())
	return volumes
}

func (c *informerCache) TopologyKeys(node string) (keys []string) {
	if csiNode, err := c.csiNodes.Get(node); err == nil {
		for _, driver := range csiNode.Spec.Drivers {
			keys = append(keys, driver.TopologyKeys...)
		}
	}
	return keys
}

func (c *informerCache) DrainBlocker(node *corev1.Node, pods []*corev1.Pod) string {
	return c.drainRules.Blocker(node, pods)
}
