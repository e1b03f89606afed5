package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/capacity"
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
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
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
	return a.encode()
}

func (a accepted) encode() string {
	data, _ := json.Marshal(a) // Plain data cannot fail to encode.
	return string(data)
}

// Observed reports whether a pool's status has caught up with its last edit.
// An edit of annotations leaves the generation as it is, so the accepted settings are compared too.
func Observed(obj *v1alpha1.CherryNodePool) bool {
	ready := meta.FindStatusCondition(obj.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || obj.Status.ObservedGeneration != obj.Generation {
		return false
	}
	if ready.Reason == string(capacity.InvalidSpec) {
		return true // The accepted settings stay behind for as long as the edit is refused.
	}
	var inForce accepted
	return json.Unmarshal([]byte(obj.Status.Accepted), &inForce) == nil && inForce.encode() == acceptedOf(obj)
}

// Resolution is a pool object's settings in force.
type Resolution struct {
	Pool *pool.Pool
	// Rejected says why the object's present settings are not the ones in force.
	Rejected error
	warning  string
	// accepted is set once some settings have been good.
	accepted string

	// from is the object that was read, and at is when.
	from *v1alpha1.CherryNodePool
	at   time.Time
	// pending marks an edit that is not in force yet, because there is no catalogue to check it against.
	pending bool
}

// Resolve reads an object, and falls back on the last good settings: those of last, or else those in its status.
func (r Reader) Resolve(ctx context.Context, obj *v1alpha1.CherryNodePool, last *Resolution, catalogue *offering.Catalogue) *Resolution {
	next := &Resolution{from: obj, at: time.Now(), accepted: acceptedOf(obj)}
	next.Pool, next.warning, next.Rejected = r.Read(ctx, obj)
	if last == nil {
		last = r.restore(ctx, obj)
	}
	hasFallback := last != nil && last.accepted != ""
	if hasFallback && last.accepted != next.accepted {
		// An edit of plans or regions cannot be checked without the catalogue, and nothing is bought without it either.
		if catalogue == nil {
			next.pending = next.Rejected == nil
		} else {
			next.Rejected = errors.Join(next.Rejected, newProblems(catalogue, last.Pool, next.Pool))
		}
	}
	switch {
	case next.Rejected == nil && !next.pending:
		// The present settings are in force.
	case hasFallback:
		next.Pool = new(*last.Pool)
		next.accepted = last.accepted
	default:
		next.Pool = pool.Unusable(obj.Name, obj.UID, oneLine(next.Rejected))
		next.accepted = ""
	}
	next.Pool.Deleting = obj.DeletionTimestamp != nil
	// A pool that never had good settings has no known minimum, so it is paused to keep it from shrinking.
	// A deleted pool is never paused, or its servers would stay for good.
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
	old.Annotations = a.Annotations
	old.Spec = a.Spec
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
	known := pool.Problems(old)
	added := slices.DeleteFunc(pool.Split(now), func(problem error) bool { return slices.Contains(known, problem.Error()) })
	return errors.Join(added...)
}

func oneLine(err error) string {
	return strings.Join(pool.Problems(err), "; ")
}

// due reports that the same object may read otherwise by now, because the catalogue or a Secret may have changed.
func (r *Resolution) due() bool {
	volatile := r.Rejected != nil || r.from.Spec.Bootstrap.UserDataSecretRef != nil
	return r.pending || (volatile && time.Since(r.at) > recheck)
}

// current reports whether reading the object again would be of no use.
func (r *Resolution) current(obj *v1alpha1.CherryNodePool) bool {
	if r.due() {
		return false
	}
	return r.from == obj || (equality.Semantic.DeepEqual(r.from.Spec, obj.Spec) &&
		equality.Semantic.DeepEqual(r.from.Annotations, obj.Annotations) && r.from.DeletionTimestamp.Equal(obj.DeletionTimestamp))
}
