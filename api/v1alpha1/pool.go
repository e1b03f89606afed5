package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=cnp,categories=cherry
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Min,type=integer,JSONPath=`.status.minSize`
// +kubebuilder:printcolumn:name=Max,type=integer,JSONPath=`.status.maxSize`
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name=Deploying,type=integer,JSONPath=`.status.deploying`
// +kubebuilder:printcolumn:name=Stale,type=integer,JSONPath=`.status.stale`
// +kubebuilder:printcolumn:name=Spend/h,type=string,JSONPath=`.status.hourlySpend`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Can-Buy,type=string,JSONPath=`.status.conditions[?(@.type=="CanBuy")].status`
// +kubebuilder:printcolumn:name=Healthy,type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="a pool's name becomes a label value, so it has at most 63 characters"

// CherryNodePool is a set of servers that grows and shrinks with the pods that need it.
type CherryNodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to buy, and how much of it.
	Spec PoolSpec `json:"spec"`
	// What the pool has now.
	Status PoolStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// CherryNodePoolList is a page of pools.
type CherryNodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CherryNodePool `json:"items"`
}

// Market is a way to rent a server by the hour.
// +kubebuilder:validation:Enum=on-demand;spot
type Market string

// The markets.
const (
	OnDemand Market = "on-demand"
	Spot     Market = "spot"
)

// Price is an exact amount in the account's currency.
// +kubebuilder:validation:MaxLength=20
// +kubebuilder:validation:XValidation:rule=`self.matches('^[0-9]+([.][0-9]+)?$')`,message=`must be a quoted amount with no currency, such as "5.00"`
type Price string

