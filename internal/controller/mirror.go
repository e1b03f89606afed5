package controller

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/fleet"
)

const (
	// clusterLabel keeps two autoscalers in one cluster from removing each other's objects.
	clusterLabel = v1alpha1.Group + "/cluster"
	poolLabel    = v1alpha1.Group + "/pool"
)

// Mirror shows each server and open order as a CherryServer. It only reads the fleet, and has a client of its own.
type Mirror struct {
	Client  client.WithWatch
	Fleet   *fleet.Manager
	Cluster string
}

// Run keeps the objects current until ctx ends.
func (m Mirror) Run(ctx context.Context) error {
	informer, err := startInformer(ctx, m.Client, &v1alpha1.CherryServer{}, func() client.ObjectList { return &v1alpha1.CherryServerList{} })
	if err != nil {
		return err
	}
	return run(ctx, "cherryserver", informer, &mirrorReconciler{Mirror: m, informer: informer})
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
	if view.ListedAt.IsZero() || (last != nil && last.view == view) {
		return nil
	}
	latest := newSnapshot(view)
	m.latest.Store(latest)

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

func (m *mirrorReconciler) reconcile(ctx context.Context, name string) error {
	latest := m.latest.Load()
	if latest == nil {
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
	return obj != nil && (obj.Labels[clusterLabel] == m.Cluster || obj.Labels[clusterLabel] == "")
}

// shows reports whether an object exists and describes a server as it is now.
func (m Mirror) shows(obj *v1alpha1.CherryServer, s *capacity.Server, view *capacity.View) bool {
	return obj != nil && obj.Labels[clusterLabel] == m.Cluster &&
		equality.Semantic.DeepEqual(obj.Status, s.Status(view.Currency, time.Now())) &&
		sameOwner(obj.OwnerReferences, ownerOf(view.Pool(s.Pool)))
}

// updated returns a copy of an object that describes a server.
func (m Mirror) updated(obj *v1alpha1.CherryServer, s *capacity.Server, view *capacity.View) *v1alpha1.CherryServer {
	next := obj.DeepCopy()
	next.Status = s.Status(view.Currency, time.Now())
	next.OwnerReferences = ownerOf(view.Pool(s.Pool))
	metav1.SetMetaDataLabel(&next.ObjectMeta, clusterLabel, m.Cluster)
	if len(validation.IsValidLabelValue(s.Pool)) == 0 {
		next.Labels[poolLabel] = s.Pool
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
