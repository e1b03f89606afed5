package capacity

import (
	"time"

	"github.com/shopspring/decimal"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	// Protection, if set, says why the server is never drained or deleted.
	Protection string
	// Hold, if set, says why it is kept though it is not seen to do any work.
	Hold ledger.Hold
	// Drainable is true if the core may pick its node for scale-down.
	Drainable bool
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
}

// PaidUntil is the end of the started hour. It is zero where that has no meaning.
func (s *Server) PaidUntil(now time.Time) time.Time {
	if s.ID == 0 || s.Prepaid || !s.Billed || s.Created.IsZero() {
		return time.Time{}
	}
	return lifecycle.PaidUntil(s.Created, now)
}

// Status describes the server for people.
func (s *Server) Status(currency string, now time.Time) v1alpha1.ServerStatus {
	status := v1alpha1.ServerStatus{
		ID: s.ID, Order: s.Order, Hostname: s.Hostname, Pool: s.Pool, Plan: s.Plan, Region: s.Region, Market: string(s.Market),
		Phase: string(s.Phase), Reason: s.Reason, HourlyPrice: offering.Money(s.Price, currency),
		PaidUntil: stamp(s.PaidUntil(now)), Created: stamp(s.Created),
	}
	if s.Hold.Reason != "" {
		daily := decimal.NullDecimal{Decimal: s.Price.Decimal.Mul(decimal.NewFromInt(24)), Valid: s.Price.Valid}
		status.Kept = &v1alpha1.KeptStatus{Reason: s.Hold.Reason, Since: stamp(s.Hold.Since), DailyCost: offering.Money(daily, currency)}
	}
	if s.Prepaid {
		status.HourlyPrice = "prepaid"
	}
	if s.Node != nil {
		status.Node = s.Node.Name
	}
	return status
}

func stamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}
