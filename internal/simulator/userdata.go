package simulator

import (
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
}

var (
	tokenPattern = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)
	// flagPattern finds settings in a script, as flags or as variables.
	flagPattern = regexp.MustCompile(`(?i)\b(labels|taints|reserved|max-pods)=['"]?([A-Za-z0-9._/=:,-]*)`)
)

// ReadUserData reads kubeadm's JoinConfiguration from a cloud-config, or else picks what it can from a script.
func ReadUserData(userData string) Boot {
	boot := Boot{Token: tokenPattern.FindString(userData), Labels: map[string]string{}, Reserved: corev1.ResourceList{}}
	var config struct {
		Files []struct{ Content string } `json:"write_files"`
	}
	_ = yaml.Unmarshal([]byte(userData), &config) // A script is no YAML.
	for _, file := range config.Files {
		if strings.Contains(file.Content, "kind: JoinConfiguration") && boot.readKubeadm(file.Content) {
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
	token := join.Discovery.BootstrapToken
	b.Token, b.Endpoint, b.CACertHash, b.Taints = token.Token, token.APIServerEndpoint, strings.Join(token.CACertHashes, ""), join.NodeRegistration.Taints
	for _, arg := range join.NodeRegistration.KubeletExtraArgs {
		b.set(strings.TrimPrefix(strings.TrimPrefix(arg.Name, "node-"), "kube-"), arg.Value)
	}
	return true
}

func (b *Boot) set(setting, value string) {
	for item := range strings.SplitSeq(value, ",") {
		key, text, isPair := strings.Cut(item, "=")
		switch {
		case setting == "labels" && isPair:
			b.Labels[key] = text
		case setting == "taints":
			parsed, _, _ := taints.ParseTaints([]string{item})
			b.Taints = append(b.Taints, parsed...)
		case setting == "reserved":
			if amount, err := resource.ParseQuantity(text); err == nil {
				b.Reserved[corev1.ResourceName(key)] = amount
			}
		case setting == "max-pods":
			b.MaxPods = item
		}
	}
}
