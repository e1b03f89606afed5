package controller

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
)

const (
	// askedIndex holds the objects that have the replace annotation.
	askedIndex = "asked"
)

// Mirror shows each server and open order as a CherryServer. It has a client of its own.
// All that it tells the fleet is which servers a person has asked to replace.
type Mirror struct {
	Client  client.WithWatch
	Fleet   *fleet.Manager
	Cluster string
	Events  *ServerEvents
	// DryRun only reads the objects, which are then a live autoscaler's.
	DryRun bool
}

// Run keeps the objects current until ctx ends.
func (m Mirror) Run(ctx context.Context) error {
	informer, err := startInformer(ctx, m.Client, &v1alpha1.CherryServer{}, func() client.ObjectList { return &v1alpha1.CherryServerList{} })
	if err != nil {
		return err
	}
	err = informer.AddIndexers(cache.Indexers{askedIndex: cache.TypedIndexerFuncToIndexerFunc(indexAsked)})
	if err != nil {
		return err
	}
	return run(ctx, "cherryserver", informer, &mirrorReconciler{Mirror: m, informer: informer})
}

func indexAsked(obj *v1alpha1.CherryServer) ([]string, error) {
	if obj.Annotations[v1alpha1.ReplaceAnnotation] == "" {
		return nil, nil
	}
	return []string{askedIndex}, nil
}

type mirrorReconciler struct {
	Mirror
	informer cache.SharedIndexInformer
	// latest is nil until the fleet's first listing. No object is touched before it.
	latest atomic.Pointer[snapshot]
}

// snapshot is a view of the fleet, with its servers by the names of their objects.
type snapshot struct {
	view    *capacity.View
	servers map[string]*capacity.Server
}

func newSnapshot(view *capacity.View) *snapshot {
	servers := make(map[string]*capacity.Server, len(view.Servers))
	for _, s := range view.Servers {
		servers[objectName(s, servers)] = s
	}
	return &snapshot{view: view, servers: servers}
}

// outdated names only the objects that differ from a new view, so that a large, quiet fleet queues nothing.
func (m *mirrorReconciler) outdated() []string {
	view := m.Fleet.View()
	last := m.latest.Load()
	if view.ListedAt.IsZero() {
		return nil
	}
	latest := last
	if last == nil || last.view != view {
		latest = newSnapshot(view)
		m.latest.Store(latest)
	}
	m.passOnRequests(latest)
	m.Events.flush(m.objectOf)
	if latest == last || m.DryRun {
		return nil
	}

	var names []string
	for name, s := range latest.servers {
		if !m.shows(m.object(name), s, view) {
			names = append(names, name)
		}
	}
	for _, name := range m.informer.GetStore().ListKeys() {
		if latest.servers[name] == nil && m.owns(m.object(name)) {
			names = append(names, name)
		}
	}
	return names
}

func (m *mirrorReconciler) passOnRequests(latest *snapshot) {
	annotations := map[int]string{}
	names, _ := m.informer.GetIndexer().IndexKeys(askedIndex, askedIndex) // Run has added the index.
	for _, name := range names {
		if s, obj := latest.servers[name], m.object(name); s != nil && s.ID != 0 && m.owns(obj) {
			annotations[s.ID] = obj.Annotations[v1alpha1.ReplaceAnnotation]
		}
	}
	m.Fleet.SetObjectAnnotations(annotations)
}

// objectOf finds the object of an event's server, which may have just left the view.
func (m *mirrorReconciler) objectOf(subject fleet.Subject) *v1alpha1.CherryServer {
	return m.object(objectName(&capacity.Server{Pool: subject.Pool, Order: subject.Order, ID: subject.Server}, nil))
}

