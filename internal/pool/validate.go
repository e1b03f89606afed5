package pool

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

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
)

// reservedLabels differ with the plan, the region or the server.
var reservedLabels = []string{
	MarketLabel, corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable,
}

var taintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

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

// validate holds the rules that the CRD does not. The CRD has seen only the declared spec,
// so its rules are applied here to the values that annotations have changed, and to no others.
func (p *Pool) validate(declared *v1alpha1.PoolSpec) field.ErrorList {
	var errs field.ErrorList
	resized := p.MinSize != declared.MinSize || p.MaxSize != declared.MaxSize
	if resized && p.MaxSize < p.MinSize {
		errs = append(errs, invalid(field.NewPath("maxSize"), fmt.Sprintf("must be at least minSize (%d)", p.MinSize)))
	}
	for _, key := range []string{"", JoinedTag, TemplateTag} {
		if _, ok := p.Tags[key]; ok {
			errs = append(errs, invalid(field.NewPath("tags"), fmt.Sprintf("the key %q is not free to use", key)))
		}
	}
	if len(p.Plans)*len(p.Regions)*len(p.Markets) > maxOfferings {
		detail := fmt.Sprintf("plans × regions × markets must be at most %d; use requirements for a broad choice", maxOfferings)
		errs = append(errs, invalid(field.NewPath("plans"), detail))
	}
	if p.Reserved.CPU.Sign() < 0 || p.Reserved.Memory.Sign() < 0 || p.Reserved.EphemeralStorage.Sign() < 0 {
		errs = append(errs, invalid(field.NewPath("reserved"), "must not be negative"))
	}
	_, timingErrs := p.parseTiming()
	return slices.Concat(
		errs,
		timingErrs,
		validateDigits(field.NewPath("maxHourlySpend"), p.MaxHourlySpend),
		validateRequirements(p.Requirements),
		p.validateLabels(),
		p.validateTaints(declared.Taints),
		p.validateStartupTaints(),
		p.validateResources(),
		p.validateGPU(declared.GPU),
		p.validateBootstrap(),
	)
}

// validateDigits refuses an amount with more digits than CheckPrice allows. The CRD refuses what is no amount at all.
func validateDigits(path *field.Path, price v1alpha1.Price) field.ErrorList {
	if err := CheckPrice(price); err != nil && Amount(price).Valid {
		return field.ErrorList{invalid(path, err.Error())}
	}
	return nil
}

func validateRequirements(r *v1alpha1.Requirements) field.ErrorList {
	if r == nil {
		return nil
	}
	var errs field.ErrorList
	path := field.NewPath("requirements")
	if r.MaxCPU != 0 && r.MaxCPU < r.MinCPU {
		errs = append(errs, invalid(path.Child("maxCPU"), "must be at least minCPU"))
	}
	if r.MinMemory != nil && r.MaxMemory != nil && r.MaxMemory.Cmp(*r.MinMemory) < 0 {
		errs = append(errs, invalid(path.Child("maxMemory"), "must be at least minMemory"))
	}
	if r.MinMemory != nil && !r.MinMemory.IsZero() && r.MinMemory.CmpInt64(1<<20) < 0 {
		errs = append(errs, invalid(path.Child("minMemory"), "needs a unit, as in 32Gi"))
	}
	return append(errs, validateDigits(path.Child("maxHourlyPrice"), r.MaxHourlyPrice)...)
}

func (p *Pool) validateLabels() field.ErrorList {
	var errs field.ErrorList
	for _, key := range sortedKeys(p.Labels) {
		path := entry(field.NewPath("labels"), key)
		errs = append(errs, validateLabelSyntax(path, key, p.Labels[key])...)
		if slices.Contains(reservedLabels, key) || (key == Label && p.Labels[key] != p.Name) {
			errs = append(errs, field.Forbidden(path, "is set by the autoscaler or the kubelet"))
		}
		if IsControlPlaneLabel(key) {
			errs = append(errs, field.Forbidden(path, "marks a control-plane node, which is never scaled down"))
		}
	}
	return errs
}

func (p *Pool) validateTaints(declared []v1alpha1.Taint) field.ErrorList {
	var errs field.ErrorList
	taints := p.NodeTaints()
	for i, taint := range taints {
		path := entry(field.NewPath("taints"), taint.Key)
		errs = append(errs, validateLabelSyntax(path, taint.Key, taint.Value)...)
		annotated := !slices.Contains(declared, p.Taints[i])
		if annotated && !slices.Contains(taintEffects, taint.Effect) {
			errs = append(errs, invalid(path, "the effect must be NoSchedule, PreferNoSchedule or NoExecute"))
		}
		if HasTaint(taints[:i], taint) {
			errs = append(errs, invalid(path, "is given twice with one effect"))
		}
	}
	return errs
}

func (p *Pool) validateStartupTaints() field.ErrorList {
	var errs field.ErrorList
	for _, taint := range p.StartupTaints {
		errs = append(errs, validateLabelSyntax(entry(field.NewPath("startupTaints"), taint.Key), taint.Key, taint.Value)...)
	}
	return errs
}

func (p *Pool) validateResources() field.ErrorList {
	var errs field.ErrorList
	for _, name := range slices.Sorted(maps.Keys(p.Resources)) {
		path, amount := entry(field.NewPath("resources"), name), p.Resources[name]
		errs = append(errs, validateLabelSyntax(path, name, "")...)
		if !IsDevice(corev1.ResourceName(name)) && !strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) {
			errs = append(errs, invalid(path, "must be huge pages, as in hugepages-2Mi, or a device, as in example.com/fpga; annotations set a server's size"))
		}
		if amount.Sign() <= 0 {
			errs = append(errs, invalid(path, "must be above 0"))
		}
	}
	return errs
}

func (p *Pool) validateGPU(declared *v1alpha1.GPU) field.ErrorList {
	if p.GPU == nil {
		return nil
	}
	var errs field.ErrorList
	path := field.NewPath("gpu")
	// The CRD refuses this too, but knows neither annotations nor objects that were stored before it did.
	if p.Requirements != nil {
		errs = append(errs, field.Forbidden(path, "needs plans, because the catalogue does not say which plans have GPUs"))
	}
	// The gpu-type annotation alone gives a pool a GPU with no count.
	if declared == nil && p.GPU.Count < 1 {
		errs = append(errs, invalid(path.Child("count"), "must be at least 1"))
	}
	if !strings.Contains(p.GPU.Resource, "/") {
		errs = append(errs, invalid(path.Child("resource"), "must be a resource name such as "+defaultGPUResource))
	}
	return append(errs, validateLabelSyntax(entry(path, p.GPU.Resource), p.GPU.Resource, p.GPU.Model)...)
}

// validateLabelSyntax checks a key and a value by the rules for labels, which taints and resource names share.
func validateLabelSyntax(path *field.Path, key, value string) field.ErrorList {
	problems := slices.Concat(content.IsLabelKey(key), content.IsLabelValue(value))
	if len(problems) == 0 {
		return nil
	}
	return field.ErrorList{invalid(path, strings.Join(problems, "; "))}
}

func invalid(path *field.Path, detail string) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, detail)
}

// entry is the path of a map's entry. The key is quoted, since a bad one may be empty or hold spaces.
func entry(path *field.Path, key string) *field.Path {
	return path.Key(strconv.Quote(key))
}

// IsControlPlaneLabel reports a label that distributions put on control-plane nodes.
func IsControlPlaneLabel(key string) bool {
	return slices.Contains(ControlPlaneLabels, key)
}

// ControlPlaneLabels mark nodes that are never drained or deleted.
var ControlPlaneLabels = []string{
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
}
