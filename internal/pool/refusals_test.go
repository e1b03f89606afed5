package pool_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

// mistakesIn checks a file of one pool as the validate command does.
func mistakesIn(t *testing.T, text string) []string {
	t.Helper()
	objects, refused := pool.ParseObjects(text)
	require.Len(t, objects, 1, "%v", refused)
	_, err := pool.FromObject(&objects[0])
	return append(pool.Problems(refused), pool.Problems(pool.Beyond(refused, objects[0].Name, err))...)
}

func TestOneMistakeIsOneProblem(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(good, old, with, 1) }
	for _, tc := range []struct{ text, want string }{
		{withMaxSize("maxSize: 5, reserved: {cpu: 0.5}"), "spec.reserved.cpu: must be a whole number or text, not a decimal number; put it in quotes"},
		{withMaxSize("maxSize: 5, reserved: {cpu: lots}"), "spec.reserved.cpu: must be a quantity"},
		{withMaxSize("maxSize: 5, resources: {example.com/fpga: 1.5}"), "spec.resources.example.com/fpga: must be a whole number or text"},
		{withMaxSize("maxSize: 5, resources: {example.com/fpga: two}"), "spec.resources.example.com/fpga: must be a quantity"},
		{withMaxSize("maxSize: 99999999999"), "spec.maxSize: should be less than or equal to 10000"},
		{withMaxSize("maxSize: 99999999999999999999999"), "spec.maxSize: is too large"},
		{withMaxSize("maxSize: 5, osPartitionSize: 1.0e+30"), "spec.osPartitionSize: is too large"},
		{withMaxSize(`maxSize: 5, maxHourlySpend: "1e999999999"`), "spec.maxHourlySpend: must be a quoted amount"},
		{withMaxSize(`maxSize: 5, maxHourlySpend: "-1"`), "spec.maxHourlySpend: must be a quoted amount"},
		{withMaxSize(`maxSize: 5, reserved: {memory: "1e999999999"}`), "spec.reserved.memory: is out of range"},
		{withMaxSize(`maxSize: 5, reserved: {memory: "1e-999999999"}`), "spec.reserved.memory: is out of range"},
		{withMaxSize(`maxSize: 5, reserved: {memory: "` + strings.Repeat("9", 1<<20) + `"}`), "spec.reserved.memory: is out of range"},
		{withMaxSize(`maxSize: 5, reserved: {cpu: 9E}`), "reserved.cpu: is out of range"},
		{withMaxSize("maxSize: 5, disruption: {expireAfter: 30d}"), "spec.disruption.expireAfter: must be a duration"},
		{withMaxSize("maxSize: 5, disruption: {budgets: [{nodes: 1, schedule: '0 8 * * *'}]}"), "give both schedule and duration"},
		{withMaxSize("maxSize: 5, disruption: {budgets: [{nodes: 0.5}]}"), "spec.disruption.budgets[0].nodes: must be a whole number or text"},
		{withMaxSize("maxSize: 5, disruption: {budgets: [{nodes: 99999999999}]}"), "spec.disruption.budgets[0].nodes: is too large"},
		{withMaxSize("maxSize: 5, schedules: [{schedule: '0 8 * * *', minSize: 1}]"), "spec.schedules[0].duration: is required"},
		{withMaxSize("maxSize: 5, schedules: [{shedule: '0 8 * * *', duration: 1h, minSize: 1}]"), `(did you mean "schedule"?)`},
		{edit("key: t", "kee: t"), `(did you mean "key"?)`},
		{withMaxSize("maxsize: 5"), `unknown field "spec.maxsize" (did you mean "maxSize"?)`},
		{edit("plans:", "plan:"), `unknown field "spec.plan" (did you mean "plans"?)`},
		{edit("kubeadm:", "kubadm:"), `unknown field "spec.bootstrap.kubadm" (did you mean "kubeadm"?)`},
		{edit("plans: [p]", "plans: p"), "spec.plans: must be a list, not text"},
		{edit("plans: [p]", "requirements: {}, gpu: {count: 1}"), "gpu needs plans"},
		{edit("key: t, ", ""), "spec.taints[0].key: is required"},
		{edit("a: b", "a: 1"), "spec.labels.a: must be text, not a whole number; put it in quotes"},
		{edit("{kubeadm: {}}", "kubeadm"), "spec.bootstrap: must be a map, not text"},
		{withName("name: workers, annotations: {" + ours + "paused: true}"), "metadata.annotations." + ours + "paused: must be text, not true or false; put it in quotes"},
		{withName("name: workers, labels: [a]"), "metadata.labels: must be a map, not a list"},
		{withName("name: 7"), "metadata.name: must be text, not a whole number; put it in quotes"},
		{withName("name: workers, annotations: {" + capacity + "memory: '1e-999999999'}"), "is out of range"},
		{withName("name: workers, annotations: {" + capacity + "cpu: '1e30'}"), "is out of range"},
		{withName("name: workers, annotations: {" + ours + "paused: 'yes'}"), "must be true or false, and pauses the pool until it is"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			problems := mistakesIn(t, tc.text)
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0], tc.want)
		})
	}
}

