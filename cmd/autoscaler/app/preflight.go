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

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
)

const preflightTimeout = 30 * time.Second

// need is a set of permissions. Resources and verbs are lists, split by spaces.
type need struct {
	api, resources, verbs string
	namespace, name       string
}

const (
	read    = "list watch"
	coreCRD = "autoscaling.x-k8s.io/"
)

var (
	ourAPI = v1alpha1.GroupVersion.String()

	tokenNeeds  = []need{{api: "v1", resources: "secrets", verbs: "create delete", namespace: metav1.NamespaceSystem}}
	infoNeeds   = []need{{"v1", "configmaps", "get", metav1.NamespacePublic, "cluster-info"}}
	mirrorNeeds = []need{{api: ourAPI, resources: "cherryservers", verbs: read + " create update delete"}}
)

func (o *Options) needs() []need {
	ns, core := o.Namespace, o.Core
	needs := []need{
		{api: "v1", resources: "nodes pods namespaces services replicationcontrollers persistentvolumes persistentvolumeclaims", verbs: read},
		{api: "apps/v1", resources: "daemonsets replicasets statefulsets", verbs: read},
		{api: "batch/v1", resources: "jobs", verbs: read},
		{api: "policy/v1", resources: "poddisruptionbudgets", verbs: read},
		{api: "storage.k8s.io/v1", resources: "storageclasses csinodes csidrivers csistoragecapacities volumeattachments", verbs: read},
		{api: "resource.k8s.io/v1", resources: "resourceclaims resourceslices deviceclasses", verbs: read},
		{api: "v1", resources: "nodes", verbs: "get update delete"},
		{api: "v1", resources: "pods", verbs: "get"},
		{api: "v1", resources: "pods/eviction", verbs: "create"},
		{api: "v1", resources: "events", verbs: "create patch"},
		{api: "v1", resources: "configmaps", verbs: "create", namespace: ns},
		{api: "v1", resources: "configmaps", verbs: "get update", namespace: ns, name: o.RecordName},
	}
	when := func(on bool, more ...need) {
		if on {
			needs = append(needs, more...)
		}
	}
	when(core.WriteStatusConfigMap, need{"v1", "configmaps", "get update delete", ns, core.StatusConfigMapName})
	when(o.Leader.LeaderElect, need{"coordination.k8s.io/v1", "leases", "create", o.leaseNamespace(), ""},
		need{"coordination.k8s.io/v1", "leases", "get update", o.leaseNamespace(), o.Leader.ResourceName})
	when(strings.Contains(core.ExpanderNames, "priority"), need{"v1", "configmaps", read, ns, ""})
	when(slices.ContainsFunc(o.Pools, bootstrap.MintsTokens), tokenNeeds...)
	when(o.PoolObjects || slices.ContainsFunc(o.Pools, bootstrap.ReadsClusterInfo), infoNeeds...)
	when(o.PoolObjects, need{api: ourAPI, resources: "cherrynodepools", verbs: read + " patch"},
		need{api: ourAPI, resources: "cherrynodepools/status", verbs: "update"})
	when(core.ProvisioningRequestEnabled, need{api: coreCRD + "v1", resources: "provisioningrequests", verbs: read + " delete"},
		need{api: coreCRD + "v1", resources: "provisioningrequests/status", verbs: "update patch"},
		need{api: "v1", resources: "podtemplates", verbs: read})
	when(core.CapacitybufferControllerEnabled || core.CapacitybufferPodInjectionEnabled,
		need{api: coreCRD + "v1beta1", resources: "capacitybuffers", verbs: read},
		need{api: coreCRD + "v1beta1", resources: "capacitybuffers/status", verbs: "update"},
		need{api: "v1", resources: "podtemplates resourcequotas", verbs: read},
		need{api: "apps/v1", resources: "deployments", verbs: read})
	when(core.CapacitybufferControllerEnabled, need{api: "v1", resources: "podtemplates", verbs: "get create update"})
	when(core.CapacitybufferControllerEnabled && core.CapacityBufferPodDryRunEnabled, need{api: "v1", resources: "pods", verbs: "create"})
	when(core.CapacityQuotasEnabled, need{api: coreCRD + "v1beta1", resources: "capacityquotas", verbs: read},
		need{api: coreCRD + "v1beta1", resources: "capacityquotas/status", verbs: "patch"})
	return needs
}

// preflight names every missing API and permission. Without it, the core would wait for its informers for ever.
func preflight(ctx context.Context, o *Options, cluster *Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := cluster.Kube.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return fmt.Errorf("reach the Kubernetes API at %s: %w", cluster.Config.Host, err)
	}
	if err := check(ctx, cluster.Kube, o.needs()); err != nil {
		return err
	}
	if o.PoolObjects {
		if err := check(ctx, cluster.Kube, tokenNeeds); err != nil {
			klog.InfoS("Pools that need a join token for each server cannot buy", "cause", err.Error())
		}
	}
	err := check(ctx, cluster.Kube, mirrorNeeds)
	if cluster.Mirror = err == nil; err != nil {
		klog.InfoS("Servers are not shown as CherryServer objects", "cause", err.Error())
	}
	return nil
}

func check(ctx context.Context, kube kubernetes.Interface, needs []need) error {
	var calls sync.WaitGroup
	var results []*error
	served := map[string]func() (*metav1.APIResourceList, error){}
	for _, n := range needs {
		if served[n.api] == nil {
			served[n.api] = sync.OnceValues(func() (*metav1.APIResourceList, error) { return discover(ctx, kube, n.api) })
		}
		for resource := range strings.FieldsSeq(n.resources) {
			result, lookup := new(error), served[n.api]
			results = append(results, result)
			calls.Go(func() { *result = n.check(ctx, kube, resource, lookup) })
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

func (n need) check(ctx context.Context, kube kubernetes.Interface, resource string, lookup func() (*metav1.APIResourceList, error)) error {
	list, err := lookup()
	if err != nil {
		return fmt.Errorf("discover %s: %w", n.api, err)
	}
	version, _ := schema.ParseGroupVersion(n.api)
	if !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }) {
		hint := "install its CRD"
		if !strings.HasPrefix(version.Group, "autoscaling.") {
			hint = "Kubernetes 1.34 or later is needed, with this API enabled"
		}
		return fmt.Errorf("missing API: %s in %s; %s", resource, n.api, hint)
	}

	var denied []string
	parent, sub, _ := strings.Cut(resource, "/")
	for verb := range strings.FieldsSeq(n.verbs) {
		review, err := kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Group: version.Group, Resource: parent, Subresource: sub, Verb: verb, Namespace: n.namespace, Name: n.name,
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
	where := strings.TrimSpace(version.WithResource(resource).GroupResource().String() + " " + n.name)
	if n.namespace != "" {
		where += " in namespace " + n.namespace
	}
	return fmt.Errorf("missing permission: %s on %s", strings.Join(denied, ", "), where)
}
