package app

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
)

const preflightTimeout = 30 * time.Second

// preflight names every missing API and permission. Without it, the core would wait for its informers for ever.
func preflight(ctx context.Context, o *Options, cluster *Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := cluster.Kube.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return fmt.Errorf("reach the Kubernetes API at %s: %w", cluster.Config.Host, err)
	}
	missing := func(permissions []Permission) error { return check(ctx, cluster.Kube, o.inUse(permissions)) }
	if err := missing(o.requiredPermissions()); err != nil {
		return err
	}
	log := klog.FromContext(ctx)
	if o.PoolObjects {
		if err := missing(tokenPermissions); err != nil {
			log.Info("Pools that need a join token for each server cannot buy", "cause", err.Error())
		}
	}
	err := missing(mirrorPermissions)
	cluster.Mirror = err == nil
	switch {
	case err != nil && o.DryRun:
		log.Info("Requests on CherryServer objects to replace a server are not seen", "cause", err.Error())
	case err != nil:
		log.Info("Servers are not shown as CherryServer objects", "cause", err.Error())
	}
	return nil
}

func check(ctx context.Context, kube kubernetes.Interface, permissions []Permission) error {
	var calls sync.WaitGroup
	var results []*error
	served := map[string]func() (*metav1.APIResourceList, error){}
	for _, p := range permissions {
		if served[p.API] == nil {
			served[p.API] = sync.OnceValues(func() (*metav1.APIResourceList, error) { return discover(ctx, kube, p.API) })
		}
		for resource := range strings.FieldsSeq(p.Resources) {
			result := new(error)
			lookup := served[p.API]
			results = append(results, result)
			calls.Go(func() { *result = p.check(ctx, kube, resource, lookup) })
		}
	}
	calls.Wait()
	var errs []error
	for _, result := range results {
		errs = append(errs, *result)
	}
	return errors.Join(errs...)
}

func discover(ctx context.Context, kube kubernetes.Interface, api string) (*metav1.APIResourceList, error) {
	root := "/apis"
	if api == "v1" {
		root = "/api"
	}
	var list metav1.APIResourceList
	err := kube.Discovery().RESTClient().Get().AbsPath(path.Join(root, api)).Do(ctx).Into(&list)
	if apierrors.IsNotFound(err) {
		err = nil
	}
	return &list, err
}

func (p Permission) check(ctx context.Context, kube kubernetes.Interface, resource string, lookup func() (*metav1.APIResourceList, error)) error {
	list, err := lookup()
	if err != nil {
		return fmt.Errorf("discover %s: %w", p.API, err)
	}
	version, _ := schema.ParseGroupVersion(p.API)
	if !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }) {
		hint := "install its CRD from the chart"
		if !strings.HasPrefix(version.Group, "autoscaling.") {
			hint = "Kubernetes 1.34 or later is needed, with this API enabled"
		}
		return fmt.Errorf("missing API: %s in %s; %s", resource, p.API, hint)
	}

	var denied []string
	parent, sub, _ := strings.Cut(resource, "/")
	for verb := range strings.FieldsSeq(p.Verbs) {
		review, err := kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Group: version.Group, Resource: parent, Subresource: sub, Verb: verb, Namespace: p.Namespace, Name: p.Name,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return fmt.Errorf("check access to %s: %w", resource, err)
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	if len(denied) == 0 {
		return nil
	}
	where := strings.TrimSpace(version.WithResource(resource).GroupResource().String() + " " + p.Name)
	if p.Namespace != "" {
		where += " in namespace " + p.Namespace
	}
	return fmt.Errorf("missing permission: %s on %s", strings.Join(denied, ", "), where)
}
