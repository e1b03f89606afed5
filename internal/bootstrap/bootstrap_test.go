package bootstrap_test

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

func newPool(t *testing.T, b v1alpha1.Bootstrap) *pool.Pool {
	t.Helper()
	obj := &v1alpha1.CherryNodePool{Spec: v1alpha1.PoolSpec{
		MaxSize: 2, Plans: []string{"p"}, Regions: []string{"r"}, Bootstrap: b,
		Labels: map[string]string{"team": "data", "node-role.kubernetes.io/worker": ""},
		Taints: []v1alpha1.Taint{{Key: "a", Value: "b", Effect: "NoSchedule"}, {Key: "c", Effect: "NoExecute"}},
	}}
	obj.Name = "workers"
	obj.Annotations = map[string]string{"capacity.cluster-autoscaler.kubernetes.io/maxPods": "1000"}
	p, err := pool.FromObject(obj)
	require.NoError(t, err)
	return p
}

var cluster = bootstrap.ClusterInfo{
	Endpoint: "https://192.0.2.1", CACertHash: "sha256:" + strings.Repeat("a", 64), RancherCAHash: strings.Repeat("b", 64),
	Version: "1.37.2", Release: "v1.37.2+k3s2",
}

func render(t *testing.T, b v1alpha1.Bootstrap) string {
	t.Helper()
	info := cluster
	info.Endpoint = cmp.Or(b.APIServerEndpoint, info.Endpoint)
	o := offering.Offering{Key: offering.Key{Plan: "p", Region: "not a label", Market: "spot"}}
	text, err := bootstrap.Joiner{Cluster: "prod"}.UserData(newPool(t, b), o, "host", info, pool.Token{ID: "abcdef", Secret: "0123456789abcdef"})
	require.NoError(t, err)
	return text
}

func TestTemplateFields(t *testing.T) {
	text := render(t, v1alpha1.Bootstrap{UserData: "\n#!/bin/bash\n{{.ClusterName}} {{.NodeGroup}} {{.Hostname}} {{json .KubernetesVersion}}\n" +
		"{{quote .Labels}}\n{{.Taints}} {{.KubeReserved}} {{quote \"it's\"}}"})
	assert.Equal(t, `#!/bin/bash
prod workers host "1.37.2"
'autoscaling.cherryservers.com/market=spot,kubernetes.io/arch=amd64,kubernetes.io/os=linux,node.kubernetes.io/instance-type=p,pool=workers,team=data'
a=b:NoSchedule,c:NoExecute,autoscaling.cherryservers.com/deploying:NoSchedule cpu=100m,ephemeral-storage=1Gi,memory=256Mi 'it'\''s'`, text)
}

func TestTemplateChecks(t *testing.T) {
	for want, template := range map[string]string{
		"unclosed action": "#!/bin/bash\n{{", "can't evaluate field Nope": "{{.Nope}}", "renders nothing": "{{/* */}}", "more than 256 KiB": "{{range 9000}}{{$.CACertHash}}{{end}}",
	} {
		_, err := bootstrap.Check("prod", newPool(t, v1alpha1.Bootstrap{UserData: template}))
		assert.ErrorContains(t, err, want)
	}
	warning, err := bootstrap.Check("prod", newPool(t, v1alpha1.Bootstrap{UserData: "#!/bin/sh"}))
	require.NoError(t, err)
	assert.Contains(t, warning, "Cherry may refuse it")
}

// checkAsFile checks a pool as the validate command does.
func checkAsFile(bootstrapYAML string) error {
	objects, err := pool.ParseObjects(`apiVersion: autoscaling.cherryservers.com/v1alpha1
kind: CherryNodePool
metadata: {name: workers}
spec: {maxSize: 1, plans: [p], regions: [r], bootstrap: ` + bootstrapYAML + "}")
	if err != nil {
		return err
	}
	p, err := pool.FromObject(&objects[0])
	if err != nil {
		return err
	}
	_, err = bootstrap.Check("prod", p)
	return err
}