// PoolSpec is what the user declares.
// +kubebuilder:validation:XValidation:rule="!has(self.minSize) || self.minSize <= self.maxSize",message="maxSize must be at least minSize"
// +kubebuilder:validation:XValidation:rule="!has(self.schedules) || self.schedules.all(s, s.minSize <= self.maxSize)",message="maxSize must be at least the minSize of each schedule"
// +kubebuilder:validation:XValidation:rule="!has(self.gpu) || !has(self.requirements)",message="gpu needs plans in place of requirements"
// +kubebuilder:validation:XValidation:rule="has(self.plans) != has(self.requirements)",message="give either plans or requirements"
type PoolSpec struct {
	// The fewest servers to keep. They are bought even when no pod waits.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	MinSize int32 `json:"minSize,omitempty"`
	// The most servers to have, across all plans, regions and markets.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	MaxSize int32 `json:"maxSize"`
	// Raises the minimum for a time. The highest active one holds.
	// +kubebuilder:validation:MaxItems=50
	Schedules []Schedule `json:"schedules,omitempty"`
	// How much free room to have ready: `None`, `Balanced`, `Fast` or `Instant`. Default: `--headroom`.
	Headroom Headroom `json:"headroom,omitempty"`
	// How firmly new pods are sent to servers in use: `None`, `Mild` or `Strong`. Default: `--steering`.
	Steering Steering `json:"steering,omitempty"`
	// When servers that are in use are replaced. Default: only on request.
	Disruption *Disruption `json:"disruption,omitempty"`
	// Stops buying and scaling down. Servers on order are still followed to their end.
	Paused bool `json:"paused,omitempty"`

	// Plan slugs in order of preference.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=100
	Plans []string `json:"plans,omitempty"`
	// Selects plans from the live catalogue in place of `plans`. The cheapest for the waiting pods is bought.
	Requirements *Requirements `json:"requirements,omitempty"`
	// Region slugs in order of preference.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=100
	Regions []string `json:"regions"`
	// Spreads the servers of `minSize` evenly over the regions, and keeps them so in a scale-down.
	SpreadRegions bool `json:"spreadRegions,omitempty"`
	// Markets in order of preference: `spot`, `on-demand` or both. Default: `on-demand`.
	// +kubebuilder:validation:MaxItems=2
	Markets []Market `json:"markets,omitempty"`
	// Caps the pool's hourly cost, orders included, such as `"5.00"`.
	MaxHourlySpend Price `json:"maxHourlySpend,omitempty"`
	// Whether an unneeded server stays until the end of the hour already paid for. Default: `--paid-hour-hold`.
	PaidHourHold *bool `json:"paidHourHold,omitempty"`
	// Lets a server go though it holds a PersistentVolume that only its node can reach. That volume's data is then lost.
	DeleteLocalVolumes bool `json:"deleteLocalVolumes,omitempty"`

	// The image slug. Default: `ubuntu_24_04_64bit`.
	// +kubebuilder:validation:MaxLength=100
	Image string `json:"image,omitempty"`
	// Ids of SSH keys to install.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:Minimum=1
	SSHKeyIDs []int `json:"sshKeyIDs,omitempty"`
	// A Go template over `ClusterName`, `NodeGroup` and `RandString8`. Default: `k8s-{{.ClusterName}}-{{.NodeGroup}}-{{.RandString8}}`.
	// +kubebuilder:validation:MaxLength=253
	HostnamePattern string `json:"hostnamePattern,omitempty"`
	// The size of the OS partition in GB. Setting it can double the time to deploy.
	// +kubebuilder:validation:Minimum=0
	OSPartitionSize int `json:"osPartitionSize,omitempty"`
	// Extra tags for each server.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="!('k8s-cluster' in self) && !('k8s-nodepool' in self) && !('k8s-order' in self)",message="the tags k8s-cluster, k8s-nodepool and k8s-order are set by the autoscaler"
	Tags map[string]string `json:"tags,omitempty"`

	// Labels for each new node.
	// +kubebuilder:validation:MaxProperties=100
	Labels map[string]string `json:"labels,omitempty"`
	// Taints for each new node.
	// +kubebuilder:validation:MaxItems=50
	Taints []Taint `json:"taints,omitempty"`
	// Taints that a new node registers with and an agent lifts. Pods need not tolerate them. Common ones are known already.
	// +kubebuilder:validation:MaxItems=50
	StartupTaints []Taint `json:"startupTaints,omitempty"`
	// What each node has that the catalogue cannot say, such as `hugepages-2Mi` or a device. Real nodes correct it.
	// +kubebuilder:validation:MaxProperties=50
	Resources map[string]resource.Quantity `json:"resources,omitempty"`
	// What the kubelet keeps back from pods.
	Reserved *Reserved `json:"reserved,omitempty"`
	// The GPUs of each server. The catalogue does not list them, so this needs `plans`.
	GPU *GPU `json:"gpu,omitempty"`
	// The CPU architecture of the servers. Default: `arm64` for plans of type `arm-vds`, else `amd64`.
	// +kubebuilder:validation:Enum=amd64;arm64
	Architecture string `json:"architecture,omitempty"`

	// How a server joins the cluster.
	Bootstrap Bootstrap `json:"bootstrap"`
}

// Requirements select plans. A plan must meet all that are given.
type Requirements struct {
	// The fewest CPUs.
	// +kubebuilder:validation:Minimum=0
	MinCPU int64 `json:"minCPU,omitempty"`
	// The most CPUs.
	// +kubebuilder:validation:Minimum=0
	MaxCPU int64 `json:"maxCPU,omitempty"`
	// The least memory. A plan sold as 32 GB meets both `32G` and `32Gi`.
	// +kubebuilder:validation:XValidation:rule="type(self) == int || isQuantity(self)",message="must be a quantity such as 32Gi"
	MinMemory *resource.Quantity `json:"minMemory,omitempty"`
	// The most memory.
	// +kubebuilder:validation:XValidation:rule="type(self) == int || isQuantity(self)",message="must be a quantity such as 256Gi"
	MaxMemory *resource.Quantity `json:"maxMemory,omitempty"`
	// Plan types, such as `baremetal` or `vps`. Default: all.
	// +kubebuilder:validation:MaxItems=16
	Types []string `json:"types,omitempty"`
	// The CPU architecture. Default: `amd64`.
	// +kubebuilder:validation:Enum=amd64;arm64
	Architecture string `json:"architecture,omitempty"`
	// Slugs of plans never to buy.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=100
	ExcludePlans []string `json:"excludePlans,omitempty"`
	// The highest hourly price of one server.
	MaxHourlyPrice Price `json:"maxHourlyPrice,omitempty"`
}

