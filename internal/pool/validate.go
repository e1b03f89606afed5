package pool

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"cherry-autoscaler/api/v1alpha1"
)

const (
	// MaxSize bounds a pool at twice the largest cluster that Kubernetes supports.
	MaxSize = 10_000
	// maxOfferings bounds the node groups of a pool that lists its plans.
	maxOfferings = 128
)

// These patterns also keep the values inert in a script.
var (
	pricePattern    = regexp.MustCompile(`^[0-9]{1,9}(\.[0-9]{1,9})?$`)
	endpointPattern = regexp.MustCompile(`^(https://)?([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?/?$`)
	flagPattern     = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
)

// reservedLabels differ with the plan, the region or the server.
var reservedLabels = []string{
	MarketLabel, corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable,
}

// mistakes gathers what is wrong, so that all of it is reported at once.
type mistakes []error

func (m *mistakes) check(ok bool, key, message string) {
	if !ok {
		*m = append(*m, fmt.Errorf("%s: %s", key, message))
	}
}

func (m *mistakes) add(key string, err error) {
	*m = append(*m, Within(key, err))
}

// CheckName checks a cluster's or pool's name, which ends up in tags, labels and host names.
func CheckName(name string) error {
	if name == "" || len(content.IsLabelValue(name)) > 0 {
		return fmt.Errorf("%q must be 1 to 63 letters, digits, dashes, dots or underscores, with a letter or digit at each end", name)
	}
	return nil
}

// CheckPrice checks an amount of money, which may be empty.
func CheckPrice(price v1alpha1.Price) error {
	if price != "" && !pricePattern.MatchString(string(price)) {
		return fmt.Errorf("%q must be an amount such as 5.00, with a decimal point and no currency", price)
	}
	return nil
}

// CheckEndpoint checks an API server's address, which may be empty.
func CheckEndpoint(endpoint string) error {
	if endpoint != "" && !endpointPattern.MatchString(endpoint) {
		return fmt.Errorf("%q must be host:port", endpoint)
	}
	return nil
}

// validate repeats the CRD's rules, because `validate -f` has no API server to apply them.
func (p *Pool) validate() error {
	var m mistakes
	m.add("metadata.name", CheckName(p.Name))
	m.check(p.MinSize >= 0, "minSize", "must not be negative")
	m.check(p.MaxSize >= p.MinSize, "maxSize", fmt.Sprintf("must be at least minSize (%d)", p.MinSize))
	m.check(p.MaxSize <= MaxSize, "maxSize", fmt.Sprintf("must be at most %d", MaxSize))
	m.add("maxHourlySpend", CheckPrice(p.MaxHourlySpend))
	m.check(p.OSPartitionSize >= 0, "osPartitionSize", "must not be negative")
	m.check(!slices.ContainsFunc(p.SSHKeyIDs, func(id int) bool { return id <= 0 }), "sshKeyIDs", "must be positive")
	for _, key := range sortedKeys(p.Tags) {
		m.check(key != "" && !slices.Contains([]string{ClusterTag, PoolTag, OrderTag}, key), "tags", fmt.Sprintf("the key %q is not free to use", key))
	}
	p.validateChoice(&m)
	p.validateNode(&m)
	p.validateBootstrap(&m)
	return errors.Join(m...)
}

func (p *Pool) validateChoice(m *mistakes) {
	m.check((len(p.Plans) > 0) != (p.Requirements != nil), "plans", "give either plans or requirements")
	m.check(len(p.Regions) > 0, "regions", "give at least one")
	m.check(len(p.Plans)*len(p.Regions)*len(p.Markets) <= maxOfferings, "plans",
		fmt.Sprintf("plans × regions × markets must be at most %d; use requirements for a broad choice", maxOfferings))
	for _, market := range p.Markets {
		m.check(market == v1alpha1.OnDemand || market == v1alpha1.Spot, "markets", fmt.Sprintf("%q must be on-demand or spot", market))
	}
	m.check(knownArchitecture(p.Architecture), "architecture", "must be amd64 or arm64")
	if r := p.Requirements; r != nil {
		m.check(r.MaxCPU == 0 || r.MaxCPU >= r.MinCPU, "requirements.maxCPU", "must be at least minCPU")
		m.check(r.MinMemory == nil || r.MaxMemory == nil || r.MaxMemory.Cmp(*r.MinMemory) >= 0, "requirements.maxMemory", "must be at least minMemory")
		m.check(r.MinMemory == nil || r.MinMemory.IsZero() || r.MinMemory.CmpInt64(1<<20) >= 0, "requirements.minMemory", "needs a unit, as in 32Gi")
		m.check(knownArchitecture(r.Architecture), "requirements.architecture", "must be amd64 or arm64")
		m.add("requirements.maxHourlyPrice", CheckPrice(r.MaxHourlyPrice))
	}
}

