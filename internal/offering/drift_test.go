package offering_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/offering"
)

func TestMismatches(t *testing.T) {
	type spec = v1alpha1.PoolSpec
	type needs = v1alpha1.Requirements
	soldOut := plan(1, "small", 8, 32, 50)
	soldOut.Regions[0].Stock = new(0)
	catalogue := offering.NewCatalogue([]cherry.Plan{soldOut, plan(2, "large", 32, 128, 90)})
	lists := func(plan, region string, markets ...v1alpha1.Market) spec {
		return spec{Plans: []string{plan}, Regions: []string{region}, Markets: markets}
	}
	requires := func(r needs) spec { return spec{Requirements: &r, Regions: []string{"1"}} }
	// The server is on demand, in Lithuania.
	for name, c := range map[string]struct {
		spec spec
		plan string
		cpus int64
		want string
	}{
		"as listed, though sold out":      {lists("small", "LT-Siauliai"), "small", 8, ""},
		"listed by id and name":           {lists("1", " lithuania"), "small", 8, ""},
		"a second choice":                 {spec{Plans: []string{"large", "SMALL"}, Regions: []string{"2", "1"}}, "small", 8, ""},
		"another plan":                    {lists("large", "1"), "small", 8, "plan"},
		"another region":                  {lists("small", "2"), "small", 8, "region"},
		"another of each":                 {lists("large", "2", v1alpha1.Spot), "small", 8, "plan region market"},
		"its plan is unknown":             {lists("large", "1"), "", 0, ""},
		"listed, and no longer sold":      {lists("retired", "1"), "retired", 8, ""},
		"neither listed nor sold":         {lists("large", "1"), "retired", 8, "plan"},
		"it meets the requirements":       {requires(needs{MinCPU: 8}), "small", 8, ""},
		"it is too small":                 {requires(needs{MinCPU: 16}), "small", 8, "plan"},
		"it is excluded":                  {requires(needs{ExcludePlans: []string{"1"}}), "small", 8, "plan"},
		"it is too dear":                  {requires(needs{MaxHourlyPrice: "0.10"}), "small", 8, ""},
		"the catalogue's size counts":     {requires(needs{MinCPU: 8}), "small", 4, ""},
		"no longer sold, and too small":   {requires(needs{MinCPU: 16}), "retired", 8, "plan"},
		"no longer sold, of unknown size": {requires(needs{MinCPU: 16}), "retired", 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			key := offering.Key{Plan: c.plan, Region: "LT-Siauliai", Market: v1alpha1.OnDemand}
			found := catalogue.Mismatches(poolOf(c.spec), key, cherry.Hardware{Type: "baremetal", CPUs: c.cpus, Memory: 32e9})
			assert.Equal(t, c.want, strings.Join(found, " "))
		})
	}
}
