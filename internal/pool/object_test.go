package pool_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

const (
	head = "apiVersion: autoscaling.cherryservers.com/v1alpha1\nkind: CherryNodePool\nmetadata: {name: workers}\n"
	good = head + "spec: {maxSize: 5, plans: [p], regions: [r], labels: {a: b}, taints: [{key: t, value: old, effect: NoSchedule}], bootstrap: {kubeadm: {}}}\n"

	ours     = "autoscaling.cherryservers.com/"
	capacity = "capacity.cluster-autoscaler.kubernetes.io/"
)

func parse(t *testing.T, text string) *v1alpha1.CherryNodePool {
	t.Helper()
	objects, err := pool.ParseObjects(text)
	require.NoError(t, err)
	require.Len(t, objects, 1)
	return &objects[0]
}

func TestAnnotationsOverrideTheSpec(t *testing.T) {
	obj := parse(t, good)
	obj.Annotations = map[string]string{
		ours + "max-size": " 40\n", ours + "min-size": "7", capacity + "cpu": "32", capacity + "gpu-count": "2", capacity + "gpu-type": "amd.com/gpu",
		capacity + "labels": "c=d, e=", capacity + "taints": "t=new:NoSchedule,u:NoExecute", "unrelated.test/key": "x",
	}
	p, err := pool.FromObject(obj)
	require.NoError(t, err)
	require.NoError(t, pool.Mistyped(obj.Annotations))
	assert.Equal(t, []int32{7, 40}, []int32{p.MinSize, p.MaxSize})
	assert.Equal(t, "32", p.Capacity.Cpu().String())
	assert.Equal(t, &v1alpha1.GPU{Count: 2, Resource: "amd.com/gpu", Model: "true"}, p.GPU)
	assert.Equal(t, map[string]string{"a": "b", "c": "d", "e": ""}, p.Labels)
	assert.Equal(t, []v1alpha1.Taint{{Key: "t", Value: "new", Effect: "NoSchedule"}, {Key: "u", Effect: "NoExecute"}}, p.Taints)
	assert.Equal(t, parse(t, good).Spec, obj.Spec, "the object is left as it was")
}

func TestEachAnnotationTakesItsExampleAndRefusesNonsense(t *testing.T) {
	obj := parse(t, good)
	obj.Annotations = map[string]string{}
	for _, a := range pool.Annotations {
		obj.Annotations[a.Key] = a.Example
	}
	_, err := pool.FromObject(obj)
	require.NoError(t, err)
	for _, a := range pool.Annotations {
		for _, bad := range []string{"NaN", "-1"} {
			obj.Annotations[a.Key] = bad
			_, err := pool.FromObject(obj)
			assert.Error(t, err, "%s=%s", a.Key, bad)
		}
		obj.Annotations[a.Key] = a.Example
	}
}

func TestMistypedAnnotations(t *testing.T) {
	for key, meant := range map[string]string{
		ours + "maxsize": ours + "max-size", "autoscaling.cherryserver.com/paused": ours + "paused", capacity + "maxpods": capacity + "maxPods",
	} {
		assert.ErrorContains(t, pool.Mistyped(map[string]string{key: "1"}), `did you mean "`+meant+`"`)
	}
}

func TestTheReplaceAnnotationIsRefusedOnAPool(t *testing.T) {
	assert.ErrorContains(t, pool.Mistyped(map[string]string{v1alpha1.ReplaceAnnotation: "true"}), "put it on a Node or a CherryServer")
}

