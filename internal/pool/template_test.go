package pool_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

// withFields is a small pool with more fields in its spec.
func withFields(fields string) string {
	return head + "spec: {maxSize: 5, plans: [p], regions: [r], " + fields + "}\n"
}

var detailed = withFields(`image: debian_12_64bit, osPartitionSize: 100, architecture: arm64, sshKeyIDs: [1, 2], labels: {a: b, c: d}, gpu: {count: 1},
  taints: [{key: t, value: v, effect: NoSchedule}, {key: t, effect: NoExecute}, {key: s, effect: NoSchedule}],
  startupTaints: [{key: example.com/b, effect: NoSchedule}, {key: example.com/a, effect: NoSchedule}],
  bootstrap: {apiServerEndpoint: "192.0.2.1:6443", nodeIP: private, kubeadm: {preJoinCommands: [date], kubeletExtraArgs: {v: "2"}}}`)

func hashOf(t *testing.T, text string, edits ...specEdit) string {
	t.Helper()
	obj := parse(t, text)
	for _, edit := range edits {
		edit(&obj.Spec)
	}
	p, err := pool.FromObject(obj)
	require.NoError(t, err)
	return p.TemplateHash()
}

// Servers carry these hashes in their tags. If one changes, an upgrade would replace them all, so change templateVersion with it.
func TestNoReleaseChangesATemplateHash(t *testing.T) {
	for text, want := range map[string]string{
		withFields("bootstrap: {kubeadm: {}}"):                                   "v2-148640c016441364413644136",
		withFields(`bootstrap: {k3s: {}, apiServerEndpoint: "192.0.2.1:6443"}`):  "v2-14864a404f441364413644136",
		withFields(`bootstrap: {rke2: {}, apiServerEndpoint: "192.0.2.1:9345"}`): "v2-14864856cf441364413644136",
		withFields(`bootstrap: {userData: "#!/bin/sh\n"}`):                       "v2-1486452c54441364413644136",
		detailed: "v2-0802f6e12375fe001553a69bb",
	} {
		hash := hashOf(t, text)
		assert.Equal(t, want, hash, text)
		assert.LessOrEqual(t, len(hash), 31, "a tag's value")
	}
}

func TestAnEditIsNamedByThePartThatItChanges(t *testing.T) {
	type spec = v1alpha1.PoolSpec
	reordered := func(s *spec) {
		slices.Reverse(s.Taints)
		slices.Reverse(s.StartupTaints)
		s.SSHKeyIDs = []int{2, 1, 2}
	}
	reserves := func(cpu string) specEdit {
		return func(s *spec) { s.Reserved = &v1alpha1.Reserved{CPU: new(resource.MustParse(cpu))} }
	}
	before := hashOf(t, detailed)
	for name, c := range map[string]struct {
		edit specEdit
		want string
	}{
		"image":            {func(s *spec) { s.Image = "" }, "image"},
		"osPartitionSize":  {func(s *spec) { s.OSPartitionSize = 200 }, "image"},
		"a command":        {func(s *spec) { s.Bootstrap.Kubeadm.PreJoinCommands = nil }, "user data"},
		"reserved":         {reserves("1"), "user data"},
		"a label":          {func(s *spec) { s.Labels["a"] = "other" }, "labels"},
		"the GPU's label":  {func(s *spec) { s.GPU.Model = "a100" }, "labels"},
		"a taint's value":  {func(s *spec) { s.Taints[0].Value = "other" }, "taints"},
		"a start-up taint": {startupTaint("example.com/a"), "taints"},
		"a key":            {func(s *spec) { s.SSHKeyIDs = []int{1} }, "SSH keys"},
		"two parts":        {func(s *spec) { s.Image, s.Labels = "", nil }, "image, labels"},

		"the order of lists":    {reordered, ""},
		"a default written out": {reserves("0.1"), ""},
		"the number of GPUs":    {func(s *spec) { s.GPU.Count = 2 }, ""},
		"size":                  {func(s *spec) { s.MinSize, s.MaxSize = 2, 50 }, ""},
		"price":                 {func(s *spec) { s.MaxHourlySpend = "3" }, ""},
		"schedules":             {scheduled("0 9 * * *", "1h", ""), ""},
		"headroom":              {func(s *spec) { s.Headroom = v1alpha1.HeadroomInstant }, ""},
		"steering":              {func(s *spec) { s.Steering = v1alpha1.SteeringStrong }, ""},
		"disruption":            {expires("720h"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			after := hashOf(t, detailed, c.edit)
			assert.Equal(t, c.want, strings.Join(pool.TemplateDifferences(before, after), ", "))
			assert.Equal(t, c.want == "", before == after)
		})
	}
}

func TestAHashThatCannotBeComparedIsCurrent(t *testing.T) {
	current, other := hashOf(t, good), hashOf(t, detailed)
	require.NotEmpty(t, pool.TemplateDifferences(other, current))
	for name, tag := range map[string]string{
		"none": "", "an earlier version": "v1-0123456789ab", "a later version": "v9" + other[2:], "cut short": other[:20], "too long": other + "0",
	} {
		assert.Empty(t, pool.TemplateDifferences(tag, current), name)
		assert.Empty(t, pool.TemplateDifferences(current, tag), name)
	}
}

func TestTheNameOfASecretIsNoPartOfTheHash(t *testing.T) {
	hashWith := func(secret string) string {
		return hashOf(t, withFields("bootstrap: {userDataSecretRef: {name: "+secret+", key: script}}"))
	}
	assert.Equal(t, hashWith("old"), hashWith("new"))
}
