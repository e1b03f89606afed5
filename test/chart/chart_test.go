// Package chart tests the Helm chart as rendered, its alert rules, and every example.
package chart

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/testtool"
)

const (
	chartDir = "../../charts/cherry-autoscaler"
	examples = "../../examples/"
)

func template(t *testing.T, values string, files ...string) (string, error) {
	t.Helper()
	args := []string{"template", "test", chartDir, "--namespace=scaling", "--kube-version=1.37.0"}
	for _, file := range files {
		args = append(args, "--values="+examples+"values/"+file)
	}
	return testtool.Run(t, values, "helm", append(args, "--values=-")...)
}

func render(t *testing.T, values string) string {
	t.Helper()
	out, err := template(t, values, "minimal.yaml")
	require.NoError(t, err, out)
	return out
}

// objects decodes the documents of one kind, and fails on a field that the kind does not have.
func objects[T appsv1.Deployment | corev1.Secret | rbacv1.Role | rbacv1.ClusterRole](t *testing.T, rendered string) (found []T) {
	t.Helper()
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var kind metav1.TypeMeta
		require.NoError(t, yaml.Unmarshal([]byte(document), &kind))
		if kind.Kind == reflect.TypeFor[T]().Name() {
			var obj T
			require.NoError(t, yaml.UnmarshalStrict([]byte(document), &obj))
			found = append(found, obj)
		}
	}
	return found
}

func podOf(t *testing.T, values string) corev1.PodTemplateSpec {
	t.Helper()
	return objects[appsv1.Deployment](t, render(t, values))[0].Spec.Template
}

func TestPodIsLockedDown(t *testing.T) {
	pod := podOf(t, "{}").Spec
	assert.True(t, *pod.SecurityContext.RunAsNonRoot)
	assert.True(t, *pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
	assert.Equal(t, corev1.NodeSelectorRequirement{Key: pool.MarketLabel, Operator: corev1.NodeSelectorOpDoesNotExist},
		pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions[0])
}

func TestValuesReachThePodAsText(t *testing.T) {
	const config = "cloudConfig: '[global]'\nautoscalingGroups: [{name: a, minSize: 0, maxSize: 3}]\n"
	pod := podOf(t, config+`
cherry: {projectID: 12345678}
extraArgs: {max-nodes-total: 1000000, alsologtostderr: null, startup-taint: [a, b], cluster-name: other, user-agent: "a: b\n# c"}
extraEnv: {LARGE: 20000000, EMPTY: null}`)
	container := pod.Spec.Containers[0]
	assert.Subset(t, container.Args, []string{
		"--max-nodes-total=1000000", "--alsologtostderr", "--startup-taint=a", "--startup-taint=b", "--cluster-name=other",
		"--nodes=0:3:a", "--cloud-config=/etc/cherry/cloud-config", "--user-agent=a: b\n# c",
	})
	assert.NotContains(t, container.Args, "--cluster-name=prod")
	assert.Subset(t, container.Env, []corev1.EnvVar{{Name: "CHERRY_PROJECT_ID", Value: "12345678"}, {Name: "LARGE", Value: "20000000"}, {Name: "EMPTY"}})
	assert.NotEqual(t, pod.Annotations, podOf(t, strings.Replace(config, "[global]", "[global] ;", 1)).Annotations, "a new config restarts the pod")
}

func TestOnlyNamedSecretsCanBeRead(t *testing.T) {
	rendered := render(t, "userDataSecrets: [extra]\npools: {workers: {bootstrap: {userDataSecretRef: {name: join}}}}")
	var rules []rbacv1.PolicyRule
	for _, role := range objects[rbacv1.Role](t, rendered) {
		rules = append(rules, role.Rules...)
	}
	rules = append(rules, objects[rbacv1.ClusterRole](t, rendered)[0].Rules...)
	assert.ElementsMatch(t, []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{"extra", "join"}, Verbs: []string{"get"}},
		{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"create", "delete"}},
	}, slices.DeleteFunc(rules, func(r rbacv1.PolicyRule) bool {
		return !slices.Contains(r.Resources, "secrets") && !slices.Contains(r.Resources, "*")
	}))
	assert.NotContains(t, render(t, "bootstrapTokens: {enabled: false}"), "[secrets]")
}

func TestBadValuesAreNamed(t *testing.T) {
	for message, values := range map[string]string{
		"/clusterName":                 "clusterName: ''",
		"/image/repository":            "image: {repository: ''}",
		"/cherry/projectID":            "cherry: {projectID: abc}",
		"either cherry.existingSecret": "cherry: {existingSecret: ''}",
		"maxsize":                      "pools: {workers: {maxsize: 3}}",
		"/headroom":                    "headroom: Quick",
		"/disruption/replaceOn/0":      "pools: {workers: {disruption: {replaceOn: [Expired]}}}",
		"needs cloudConfig":            "autoscalingGroups: [{name: a, minSize: 0, maxSize: 3}]",
		"leave out expanderPriorities": "{expanderPriorities: {10: [a]}, extraArgs: {priority-config-map-name: mine}}",
	} {
		out, err := template(t, values, "minimal.yaml")
		require.Error(t, err, values)
		assert.Contains(t, out, message)
	}
}

func TestSchemaKnowsEveryFieldOfAPool(t *testing.T) {
	data, err := os.ReadFile(chartDir + "/values.schema.json")
	require.NoError(t, err)
	var schema struct {
		Properties struct {
			Pools struct {
				AdditionalProperties struct{ Properties map[string]struct{} }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(data, &schema))
	want := map[string]struct{}{"annotations": {}}
	for field := range reflect.TypeFor[v1alpha1.PoolSpec]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		want[name] = struct{}{}
	}
	assert.Equal(t, want, schema.Properties.Pools.AdditionalProperties.Properties)
}

func TestAlertRules(t *testing.T) {
	out, err := testtool.Run(t, "", "promtool", "test", "rules", filepath.Join("testdata", "alerts_test.yaml"))
	require.NoError(t, err, out)
	rules, err := os.ReadFile(chartDir + "/files/alerts.yaml")
	require.NoError(t, err)
	tests, err := os.ReadFile("testdata/alerts_test.yaml")
	require.NoError(t, err)
	for _, after := range strings.Split(string(rules), "- alert: ")[1:] {
		assert.Contains(t, string(tests), `alertname="`+strings.Fields(after)[0]+`"`)
	}
}
