package chart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"cherry-autoscaler/api/v1alpha1"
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
		values := "cherry: {apiKey: key, existingSecret: ''}\ngrafanaDashboard: {enabled: true}\nfullnameOverride: " + override
		live := map[string]bool{}
		for _, obj := range metadata(t, render(t, values)) {
			live[obj.Kind+" "+obj.Name] = obj.Kind != "CherryNodePool"
		}
		for _, obj := range metadata(t, render(t, values+"\ndryRun: true")) {
			assert.False(t, live[obj.Kind+" "+obj.Name], obj.Kind+" "+obj.Name)
			assert.LessOrEqual(t, len(obj.Name), 63)
		}
	}
}

func TestDryRunsPoolsArePausedForOthers(t *testing.T) {
	const paused = v1alpha1.Group + "/paused"
	pools, err := pool.ParseObjects(render(t, "dryRun: true\npools: {workers: {annotations: {"+paused+": false}}}"))
	require.NoError(t, err)
	assert.Subset(t, pools[0].Annotations, map[string]string{v1alpha1.DryRunAnnotation: "true", paused: "true"})

	pools, err = pool.ParseObjects(render(t, "{}"))
	require.NoError(t, err)
	assert.NotContains(t, pools[0].Annotations, paused)
}
