package capacity

import (
	"fmt"
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
)

// Spend is an hourly cost.
type Spend struct {
	Amount decimal.Decimal
	// Released is for the hours that released servers have started and that are not over. Only caps count it.
	Released decimal.Decimal
	// Unpriced counts servers whose price is unknown, and so is not in the amount.
	Unpriced int
}

// Add counts a server's cost.
func (s *Spend) Add(server *Server) {
	switch {
	case !server.Billed || server.Prepaid:
	case server.Price.Valid:
		s.Amount = s.Amount.Add(server.Price.Decimal)
	default:
		s.Unpriced++
	}
}

// Format gives the amount with its currency, and a plus sign if some prices are unknown.
func (s Spend) Format(currency string) string {
	text := offering.Money(decimal.NewNullDecimal(s.Amount), currency)
	if s.Unpriced > 0 {
		text += " +"
	}
	return text
}

// Server is a server, or an order that has none yet.
type Server struct {
	// Group is set while the server counts towards that group's size.
	Group *Group
	// ID is 0 for an order.
	ID int
	// Order is empty for a server that the autoscaler did not order.
	Order string
	// ProviderID is the one that the server has until its node says otherwise.
	ProviderID string
	Hostname   string
	Pool       string
	offering.Key
	State   lifecycle.State
	Phase   lifecycle.Phase
	Reason  string
	Node    *corev1.Node
	Price   decimal.NullDecimal
	Created time.Time
	Prepaid bool
	// Monthly is the price of a month: its own if it is prepaid, and otherwise its plan's.
	Monthly   decimal.NullDecimal
	Image     string
	Addresses []string
	// Protection, if set, says why the server is never drained or deleted.
	Protection string
	// Hold, if set, says why it is kept though it is not seen to do any work.
	Hold ledger.Hold
	// Drainable is true if the core may pick its node for scale-down.
	Drainable bool
	// DrainHold, if set, is the volume or cordon that keeps it from that.
	DrainHold ledger.Hold
	// Volume names one that only its node can reach, whether or not that keeps it.
	Volume string
	// NeverWorked is true if it was given up before its node could take pods.
	NeverWorked bool
	Load        Load
	// Idle is set while it runs no workload.
	Idle Idle
	// SilentSince is set once its node has been NotReady or missing for too long to count as capacity.
	SilentSince time.Time
	// Billed is false once a delete has been accepted.
	Billed bool
	// OrderedAt is set from its order until it has shown that it lasts. Deadline is when it is no longer waited for.
	OrderedAt, Deadline time.Time
	// Settling is true while its Ready node is not yet what its template promised, and SettledAt is when that ended.
	Settling  bool
	SettledAt time.Time
	// Promised holds the labels that a new node is about to get.
	Promised map[string]string

	// Drift names what differs from its pool's settings. Expired is true past the pool's expireAfter.
	Drift   []string
	Expired bool
	// Replace says why it is due to be replaced, or is empty. Progress says how far that has come.
	Replace  v1alpha1.ReplaceReason
	Progress Progress
	// Exemption, if set, says why it is not replaced though it is due.
	Exemption   Progress
	Request     ledger.Request
	Replacement ledger.Replacement
	// Successors are those that exist of the servers that were bought to replace it. Replaces is the reverse, while that is under way.
	Successors []*Server
	Replaces   *Server

	origin origin
	// needsRepair is true for a silent server that is not being given time to reboot.
	needsRepair bool
}

func (s *Server) String() string {
	return fmt.Sprintf("%d (%s)", s.ID, s.Hostname)
}

// PaidUntil is the end of the started hour. It is zero where that has no meaning.
func (s *Server) PaidUntil(now time.Time) time.Time {
	if s.ID == 0 || s.Prepaid || !s.Billed || s.Created.IsZero() {
		return time.Time{}
	}
	return lifecycle.PaidUntil(s.Created, now)
}
