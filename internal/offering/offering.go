// Package offering turns the catalogue and a pool into things to buy: one plan in
// one region on one market, with its price, its stock and the node that it becomes.
package offering

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
)

// Key identifies an offering, in the API's spelling.
type Key struct {
	Plan   string          `json:"plan"`
	Region string          `json:"region"`
	Market v1alpha1.Market `json:"market"`
}

func (k Key) String() string {
	return k.Plan + "/" + k.Region + "/" + string(k.Market)
}

// IsSpot reports whether Cherry may take the server back.
func (k Key) IsSpot() bool {
	return k.Market == v1alpha1.Spot
}

// KeyOf gives the offering that a server was bought from.
func KeyOf(s *cherry.Server) Key {
	if s.Spot {
		return Key{s.Plan, s.Region, v1alpha1.Spot}
	}
	return Key{s.Plan, s.Region, v1alpha1.OnDemand}
}

// Offering is something to buy.
type Offering struct {
	Key
	Hardware cherry.Hardware
	// Price is by the hour. It is invalid when unknown, never zero.
	Price decimal.NullDecimal
	// Monthly is the plan's price for a monthly term, which is never bought. It is invalid when unknown, and for spot.
	Monthly decimal.NullDecimal
	// Stock is nil when unknown.
	Stock *int
	// Rank is the place in a pool's order of preference. Offerings of one rank compete on cost.
	Rank int
}

// Architecture is the plan's CPU architecture, which the API only hints at.
func (o Offering) Architecture() string {
	if o.Hardware.Type == "arm-vds" {
		return "arm64"
	}
	return "amd64"
}

// ComparePrice sorts by price, with unknown prices last.
func ComparePrice(a, b Offering) int {
	switch {
	case a.Price.Valid && b.Price.Valid:
		return a.Price.Decimal.Cmp(b.Price.Decimal)
	case a.Price.Valid:
		return -1
	case b.Price.Valid:
		return 1
	}
	return 0
}

// Money formats an amount exactly, with at least two decimals.
func Money(amount decimal.NullDecimal, currency string) string {
	if !amount.Valid {
		return "unknown"
	}
	text := amount.Decimal.String()
	if amount.Decimal.Equal(amount.Decimal.Round(2)) {
		text = amount.Decimal.StringFixed(2)
	}
	return strings.TrimSpace(text + " " + currency)
}

// Catalogue is one reading of the plans on sale. It is never changed.
type Catalogue struct {
	Currency  string
	plans     []cherry.Plan
	offerings map[Key]Offering
	// planNames and regionNames map each lower-case slug, name and id to the slug.
	planNames, regionNames map[string]string
	images                 map[string][]string
}

// NewCatalogue indexes plans.
func NewCatalogue(plans []cherry.Plan) *Catalogue {
	c := &Catalogue{
		plans: plans, offerings: map[Key]Offering{}, images: map[string][]string{},
		planNames: map[string]string{}, regionNames: map[string]string{},
	}
	for _, plan := range plans {
		c.Currency = cmp.Or(c.Currency, plan.Currency)
		if plan.Currency != c.Currency {
			// Amounts in two currencies can be neither compared nor summed.
			plan.Hourly.Valid = false
			plan.SpotHourly.Valid = false
			plan.Monthly.Valid = false
		}
		c.images[plan.Slug] = plan.Images
		index(c.planNames, plan.Slug, plan.Name, plan.ID)
		for _, region := range plan.Regions {
			index(c.regionNames, region.Slug, region.Name, region.ID)
			c.add(Offering{
				Key: Key{plan.Slug, region.Slug, v1alpha1.OnDemand}, Hardware: plan.Hardware,
				Price: plan.Hourly, Monthly: plan.Monthly, Stock: region.Stock,
			})
			if plan.SpotHourly.Valid {
				c.add(Offering{Key: Key{plan.Slug, region.Slug, v1alpha1.Spot}, Hardware: plan.Hardware, Price: plan.SpotHourly, Stock: region.SpotStock})
			}
		}
	}
	return c
}

func (c *Catalogue) add(o Offering) {
	c.offerings[o.Key] = o
}

func index(names map[string]string, slug, name string, id int) {
	names[strings.ToLower(slug)] = slug
	for _, alias := range []string{strings.ToLower(name), strconv.Itoa(id)} {
		if alias != "" && names[alias] == "" {
			names[alias] = slug
		}
	}
}

// Find looks up an offering that is on sale.
func (c *Catalogue) Find(key Key) (Offering, bool) {
	o, ok := c.offerings[key]
	return o, ok
}

// All lists every offering, by key.
func (c *Catalogue) All() []Offering {
	return slices.SortedFunc(maps.Values(c.offerings), func(a, b Offering) int {
		return cmp.Or(cmp.Compare(a.Plan, b.Plan), cmp.Compare(a.Region, b.Region), cmp.Compare(a.Market, b.Market))
	})
}

// Regions gives the slugs of regions that are named by slug, name or id, in any letter case.
func (c *Catalogue) Regions(names []string) ([]string, error) {
	return resolve("region", names, c.regionNames)
}

func slugs(names map[string]string) []string {
	return slices.Compact(slices.Sorted(maps.Values(names)))
}
