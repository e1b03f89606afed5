package chart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"cherry-autoscaler/internal/pool"
)

func TestDryRunCanOnlyRead(t *testing.T) {
	out, err := template(t, "{}", "minimal.yaml", "everything.yaml", "dry-run.yaml")
	require.NoError(t, err, out)
	assert.Contains(t, out, `"--dry-run=true"`)
	assert.NotContains(t, out, "ValidatingAdmissionPolicy")
	rules := objects[rbacv1.ClusterRole](t, out)[0].Rules
	for _, role := range objects[rbacv1.Role](t, out) {
		rules = append(rules, role.Rules...)
	}
	var resources, names []string
	for _, rule := range rules {
		assert.Subset(t, []string{"get", "list", "watch"}, rule.Verbs, rule.Resources)
		resources = append(resources, rule.Resources...)
		names = append(names, rule.ResourceNames...)
	}
	assert.Subset(t, resources, []string{"nodes", "cherrynodepools", "cherryservers", "capacitybuffers"})
	assert.NotContains(t, resources, "secrets")
	assert.ElementsMatch(t, []string{"cherry-autoscaler-orders", "cherry-autoscaler-orders-history", "cluster-info", "kube-root-ca.crt"}, names)
}

func TestDryRunSharesNoNameWithALiveRelease(t *testing.T) {
	for _, override := range []string{"''", "scaler", strings.Repeat("a", 60)} {
		values := "cherry: {apiKey: key, existingSecret: ''}\nexpanderPriorities: {10: [workers]}\ngrafanaDashboard: {enabled: true}\nfullnameOverride: " + override
		live := map[string]bool{}
		for _, obj := range metadata(t, render(t, values)) {
			live[obj.Kind+" "+obj.Name] = true
		}
		for _, obj := range metadata(t, render(t, values+"\ndryRun: true")) {
			assert.False(t, live[obj.Kind+" "+obj.Name], obj.Kind+" "+obj.Name)
			assert.LessOrEqual(t, len(obj.Name), 63)
		}
	}
}

func TestOnlyTheDryRunItselfGetsItsPools(t *testing.T) {
	out := render(t, "dryRun: true")
	assert.Contains(t, out, `"--dry-run-pools=/etc/cherry/pools.yaml"`)
	pools, err := pool.ParseObjects(string(objects[corev1.Secret](t, out)[0].Data["pools.yaml"]))
	require.NoError(t, err)
	assert.Equal(t, "workers", pools[0].Name)

	checksum := func(out string) string {
		return objects[appsv1.Deployment](t, out)[0].Spec.Template.Annotations["checksum/config"]
	}
	assert.NotEqual(t, checksum(out), checksum(render(t, "dryRun: true\npools: {workers: {maxSize: 77}}")), "an edit restarts it")
	assert.NotContains(t, render(t, "dryRun: true\npools: {workers: null}"), "/etc/cherry/pools.yaml")
	assert.NotContains(t, render(t, "{}"), "/etc/cherry/pools.yaml")
}
