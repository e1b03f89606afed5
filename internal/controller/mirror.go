package controller

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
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
	w, err := startWatch(ctx, m.Client, &v1alpha1.CherryServer{}, func() client.ObjectList { return &v1alpha1.CherryServerList{} })
	if err != nil {
		return err
	}
	var last *fleet.View
	w.repeat(ctx, "CherryServers", func(ctx context.Context, changed bool) error {
		view := m.Fleet.View()
		if view.ListedAt.IsZero() || (view == last && !changed) {
			return nil
		}
		last = view
		return m.sync(ctx, view, w.objects())
	})
	return nil
}

func (m Mirror) sync(ctx context.Context, view *fleet.View, existing map[string]*v1alpha1.CherryServer) error {
	w, now := newWrites(), time.Now()
	write := func(call func(context.Context) error) {
		w.do(ctx, func(ctx context.Context) error { return ignoreRace(call(ctx)) })
	}
	named := make(map[string]bool, len(view.Servers))
	for _, s := range view.Servers {
		name := objectName(s, named)
		named[name] = true
		status, owner := s.Status(view.Currency, now), ownerOf(view.Pool(s.Pool))
		old := existing[name]
		if old != nil && sameStatus(old.Status, status) && old.Labels[clusterLabel] == m.Cluster && sameOwner(old.OwnerReferences, owner) {
			continue
		}
		next := &v1alpha1.CherryServer{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if old != nil {
			next = old.DeepCopy()
		}
		next.Status, next.OwnerReferences = status, owner
		metav1.SetMetaDataLabel(&next.ObjectMeta, clusterLabel, m.Cluster)
		if len(validation.IsValidLabelValue(s.Pool)) == 0 {
			next.Labels[poolLabel] = s.Pool
		}
		if old == nil {
			write(func(ctx context.Context) error { return m.Client.Create(ctx, next) })
		} else {
			write(func(ctx context.Context) error { return m.Client.Update(ctx, next) })
		}
	}
	for name, obj := range existing {
		if cluster := obj.Labels[clusterLabel]; !named[name] && (cluster == m.Cluster || cluster == "") {
			write(func(ctx context.Context) error { return m.Client.Delete(ctx, obj.DeepCopy()) })
		}
	}
	return w.wait()
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// objectName stays the same from the order to the server. Tags are anyone's to edit, so they are cleaned up.
func objectName(s *fleet.Server, taken map[string]bool) string {
	for _, id := range []string{s.Order, strconv.Itoa(s.ID)} {
		name := s.Pool + "-" + id
		if strings.ContainsFunc(name, func(r rune) bool { return r != '-' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }) {
			name = notInName.ReplaceAllString(strings.ToLower(name), "-")
		}
		if name = strings.Trim(name[max(0, len(name)-validation.DNS1123SubdomainMaxLength):], "-"); id != "" && name != "" && !taken[name] {
			return name
		}
	}
	return "server-" + strconv.Itoa(s.ID)
}

func ownerOf(p *fleet.Pool) []metav1.OwnerReference {
	// The garbage collector would remove the servers of a pool in foreground deletion as fast as they are made.
	if p == nil || p.Object == nil || p.Deleting {
		return nil
	}
	return []metav1.OwnerReference{{APIVersion: p.Object.APIVersion, Kind: p.Object.Kind, Name: p.Object.Name, UID: p.Object.UID}}
}

func sameOwner(a, b []metav1.OwnerReference) bool {
	return len(a) == len(b) && (len(a) == 0 || a[0].UID == b[0].UID)
}

func sameStatus(a, b v1alpha1.ServerStatus) bool {
	if !a.PaidUntil.Equal(b.PaidUntil) || !a.Created.Equal(b.Created) {
		return false
	}
	a.PaidUntil, a.Created = b.PaidUntil, b.Created
	return a == b
}
