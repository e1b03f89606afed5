package pool

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"cherry-autoscaler/api/v1alpha1"
)

const (
	ours     = v1alpha1.Group + "/"
	capacity = "capacity.cluster-autoscaler.kubernetes.io/"

	pausedAnnotation = ours + "paused"
)

// Annotation is a live override of a pool's spec.
type Annotation struct {
	Key, Example, Help string
	apply              func(p *Pool, value string) error
}

// Annotations lists every override.
var Annotations = []Annotation{
	{ours + "min-size", "2", "Overrides `minSize`.", func(p *Pool, v string) error { return setSize(&p.MinSize, v) }},
	{ours + "max-size", "40", "Overrides `maxSize`.", func(p *Pool, v string) error { return setSize(&p.MaxSize, v) }},
	{pausedAnnotation, "true", "Overrides `paused`.", setPaused},
	{ours + "scale-down-unneeded-time", "5m", "How long a node is unneeded before it may go.",
		func(p *Pool, v string) error { return setDuration(&p.Options.ScaleDownUnneededTime, v, 0) }},
	{ours + "scale-down-unready-time", "1h", "The same for a node that is not Ready.",
		func(p *Pool, v string) error { return setDuration(&p.Options.ScaleDownUnreadyTime, v, 0) }},
	{ours + "scale-down-utilization-threshold", "0.6", "A node with less of its CPU and memory requested may be drained.",
		func(p *Pool, v string) error { return setRatio(&p.Options.ScaleDownUtilizationThreshold, v) }},
	{ours + "scale-down-gpu-utilization-threshold", "0.3", "The same for a GPU node, by its GPUs.",
		func(p *Pool, v string) error { return setRatio(&p.Options.ScaleDownGPUUtilizationThreshold, v) }},
	{ours + "max-node-provision-time", "90m", "How long a server has to join, from its order. At least `1m`.",
		func(p *Pool, v string) error { return setDuration(&p.Options.MaxNodeProvisionTime, v, time.Minute) }},
	{ours + "max-node-startup-time", "30m", "How long a new node has to become Ready. At least `1m`.",
		func(p *Pool, v string) error { return setDuration(&p.Options.MaxNodeStartupTime, v, time.Minute) }},
	{ours + "ignore-daemonsets-utilization", "true", "Leaves DaemonSet pods out of a node's utilization.",
		func(p *Pool, v string) error {
			p.Options.IgnoreDaemonSetsUtilization = new(bool)
			return setBool(p.Options.IgnoreDaemonSetsUtilization, v)
		}},
	{capacity + "cpu", "32", "A server's CPUs.", setCapacity(corev1.ResourceCPU)},
	{capacity + "memory", "188Gi", "A server's memory.", setCapacity(corev1.ResourceMemory)},
	{capacity + "ephemeral-disk", "900Gi", "The size of its root file system.", setCapacity(corev1.ResourceEphemeralStorage)},
	{capacity + "maxPods", "200", "Its most pods. `bootstrap.kubeadm` passes this to the kubelet.", setMaxPods},
	{capacity + "gpu-type", "nvidia.com/gpu", "Overrides `gpu.resource`.", func(p *Pool, v string) error {
		p.GPU = cmp.Or(p.GPU, &v1alpha1.GPU{})
		p.GPU.Resource = v
		return nil
	}},
	{capacity + "gpu-count", "2", "Overrides `gpu.count`.", setGPUCount},
	{capacity + "labels", "k=v,k2=v2", "Adds to `labels`.", addLabels},
	{capacity + "taints", "k=v:NoSchedule,k2:NoExecute", "Adds to `taints`.", addTaints},
}

func (p *Pool) annotate(annotations map[string]string) error {
	var m mistakes
	for _, a := range Annotations {
		if value, ok := annotations[a.Key]; ok {
			if err := a.apply(p, strings.TrimSpace(value)); err != nil {
				m.add("annotation "+a.Key, fmt.Errorf("%.100q %w", value, err))
			}
		}
	}
	return errors.Join(m...)
}

// Overrides returns the annotations that affect a pool.
func Overrides(annotations map[string]string) map[string]string {
	known := maps.Clone(annotations)
	maps.DeleteFunc(known, func(key, _ string) bool { return !isOverride(key) })
	return known
}

var errReplaceOnPool = errors.New("has no effect on a pool; put it on a Node or a CherryServer, or run `autoscaler replace --pool=POOL`")

