package pool_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/pool"
)

func TestEmbeddedCRDIsTheCharts(t *testing.T) {
	embedded, err := os.ReadFile("zz_generated.crd.yaml")
	require.NoError(t, err)
	chart, err := os.ReadFile("../../charts/cherry-autoscaler/crds/autoscaling.cherryservers.com_cherrynodepools.yaml")
	require.NoError(t, err)
	assert.Equal(t, string(chart), string(embedded), "run `make generate`")
}

func tags(count int) string {
	var pairs []string
	for i := range count {
		pairs = append(pairs, fmt.Sprintf("t%d: x", i))
	}
	return "tags: {" + strings.Join(pairs, ", ") + "}"
}

func withName(name string) string {
	return strings.Replace(good, "name: workers", name, 1)
}

func withMaxSize(fields string) string {
	return strings.Replace(good, "maxSize: 5", fields, 1)
}

func TestFilesThatTheAPIServerRefuses(t *testing.T) {
	for _, tc := range []struct{ text, want string }{
		{withName("name: GPU_Pool"), "pool GPU_Pool: metadata.name: a lowercase RFC 1123 subdomain"},
		{withName("name: " + strings.Repeat("a", 64)), "a: a pool's name becomes a label value"},
		{withName(""), "document 1: metadata.name: is required"},
		{withName("name: workers, lables: {}"), `pool workers: unknown field "metadata.lables"`},
		{withName("name: workers, annotations: {a: 1}"), "pool workers: metadata.annotations.a: must be text"},
		{withMaxSize(`maxSize: "40"`), "document 1: pool workers: spec.maxSize: must be a whole number, not text; write it without quotes"},
		{withMaxSize("maxSize: 10001"), "spec.maxSize: should be less than or equal to 10000"},
		{withMaxSize("maxSize: 5.5"), "spec.maxSize: must be a whole number, not a decimal number"},
		{withMaxSize("maxSize: null"), "spec.maxSize: is required"},
		{withMaxSize("maxSize: 5, minSize: 6"), "spec: maxSize must be at least minSize"},
		{withMaxSize("maxSize: 5, " + tags(21)), "spec.tags: must have at most 20 items"},
		{withMaxSize("maxSize: 5, maxHourlySpend: 1.5"), "spec.maxHourlySpend: must be text, not a decimal number; put it in quotes"},
		{withMaxSize("maxSize: 5, markets: spot"), "spec.markets: must be a list, not text"},
		{withMaxSize("maxSize: 5, markets: [Spot]"), `spec.markets[0]: "Spot" is not among the supported values: "on-demand", "spot"`},
		{withMaxSize("maxSize: 5, requirements: {}"), "spec: give either plans or requirements"},
		{withMaxSize("maxSize: 5, reserved: {memory: '1e1.5'}"), "spec.reserved.memory: must be a quantity such as 1Gi"},
		{head, "pool workers: spec: is required"},
		{asList(withMaxSize("maxSize: 5, colour: red")), `items[0]: pool workers: unknown field "spec.colour"`},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, err := pool.ParseObjects(tc.text)
			assert.ErrorContains(t, err, tc.want)
			assert.Len(t, pool.Problems(err), 1)
		})
	}
}

func asList(object string) string {
	return "apiVersion: v1\nkind: List\nmetadata: {resourceVersion: ''}\nitems:\n- " + strings.ReplaceAll(object, "\n", "\n  ")
}

func TestFilesThatTheAPIServerAccepts(t *testing.T) {
	for name, text := range map[string]string{
		"20 tags":      withMaxSize("maxSize: 5, " + tags(20)),
		"a null field": withMaxSize("maxSize: 5, gpu: null"),
		"a namespace":  withName("name: workers, namespace: kube-system"),
		"a status":     good + "status: {conditions: [{type: Ready}]}\n",
		"a list":       asList(good),
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, "workers", parse(t, text).Name)
		})
	}
}

func TestRefusalsDoNotQuoteUserData(t *testing.T) {
	for _, userData := range []string{"[hunter2]", "{a: hunter2}", strings.Repeat("hunter2", 40_000), "hunter2, kubeadm: {}"} {
		_, err := pool.ParseObjects(strings.Replace(good, "kubeadm: {}", "userData: "+userData, 1))
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