func (m *mirrorReconciler) reconcile(ctx context.Context, name string) error {
	latest := m.latest.Load()
	if latest == nil || m.DryRun {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	obj := m.object(name)
	server := latest.servers[name]
	switch {
	case server == nil && m.owns(obj):
		return ignoreRace(m.Client.Delete(ctx, obj.DeepCopy()))
	case server == nil || m.shows(obj, server, latest.view):
		return nil
	case obj == nil:
		blank := &v1alpha1.CherryServer{ObjectMeta: metav1.ObjectMeta{Name: name}}
		return ignoreRace(m.Client.Create(ctx, m.updated(blank, server, latest.view)))
	}
	return ignoreRace(m.Client.Update(ctx, m.updated(obj, server, latest.view)))
}

func (m *mirrorReconciler) object(name string) *v1alpha1.CherryServer {
	return cached[*v1alpha1.CherryServer](m.informer, name)
}

// owns reports whether an object exists and is not another autoscaler's.
func (m Mirror) owns(obj *v1alpha1.CherryServer) bool {
	return obj != nil && (obj.Labels[v1alpha1.ClusterLabel] == m.Cluster || obj.Labels[v1alpha1.ClusterLabel] == "")
}

// shows reports whether an object exists and describes a server as it is now.
func (m Mirror) shows(obj *v1alpha1.CherryServer, s *capacity.Server, view *capacity.View) bool {
	return obj != nil && obj.Labels[v1alpha1.ClusterLabel] == m.Cluster &&
		equality.Semantic.DeepEqual(obj.Status, statusOf(obj, s, view)) &&
		sameOwner(obj.OwnerReferences, ownerOf(view.Pool(s.Pool)))
}

// statusOf describes a server. A condition keeps its time for as long as its status is as the object has it.
func statusOf(obj *v1alpha1.CherryServer, s *capacity.Server, view *capacity.View) v1alpha1.ServerStatus {
	now := time.Now()
	status := s.Status(view.Currency, now)
	status.Conditions = s.Conditions()
	for i, condition := range status.Conditions {
		status.Conditions[i].LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
		if old := meta.FindStatusCondition(obj.Status.Conditions, condition.Type); old != nil && old.Status == condition.Status {
			status.Conditions[i].LastTransitionTime = old.LastTransitionTime
		}
	}
	return status
}

// updated returns a copy of an object that describes a server.
func (m Mirror) updated(obj *v1alpha1.CherryServer, s *capacity.Server, view *capacity.View) *v1alpha1.CherryServer {
	next := obj.DeepCopy()
	next.Status = statusOf(obj, s, view)
	next.OwnerReferences = ownerOf(view.Pool(s.Pool))
	metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.ClusterLabel, m.Cluster)
	if len(validation.IsValidLabelValue(s.Pool)) == 0 {
		next.Labels[v1alpha1.PoolLabel] = s.Pool
	}
	return next
}

// objectName prefers the order's id to the server's, so that the name stays the same when an order becomes a server.
func objectName(s *capacity.Server, taken map[string]*capacity.Server) string {
	for _, id := range []string{s.Order, strconv.Itoa(s.ID)} {
		name := sanitizeName(s.Pool + "-" + id)
		if id != "" && name != "" && taken[name] == nil {
			return name
		}
	}
	return "server-" + strconv.Itoa(s.ID)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// sanitizeName makes a valid object name. Its parts come from a server's tags, which anyone may have edited.
func sanitizeName(name string) string {
	// Nearly all names are valid already, and the scan is much cheaper than the regular expression.
	if strings.ContainsFunc(name, func(r rune) bool { return r != '-' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }) {
		name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	}
	excess := max(0, len(name)-validation.DNS1123SubdomainMaxLength)
	return strings.Trim(name[excess:], "-")
}

func ownerOf(p *capacity.Pool) []metav1.OwnerReference {
	// The garbage collector would remove the servers of a pool in foreground deletion as fast as they are made.
	if p == nil || p.Object == nil || p.Deleting {
		return nil
	}
	return []metav1.OwnerReference{{APIVersion: p.Object.APIVersion, Kind: p.Object.Kind, Name: p.Object.Name, UID: p.Object.UID}}
}

func sameOwner(a, b []metav1.OwnerReference) bool {
	return len(a) == len(b) && (len(a) == 0 || a[0].UID == b[0].UID)
}
