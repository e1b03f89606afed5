package offering

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

// Expand lists all that a pool may buy, in its order of preference, whatever the stock.
// The error names what in the pool the catalogue does not know; the rest is still returned.
func (c *Catalogue) Expand(p *pool.Pool) ([]Offering, error) {
	regions, regionErr := c.Regions(p.Regions)
	plans, planErr := resolve("plan", p.Plans, c.planNames)
	errs := []error{planErr, regionErr}
	if p.Requirements != nil {
		var excludedErr error
		plans, excludedErr = c.plansBut(p.Requirements.ExcludePlans)
		errs = append(errs, excludedErr)
	}

	var offerings []Offering
	for planRank, plan := range plans {
		found := c.ofPlan(p, plan, regions)
		if images := c.images[plan]; len(images) > 0 && !slices.Contains(images, p.Image) {
			if p.Requirements == nil {
				errs = append(errs, fmt.Errorf("image %q is not offered for plan %q%s", p.Image, plan, pool.Suggest(p.Image, images)))
			}
			continue
		}
		if p.Requirements == nil {
			for i := range found {
				found[i].Rank += planRank * len(regions) * len(p.Markets)
			}
			if len(found) == 0 && len(regions) > 0 {
				errs = append(errs, fmt.Errorf("plan %q is not sold in %s on the markets %v", plan, strings.Join(regions, " or "), p.Markets))
			}
		}
		offerings = append(offerings, found...)
	}
	if p.Requirements != nil && len(offerings) == 0 && len(regions) > 0 {
		errs = append(errs, fmt.Errorf("no plan with image %q meets the requirements in %s%s", p.Image, strings.Join(regions, " or "), c.typeHint(p.Requirements)))
	}
	slices.SortStableFunc(offerings, func(a, b Offering) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), ComparePrice(a, b), cmp.Compare(a.Plan, b.Plan))
	})
	return offerings, errors.Join(errs...)
}

// plansBut lists all plans but some. A name that the catalogue lacks is reported, since a typo would exclude nothing.
func (c *Catalogue) plansBut(names []string) ([]string, error) {
	excluded, err := resolve("excluded plan", names, c.planNames)
	var plans []string
	for _, plan := range c.plans {
		if !slices.Contains(excluded, plan.Slug) {
			plans = append(plans, plan.Slug)
		}
	}
	return plans, err
}

// marketRank is a market's place in a pool's preference. Spot is preferred only for its price,
// so where plans compete on cost and spot comes first, the markets compete too.
func marketRank(p *pool.Pool, market v1alpha1.Market) int {
	if p.Requirements != nil && p.Markets[0] == v1alpha1.Spot {
		return 0
	}
	return slices.Index(p.Markets, market)
}

// ofPlan ranks one plan's offerings by region, then by market.
func (c *Catalogue) ofPlan(p *pool.Pool, plan string, regions []string) []Offering {
	var found []Offering
	for r, region := range regions {
		for m, market := range p.Markets {
			o, ok := c.Find(Key{plan, region, market})
			// What the user did not name is bought only at a known price and size.
			known := o.Price.Valid && o.Hardware.CPUs > 0 && o.Hardware.Memory > 0
			if ok && slices.Index(p.Markets, market) == m && (p.Requirements == nil || (known && o.Meets(p.Requirements))) {
				o.Rank = r*len(p.Markets) + marketRank(p, market)
				found = append(found, o)
			}
		}
	}
	return found
}

func resolve(kind string, given []string, names map[string]string) ([]string, error) {
	var found []string
	var errs []error
	for _, name := range given {
		slug, ok := names[strings.ToLower(strings.TrimSpace(name))]
		if !ok {
			errs = append(errs, fmt.Errorf("%s %q is not in the catalogue%s", kind, name, pool.Suggest(name, slugs(names))))
		} else if !slices.Contains(found, slug) {
			found = append(found, slug)
		}
	}
	return found, errors.Join(errs...)
}

func (c *Catalogue) typeHint(r *v1alpha1.Requirements) string {
	var types []string
	for _, plan := range c.plans {
		types = append(types, plan.Hardware.Type)
	}
	for _, wanted := range r.Types {
		if !slices.Contains(types, strings.ToLower(wanted)) {
			return fmt.Sprintf(": no plan has type %q%s", wanted, pool.Suggest(wanted, types))
		}
	}
	return ""
}

// Meets reports whether an offering satisfies requirements. An unknown price meets no limit.
func (o Offering) Meets(r *v1alpha1.Requirements) bool {
	h := o.Hardware
	limit := pool.Amount(r.MaxHourlyPrice)
	return h.CPUs >= r.MinCPU && (r.MaxCPU == 0 || h.CPUs <= r.MaxCPU) &&
		(r.MinMemory == nil || h.Memory >= asSold(r.MinMemory)) && (r.MaxMemory == nil || h.Memory <= asSold(r.MaxMemory)) &&
		(len(r.Types) == 0 || slices.ContainsFunc(r.Types, func(t string) bool { return strings.EqualFold(t, h.Type) })) &&
		o.Architecture() == cmp.Or(r.Architecture, "amd64") &&
		(!limit.Valid || (o.Price.Valid && o.Price.Decimal.LessThanOrEqual(limit.Decimal)))
}

// asSold reads Gi as the catalogue's GB, since memory is sold in powers of two.
func asSold(amount *resource.Quantity) int64 {
	if amount.Format == resource.BinarySI {
		return int64(float64(amount.Value()) / (1 << 30) * 1e9)
	}
	return amount.Value()
}
