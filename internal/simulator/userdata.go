package simulator

import (
	"path"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubernetes/pkg/util/taints"
	"sigs.k8s.io/yaml"
)

// Boot is what a kubelet learns from its user data.
type Boot struct {
	Token, Endpoint, CACertHash string
	Labels                      map[string]string
	Taints                      []corev1.Taint
	Reserved                    corev1.ResourceList
	MaxPods                     string
	// Kubelet is the version that a built-in bootstrap installs, as a Node shows it. It is empty for other user data.
	Kubelet string
	// PrivateIP is true if the kubelet is told to use the server's private address.
	PrivateIP bool
	// ExternalCloudProvider is true if the kubelet leaves its addresses to a cloud controller manager.
	ExternalCloudProvider bool
}

var (
	tokenPattern   = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
	versionPattern = regexp.MustCompile(`(?m)^VERSION='?v?([0-9][0-9A-Za-z.+-]*)`)
	// flagPattern finds settings in a script, as flags or as variables.
	flagPattern = regexp.MustCompile(`(?i)\b(labels|taints|reserved|max-pods|node-ip|cloud-provider)=['"]?([A-Za-z0-9._/=:,-]*)`)
)

// ReadUserData reads the configuration of kubeadm, k3s or RKE2 from a cloud-config, or else picks what it can from a script.
func ReadUserData(userData string) Boot {
	boot := Boot{Token: tokenPattern.FindString(userData), Labels: map[string]string{}, Reserved: corev1.ResourceList{}}
	var config struct {
		Files []struct{ Path, Content string } `json:"write_files"`
	}
	_ = yaml.Unmarshal([]byte(userData), &config) // A script is no YAML.
	for _, file := range config.Files {
		if match := versionPattern.FindStringSubmatch(file.Content); match != nil && path.Base(file.Path) == "settings" {
			boot.Kubelet = "v" + match[1]
		}
	}
	for _, file := range config.Files {
		if strings.Contains(file.Content, "kind: JoinConfiguration") && boot.readKubeadm(file.Content) {
			return boot
		}
		if path.Base(file.Path) == "agent.yaml" && boot.readRancher(file.Content) {
			return boot
		}
	}
	for _, match := range flagPattern.FindAllStringSubmatch(userData, -1) {
		boot.set(strings.ToLower(match[1]), match[2])
	}
	return boot
}

func (b *Boot) readKubeadm(text string) bool {
	var join struct {
		Discovery struct {
			BootstrapToken struct {
				Token, APIServerEndpoint string
				CACertHashes             []string
			}
		}
		NodeRegistration struct {
			Taints           []corev1.Taint
			KubeletExtraArgs []struct{ Name, Value string }
		}
	}
	if yaml.Unmarshal([]byte(text), &join) != nil {
		return false
	}
	discovery := join.Discovery.BootstrapToken
	b.Token = discovery.Token
	b.Endpoint = discovery.APIServerEndpoint
	b.CACertHash = strings.Join(discovery.CACertHashes, "")
	b.Taints = join.NodeRegistration.Taints
	for _, arg := range join.NodeRegistration.KubeletExtraArgs {
		b.set(arg.Name, arg.Value)
	}
	return true
}

func (b *Boot) readRancher(text string) bool {
	var agent struct {
		NodeIP      string   `json:"node-ip"`
		Labels      []string `json:"node-label"`
		Taints      []string `json:"node-taint"`
		KubeletArgs []string `json:"kubelet-arg"`
	}
	if yaml.Unmarshal([]byte(text), &agent) != nil {
		return false
	}
	b.set("node-ip", agent.NodeIP)
	b.set("labels", strings.Join(agent.Labels, ","))
	b.set("taints", strings.Join(agent.Taints, ","))
	for _, arg := range agent.KubeletArgs {
		name, value, _ := strings.Cut(arg, "=")
		b.set(name, value)
	}
	return true
}

// set takes a kubelet flag, or a script's variable for one.
func (b *Boot) set(setting, value string) {
	for item := range strings.SplitSeq(value, ",") {
		key, text, isPair := strings.Cut(item, "=")
		switch setting {
		case "labels", "node-labels":
			if isPair {
				b.Labels[key] = text
			}
		case "taints":
			parsed, _, _ := taints.ParseTaints([]string{item})
			b.Taints = append(b.Taints, parsed...)
		case "reserved", "kube-reserved":
			if amount, err := resource.ParseQuantity(text); err == nil {
				b.Reserved[corev1.ResourceName(key)] = amount
			}
		case "max-pods":
			b.MaxPods = item
		case "node-ip":
			b.PrivateIP = strings.HasPrefix(item, "private")
		case "cloud-provider":
			b.ExternalCloudProvider = item == "external"
		}
	}
}
