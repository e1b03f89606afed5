package app

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
)

// Permission is one RBAC rule. Resources and Verbs are lists, split by spaces. An empty Namespace or Name means all.
type Permission struct {
	API, Resources, Verbs string
	Namespace, Name       string
}

// PermissionGroup holds the permissions of one feature.
type PermissionGroup struct {
	// When tells a reader who needs them.
	When string
	// Required is true if these options cannot start without them.
	Required    bool
	Permissions []Permission
}

const (
	read    = "list watch"
	coreCRD = "autoscaling.x-k8s.io/"
)

var (
	ourAPI = v1alpha1.GroupVersion.String()

	tokenPermissions  = []Permission{{API: "v1", Resources: "secrets", Verbs: "create delete", Namespace: metav1.NamespaceSystem}}
	mirrorPermissions = []Permission{{API: ourAPI, Resources: "cherryservers", Verbs: read + " create update delete"}}
)

// Permissions lists all that the autoscaler may need. The start-up check and docs/reference/permissions.md both come from it.
func (o *Options) Permissions() []PermissionGroup {
	core := o.Core
	return []PermissionGroup{
		{"Always", true, []Permission{
			{API: "v1", Resources: "nodes pods namespaces services replicationcontrollers persistentvolumes persistentvolumeclaims", Verbs: read},
			{API: "apps/v1", Resources: "daemonsets replicasets statefulsets", Verbs: read},
			{API: "batch/v1", Resources: "jobs", Verbs: read},
			{API: "policy/v1", Resources: "poddisruptionbudgets", Verbs: read},
			{API: "storage.k8s.io/v1", Resources: "storageclasses csinodes csidrivers csistoragecapacities volumeattachments", Verbs: read},
			{API: "resource.k8s.io/v1", Resources: "resourceclaims resourceslices deviceclasses", Verbs: read},
			{API: "v1", Resources: "nodes", Verbs: "get update delete"},
			{API: "v1", Resources: "pods", Verbs: "get"},
			{API: "v1", Resources: "pods/eviction", Verbs: "create"},
			{API: "v1", Resources: "events", Verbs: "create patch"},
			{API: "v1", Resources: "configmaps", Verbs: "create", Namespace: o.Namespace},
			{API: "v1", Resources: "configmaps", Verbs: "get update", Namespace: o.Namespace, Name: o.RecordName},
		}},
		{"To keep costs and learned demand, and for `--max-monthly-spend`", o.MaxMonthlySpend.Valid, o.historyPermissions()},
		{"Unless `--write-status-configmap=false`", core.WriteStatusConfigMap, []Permission{
			{API: "v1", Resources: "configmaps", Verbs: "get update delete", Namespace: o.Namespace, Name: core.StatusConfigMapName},
		}},
		{"Unless `--leader-elect=false`", o.Leader.LeaderElect, []Permission{
			{API: "coordination.k8s.io/v1", Resources: "leases", Verbs: "create", Namespace: o.leaseNamespace()},
			{API: "coordination.k8s.io/v1", Resources: "leases", Verbs: "get update", Namespace: o.leaseNamespace(), Name: o.Leader.ResourceName},
		}},
		{"With the priority expander", strings.Contains(core.ExpanderNames, "priority"), []Permission{
			{API: "v1", Resources: "configmaps", Verbs: read, Namespace: o.Namespace},
		}},
		{"For a token per server, without `BOOTSTRAP_TOKEN_ID`", slices.ContainsFunc(o.Pools, bootstrap.MintsTokens), tokenPermissions},
		{"With pool objects, `.CACertHash`, or no `api-server-endpoint`", o.PoolObjects || slices.ContainsFunc(o.Pools, bootstrap.ReadsClusterInfo), []Permission{
			{API: "v1", Resources: "configmaps", Verbs: "get", Namespace: metav1.NamespacePublic, Name: "cluster-info"},
		}},
		{"The same, on k3s, RKE2 or another cluster with no `cluster-info`", false, []Permission{
			{API: "v1", Resources: "configmaps", Verbs: "get", Namespace: metav1.NamespacePublic, Name: "kube-root-ca.crt"},
		}},
		{"With pool objects", o.PoolObjects, []Permission{
			{API: ourAPI, Resources: "cherrynodepools", Verbs: read + " patch"},
			{API: ourAPI, Resources: "cherrynodepools/status", Verbs: "update"},
		}},
		{"To show servers as objects", false, mirrorPermissions},
		{"With ProvisioningRequests", core.ProvisioningRequestEnabled, []Permission{
			{API: coreCRD + "v1", Resources: "provisioningrequests", Verbs: read + " delete"},
			{API: coreCRD + "v1", Resources: "provisioningrequests/status", Verbs: "update patch"},
			{API: "v1", Resources: "podtemplates", Verbs: read},
		}},
		{"With buffers", core.CapacitybufferControllerEnabled || core.CapacitybufferPodInjectionEnabled, []Permission{
			{API: coreCRD + "v1beta1", Resources: "capacitybuffers", Verbs: read},
			{API: coreCRD + "v1beta1", Resources: "capacitybuffers/status", Verbs: "update"},
			{API: "v1", Resources: "podtemplates resourcequotas", Verbs: read},
			{API: "apps/v1", Resources: "deployments", Verbs: read},
		}},
		{"With the buffer controller", core.CapacitybufferControllerEnabled, []Permission{
			{API: "v1", Resources: "podtemplates", Verbs: "get create update"},
		}},
		{"With its dry run of pods", core.CapacitybufferControllerEnabled && core.CapacityBufferPodDryRunEnabled, []Permission{
			{API: "v1", Resources: "pods", Verbs: "create"},
		}},
		{"With quotas", core.CapacityQuotasEnabled, []Permission{
			{API: coreCRD + "v1beta1", Resources: "capacityquotas", Verbs: read},
			{API: coreCRD + "v1beta1", Resources: "capacityquotas/status", Verbs: "patch"},
		}},
	}
}

// historyPermissions leave out the right to create a ConfigMap, which is always needed.
func (o *Options) historyPermissions() []Permission {
	return []Permission{{API: "v1", Resources: "configmaps", Verbs: "get update", Namespace: o.Namespace, Name: o.HistoryName()}}
}

func (o *Options) requiredPermissions() (required []Permission) {
	for _, group := range o.Permissions() {
		if group.Required {
			required = append(required, group.Permissions...)
		}
	}
	return required
}

// inUse returns the permissions that this process will use. A dry run uses only those that read.
func (o *Options) inUse(permissions []Permission) (used []Permission) {
	if !o.DryRun {
		return permissions
	}
	for _, p := range permissions {
		verbs := slices.DeleteFunc(strings.Fields(p.Verbs), func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
		if p.Verbs = strings.Join(verbs, " "); p.Verbs != "" {
			used = append(used, p)
		}
	}
	return used
}
