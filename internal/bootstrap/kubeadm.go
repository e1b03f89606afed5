package bootstrap

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"cherry-autoscaler/internal/pool"
)

//go:embed scripts/kubeadm.sh
var kubeadmScript string

// joinConfiguration is the part of kubeadm's v1beta4 JoinConfiguration that is set here.
type joinConfiguration struct {
	metav1.TypeMeta `json:",inline"`

	Discovery struct {
		BootstrapToken struct {
			APIServerEndpoint string   `json:"apiServerEndpoint"`
			Token             string   `json:"token"`
			CACertHashes      []string `json:"caCertHashes"`
		} `json:"bootstrapToken"`
	} `json:"discovery"`
	NodeRegistration struct {
		Taints           []corev1.Taint `json:"taints,omitempty"`
		KubeletExtraArgs []arg          `json:"kubeletExtraArgs"`
	} `json:"nodeRegistration"`
}

type arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func kubeadmDistribution(p *pool.Pool, f Fields, _ ClusterInfo) (distribution, error) {
	join := joinConfiguration{TypeMeta: metav1.TypeMeta{APIVersion: "kubeadm.k8s.io/v1beta4", Kind: "JoinConfiguration"}}
	discovery := &join.Discovery.BootstrapToken
	discovery.APIServerEndpoint = hostPort(f.APIServerEndpoint, apiServerPort)
	discovery.Token = f.BootstrapTokenID + "." + f.BootstrapTokenSecret
	discovery.CACertHashes = []string{f.CACertHash}

	args := kubeletArgs(p, f)
	args["node-labels"] = f.Labels
	for _, name := range slices.Sorted(maps.Keys(args)) {
		join.NodeRegistration.KubeletExtraArgs = append(join.NodeRegistration.KubeletExtraArgs, arg{name, args[name]})
	}
	join.NodeRegistration.Taints = p.RegistrationTaints()
	config, err := yaml.Marshal(join)

	k := p.Bootstrap.Kubeadm
	return distribution{
		script: kubeadmScript,
		settings: map[string]string{
			"VERSION":               f.KubernetesVersion,
			"ENDPOINT":              discovery.APIServerEndpoint,
			"KUBERNETES_REPOSITORY": strings.TrimRight(cmp.Or(string(k.KubernetesMirror), "https://pkgs.k8s.io"), "/"),
			"DOCKER_REPOSITORY":     strings.TrimRight(cmp.Or(string(k.DockerMirror), "https://download.docker.com"), "/"),
		},
		configName:  "kubeadm.yaml",
		config:      config,
		runtimeUnit: "containerd",
	}, err
}
