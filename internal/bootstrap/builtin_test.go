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

const (
	dir = "/etc/cherry-autoscaler/"
	// awkward would end the YAML document, or be taken for a template, if it were pasted in.
	awkward = "cat <<'END'\n---\nruncmd: [reboot]\n{{ .Nope }} \"'\nEND"
)

var flavors = []string{"kubeadm", "k3s", "rke2"}

func builtIn(flavor string, join v1alpha1.Join) v1alpha1.Bootstrap {
	return map[string]v1alpha1.Bootstrap{
		"kubeadm": {Kubeadm: &v1alpha1.Kubeadm{Join: join}},
		"k3s":     {K3s: &v1alpha1.Rancher{Join: join}, APIServerEndpoint: "192.0.2.1"},
		"rke2":    {RKE2: &v1alpha1.Rancher{Join: join}, APIServerEndpoint: "192.0.2.1"},
	}[flavor]
}

// writtenFiles returns the files of a cloud-config by path.
func writtenFiles(t *testing.T, userData string) map[string]string {
	t.Helper()
	var config struct {
		Files   []struct{ Path, Permissions, Content string } `json:"write_files"`
		BootCmd []string                                      `json:"bootcmd"`
		RunCmd  [][]string                                    `json:"runcmd"`
	}
	require.NoError(t, yaml.UnmarshalStrict([]byte(userData), &config))
	files := map[string]string{}
	for _, file := range config.Files {
		files[file.Path] = file.Content
	}
	return files
}

// lint runs a tool on a text, which it gets as its last argument.
func lint(t *testing.T, text, tool string, args ...string) {
	t.Run(tool, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		out, err := testtool.Run(t, "", tool, append(args, path)...)
		require.NoError(t, err, out)
	})
}

func TestBuiltInUserData(t *testing.T) {
	for _, flavor := range flavors {
		t.Run(flavor, func(t *testing.T) {
			text := render(t, builtIn(flavor, v1alpha1.Join{
				PreInstallCommands: []string{awkward},
				Proxy:              &v1alpha1.Proxy{URL: "http://me:hunter22@proxy:3128", NoProxy: []string{".example.com"}},
			}))
			files := writtenFiles(t, text)
			assert.True(t, strings.HasPrefix(text, "#cloud-config\n"))
			assert.Less(t, len(text), 12<<10, "a user's commands need room below 16 KiB")
			assert.Equal(t, "#!/bin/bash\nset -euo pipefail\n"+awkward+"\n", files[dir+"pre-install.sh"])

			assert.Contains(t, files[dir+"proxy.env"], "https_proxy='http://me:hunter22@proxy:3128'\n")
			assert.Regexp(t, `NO_PROXY='localhost,.*,192\.0\.2\.1,\.example\.com'`, files[dir+"proxy.env"])
			runtime := map[string]string{"kubeadm": "containerd", "k3s": "k3s-agent", "rke2": "rke2-agent"}[flavor]
			assert.Contains(t, files["/etc/systemd/system/"+runtime+".service.d/proxy.conf"], dir+"proxy.env")
			assert.NotContains(t, bootstrap.Mask(text), "hunter22")
			assert.NotContains(t, bootstrap.Mask(text), "0123456789abcdef")

			lint(t, text, "cloud-init", "schema", "--config-file")
			lint(t, files[dir+"join.sh"], "shellcheck")
			lint(t, files[dir+"distribution.sh"], "shellcheck")
		})
	}
}

func TestKubeadmConfig(t *testing.T) {
	b := builtIn("kubeadm", v1alpha1.Join{KubeletExtraArgs: map[string]string{"cloud-provider": "external"}})
	b.Kubeadm.DockerMirror = "https://mirror.example.com/docker/"
	files := writtenFiles(t, render(t, b))
	config := files[dir+"kubeadm.yaml"]
	for _, want := range []string{"apiServerEndpoint: 192.0.2.1:443", "token: abcdef.0123456789abcdef", "sha256:aaaa", "value: external", `value: "1000"`, "effect: NoExecute"} {
		assert.Contains(t, config, want)
	}
	assert.NotContains(t, config, "node-ip", "the public address may change, so it is not pinned")
	for _, want := range []string{"VERSION='1.37.2'", "DOCKER_REPOSITORY='https://mirror.example.com/docker'", "KUBERNETES_REPOSITORY='https://pkgs.k8s.io'"} {
		assert.Contains(t, files[dir+"settings"], want)
	}
	lint(t, config, "kubeadm", "config", "validate", "--config")
}

