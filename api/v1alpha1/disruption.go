package v1alpha1

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// ReplaceAnnotation asks for a server to be replaced. It goes on the server's Node or on its CherryServer.
const ReplaceAnnotation = Group + "/replace"

// The values of ReplaceAnnotation.
const (
	// ReplaceNamed names this one server. Its local volumes are given up, and if it is being kept it is deleted.
	ReplaceNamed = "true"
	// ReplaceWithPool is for a server that was asked for with its whole pool. It gives up nothing.
	ReplaceWithPool = "pool"
)

// AsksFor reports whether the text of a ReplaceAnnotation is one of those values, in any letter case.
func AsksFor(text, value string) bool {
	return strings.EqualFold(strings.TrimSpace(text), value)
}

// Disruption says when servers that are in use are replaced.
type Disruption struct {
	// Reasons to replace a server: `Drifted`, when it differs from the pool's settings, and `Fallback`, when a preferred plan, region or market is in stock again. Default: none.
	// +kubebuilder:validation:MaxItems=2
	ReplaceOn []ReplaceReason `json:"replaceOn,omitempty"`
	// The age at which a server is replaced, such as `720h`. At least `1h`. Default: never.
	ExpireAfter Duration `json:"expireAfter,omitempty"`
	// Reboots a silent server once through the API before it is given up.
	Reboot bool `json:"reboot,omitempty"`
	// Limits on how many servers are replaced at once. The tightest active one holds. While none is active: 10%, rounded up. A full pool also replaces silent servers within it.
	// +kubebuilder:validation:MaxItems=50
	Budgets []Budget `json:"budgets,omitempty"`
}

// ReplaceReason is a reason that a pool can opt in to.
// +kubebuilder:validation:Enum=Drifted;Fallback
type ReplaceReason string

// The reasons to replace a server. A pool lists the first two in replaceOn.
const (
	ReasonDrifted   ReplaceReason = "Drifted"
	ReasonFallback  ReplaceReason = "Fallback"
	ReasonExpired   ReplaceReason = "Expired"
	ReasonRequested ReplaceReason = "Requested"
)

// Duration is a length of time in hours, minutes and seconds.
// +kubebuilder:validation:MaxLength=20
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?[hms])+$')",message="must be a duration such as 10h or 1h30m; write days as hours"
type Duration string

// Budget limits how many of a pool's servers are being replaced at once.
// +kubebuilder:validation:XValidation:rule="has(self.schedule) == has(self.duration)",message="give both schedule and duration, or neither"
// +kubebuilder:validation:XValidation:rule="has(self.schedule) || !has(self.timeZone)",message="timeZone needs a schedule"
type Budget struct {
	// A number of servers, or a share of the pool such as `"10%"`, which is rounded up. `0` allows none.
	// +kubebuilder:validation:XIntOrString
	Nodes intstr.IntOrString `json:"nodes"`
	// When the budget becomes active, in cron format. Default: always active.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	Schedule string `json:"schedule,omitempty"`
	// How long it then stays active, such as `10h`.
	Duration Duration `json:"duration,omitempty"`
	// The schedule's time zone, such as `Europe/Vilnius`. Default: `UTC`.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}
