package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/parallel"
	"cherry-autoscaler/internal/pool"
)

// parallelWrites is how many servers are annotated at once.
const parallelWrites = 16

// annotated is a CherryServer or a Node, as a place for a request.
type annotated struct {
	meta   metav1.ObjectMeta
	reread func(context.Context) (metav1.ObjectMeta, error)
	patch  func(context.Context, []byte) error
}

// places returns where a server's request may stand, with the CherryServer first.
func (s *session) places(c candidate) []annotated {
	var places []annotated
	if c.object != nil {
		places = append(places, annotated{
			meta: c.object.ObjectMeta,
			reread: func(ctx context.Context) (metav1.ObjectMeta, error) {
				var fresh v1alpha1.CherryServer
				err := s.objects.Get(ctx, client.ObjectKeyFromObject(c.object), &fresh)
				return fresh.ObjectMeta, err
			},
			patch: func(ctx context.Context, data []byte) error {
				return s.objects.Patch(ctx, c.object.DeepCopy(), client.RawPatch(types.MergePatchType, data))
			},
		})
	}
	if c.node != nil {
		nodes := s.Fleet.Kube.CoreV1().Nodes()
		places = append(places, annotated{
			meta: c.node.ObjectMeta,
			reread: func(ctx context.Context) (metav1.ObjectMeta, error) {
				fresh, err := nodes.Get(ctx, c.node.Name, metav1.GetOptions{})
				if err != nil {
					return metav1.ObjectMeta{}, err
				}
				return fresh.ObjectMeta, nil
			},
			patch: func(ctx context.Context, data []byte) error {
				_, err := nodes.Patch(ctx, c.node.Name, types.MergePatchType, data, metav1.PatchOptions{})
				return err
			},
		})
	}
	return places
}

// set writes the annotation, or removes it for no value. It never weakens a named request, even one made meanwhile.
func (a annotated) set(ctx context.Context, value string) error {
	current := a.meta
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if current.UID != a.meta.UID {
			return errors.New("another object has taken its name")
		}
		if value == v1alpha1.ReplaceWithPool && hasRequest(current, v1alpha1.ReplaceNamed) {
			return nil
		}
		err := a.patch(ctx, requestPatch(current.ResourceVersion, value))
		if apierrors.IsConflict(err) {
			var readErr error
			current, readErr = a.reread(ctx)
			return cmp.Or(readErr, err)
		}
		return err
	})
	return client.IgnoreNotFound(err) // The server has gone already.
}

func requestPatch(resourceVersion, value string) []byte {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion,omitempty"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion = resourceVersion
	patch.Metadata.Annotations = map[string]*string{v1alpha1.ReplaceAnnotation: nil}
	if value != "" {
		patch.Metadata.Annotations[v1alpha1.ReplaceAnnotation] = &value
	}
	data, _ := json.Marshal(patch) // Plain data cannot fail to encode.
	return data
}

func (r *replace) request(ctx context.Context, targets []candidate) error {
	value := v1alpha1.ReplaceNamed
	if r.pool != "" {
		value = v1alpha1.ReplaceWithPool
	}
	return writeEach(targets, func(c candidate) error { return r.places(c)[0].set(ctx, value) })
}

func (r *replace) withdraw(ctx context.Context, targets []candidate) error {
	return writeEach(targets, func(c candidate) error {
		var errs []error
		for _, place := range r.places(c) {
			if metav1.HasAnnotation(place.meta, v1alpha1.ReplaceAnnotation) {
				errs = append(errs, place.set(ctx, ""))
			}
		}
		return errors.Join(errs...)
	})
}

// writeEach names only the first failure, since a missing right would fail thousands in the same way.
func writeEach(targets []candidate, write func(candidate) error) error {
	failures := slices.DeleteFunc(parallel.Each(targets, parallelWrites, func(c candidate) error {
		return pool.Within(c.label(), write(c))
	}), func(err error) bool { return err == nil })
	if len(failures) == 0 {
		return nil
	}
	return fmt.Errorf("could not annotate %d of %s, and the rest are done: %w", len(failures), plural(len(targets), "server"), failures[0])
}
