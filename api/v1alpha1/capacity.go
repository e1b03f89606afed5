package v1alpha1

// Headroom says how much free room a pool has ready for pods that are yet to come.
// +kubebuilder:validation:Enum=None;Balanced;Fast;Instant
type Headroom string

// The levels of headroom.
const (
	// HeadroomNone gives back every server that is not needed.
	HeadroomNone Headroom = "None"
	// HeadroomBalanced keeps servers that recent demand is likely to need again, and buys none ahead.
	HeadroomBalanced Headroom = "Balanced"
	// HeadroomFast and HeadroomInstant also buy ahead, and follow a daily pattern.
	HeadroomFast    Headroom = "Fast"
	HeadroomInstant Headroom = "Instant"
)

// Steering says how firmly new pods are sent to servers in use, so that idle ones empty.
// +kubebuilder:validation:Enum=None;Mild;Strong
type Steering string

// The kinds of steering.
const (
	SteeringNone Steering = "None"
	// SteeringMild weighs less than a pod's own wish to be apart from its replicas.
	SteeringMild Steering = "Mild"
	// SteeringStrong outweighs that wish.
	SteeringStrong Steering = "Strong"
)

// Schedule raises a pool's minimum for a time.
type Schedule struct {
	// When the servers must be Ready, in cron format, such as `0 9 * * mon-fri`. They are ordered ahead of that.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	Schedule string `json:"schedule"`
	// How long the minimum then holds, such as `10h`.
	Duration Duration `json:"duration"`
	// The schedule's time zone, such as `Europe/Vilnius`. Default: `UTC`.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// The fewest servers to have in that time.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	MinSize int32 `json:"minSize"`
}

// HeadroomStatus shows a pool's free room. Each amount is in servers, such as `0.75`.
type HeadroomStatus struct {
	// The level in force.
	Level string `json:"level"`
	// The free room that the pool wants to have.
	Wanted string `json:"wanted"`
	// The free room that it has, with servers on order.
	Held string `json:"held"`
	// The demand that the daily pattern predicts for the next 40 minutes, while the pool follows one.
	Forecast string `json:"forecast,omitempty"`
	// The resource that pods use the largest share of.
	Resource string `json:"resource,omitempty"`
}
