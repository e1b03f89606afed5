package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/fleet"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/settings"
)

// recheck is how often a Secret, or a rejected edit, is looked at again. Secrets are read by name and not watched.
const recheck = 10 * time.Second

// Reader turns pool objects into pools. The commands use it too.
type Reader struct {
	*settings.Settings
	// Joiner reads Secrets. Without a cluster behind it, they are left unread.
	Joiner bootstrap.Joiner
}

// Read checks one object. As with pool.FromObject, a pool that comes with an error must not buy.
func (r Reader) Read(ctx context.Context, obj *v1alpha1.CherryNodePool) (p *pool.Pool, warning string, err error) {
	p, err = pool.FromObject(obj)
	var secretErr error
	if ref := p.Bootstrap.UserDataSecretRef; ref != nil && r.Joiner.Kube != nil {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		p.Bootstrap.UserData, secretErr = r.Joiner.ReadTemplate(ctx, r.Namespace, ref)
	}
	warning, templateErr := bootstrap.Check(r.Cluster, p)
	return p, warning, errors.Join(err, secretErr, templateErr, r.clash(obj.Name))
}

func (r Reader) clash(name string) error {
	if slices.ContainsFunc(r.Pools, func(p *pool.Pool) bool { return p.Name == name }) {
		return fmt.Errorf("a pool named %q also comes from --nodes", name)
	}
	return nil
}

