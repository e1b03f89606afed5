// Package dryrun reports the decisions of a dry run, in the log and as metrics.
package dryrun

import (
	"fmt"

	"github.com/shopspring/decimal"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/metrics"
	"cherry-autoscaler/internal/offering"
)

// Action is what would have been done.
type Action string

// The actions.
const (
	Buy     Action = "buy"
	Release Action = "release"
	Replace Action = "replace"
	Reboot  Action = "reboot"
)

// Decision is something that a live autoscaler would have done.
type Decision struct {
	Action Action
	Pool   string
	// Servers counts those that it concerns, and What names them.
	Servers int
	What    string
	// Reason is one word for the metric. Why is for people.
	Reason, Why string
	// Price is that of one server for an hour.
	Price    decimal.NullDecimal
	Currency string
}

// Report logs and counts a decision. The caller sees to it that each is reported once.
func Report(log klog.Logger, d Decision) {
	cost := d.Price
	cost.Decimal = cost.Decimal.Mul(decimal.NewFromInt(int64(d.Servers)))
	money := offering.Money(cost, d.Currency)
	log.Info(fmt.Sprintf("Dry run: would %s %s, at %s an hour: %s", d.Action, d.What, money, d.Why),
		"action", d.Action, "pool", d.Pool, "reason", d.Reason, "servers", d.Servers, "hourlyCost", money)
	metrics.DryRunDecisions.WithLabelValues(d.Pool, string(d.Action), d.Reason).Add(float64(d.Servers))
	metrics.DryRunCost.WithLabelValues(d.Pool, string(d.Action), d.Currency).Add(cost.Decimal.InexactFloat64())
}
