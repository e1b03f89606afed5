package chart

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/testtool"
)

// metadata returns the kind and metadata of every rendered object.
func metadata(t *testing.T, rendered string) (found []metav1.PartialObjectMetadata) {
	t.Helper()
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var obj metav1.PartialObjectMetadata
		require.NoError(t, yaml.Unmarshal([]byte(document), &obj))
		if obj.Kind != "" {
			found = append(found, obj)
		}
	}
	return found
}

func TestExtraArgsMayHaveDashes(t *testing.T) {
	values := `
autoscalingGroups: [{name: a, minSize: 0, maxSize: 3}]
extraArgs: {"--v": 4, "-logtostderr": null, "--scan-interval=5s": null, "--cluster-name": other, "--cloud-config": /own, "--order-record-name": mine}`
	args := podOf(t, values).Spec.Containers[0].Args
	assert.Subset(t, args, []string{"--v=4", "--logtostderr", "--scan-interval=5s", "--cluster-name=other", "--cloud-config=/own"})
	assert.NotContains(t, args, "--cluster-name=prod")
	assert.Contains(t, render(t, values), `resourceNames: ["mine", "mine-history"]`, "the roles follow the flag")
}

func TestBadExtraArgsAreRefused(t *testing.T) {
	for values, message := range map[string]string{
		`{"--v": 4, v: 2}`: "gives v twice",
		`{"--": 4}`:        "is not a flag's name",
		`{"v 4": null}`:    "is not a flag's name",
		`{"v=4": 5}`:       "has two values",
		`{dry-run: true}`:  "set dryRun",
		`{v: {level: 4}}`:  "/extraArgs/v",
	} {
		out, err := template(t, "extraArgs: "+values, "minimal.yaml")
		require.Error(t, err, values)
		assert.Contains(t, out, message)
	}
}

// With no cluster at hand, Helm 3.18 assumes Kubernetes 1.33, and lists no kinds among its API versions.
func TestOnlyARealClusterIsHeldToTheKubernetesVersion(t *testing.T) {
	args := []string{"template", chartDir, "--values=" + examples + "values/minimal.yaml", "--kube-version=1.33.0"}
	out, err := testtool.Run(t, "", "helm", args...)
	require.NoError(t, err, out)
	out, err = testtool.Run(t, "", "helm", append(args, "--api-versions=v1/Pod")...)
	require.Error(t, err)
	assert.Contains(t, out, "Kubernetes 1.34 or later is needed")
}

func TestSettingsBecomeFlags(t *testing.T) {
	assert.Len(t, podOf(t, "{}").Spec.Containers[0].Args, 3)
	assert.Subset(t, podOf(t, "{maxMonthlySpend: 2000000, maxHourlySpend: 0, headroom: None, steering: Strong}").Spec.Containers[0].Args,
		[]string{"--max-monthly-spend=2000000", "--max-hourly-spend=0", "--headroom=None", "--steering=Strong"})
}

func TestImageDigest(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	assert.Equal(t, "cherry-autoscaler@"+digest, podOf(t, "image: {digest: '"+digest+"'}").Spec.Containers[0].Image)
	assert.Equal(t, "cherry-autoscaler:1.5@"+digest, podOf(t, "image: {tag: 1.5, digest: '"+digest+"'}").Spec.Containers[0].Image)
	out, err := template(t, "image: {digest: latest}", "minimal.yaml")
	require.Error(t, err)
	assert.Contains(t, out, "/image/digest")
}

func TestCommonLabels(t *testing.T) {
	out, err := template(t, `
commonLabels: {team: platform, cost-center: 12345678, tier: common, app.kubernetes.io/name: other}
podLabels: {tier: pod}
cherry: {apiKey: key, existingSecret: ""}`, "minimal.yaml", "everything.yaml")
	require.NoError(t, err, out)
	all := metadata(t, out)
	require.Greater(t, len(all), 20)
	for _, obj := range all {
		assert.Subset(t, obj.Labels, map[string]string{"team": "platform", "cost-center": "12345678", "app.kubernetes.io/name": "cherry-autoscaler"}, obj.Kind)
	}
	deployment := objects[appsv1.Deployment](t, out)[0].Spec
	assert.Subset(t, deployment.Template.Labels, map[string]string{"team": "platform", "tier": "pod"})
	assert.Subset(t, deployment.Template.Labels, deployment.Selector.MatchLabels)
	assert.NotContains(t, deployment.Selector.MatchLabels, "team", "a selector cannot be changed later")
}

func TestTopologySpreadConstraints(t *testing.T) {
	pod := podOf(t, `
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}
  - {maxSkew: 2, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {a: b}}}`)
	constraints := pod.Spec.TopologySpreadConstraints
	require.Len(t, constraints, 2)
	assert.Equal(t, map[string]string{"app.kubernetes.io/name": "cherry-autoscaler", "app.kubernetes.io/instance": "test"}, constraints[0].LabelSelector.MatchLabels)
	assert.Equal(t, map[string]string{"a": "b"}, constraints[1].LabelSelector.MatchLabels)
}

func TestCoreCRDsComeWithTheirFeature(t *testing.T) {
	for values, want := range map[string][]string{
		"{}":                                    nil,
		"provisioningRequests: {enabled: true}": {"provisioningrequests.autoscaling.x-k8s.io"},
		"capacityBuffers: {enabled: true}":      {"capacitybuffers.autoscaling.x-k8s.io"},
		"capacityQuotas: {enabled: true}":       {"capacityquotas.autoscaling.x-k8s.io"},
	} {
		var names []string
		for _, obj := range metadata(t, render(t, values)) {
			if obj.Kind == "CustomResourceDefinition" {
				names = append(names, obj.Name)
				assert.Equal(t, "keep", obj.Annotations["helm.sh/resource-policy"], "deleting a CRD deletes its objects")
				assert.Contains(t, obj.Annotations["argocd.argoproj.io/sync-options"], "Prune=false")
			}
		}
		assert.Equal(t, want, names, values)
	}
}

func TestPoolJoinsByKubeadmUnlessItSays(t *testing.T) {
	for bootstrap, kubeadm := range map[string]bool{
		"{nodeIP: public}":                  true,
		"{k3s: {}, apiServerEndpoint: k3s}": false,
		"{rke2: {}, apiServerEndpoint: lb}": false,
	} {
		out := render(t, "pools: {workers: {bootstrap: "+bootstrap+"}}")
		checkPools(t, out)
		pools, err := pool.ParseObjects(out)
		require.NoError(t, err)
		assert.Equal(t, kubeadm, pools[0].Spec.Bootstrap.Kubeadm != nil, bootstrap)
	}
}