func TestOwnNodeIPFlagWins(t *testing.T) {
	b := builtIn("kubeadm", v1alpha1.Join{KubeletExtraArgs: map[string]string{"node-ip": "::"}})
	info := cluster
	info.NodeIP = v1alpha1.PrivateIP
	text, err := bootstrap.Joiner{}.UserData(newPool(t, b), offering.Offering{}, "host", info, pool.Token{})
	require.NoError(t, err)
	files := writtenFiles(t, text)
	assert.Contains(t, files[dir+"kubeadm.yaml"], "name: node-ip\n    value: '::'")
	assert.Contains(t, files[dir+"settings"], "FIND_PRIVATE_IP='false'", "the join does not wait for an address that it will not use")
}

func TestAgentConfig(t *testing.T) {
	for _, c := range []struct{ flavor, endpoint, server string }{
		{"k3s", "192.0.2.1", "https://192.0.2.1:6443"},
		{"k3s", "https://k3s.example.com:7443/", "https://k3s.example.com:7443"},
		{"rke2", "[2001:db8::1]", "https://[2001:db8::1]:9345"},
		{"rke2", "https://rke2.example.com", "https://rke2.example.com:443"},
	} {
		b := builtIn(c.flavor, v1alpha1.Join{KubeletExtraArgs: map[string]string{"v": "2"}})
		b.APIServerEndpoint = c.endpoint
		files := writtenFiles(t, render(t, b))
		var config struct {
			Server, Token string
			Labels        []string `json:"node-label"`
			Taints        []string `json:"node-taint"`
			KubeletArgs   []string `json:"kubelet-arg"`
		}
		require.NoError(t, yaml.UnmarshalStrict([]byte(files[dir+"agent.yaml"]), &config))
		assert.Equal(t, c.server, config.Server)
		assert.Equal(t, "K10"+cluster.RancherCAHash+"::abcdef.0123456789abcdef", config.Token)
		assert.Subset(t, config.Labels, []string{"pool=workers", "team=data"})
		assert.Subset(t, config.Taints, []string{"a=b:NoSchedule", "c:NoExecute", pool.GateTaint.ToString()})
		assert.Equal(t, []string{"kube-reserved=cpu=100m,ephemeral-storage=1Gi,memory=256Mi", "max-pods=1000", "v=2"}, config.KubeletArgs)
		assert.Contains(t, files[dir+"settings"], "VERSION='v1.37.2+k3s2'")
	}
}

func TestProxyLeavesOutTheAPIServerAndPrivateMirrors(t *testing.T) {
	p := newPool(t, builtIn("kubeadm", v1alpha1.Join{Proxy: &v1alpha1.Proxy{URL: "http://proxy:3128"}}))
	p.Bootstrap.Kubeadm.KubernetesMirror = "http://10.0.0.7/k8s"
	p.Bootstrap.Kubeadm.DockerMirror = "https://mirror.example.com/docker"
	info := bootstrap.ClusterInfo{Endpoint: "lb.example.com:6443", PublishedEndpoint: "https://api.example.com:6443", Version: "1.37.2"}
	text, err := bootstrap.Joiner{Cluster: "prod"}.UserData(p, offering.Offering{}, "host", info, pool.Token{ID: "abcdef", Secret: "0123456789abcdef"})
	require.NoError(t, err)
	assert.Contains(t, writtenFiles(t, text)[dir+"proxy.env"], ",lb.example.com,api.example.com,10.0.0.7'\n")
}

func TestCredentialsInAURLAreMasked(t *testing.T) {
	for _, credentials := range []string{"me:hunter22", "me:%hunter22", "hunter22", "hunter22:", ":hunter22"} {
		masked := bootstrap.Mask("http://" + credentials + "@proxy:3128")
		assert.NotContains(t, masked, "hunter22")
		assert.Contains(t, masked, "@proxy:3128")
	}
}
