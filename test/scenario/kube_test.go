package scenario

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// apiServer adds to client-go's fake what the product relies on: resource versions, UIDs, creation times,
// graceful deletion and evictions.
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
	// refusesEviction is by the label app.
	refusesEviction map[string]bool
	gitVersion      string
}

func newAPIServer() *apiServer {
	return &apiServer{
		tracker: kubetesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()), changed: make(chan struct{}, 1),
		nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}, refusesEviction: map[string]bool{}, gitVersion: "v1.37.2+k3s1",
	}
}

// client returns a connection. Its gate, if any, is asked before and after each call, and fails the call by failing.
func (a *apiServer) client(gate func(action kubetesting.Action, done bool) error) *fake.Clientset {
	c := fake.NewSimpleClientset()
	c.ReactionChain = nil
	c.WatchReactionChain = nil
	c.AddReactor("*", "*", func(action kubetesting.Action) (bool, runtime.Object, error) {
		if action.GetResource().Resource == "version" {
			a.showVersion(c.Discovery().(*discoveryfake.FakeDiscovery))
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

// SetVersion upgrades the control plane.
func (a *apiServer) SetVersion(gitVersion string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.gitVersion = gitVersion
}

// showVersion runs just before the fake reads the version that it gives.
func (a *apiServer) showVersion(to *discoveryfake.FakeDiscovery) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if to.FakedServerVersion == nil || to.FakedServerVersion.GitVersion != a.gitVersion {
		to.FakedServerVersion = &version.Info{GitVersion: a.gitVersion}
	}
}

func (a *apiServer) serve(action kubetesting.Action) (runtime.Object, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch action := action.(type) {
	case kubetesting.DeleteActionImpl:
		if action.Resource == podsResource {
			return nil, a.deletePod(action.Namespace, action.Name, action.DeleteOptions)
		}
	case kubetesting.CreateAction: // An update has the same methods.
		switch obj := action.GetObject().(type) {
		case *corev1.Event:
			a.events = append(a.events, obj)
			return obj, nil
		case *policyv1.Eviction:
			return nil, a.evict(obj.Namespace, obj.Name, obj.DeleteOptions)
		case *policyv1beta1.Eviction:
			return nil, a.evict(obj.Namespace, obj.Name, obj.DeleteOptions)
		case metav1.Object:
			if err := a.stamp(action, obj); err != nil {
				return nil, err
			}
		}
	}
	return a.apply(action)
}

func (a *apiServer) apply(action kubetesting.Action) (runtime.Object, error) {
	_, obj, err := kubetesting.ObjectReaction(a.tracker)(action)
	if err == nil && action.GetVerb() != "get" && action.GetVerb() != "list" {
		a.index(action, obj)
	}
	return obj, err
}

func (a *apiServer) evict(namespace, name string, options *metav1.DeleteOptions) error {
	if pod := a.pods[name]; pod != nil && a.refusesEviction[pod.Labels["app"]] {
		return apierrors.NewTooManyRequests("the eviction would violate the pod's disruption budget", 0)
	}
	err := a.deletePod(namespace, name, *cmp.Or(options, &metav1.DeleteOptions{}))
	if err == nil {
		a.evicted = append(a.evicted, name)
	}
	return err
}

// deletePod only marks a pod that is on a node. Its kubelet removes it once it has stopped.
func (a *apiServer) deletePod(namespace, name string, options metav1.DeleteOptions) error {
	pod := a.pods[name]
	switch {
	case pod == nil:
		return apierrors.NewNotFound(podsResource.GroupResource(), name)
	case options.Preconditions != nil && options.Preconditions.UID != nil && *options.Preconditions.UID != pod.UID:
		return apierrors.NewConflict(podsResource.GroupResource(), name, errors.New("the UID in the precondition does not match"))
	}
	grace := *cmp.Or(options.GracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	if grace == 0 || pod.Spec.NodeName == "" {
		_, err := a.apply(kubetesting.NewDeleteAction(podsResource, namespace, name))
		return err
	}
	if pod.DeletionTimestamp != nil {
		return nil
	}
	pod = pod.DeepCopy()
	pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(time.Duration(grace) * time.Second)))
	pod.DeletionGracePeriodSeconds = &grace
	return a.put(podsResource, pod)
}

// put writes an object whatever its version.
func (a *apiServer) put(resource schema.GroupVersionResource, obj client.Object) error {
	a.version++
	obj.SetResourceVersion(strconv.Itoa(a.version))
	_, err := a.apply(kubetesting.NewUpdateAction(resource, obj.GetNamespace(), obj))
	if apierrors.IsNotFound(err) {
		_, err = a.apply(kubetesting.NewCreateAction(resource, obj.GetNamespace(), obj))
	}
	return err
}

// RefuseEviction makes a workload's disruption budget refuse, at a moment when its status still allowed it.
func (a *apiServer) RefuseEviction(app string, refuse bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refusesEviction[app] = refuse
}

// Backup takes a snapshot of etcd, and returns what restores it.
func (a *apiServer) Backup() (restore func()) {
	saved := a.objects()
	return func() {
		for resource, objects := range a.objects() {
			a.mu.Lock()
			for key, obj := range objects {
				if saved[resource][key] == nil {
					_, _ = a.apply(kubetesting.NewDeleteAction(resource, obj.GetNamespace(), obj.GetName()))
				}
			}
			for _, obj := range saved[resource] {
				_ = a.put(resource, obj.DeepCopyObject().(client.Object))
			}
			a.mu.Unlock()
		}
	}
}

func (a *apiServer) objects() map[schema.GroupVersionResource]map[client.ObjectKey]client.Object {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := map[schema.GroupVersionResource]map[client.ObjectKey]client.Object{}
	for _, kind := range []string{"Node", "Pod", "ConfigMap", "Secret"} {
		resource := corev1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")
		all[resource] = map[client.ObjectKey]client.Object{}
		list, _ := a.tracker.List(resource, corev1.SchemeGroupVersion.WithKind(kind), metav1.NamespaceAll)
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			all[resource][client.ObjectKeyFromObject(item.(client.Object))] = item.(client.Object)
			return nil
		})
	}
	return all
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
		// An event about a server is on its pool, and again on its own object.
		if event.Reason == reason && event.InvolvedObject.Kind != "CherryServer" {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

// EventsOn returns the reasons of the events on the object with a UID.
func (a *apiServer) EventsOn(uid string) (reasons []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, event := range a.events {
		if string(event.InvolvedObject.UID) == uid {
			reasons = append(reasons, event.Reason)
		}
	}
	return reasons
}

func (a *apiServer) Evicted() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.evicted)
}
