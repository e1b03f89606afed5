package scenario

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apimachinery/pkg/watch"
	discoveryfake "k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	kubetesting "k8s.io/client-go/testing"
)

var (
	podsResource    = corev1.SchemeGroupVersion.WithResource("pods")
	secretsResource = corev1.SchemeGroupVersion.WithResource("secrets")
)

// apiServer adds to client-go's fake what the product relies on: resource versions, UIDs, creation times and evictions.
type apiServer struct {
	tracker kubetesting.ObjectTracker
	// changed is signalled by each write to a node or a pod.
	changed chan struct{}

	mu      sync.Mutex
	version int
	nodes   map[string]*corev1.Node
	pods    map[string]*corev1.Pod
	events  []*corev1.Event
	evicted []string
}

func newAPIServer() *apiServer {
	return &apiServer{
		tracker: kubetesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()), changed: make(chan struct{}, 1),
		nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{},
	}
}

// client returns a connection. Its gate, if any, is asked before and after each call, and fails the call by failing.
func (a *apiServer) client(gate func(action kubetesting.Action, done bool) error) *fake.Clientset {
	c := fake.NewSimpleClientset()
	c.Discovery().(*discoveryfake.FakeDiscovery).FakedServerVersion = &version.Info{GitVersion: "v1.37.2+k3s1"}
	c.ReactionChain, c.WatchReactionChain = nil, nil
	c.AddReactor("*", "*", func(action kubetesting.Action) (bool, runtime.Object, error) {
		if action.GetResource().Resource == "version" {
			return true, nil, nil
		}
		if gate == nil {
			obj, err := a.serve(action)
			return true, obj, err
		}
		if err := gate(action, false); err != nil {
			return true, nil, err
		}
		obj, err := a.serve(action)
		if lost := gate(action, true); lost != nil {
			return true, nil, lost
		}
		return true, obj, err
	})
	c.AddWatchReactor("*", func(action kubetesting.Action) (bool, watch.Interface, error) {
		w, err := a.tracker.Watch(action.GetResource(), action.GetNamespace(), action.(kubetesting.WatchActionImpl).ListOptions)
		return true, w, err
	})
	return c
}

func (a *apiServer) serve(action kubetesting.Action) (runtime.Object, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if write, ok := action.(kubetesting.CreateAction); ok { // An update has the same methods.
		obj := write.GetObject().(metav1.Object)
		if event, ok := obj.(*corev1.Event); ok {
			a.events = append(a.events, event)
			return event, nil
		}
		if action.GetSubresource() == "eviction" {
			a.evicted = append(a.evicted, obj.GetName())
			action = kubetesting.NewDeleteAction(podsResource, action.GetNamespace(), obj.GetName())
		} else if err := a.stamp(action, obj); err != nil {
			return nil, err
		}
	}
	_, obj, err := kubetesting.ObjectReaction(a.tracker)(action)
	if err == nil && action.GetVerb() != "get" && action.GetVerb() != "list" {
		a.index(action, obj)
	}
	return obj, err
}

func (a *apiServer) stamp(action kubetesting.Action, obj metav1.Object) error {
	a.version++
	if action.GetVerb() == "create" {
		obj.SetUID(types.UID("uid-" + strconv.Itoa(a.version)))
		if created := obj.GetCreationTimestamp(); created.IsZero() {
			obj.SetCreationTimestamp(metav1.Now())
		}
	} else if old, err := a.tracker.Get(action.GetResource(), action.GetNamespace(), obj.GetName()); err == nil {
		if seen := obj.GetResourceVersion(); seen != "" && seen != old.(metav1.Object).GetResourceVersion() {
			return apierrors.NewConflict(action.GetResource().GroupResource(), obj.GetName(), errors.New("the object has been modified"))
		}
	}
	obj.SetResourceVersion(strconv.Itoa(a.version))
	return nil
}

// index keeps nodes and pods at hand, so that the scheduler never works from a stale cache.
func (a *apiServer) index(action kubetesting.Action, obj runtime.Object) {
	resource := action.GetResource().Resource
	if resource != "nodes" && resource != "pods" {
		return
	}
	switch obj := obj.(type) {
	case *corev1.Node:
		a.nodes[obj.Name] = obj.DeepCopy()
	case *corev1.Pod:
		a.pods[obj.Name] = obj.DeepCopy()
	default:
		if name := action.(kubetesting.DeleteAction).GetName(); resource == "nodes" {
			delete(a.nodes, name)
		} else {
			delete(a.pods, name)
		}
	}
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// Nodes returns the nodes by name. They must not be changed.
func (a *apiServer) Nodes() []*corev1.Node {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.SortedFunc(maps.Values(a.nodes), func(x, y *corev1.Node) int { return strings.Compare(x.Name, y.Name) })
}

func (a *apiServer) Node(name string) *corev1.Node {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.nodes[name]
}

// Pods returns the pods, oldest first. They must not be changed.
func (a *apiServer) Pods() []*corev1.Pod {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.SortedFunc(maps.Values(a.pods), func(x, y *corev1.Pod) int {
		if order := x.CreationTimestamp.Compare(y.CreationTimestamp.Time); order != 0 {
			return order
		}
		return strings.Compare(x.Name, y.Name)
	})
}

// Events returns the messages of the events with a reason.
func (a *apiServer) Events(reason string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	var messages []string
	for _, event := range a.events {
		if event.Reason == reason {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

func (a *apiServer) Evicted() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.evicted)
}