// Mistyped reports annotations that look like ours and have no effect.
func Mistyped(annotations map[string]string) error {
	var keys []string
	for _, a := range Annotations {
		keys = append(keys, a.Key)
	}
	var m mistakes
	for _, key := range sortedKeys(annotations) {
		prefix, _, _ := strings.Cut(strings.ToLower(key), "/")
		near := strings.Contains(prefix, "cherryserver") || (strings.HasPrefix(prefix, "capacity.") && strings.Contains(prefix, "autoscaler"))
		switch {
		case key == v1alpha1.ReplaceAnnotation:
			m.add("annotation "+key, errReplaceOnPool)
		case near && !slices.Contains(keys, key):
			m.add("annotation "+key, errors.New("is unknown and has no effect"+Suggest(key, keys)))
		}
	}
	return errors.Join(m...)
}

// Paused reads the pause switch alone, which works even while another setting is bad.
func Paused(obj *v1alpha1.CherryNodePool) bool {
	value, ok := obj.Annotations[pausedAnnotation]
	if !ok {
		return obj.Spec.Paused
	}
	paused, err := strconv.ParseBool(strings.TrimSpace(value))
	// A value that cannot be read pauses the pool, since that is the likely intent of the annotation.
	return paused || err != nil
}

func isOverride(key string) bool {
	return slices.ContainsFunc(Annotations, func(a Annotation) bool { return a.Key == key })
}

func setSize(size *int32, value string) error {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil || n < 0 || n > MaxSize {
		return fmt.Errorf("must be a whole number from 0 to %d", MaxSize)
	}
	*size = int32(n)
	return nil
}

func setBool(flag *bool, value string) error {
	parsed, err := strconv.ParseBool(value)
	if err != nil {
		return errors.New("must be true or false")
	}
	*flag = parsed
	return nil
}

func setPaused(p *Pool, value string) error {
	if err := setBool(&p.Paused, value); err != nil {
		return fmt.Errorf("%w, and pauses the pool until it is", err)
	}
	return nil
}

func setDuration(option **time.Duration, value string, least time.Duration) error {
	d, err := time.ParseDuration(value)
	if err != nil || d < least {
		return fmt.Errorf("must be a duration such as 30m, of at least %s", least)
	}
	*option = &d
	return nil
}

func setRatio(option **float64, value string) error {
	if ratio, err := strconv.ParseFloat(value, 64); err == nil && ratio >= 0 && ratio <= 1 {
		*option = &ratio
		return nil
	}
	return errors.New("must be a number from 0 to 1")
}

func setCapacity(name corev1.ResourceName) func(*Pool, string) error {
	return func(p *Pool, value string) error {
		amount, err := ParseQuantity(value)
		if errors.Is(err, errOutOfRange) {
			return err
		}
		if err != nil || amount.Sign() <= 0 {
			return errors.New("must be a positive quantity such as 16 or 64Gi")
		}
		if name != corev1.ResourceCPU && amount.CmpInt64(1<<20) < 0 {
			return errors.New("needs a unit, as in 64Gi")
		}
		p.Capacity[name] = amount
		return nil
	}
}

func setMaxPods(p *Pool, value string) error {
	var pods int32
	err := setSize(&pods, value)
	if err != nil || pods == 0 {
		return fmt.Errorf("must be a whole number from 1 to %d", MaxSize)
	}
	p.Capacity[corev1.ResourcePods] = *resource.NewQuantity(int64(pods), resource.DecimalSI)
	return nil
}

func setGPUCount(p *Pool, value string) error {
	var count int32
	if err := setSize(&count, value); err != nil {
		return err
	}
	if count == 0 {
		p.GPU = nil
		return nil
	}
	p.GPU = cmp.Or(p.GPU, &v1alpha1.GPU{})
	p.GPU.Count = int64(count)
	return nil
}

func addLabels(p *Pool, value string) error {
	if p.Labels == nil {
		p.Labels = map[string]string{}
	}
	for _, item := range items(value) {
		key, label, ok := strings.Cut(item, "=")
		if !ok {
			return errors.New("must look like k=v,k2=v2")
		}
		p.Labels[key] = label
	}
	return nil
}

func addTaints(p *Pool, value string) error {
	for _, item := range items(value) {
		pair, effect, ok := strings.Cut(item, ":")
		if !ok {
			return errors.New("must look like k=v:NoSchedule,k2:NoExecute")
		}
		key, taintValue, _ := strings.Cut(pair, "=")
		p.Taints = slices.DeleteFunc(p.Taints, func(t v1alpha1.Taint) bool { return t.Key == key && t.Effect == effect })
		p.Taints = append(p.Taints, v1alpha1.Taint{Key: key, Value: taintValue, Effect: effect})
	}
	return nil
}

func items(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}