func TestSpecMistakesAreReportedTogether(t *testing.T) {
	objects, schemaErr := pool.ParseObjects(head + `spec:
  minSize: 3
  maxSize: 2
  regions: []
  markets: [Spot]
  maxHourlySpend: "5,00"
  image: fedora_41_64bit
  tags: {k8s-cluster: x}
  labels: {a: "$(reboot)", pool: other, node-role.kubernetes.io/master: ""}
  taints: [{key: t, effect: Never}]
  requirements: {minMemory: 64}
  bootstrap: {kubeadm: {kubeletExtraArgs: {node-labels: a=b, v: "1 --x"}}, userData: x}`)
	require.Len(t, objects, 1)
	_, err := pool.FromObject(&objects[0])
	err = errors.Join(schemaErr, err)
	mistakes := []string{
		"maxSize must be at least minSize", "regions:", "markets[0]:", "maxHourlySpend:", "image:", "tags:", `labels["a"]`, `labels["pool"]`,
		"control-plane", "taints[0].effect:", "minMemory: needs a unit", "bootstrap: give exactly one", `["node-labels"]`, `["v"]`,
	}
	for _, mistake := range mistakes {
		assert.ErrorContains(t, err, mistake)
	}
	assert.Len(t, pool.Problems(err), len(mistakes), "each is named once")
}

func TestRulesBeyondTheCRD(t *testing.T) {
	type spec = v1alpha1.PoolSpec
	for _, tc := range []struct {
		want        string
		annotations map[string]string
		edit        func(*spec)
	}{
		{want: "maxSize: must be at least minSize (6)", annotations: map[string]string{ours + "min-size": "6"}},
		{want: "maxSize: must be at least minSize (3)", annotations: map[string]string{ours + "max-size": "2"}, edit: func(s *spec) { s.MinSize = 3 }},
		{want: `taints["u"]: the effect must be`, annotations: map[string]string{capacity + "taints": "u:Never"}},
		{want: `labels["pool"]: is set by the autoscaler`, annotations: map[string]string{capacity + "labels": "pool=other"}},
		{want: "gpu.count: must be at least 1", annotations: map[string]string{capacity + "gpu-type": "amd.com/gpu"}},
		{want: "gpu.resource: must be a resource name", edit: func(s *spec) { s.GPU = &v1alpha1.GPU{Count: 1, Resource: "gpu"} }},
		{want: `tags: the key ""`, edit: func(s *spec) { s.Tags = map[string]string{"": "x"} }},
		{want: `maxHourlySpend: "0.1234567890" must be`, edit: func(s *spec) { s.MaxHourlySpend = "0.1234567890" }},
		{want: `taints["t"]: is given twice`, edit: func(s *spec) { s.Taints = append(s.Taints, s.Taints[0]) }},
		{want: "requirements.maxCPU: must be at least minCPU", edit: func(s *spec) { s.Requirements = &v1alpha1.Requirements{MinCPU: 8, MaxCPU: 4} }},
		{want: `bootstrap.apiServerEndpoint: "a b" must be host:port`, edit: func(s *spec) { s.Bootstrap.APIServerEndpoint = "a b" }},
		{want: "plans: plans × regions × markets", edit: func(s *spec) {
			s.Plans = make([]string, 32)
			s.Regions = make([]string, 5)
		}},
	} {
		t.Run(tc.want, func(t *testing.T) {
			obj := parse(t, good)
			obj.Annotations = tc.annotations
			if tc.edit != nil {
				tc.edit(&obj.Spec)
			}
			_, err := pool.FromObject(obj)
			assert.ErrorContains(t, err, tc.want)
			assert.Len(t, pool.Problems(err), 1)
		})
	}
}

func TestStoredObjectIsNotHeldToTheCRDAgain(t *testing.T) {
	obj := parse(t, good)
	obj.Spec.Plans = make([]string, 33)
	_, err := pool.FromObject(obj)
	assert.NoError(t, err)
}

func TestPoolFiles(t *testing.T) {
	assert.Equal(t, parse(t, good), parse(t, "# comment\n---\n\n---\n{apiVersion: v1, kind: Secret}\n---\n"+good+"---\n"))
	for message, text := range map[string]string{
		`unknown field "spec.maxsize"`: strings.Replace(good, "maxSize", "maxsize", 1),
		"spec.maxSize: is required":    strings.Replace(good, "maxSize: 5, ", "", 1),
		"already set":                  good + "spec: {}\n",
		"must have apiVersion":         strings.Replace(good, "CherryNodePool", "cherrynodepool", 1),
		"helm template":                "\n",
		"document 2":                   good + "---\n\tx: [",
	} {
		_, err := pool.ParseObjects(text)
		assert.ErrorContains(t, err, message)
	}
}