func TestBadSettingsAreNamed(t *testing.T) {
	for bootstrapYAML, want := range map[string]string{
		`{kubeadm: {}, k3s: {}, apiServerEndpoint: a}`: "give exactly one of",
		`{rke2: {}}`:                      "need apiServerEndpoint",
		`{kubeadm: {}, nodeIP: 10.0.0.1}`: "nodeIP",
		`{kubeadm: {kubeletExtraArgs: {node-ip: "::"}}, nodeIP: public}`:     "cannot be given with the kubelet flag node-ip",
		`{userData: "#!/bin/bash", nodeIP: private}`:                         "does not use {{.NodeIP}}",
		`{k3s: {kubeletExtraArgs: {max-pods: "5"}}, apiServerEndpoint: a}`:   "bootstrap.k3s.kubeletExtraArgs",
		`{kubeadm: {dockerMirror: "https://a/ stable\ndeb http://b"}}`:       "must be an http or https URL",
		`{k3s: {installerURL: "--output=x"}, apiServerEndpoint: a}`:          "must be an http or https URL",
		`{kubeadm: {proxy: {url: "http://me:hunter22'@proxy"}}}`:             "percent-encode",
		`{kubeadm: {proxy: {url: "http://proxy", noProxy: ["a'\nPATH=b"]}}}`: "noProxy",
	} {
		err := checkAsFile(bootstrapYAML)
		require.ErrorContains(t, err, want, bootstrapYAML)
		assert.NotContains(t, err.Error(), "hunter22")
	}
}

func TestPrivateAddressesInSeveralRegionsGetAWarning(t *testing.T) {
	p := newPool(t, v1alpha1.Bootstrap{Kubeadm: &v1alpha1.Kubeadm{}, NodeIP: v1alpha1.PrivateIP})
	p.Regions = []string{"a", "b"}
	warning, err := bootstrap.Check("prod", p)
	require.NoError(t, err)
	assert.Contains(t, warning, "may not route")
}

// The order record keeps these hashes, so a pool that sets none of the later fields must encode as it always has.
func TestStoredFingerprintsHold(t *testing.T) {
	data, err := json.Marshal(newPool(t, builtIn("kubeadm", v1alpha1.Join{
		PreJoinCommands: []string{"a"}, PostJoinCommands: []string{"b"}, KubeletExtraArgs: map[string]string{"v": "2"},
	})).Bootstrap)
	require.NoError(t, err)
	assert.Equal(t, `{"kubeadm":{"preJoinCommands":["a"],"postJoinCommands":["b"],"kubeletExtraArgs":{"v":"2"}}}`, string(data)) //nolint:testifylint // The order counts.
}

func TestHostnames(t *testing.T) {
	p := newPool(t, v1alpha1.Bootstrap{UserData: "x"})
	name, err := bootstrap.Hostname("My_Cluster.eu", p, "abcdefghijkl")
	require.NoError(t, err)
	assert.Equal(t, "k8s-my-cluster-eu-workers-abcdefgh", name)
	name, err = bootstrap.Hostname(strings.Repeat("c", 63), p, "abcdefghijkl")
	require.NoError(t, err)
	assert.Equal(t, "k8s-"+strings.Repeat("c", 50)+"-abcdefgh", name)
	p.HostnamePattern = "a b-{{.RandString8}}"
	assert.ErrorContains(t, bootstrap.CheckHostname("prod", p), "not a host name")
}

func TestMask(t *testing.T) {
	for _, line := range []string{
		"K3S_TOKEN=hunter22 sh", "AWS_SECRET_ACCESS_KEY=hunter22", "password: 'hunter22'", "--token hunter22", "curl https://me:hunter22@host/", "Authorization: Bearer hunter22",
		"join abcdef.hunter2201234567", "-----BEGIN EC PRIVATE KEY-----\nhunter22\n-----END EC PRIVATE KEY-----",
	} {
		assert.NotContains(t, bootstrap.Mask(line), "hunter22")
	}
	assert.Equal(t, "token: K10$(sha256sum ca.pem)", bootstrap.Mask("token: K10$(sha256sum ca.pem)"))
	text := render(t, v1alpha1.Bootstrap{Kubeadm: &v1alpha1.Kubeadm{}})
	assert.Equal(t, strings.Replace(text, "abcdef.0123456789abcdef", "xxxxxx.xxxxxxxxxxxxxxxx", 1), bootstrap.Mask(text), "nothing else is touched")
}
