package capacity

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

// Spec is a pool's settings with what follows from them and from the catalogue. It is never changed.
type Spec struct {
	*pool.Pool
	// Config and ShapeConfig are its fingerprints.
	Config, ShapeConfig string
	// Template is the hash of what its servers are built from.
	Template string
	SpendCap decimal.NullDecimal
	Times    lifecycle.Times
	Timing   pool.Timing
	// Hold, HeadroomLevel and Steer are its paidHourHold, headroom and steering, with the flags' defaults filled in.
	Hold          bool
	HeadroomLevel v1alpha1.Headroom
	Steer         v1alpha1.Steering
	// Offerings are all that it may buy, in order of preference.
	Offerings []offering.Offering
	// Problem names what in the pool the catalogue does not know.
	Problem error
}

// NewSpec prepares a pool that has no offerings yet.
func NewSpec(p *pool.Pool, defaults lifecycle.Times) *Spec {
	return &Spec{
		Pool: p, Config: p.Fingerprint(), ShapeConfig: p.ShapeFingerprint(), Template: p.TemplateHash(), SpendCap: pool.Amount(p.MaxHourlySpend),
		Timing: p.Timing(),
		Times: lifecycle.Times{
			Provision: ptr.Deref(p.Options.MaxNodeProvisionTime, defaults.Provision),
			Startup:   ptr.Deref(p.Options.MaxNodeStartupTime, defaults.Startup),
			Unready:   ptr.Deref(p.Options.ScaleDownUnreadyTime, defaults.Unready),
		},
	}
}

// WithDefaults returns the spec with what the flags say wherever the pool is silent. The flags' headroom may be empty.
func (s *Spec) WithDefaults(hold bool, headroom v1alpha1.Headroom, steering v1alpha1.Steering) *Spec {
	next := *s
	next.Hold = ptr.Deref(s.PaidHourHold, hold)
	// Whoever turns the hold off wants idle servers gone.
	usual := v1alpha1.HeadroomNone
	if next.Hold {
		usual = v1alpha1.HeadroomBalanced
	}
	next.HeadroomLevel = cmp.Or(s.Headroom, headroom, usual)
	next.Steer = cmp.Or(s.Steering, steering)
	return &next
}

// WithCatalogue returns the spec with the offerings of a catalogue, which may be nil.
func (s *Spec) WithCatalogue(catalogue *offering.Catalogue) *Spec {
	next := *s
	if catalogue != nil && s.Broken == "" {
		next.Offerings, next.Problem = catalogue.Expand(s.Pool)
	}
	return &next
}

// Supply is what limits the offerings, beside the stock that the catalogue shows.
type Supply struct {
	// Taken counts the orders that the last reading of stock cannot have known of.
	Taken map[offering.Key]int
	Rests map[offering.GroupKey]offering.Rest
	// Record has the offerings' failures. It may be nil.
	Record *ledger.Record
}

// Shortlist picks the offerings that get a node group. For a pool that lists its plans, that is all of them.
func (s *Spec) Shortlist(supply Supply, now time.Time) []offering.Offering {
	if s.Requirements == nil {
		return s.Offerings
	}
	return offering.Shortlist(s.Offerings, func(o offering.Offering) bool {
		inStock := o.Stock == nil || *o.Stock > supply.Taken[o.Key]
		key := offering.GroupKey{Pool: s.Name, Key: o.Key}
		failing := supply.Record != nil && stopped(supply.Record.OfferingFailuresOf(key, s.Config), now)
		return inStock && !failing && !now.Before(supply.Rests[key].Until)
	})
}