func TestAWrongTypeHidesNoOtherMistake(t *testing.T) {
	problems := mistakesIn(t, strings.Replace(withMaxSize(`maxSize: "5", maxHourlySpend: 5 EUR, image: fedora, requirements: {}`), "name: workers", "name: workers, labels: {a: 1}", 1))
	want := []string{"metadata.labels.a:", "spec.maxSize:", "spec.maxHourlySpend:", "either plans or requirements", "Ubuntu or Debian"}
	for _, mistake := range want {
		assert.Contains(t, strings.Join(problems, "\n"), mistake)
	}
	assert.Len(t, problems, len(want))
}

func TestAStoredQuantityOutOfRangeIsRefused(t *testing.T) {
	for _, text := range []string{"1e999999999", "0e999999999", "-1e999999999"} {
		obj := parse(t, good)
		obj.Spec.Requirements = &v1alpha1.Requirements{MinMemory: new(resource.MustParse(text))}
		obj.Spec.Resources = map[string]resource.Quantity{"example.com/fpga": resource.MustParse(text)}
		_, err := pool.FromObject(obj)
		assert.ErrorContains(t, err, "requirements.minMemory: is out of range")
		assert.ErrorContains(t, err, `resources["example.com/fpga"]: is out of range`)
	}
}

func TestAliasesCannotBlowAFileUp(t *testing.T) {
	wide := func(size, count int) string {
		return "kind: Other\na: &a " + strings.Repeat("x", size) + "\nb: [" + strings.Repeat("*a, ", count) + "]\n"
	}
	deep := "kind: Other\na0: &a0 [x, x]\n"
	for i := range 100 {
		deep += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, text := range map[string]string{
		"wide": wide(1<<20, 5000), "deep": deep, "endless": "a: &a [*a]", "spread over documents": strings.Repeat(wide(10_000, 100)+"---\n", 100),
	} {
		_, err := pool.ParseObjects(text)
		require.ErrorContains(t, err, "aliases add more than 4 MiB", name)
		assert.Len(t, pool.Problems(err), 1, name)
	}
	shared := parse(t, withMaxSize("maxSize: &n 5, minSize: *n"))
	assert.Equal(t, int32(5), shared.Spec.MinSize)
}

func TestAFileOfAnotherSortSaysWhatToType(t *testing.T) {
	for text, want := range map[string]string{
		"clusterName: prod\npools: {workers: {maxSize: 3}}": "helm template CHART --values FILE | autoscaler validate -f -",
		"[global]\nproject-id = 1\n":                        "pass it with --cloud-config",
		"# old\n[nodegroupdef \"a\"]\nplan = x\n":           "pass it with --cloud-config",
		"spec: {maxSize: 3}":                                "must have apiVersion",
		"kind: List\nitems: 3":                              "items: must be a list",
		withMaxSize("maxSize: .inf"):                        "holds .inf or .nan",
	} {
		_, err := pool.ParseObjects(text)
		assert.ErrorContains(t, err, want)
	}
	_, err := pool.ParseCloudConfig(good)
	assert.ErrorContains(t, err, "pass it with -f")
}
