// Package pool holds the one model of a pool, read from cloud-config or from a CherryNodePool.
package pool

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"cherry-autoscaler/api/v1alpha1"
)

// Tags that mark a server as ours. The first two are the in-tree provider's.
const (
	ClusterTag = "k8s-cluster"
	PoolTag    = "k8s-nodepool"
	OrderTag   = "k8s-order"
)

// TemplateTag holds the TemplateHash of the settings that a server was built from.
const TemplateTag = "k8s-template"

// JoinedTag marks a server that has joined a cluster, so that no record takes it for one that never did.
const (
	JoinedTag = "k8s-joined"
	// Joined and MaybeJoined are its values. The second is for a server that may own a node which nothing identifies.
	Joined      = "true"
	MaybeJoined = "maybe"
)

// Labels that the autoscaler gives to nodes, beside the well-known ones.
const (
	Label       = "pool"
	GPULabel    = "cherryservers.com/gpu"
	MarketLabel = v1alpha1.Group + "/market"
)

// Defaults of the spec.
const (
	DefaultImage           = "ubuntu_24_04_64bit"
	DefaultHostnamePattern = "k8s-{{.ClusterName}}-{{.NodeGroup}}-{{.RandString8}}"
	defaultGPUResource     = "nvidia.com/gpu"
)

// Pool is a validated pool with its defaults filled in. It is never changed once in use.
type Pool struct {
	Name string
	// PoolSpec has annotations laid over it. Bootstrap.UserData holds the template, whatever its source.
	v1alpha1.PoolSpec
	// Capacity overrides what the catalogue says of a server.
	Capacity corev1.ResourceList
	Options  Options
	// Token is the environment's join token. Without it, each server gets its own.
	Token Token

	// Object is the CherryNodePool, or nil for a pool from cloud-config.
	Object *corev1.ObjectReference `json:"-"`
	// Deleting marks an object that only its finalizer holds.
	Deleting bool `json:"-"`
	// Broken, if set, says why the pool has no usable settings. It buys nothing.
	Broken string `json:"-"`
	// IsFlagStartupTaint knows the start-up taints that the core and its flags name. The fleet sets it on its own copy.
	IsFlagStartupTaint func(key string) bool `json:"-"`
}

// Token is a bootstrap token.
type Token struct {
	ID, Secret string
}

// Options override the core's flags of the same names. Nil leaves a flag in force.
type Options struct {
	ScaleDownUnneededTime            *time.Duration
	ScaleDownUnreadyTime             *time.Duration
	MaxNodeProvisionTime             *time.Duration
	MaxNodeStartupTime               *time.Duration
	ScaleDownUtilizationThreshold    *float64
	ScaleDownGPUUtilizationThreshold *float64
	IgnoreDaemonSetsUtilization      *bool
}

func (p *Pool) setDefaults() {
	p.Image = cmp.Or(p.Image, DefaultImage)
	p.HostnamePattern = cmp.Or(p.HostnamePattern, DefaultHostnamePattern)
	if len(p.Markets) == 0 {
		p.Markets = []v1alpha1.Market{v1alpha1.OnDemand}
	}
	p.Reserved = cmp.Or(p.Reserved, &v1alpha1.Reserved{})
	p.Reserved.CPU = cmp.Or(p.Reserved.CPU, new(resource.MustParse("100m")))
	p.Reserved.Memory = cmp.Or(p.Reserved.Memory, new(resource.MustParse("256Mi")))
	p.Reserved.EphemeralStorage = cmp.Or(p.Reserved.EphemeralStorage, new(resource.MustParse("1Gi")))
	if p.GPU != nil {
		p.GPU.Resource = cmp.Or(p.GPU.Resource, defaultGPUResource)
		p.GPU.Model = cmp.Or(p.GPU.Model, "true")
	}
}

// Amount reads a validated price. It is invalid where none was given.
func Amount(price v1alpha1.Price) decimal.NullDecimal {
	amount, err := decimal.NewFromString(string(price))
	return decimal.NullDecimal{Decimal: amount, Valid: err == nil}
}

// ReservedResources is the kubelet's reservation as a list.
func (p *Pool) ReservedResources() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:              *p.Reserved.CPU,
		corev1.ResourceMemory:           *p.Reserved.Memory,
		corev1.ResourceEphemeralStorage: *p.Reserved.EphemeralStorage,
	}
}

// IsDevice reports a resource that a device plugin adds some time after the node has registered.
func IsDevice(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/")
}

// DeclaredResources returns what the spec says that a node has beyond its size: its GPUs and its resources.
func (p *Pool) DeclaredResources() corev1.ResourceList {
	declared := corev1.ResourceList{}
	for name, amount := range p.Resources {
		declared[corev1.ResourceName(name)] = amount
	}
	if p.GPU != nil {
		declared[corev1.ResourceName(p.GPU.Resource)] = *resource.NewQuantity(p.GPU.Count, resource.DecimalSI)
	}
	return declared
}

// Fingerprint changes with any setting that could mend a failure. Those that only say when to buy or replace cannot.
func (p *Pool) Fingerprint() string {
	settings := *p
	settings.Schedules = nil
	settings.Headroom = ""
	settings.Steering = ""
	settings.Disruption = nil
	data, _ := json.Marshal(settings) // Plain data cannot fail to encode.
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:6])
}

// ShapeFingerprint changes with the settings that decide a node's allocatable resources.
func (p *Pool) ShapeFingerprint() string {
	shape := Pool{PoolSpec: v1alpha1.PoolSpec{
		Image: p.Image, OSPartitionSize: p.OSPartitionSize, Reserved: p.Reserved, Bootstrap: p.Bootstrap,
	}}
	shape.Capacity = corev1.ResourceList{corev1.ResourcePods: p.Capacity[corev1.ResourcePods]}
	return shape.Fingerprint()
}

func sortedKeys(m map[string]string) []string {
	return slices.Sorted(maps.Keys(m))
}