// accepted is what status.accepted holds. Its format must stay readable by later releases.
type accepted struct {
	Spec        v1alpha1.PoolSpec `json:"spec"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func acceptedOf(obj *v1alpha1.CherryNodePool) string {
	a := accepted{*obj.Spec.DeepCopy(), pool.Overrides(obj.Annotations)}
	a.Spec.Bootstrap = v1alpha1.Bootstrap{} // It may hold secrets.
	data, _ := json.Marshal(a)              // Plain data cannot fail to encode.
	return string(data)
}

// Resolution is a pool object's settings in force.
type Resolution struct {
	Pool *pool.Pool
	// Rejected says why the object's present settings are not the ones in force.
	Rejected error
	warning  string
	// accepted is set once some settings have been good.
	accepted string

	from    *v1alpha1.CherryNodePool
	at      time.Time
	pending bool
}

// Resolve reads an object, and falls back on the last good settings: those of last, or else those in its status.
func (r Reader) Resolve(ctx context.Context, obj *v1alpha1.CherryNodePool, last *Resolution, catalogue *offering.Catalogue) *Resolution {
	next := &Resolution{from: obj, at: time.Now(), accepted: acceptedOf(obj)}
	next.Pool, next.warning, next.Rejected = r.Read(ctx, obj)
	if last == nil {
		last = r.restore(ctx, obj)
	}
	good := last != nil && last.accepted != ""
	if next.Rejected == nil && good && last.accepted != next.accepted {
		// An edit of plans or regions cannot be judged without the catalogue, and nothing is bought without it either.
		if next.pending = catalogue == nil; !next.pending {
			next.Rejected = newProblems(catalogue, last.Pool, next.Pool)
		}
	}
	switch {
	case next.Rejected == nil && !next.pending:
	case good:
		next.Pool, next.accepted = new(*last.Pool), last.accepted
	default:
		next.Pool, next.accepted = pool.Unusable(obj.Name, obj.UID, oneLine(next.Rejected)), ""
	}
	// A pool with no known minimum must not shrink either. A pause would keep a deleted one for good.
	next.Pool.Deleting = obj.DeletionTimestamp != nil
	next.Pool.Paused = !next.Pool.Deleting && (pool.Paused(obj) || next.accepted == "")
	return next
}

// restore rebuilds the last good settings after a restart. If the bootstrap is what is bad, the pool cannot buy.
func (r Reader) restore(ctx context.Context, obj *v1alpha1.CherryNodePool) *Resolution {
	var a accepted
	if json.Unmarshal([]byte(obj.Status.Accepted), &a) != nil {
		return nil
	}
	old := obj.DeepCopy()
	old.Spec, old.Annotations = a.Spec, a.Annotations
	old.Spec.Bootstrap = obj.Spec.Bootstrap
	p, _, err := r.Read(ctx, old)
	if err != nil {
		p.Broken = oneLine(err)
	}
	return &Resolution{Pool: p, accepted: obj.Status.Accepted}
}

// newProblems returns what the catalogue objects to in an edit. A plan that was withdrawn earlier blocks no other change.
func newProblems(catalogue *offering.Catalogue, before, after *pool.Pool) error {
	_, old := catalogue.Expand(before)
	_, now := catalogue.Expand(after)
	var errs []error
	for _, problem := range pool.Problems(now) {
		if !slices.Contains(pool.Problems(old), problem) {
			errs = append(errs, errors.New(problem))
		}
	}
	return errors.Join(errs...)
}

func oneLine(err error) string {
	return strings.Join(pool.Problems(err), "; ")
}

func (r *Resolution) current(obj *v1alpha1.CherryNodePool) bool {
	volatile := r.Rejected != nil || obj.Spec.Bootstrap.UserDataSecretRef != nil
	if r.pending || (volatile && time.Since(r.at) > recheck) {
		return false
	}
	return r.from == obj || (equality.Semantic.DeepEqual(r.from.Spec, obj.Spec) &&
		equality.Semantic.DeepEqual(r.from.Annotations, obj.Annotations) && r.from.DeletionTimestamp.Equal(obj.DeletionTimestamp))
}

// Pools keeps the fleet's pools in step with the CherryNodePools, and their status in step with the fleet.
type Pools struct {
	Reader
	Client   client.WithWatch
	Fleet    *fleet.Manager
	Recorder record.EventRecorder

	watch    *watched[*v1alpha1.CherryNodePool]
	resolved map[types.UID]*Resolution
}

// Load gives the fleet its pools. It must come before the fleet starts, or their servers would look like orphans.
func (c *Pools) Load(ctx context.Context) (err error) {
	c.watch, err = startWatch(ctx, c.Client, &v1alpha1.CherryNodePool{}, func() client.ObjectList { return &v1alpha1.CherryNodePoolList{} })
	if err == nil {
		c.apply(ctx)
	}
	return err
}

// Run follows the objects until ctx ends.
func (c *Pools) Run(ctx context.Context) {
	var last *fleet.View
	c.watch.repeat(ctx, "pool status", func(ctx context.Context, changed bool) error {
		before := c.resolved
		objects := c.apply(ctx)
		view, w := c.Fleet.View(), newWrites()
		if view == last && !changed && maps.Equal(before, c.resolved) {
			return nil
		}
		last = view
		for _, obj := range objects {
			c.report(ctx, w, obj, view)
		}
		return w.wait()
	})
}

func (c *Pools) apply(ctx context.Context) map[string]*v1alpha1.CherryNodePool {
	objects := c.watch.objects()
	pools, resolved := slices.Clone(c.Pools), map[types.UID]*Resolution{}
	for _, obj := range objects {
		r := c.resolved[obj.UID]
		if r == nil || !r.current(obj) {
			r = c.Resolve(ctx, obj, r, c.Fleet.Catalogue())
		}
		resolved[obj.UID] = r
		switch {
		case c.clash(obj.Name) != nil:
		case !slices.Contains(obj.Finalizers, finalizer) && r.Pool.Broken == "":
			// Without the finalizer, deleting the object would orphan what it bought.
			waiting := *r.Pool
			waiting.Broken = "its finalizer is not set yet"
			pools = append(pools, &waiting)
		default:
			pools = append(pools, r.Pool)
		}
	}
	c.resolved = resolved
	c.Fleet.SetPools(pools)
	return objects
}
