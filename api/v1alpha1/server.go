package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=csrv,categories=cherry
// +kubebuilder:printcolumn:name=Pool,type=string,JSONPath=`.status.pool`
// +kubebuilder:printcolumn:name=Plan,type=string,JSONPath=`.status.plan`
// +kubebuilder:printcolumn:name=Region,type=string,JSONPath=`.status.region`
// +kubebuilder:printcolumn:name=Market,type=string,JSONPath=`.status.market`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.status.node`
// +kubebuilder:printcolumn:name=Drifted,type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name=Price/h,type=string,JSONPath=`.status.hourlyPrice`
// +kubebuilder:printcolumn:name=Paid-Until,type=string,JSONPath=`.status.paidUntil`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.status.created`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=ID,type=integer,priority=1,JSONPath=`.status.id`

// CherryServer mirrors a server or an open order. Edits of its status are undone, and deleting it deletes nothing else.
type CherryServer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What is known of the server.
	Status ServerStatus `json:"status,omitempty"`
}

// +kubebuilder:object:root=true

// CherryServerList is a page of servers.
type CherryServerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CherryServer `json:"items"`
}

// ServerStatus describes a server, here and in the output of commands.
type ServerStatus struct {
	// Cherry's id, once the order is accepted.
	ID int `json:"id,omitempty"`
	// The id of the order, if the autoscaler placed it.
	Order string `json:"order,omitempty"`
	// The server's host name.
	Hostname string `json:"hostname,omitempty"`
	// The pool that the server's tag names.
	Pool string `json:"pool,omitempty"`
	// The plan's slug.
	Plan string `json:"plan,omitempty"`
	// The region's slug.
	Region string `json:"region,omitempty"`
	// `on-demand` or `spot`.
	Market string `json:"market,omitempty"`
	// The slug of the image that it runs.
	Image string `json:"image,omitempty"`
	// Its IP addresses.
	Addresses []string `json:"addresses,omitempty"`
	// Where the server stands in its life.
	Phase string `json:"phase,omitempty"`
	// Why it stands there, where that needs saying.
	Reason string `json:"reason,omitempty"`
	// The server's node.
	Node string `json:"node,omitempty"`
	// The hourly price with its currency.
	HourlyPrice string `json:"hourlyPrice,omitempty"`
	// For a prepaid server, the price of a month with its currency.
	MonthlyPrice string `json:"monthlyPrice,omitempty"`
	// The end of the hour already paid for.
	PaidUntil *metav1.Time `json:"paidUntil,omitempty"`
	// When the server was ordered.
	Created *metav1.Time `json:"created,omitempty"`
	// Set while the server is kept though it is not seen to do any work. `reason` then says how to let it go.
	Kept *KeptStatus `json:"kept,omitempty"`
	// Set while its node is Ready and runs no workload. `reason` then says why it stays.
	Idle *IdleStatus `json:"idle,omitempty"`
	// What differs from the pool's settings, such as `image` or `kubelet`.
	Drift []string `json:"drift,omitempty"`
	// Set while it is due to be replaced. `reason` then says how far that has come.
	Replacement *ReplacementStatus `json:"replacement,omitempty"`
	// `Ready`: its node can take pods. `Drifted`: it differs from the pool's settings.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// The labels of a CherryServer.
const (
	// ClusterLabel keeps two autoscalers in one cluster from removing each other's objects.
	ClusterLabel = Group + "/cluster"
	PoolLabel    = Group + "/pool"
)

// ConditionDrifted says that a server differs from what its pool would buy now. Servers also have ConditionReady.
const ConditionDrifted = "Drifted"

// IdleStatus describes a server that runs no workload.
type IdleStatus struct {
	// Why it stays, in one word, such as `PaidHour`, `Minimum` or `Headroom`.
	Reason string `json:"reason"`
	// When it is expected to go, if that is known.
	LeavesAt *metav1.Time `json:"leavesAt,omitempty"`
}

// ReplacementStatus describes a server that is due to be replaced.
type ReplacementStatus struct {
	// Why: `Drifted`, `Expired`, `Fallback` or `Requested`.
	Reason string `json:"reason"`
	// How far it has come.
	Stage ReplacementStage `json:"stage"`
	// The same for people, with what holds it up.
	Message string `json:"message,omitempty"`
}

// ReplacementStage is `Waiting`, `Provisioning`, `Draining`, `Blocked` or `Skipped`.
type ReplacementStage string

// The stages of a replacement.
const (
	// StageWaiting waits for the budget or for the right time in the paid hour.
	StageWaiting ReplacementStage = "Waiting"
	// StageProvisioning waits for the new server.
	StageProvisioning ReplacementStage = "Provisioning"
	// StageDraining moves the pods and deletes the server.
	StageDraining ReplacementStage = "Draining"
	// StageBlocked is held up by something that may pass, such as a pod or a stock-out.
	StageBlocked ReplacementStage = "Blocked"
	// StageSkipped will not be replaced unless a person acts.
	StageSkipped ReplacementStage = "Skipped"
)

// KeptStatus describes a server that is kept for want of proof that it is unused.
type KeptStatus struct {
	// Why, in one word, such as `LocalVolume`.
	Reason string `json:"reason"`
	// Since when.
	Since *metav1.Time `json:"since,omitempty"`
	// What it costs for each day that it stays, with the currency.
	DailyCost string `json:"dailyCost,omitempty"`
}
