package bootstrap_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/bootstrap"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/testtool"
)

// awkward would end the YAML document, or be taken for a template, if it were pasted in.
const awkward = "cat <<'END'\n---\nruncmd: [reboot]\n{{ .Nope }} \"'\nEND"

func newPool(t *testing.T, b v1alpha1.Bootstrap) *pool.Pool {
	t.Helper()
	obj := &v1alpha1.CherryNodePool{Spec: v1alpha1.PoolSpec{
		MaxSize: 2, Plans: []string{"p"}, Regions: []string{"r"}, Bootstrap: b,
		Labels: map[string]string{"team": "data", "node-role.kubernetes.io/worker": ""},
		Taints: []v1alpha1.Taint{{Key: "a", Value: "b", Effect: "NoSchedule"}, {Key: "c", Effect: "NoExecute"}},
	}}
	obj.Name, obj.Annotations = "workers", map[string]string{"capacity.cluster-autoscaler.kubernetes.io/maxPods": "1000"}
	p, err := pool.FromObject(obj)
	require.NoError(t, err)
	return p
}

func render(t *testing.T, b v1alpha1.Bootstrap) string {
	t.Helper()
	text, err := bootstrap.Joiner{Cluster: "prod"}.UserData(newPool(t, b), offering.Offering{Key: offering.Key{Plan: "p", Region: "not a label", Market: "spot"}}, "host",
		bootstrap.ClusterInfo{Endpoint: "https://192.0.2.1", CACertHash: "sha256:" + strings.Repeat("a", 64), Version: "1.37.2"}, pool.Token{ID: "abcdef", Secret: "0123456789abcdef"})
	require.NoError(t, err)
	return text
}

func TestKubeadmUserData(t *testing.T) {
	text := render(t, v1alpha1.Bootstrap{Kubeadm: &v1alpha1.Kubeadm{
		PreJoinCommands: []string{awkward}, PostJoinCommands: []string{"echo joined"}, KubeletExtraArgs: map[string]string{"cloud-provider": "external"},
	}})
	var config struct {
		Files  []struct{ Path, Permissions, Content string } `json:"write_files"`
		RunCmd [][]string                                    `json:"runcmd"`
	}
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &config))
	dir, files := t.TempDir(), map[string]string{"user-data": text}
	for _, file := range config.Files {
		files[filepath.Base(file.Path)] = file.Content
	}
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}

	assert.True(t, strings.HasPrefix(text, "#cloud-config\n"))
	assert.Less(t, len(text), 16<<10)
	assert.Equal(t, "#!/bin/bash\nset -euo pipefail\n"+awkward+"\n", files["pre-join.sh"])
	assert.Equal(t, "1.37.2\n", files["version"])
	for _, want := range []string{"apiServerEndpoint: 192.0.2.1:443", "token: abcdef.0123456789abcdef", "sha256:aaaa", "value: external", `value: "1000"`, "effect: NoExecute"} {
		assert.Contains(t, files["kubeadm.yaml"], want)
	}

	in := func(name string) string { return filepath.Join(dir, name) }
	for tool, args := range map[string][]string{
		"kubeadm":    {"config", "validate", "--config", in("kubeadm.yaml")},
		"cloud-init": {"schema", "--config-file", in("user-data")},
		"shellcheck": {in("join.sh"), in("pre-join.sh"), in("post-join.sh")},
	} {
		t.Run(tool, func(t *testing.T) {
			out, err := testtool.Run(t, "", tool, args...)
			require.NoError(t, err, out)
		})
	}
}

func TestTemplateFields(t *testing.T) {
	text := render(t, v1alpha1.Bootstrap{UserData: "\n#!/bin/bash\n{{.ClusterName}} {{.NodeGroup}} {{.Hostname}} {{json .KubernetesVersion}}\n" +
		"{{quote .Labels}}\n{{.Taints}} {{.KubeReserved}} {{quote \"it's\"}}"})
	assert.Equal(t, `#!/bin/bash
prod workers host "1.37.2"
'autoscaling.cherryservers.com/market=spot,kubernetes.io/arch=amd64,kubernetes.io/os=linux,node.kubernetes.io/instance-type=p,pool=workers,team=data'
a=b:NoSchedule,c:NoExecute cpu=100m,ephemeral-storage=1Gi,memory=256Mi 'it'\''s'`, text)
}

func TestTemplateChecks(t *testing.T) {
	for want, template := range map[string]string{
		"unclosed action": "#!/bin/bash\n{{", "can't evaluate field Nope": "{{.Nope}}", "renders nothing": "{{/* */}}", "more than 256 KiB": "{{range 1000000}}x{{end}}",
	} {
		_, err := bootstrap.Check("prod", newPool(t, v1alpha1.Bootstrap{UserData: template}))
		assert.ErrorContains(t, err, want)
	}
	warning, err := bootstrap.Check("prod", newPool(t, v1alpha1.Bootstrap{UserData: "#!/bin/sh"}))
	require.NoError(t, err)
	assert.Contains(t, warning, "Cherry may refuse it")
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
