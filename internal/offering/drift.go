package offering

import (
	"slices"
	"strings"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/pool"
)

// Mismatches names what of a server's offering its pool no longer asks for: the plan, the region or the market.
// Prices and stock make no difference, and what is not known is taken to match.
func (c *Catalogue) Mismatches(p *pool.Pool, key Key, hardware cherry.Hardware) []string {
	var found []string
	if key.Plan != "" && !c.admitsPlan(p, key, hardware) {
		found = append(found, "plan")
	}
	if key.Region != "" && !mayName(p.Regions, key.Region, c.regionNames) {
		found = append(found, "region")
	}
	if !slices.Contains(p.Markets, key.Market) {
		found = append(found, "market")
	}
	return found
}

func (c *Catalogue) admitsPlan(p *pool.Pool, key Key, hardware cherry.Hardware) bool {
	if p.Requirements == nil {
		return mayName(p.Plans, key.Plan, c.planNames)
	}
	if excluded, _ := resolve("plan", p.Requirements.ExcludePlans, c.planNames); slices.Contains(excluded, key.Plan) {
		return false
	}
	if listed, ok := c.Find(key); ok {
		hardware = listed.Hardware
	}
	anyPrice := *p.Requirements
	anyPrice.MaxHourlyPrice = ""
	return hardware.CPUs == 0 || hardware.Memory == 0 || hardware.Type == "" || Offering{Hardware: hardware}.Meets(&anyPrice)
}

// mayName reports whether a list names a slug. If the catalogue has lost both the slug and a name, the two may be one.
func mayName(given []string, slug string, names map[string]string) bool {
	known := names[strings.ToLower(slug)]
	return slices.ContainsFunc(given, func(name string) bool { return names[strings.ToLower(strings.TrimSpace(name))] == known })
}
