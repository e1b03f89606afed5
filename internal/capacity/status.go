package capacity

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"

	"github.com/shopspring/decimal"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Status describes the server for people.
func (s *Server) Status(currency string, now time.Time) v1alpha1.ServerStatus {
	status := v1alpha1.ServerStatus{
		ID: s.ID, Order: s.Order, Hostname: s.Hostname, Pool: s.Pool, Plan: s.Plan, Region: s.Region, Market: string(s.Market),
		Phase: string(s.Phase), Reason: s.Reason, HourlyPrice: offering.Money(s.Price, currency),
		PaidUntil: stamp(s.PaidUntil(now)), Created: stamp(s.Created),
		Image: s.Image, Addresses: s.Addresses, Drift: s.Drift,
	}
	if s.Hold.Reason != "" {
		daily := decimal.NullDecimal{Decimal: s.Price.Decimal.Mul(decimal.NewFromInt(24)), Valid: s.Price.Valid}
		status.Kept = &v1alpha1.KeptStatus{Reason: s.Hold.Reason, Since: stamp(s.Hold.Since), DailyCost: offering.Money(daily, currency)}
	}
	if s.Prepaid {
		status.HourlyPrice = "prepaid"
		status.MonthlyPrice = offering.Money(s.Monthly, currency)
	}
	if s.Node != nil {
		status.Node = s.Node.Name
	}
	if s.Idle.Reason != "" {
		status.Idle = &v1alpha1.IdleStatus{Reason: string(s.Idle.Reason), LeavesAt: stamp(s.Idle.LeavesAt)}
	}
	if s.Replace != "" {
		status.Replacement = &v1alpha1.ReplacementStatus{Reason: string(s.Replace), Stage: s.Progress.Stage, Message: s.Progress.Message}
	}
	status.Reason = cmp.Or(status.Reason, s.explainReplacement(), s.Idle.Message)
	return status
}

func (s *Server) explainReplacement() string {
	switch {
	case s.Replace == "":
		return ""
	case s.Progress.Stage == v1alpha1.StageSkipped:
		return fmt.Sprintf("not replaced (%s): %s", s.Replace, s.Progress.Message)
	}
	return fmt.Sprintf("to be replaced (%s): %s", s.Replace, cmp.Or(s.Progress.Message, "it waits for its turn"))
}

// Conditions returns the server's conditions, with no times.
func (s *Server) Conditions() []metav1.Condition {
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: string(s.Phase)}
	if s.Node != nil && nodestate.IsReady(s.Node) && !s.Phase.Arriving() && !s.Phase.Leaving() {
		ready.Status = metav1.ConditionTrue
	}
	drifted := metav1.Condition{Type: v1alpha1.ConditionDrifted, Status: metav1.ConditionFalse, Reason: "Current"}
	if s.ID != 0 && s.origin.key.Market != "" && !pool.IsTemplateHash(s.origin.template) {
		drifted.Reason = "NoTemplateHash"
		drifted.Message = "what it was built from is unknown, so its image, user data, labels and taints count as current; autoscaler replace renews it"
	}
	if len(s.Drift) > 0 {
		drifted.Status = metav1.ConditionTrue
		drifted.Reason = v1alpha1.ConditionDrifted
		drifted.Message = "it differs from a new server of its pool in: " + strings.Join(s.Drift, ", ")
	}
	return []metav1.Condition{ready, drifted}
}

func stamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}

// WhyReplace gives the reason for a server's replacement, for people.
func (s *Server) WhyReplace() string {
	switch s.Replace {
	case v1alpha1.ReasonDrifted:
		return "it has drifted in " + strings.Join(s.Drift, ", ")
	case v1alpha1.ReasonExpired:
		return "it is older than expireAfter"
	case v1alpha1.ReasonFallback:
		return "a preferred server is in stock again"
	case v1alpha1.ReasonRequested:
	}
	return "a person has asked for that"
}