// Taint is a node taint.
type Taint struct {
	// The taint's key.
	Key string `json:"key"`
	// The taint's value.
	Value string `json:"value,omitempty"`
	// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect string `json:"effect"`
}

// Reserved is the kubelet's reservation for the system.
type Reserved struct {
	// Default: `100m`.
	// +kubebuilder:validation:XValidation:rule="type(self) == int || isQuantity(self)",message="must be a quantity such as 500m"
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Default: `256Mi`.
	// +kubebuilder:validation:XValidation:rule="type(self) == int || isQuantity(self)",message="must be a quantity such as 1Gi"
	Memory *resource.Quantity `json:"memory,omitempty"`
	// Default: `1Gi`.
	// +kubebuilder:validation:XValidation:rule="type(self) == int || isQuantity(self)",message="must be a quantity such as 10Gi"
	EphemeralStorage *resource.Quantity `json:"ephemeralStorage,omitempty"`
}

// GPU describes the accelerators of a server.
type GPU struct {
	// GPUs in each server.
	// +kubebuilder:validation:Minimum=1
	Count int64 `json:"count"`
	// The resource that the device plugin advertises. Default: `nvidia.com/gpu`.
	Resource string `json:"resource,omitempty"`
	// The value of the node label `cherryservers.com/gpu`. Default: `true`.
	Model string `json:"model,omitempty"`
}

// PoolStatus is what the autoscaler reports.
type PoolStatus struct {
	// The generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The minimum in force, after annotations and schedules.
	// +optional
	MinSize int `json:"minSize"`
	// The maximum in force, after annotations.
	// +optional
	MaxSize int `json:"maxSize"`
	// Servers and open orders.
	// +optional
	Servers int `json:"servers"`
	// Servers whose node is Ready.
	// +optional
	Ready int `json:"ready"`
	// Servers on their way: ordered, installing or joining.
	// +optional
	Deploying int `json:"deploying"`
	// Servers that have drifted or are older than `expireAfter`.
	// +optional
	Stale int `json:"stale"`
	// Set while servers are due to be replaced.
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// The free room that the pool wants and has.
	Headroom *HeadroomStatus `json:"headroom,omitempty"`
	// How new pods are steered now. Where that differs from the setting, it says why.
	Steering string `json:"steering,omitempty"`
	// The hourly cost with its currency, orders included.
	HourlySpend string `json:"hourlySpend,omitempty"`
	// Why the last server failed to join, until another one joins.
	LastFailure string `json:"lastFailure,omitempty"`
	// Where real nodes contradict the spec. Purchases go by the nodes.
	Differences []string `json:"differences,omitempty"`
	// The last good settings without their bootstrap, as JSON. They outlast a restart during a bad edit.
	Accepted string `json:"accepted,omitempty"`
	// The reason of the most pressing condition that is false, or else `Ready`.
	Reason string `json:"reason,omitempty"`
	// The messages of all conditions that are false, the most pressing first.
	Message string `json:"message,omitempty"`
	// `Ready`: the spec is accepted. `CanBuy`: nothing stops the next purchase. `Healthy`: no server needs a person.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RolloutStatus counts the servers that are due to be replaced.
type RolloutStatus struct {
	// Servers that have yet to go, those in progress and those that are blocked included.
	Remaining int `json:"remaining"`
	// Servers that are being replaced now.
	InProgress int `json:"inProgress"`
	// The most that may be replaced at once now.
	Budget int `json:"budget"`
	// Remaining servers that something holds up, such as a pod or a stock-out.
	Blocked int `json:"blocked,omitempty"`
	// Servers that will not be replaced, such as those with local volumes. They are not among the remaining.
	Skipped int `json:"skipped,omitempty"`
	// Why the roll-out has stopped until a person acts.
	Stopped string `json:"stopped,omitempty"`
}

// The conditions of a pool.
const (
	// ConditionReady says that the spec is accepted. Helm and Flux wait on it, so stock and limits do not affect it.
	ConditionReady = "Ready"
	// ConditionCanBuy says that nothing stops the next purchase.
	ConditionCanBuy = "CanBuy"
	// ConditionHealthy says that no server needs a person.
	ConditionHealthy = "Healthy"
)