func knownArchitecture(arch string) bool {
	return arch == "" || arch == "amd64" || arch == "arm64"
}

func (p *Pool) validateNode(m *mistakes) {
	pair := func(field, key, value string) {
		problems := append(content.IsLabelKey(key), content.IsLabelValue(value)...)
		m.check(len(problems) == 0, fmt.Sprintf("%s[%q]", field, key), strings.Join(problems, "; "))
	}
	for _, key := range sortedKeys(p.Labels) {
		pair("labels", key, p.Labels[key])
		reserved := slices.Contains(reservedLabels, key) || (key == Label && p.Labels[key] != p.Name)
		m.check(!reserved, fmt.Sprintf("labels[%q]", key), "is set by the autoscaler or the kubelet")
		m.check(!IsControlPlaneLabel(key), fmt.Sprintf("labels[%q]", key), "marks a control-plane node, which is never scaled down")
	}
	taints := p.NodeTaints()
	for i, t := range taints {
		pair("taints", t.Key, t.Value)
		effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
		m.check(slices.Contains(effects, t.Effect), fmt.Sprintf("taints[%q]", t.Key), "the effect must be NoSchedule, PreferNoSchedule or NoExecute")
		m.check(!HasTaint(taints[:i], t), fmt.Sprintf("taints[%q]", t.Key), "is given twice with one effect")
	}
	m.check(p.Reserved.CPU.Sign() >= 0 && p.Reserved.Memory.Sign() >= 0 && p.Reserved.EphemeralStorage.Sign() >= 0, "reserved", "must not be negative")
	if p.GPU != nil {
		m.check(p.GPU.Count > 0, "gpu.count", "must be at least 1")
		m.check(strings.Contains(p.GPU.Resource, "/"), "gpu.resource", "must be a resource name such as "+defaultGPUResource)
		pair("gpu", p.GPU.Resource, p.GPU.Model)
	}
}

func (p *Pool) validateBootstrap(m *mistakes) {
	b, sources := p.Bootstrap, 0
	for _, given := range []bool{b.Kubeadm != nil, b.UserData != "", b.UserDataSecretRef != nil} {
		if given {
			sources++
		}
	}
	m.check(sources == 1, "bootstrap", "give exactly one of kubeadm, userData and userDataSecretRef")
	m.add("bootstrap.apiServerEndpoint", CheckEndpoint(b.APIServerEndpoint))
	if b.Kubeadm == nil {
		return
	}
	image := strings.ToLower(p.Image)
	m.check(strings.HasPrefix(image, "ubuntu") || strings.HasPrefix(image, "debian"), "image", "bootstrap.kubeadm needs an Ubuntu or Debian image")
	for _, name := range sortedKeys(b.Kubeadm.KubeletExtraArgs) {
		key := fmt.Sprintf("bootstrap.kubeadm.kubeletExtraArgs[%q]", name)
		m.check(flagPattern.MatchString(name), key, "must be a flag's name without dashes in front")
		m.check(!slices.Contains([]string{"node-labels", "register-with-taints", "kube-reserved", "max-pods"}, name), key,
			"is set from the pool's labels, taints, reserved or maxPods, so that the autoscaler knows of it")
		m.check(!strings.ContainsAny(b.Kubeadm.KubeletExtraArgs[name], " \t\r\n\"'\\"), key, "must hold no white space, quote or backslash")
	}
}

// IsControlPlaneLabel reports a label that distributions put on control-plane nodes.
func IsControlPlaneLabel(key string) bool {
	return slices.Contains(ControlPlaneLabels, key)
}

// ControlPlaneLabels mark nodes that are never drained or deleted.
var ControlPlaneLabels = []string{
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
}

// HasTaint reports whether a taint's key and effect are in a list.
func HasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}
