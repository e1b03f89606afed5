package pool

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
)

const (
	// templateVersion must change with what a part covers, and with any default in it.
	// A hash of another version says nothing, so that no release of ours makes a server look outdated.
	templateVersion = "v2-"
	// partLength keeps the whole hash within the 31 characters that a tag is known to hold.
	partLength = 5
)

// templateParts are the settings that reach a machine, under the names by which a difference is shown.
var templateParts = []struct {
	name string
	of   func(*Pool) templatePart
}{
	{"image", func(p *Pool) templatePart {
		return templatePart{Image: p.Image, Partition: p.OSPartitionSize, Architecture: p.Architecture}
	}},
	{"user data", func(p *Pool) templatePart {
		reserved := p.ReservedResources()
		bootstrap := p.Bootstrap
		bootstrap.UserDataSecretRef = nil // Its content is in UserData.
		return templatePart{Bootstrap: &bootstrap, Kubelet: []int64{
			reserved.Cpu().MilliValue(), reserved.Memory().Value(), reserved.StorageEphemeral().Value(), new(p.Capacity[corev1.ResourcePods]).Value(),
		}}
	}},
	{"labels", func(p *Pool) templatePart {
		return templatePart{Labels: p.Labels, GPUModel: cmp.Or(p.GPU, &v1alpha1.GPU{}).Model}
	}},
	{"taints", func(p *Pool) templatePart {
		return templatePart{Taints: sortedTaints(p.Taints), StartupTaints: sortedTaints(p.StartupTaints)}
	}},
	{"SSH keys", func(p *Pool) templatePart {
		return templatePart{SSHKeys: slices.Compact(slices.Sorted(slices.Values(p.SSHKeyIDs)))}
	}},
}

// templatePart leaves out what is empty, so that a new field changes no hash until it is used.
type templatePart struct {
	Image         string              `json:"image,omitempty"`
	Partition     int                 `json:"partition,omitempty"`
	Architecture  string              `json:"architecture,omitempty"`
	Bootstrap     *v1alpha1.Bootstrap `json:"bootstrap,omitempty"`
	Kubelet       []int64             `json:"kubelet,omitempty"`
	Labels        map[string]string   `json:"labels,omitempty"`
	GPUModel      string              `json:"gpuModel,omitempty"`
	Taints        []v1alpha1.Taint    `json:"taints,omitempty"`
	StartupTaints []v1alpha1.Taint    `json:"startupTaints,omitempty"`
	SSHKeys       []int               `json:"sshKeys,omitempty"`
}

func sortedTaints(taints []v1alpha1.Taint) []v1alpha1.Taint {
	return slices.SortedFunc(slices.Values(taints), func(a, b v1alpha1.Taint) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect))
	})
}

// TemplateHash changes with the settings that reach a machine, and with no other. It has a few digits for each part of them.
func (p *Pool) TemplateHash() string {
	hash := templateVersion
	for _, part := range templateParts {
		data, _ := json.Marshal(part.of(p)) // Plain data cannot fail to encode.
		sum := sha256.Sum256(data)
		hash += hex.EncodeToString(sum[:])[:partLength]
	}
	return hash
}

// IsTemplateHash reports whether a tag's value can be compared with a TemplateHash.
func IsTemplateHash(value string) bool {
	return strings.HasPrefix(value, templateVersion) && len(value) == len(templateVersion)+len(templateParts)*partLength
}

// TemplateDifferences names the parts in which two hashes differ. A missing hash, or one of another version, differs in none.
func TemplateDifferences(a, b string) []string {
	if a == b || !IsTemplateHash(a) || !IsTemplateHash(b) {
		return nil
	}
	var names []string
	for i, part := range templateParts {
		from := len(templateVersion) + i*partLength
		if a[from:from+partLength] != b[from:from+partLength] {
			names = append(names, part.name)
		}
	}
	return names
}
