package offering_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

func plan(id int, slug string, cpus, memoryGB int64, cents int64) cherry.Plan {
	return cherry.Plan{
		ID: id, Slug: slug, Currency: "EUR", Hourly: decimal.NewNullDecimal(decimal.New(cents, -2)), Images: []string{pool.DefaultImage},
		Hardware: cherry.Hardware{Type: "baremetal", CPUs: cpus, Memory: memoryGB * 1e9},
		Regions:  []cherry.Region{{ID: 1, Slug: "LT-Siauliai", Name: "Lithuania"}, {ID: 2, Slug: "NL-Amsterdam"}},
	}
}

func poolOf(spec v1alpha1.PoolSpec) *pool.Pool {
	p, _ := pool.FromObject(&v1alpha1.CherryNodePool{Spec: spec})
	return p
}

func keys(offerings []offering.Offering) (names []string) {
	for _, o := range offerings {
		names = append(names, o.String())
	}
	return names
}

func TestExpandKeepsTheUsersOrderAndTheAPIsSpelling(t *testing.T) {
	spot := plan(2, "B2", 4, 4, 9)
	spot.SpotHourly = spot.Hourly
	offerings, err := offering.NewCatalogue([]cherry.Plan{plan(1, "a", 8, 32, 1), spot}).Expand(poolOf(v1alpha1.PoolSpec{
		Plans: []string{"b2", "1", "B2", "B3"}, Regions: []string{"2", "lithuania"}, Markets: []v1alpha1.Market{"spot", "on-demand"},
	}))
	assert.EqualError(t, err, `plan "B3" is not in the catalogue (did you mean "B2"?)`)
	assert.Equal(t, []string{
		"B2/NL-Amsterdam/spot", "B2/NL-Amsterdam/on-demand", "B2/LT-Siauliai/spot", "B2/LT-Siauliai/on-demand", "a/NL-Amsterdam/on-demand", "a/LT-Siauliai/on-demand",
	}, keys(offerings))
}

func TestRequirementsPassOverWhatCannotBeTrusted(t *testing.T) {
	arm := plan(2, "arm", 8, 32, 1)
	arm.Hardware.Type = "arm-vds"
	dollars := plan(3, "dollars", 8, 32, 1)
	dollars.Currency = "USD"
	noImage := plan(4, "no-image", 8, 32, 1)
	noImage.Images = []string{"other"}
	catalogue := offering.NewCatalogue([]cherry.Plan{plan(1, "good", 8, 32, 5), arm, dollars, noImage, plan(5, "no-specs", 0, 0, 1)})
	offerings, err := catalogue.Expand(poolOf(v1alpha1.PoolSpec{Requirements: &v1alpha1.Requirements{}, Regions: []string{"1"}}))
	require.NoError(t, err)
	assert.Equal(t, []string{"good/LT-Siauliai/on-demand"}, keys(offerings))

	_, err = catalogue.Expand(poolOf(v1alpha1.PoolSpec{Requirements: &v1alpha1.Requirements{Types: []string{"bare-metal"}}, Regions: []string{"1"}}))
	assert.ErrorContains(t, err, `did you mean "baremetal"`)
}

func TestShortlistIsBoundedAndKeepsTheExtremes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var plans []cherry.Plan
		for i := range rapid.IntRange(20, 100).Draw(t, "plans") {
			size := rapid.Int64Range(1, 200)
			plans = append(plans, plan(i+1, fmt.Sprint("p", i), size.Draw(t, "cpus"), size.Draw(t, "memory"), size.Draw(t, "cents")))
		}
		all, err := offering.NewCatalogue(plans).Expand(poolOf(v1alpha1.PoolSpec{Requirements: &v1alpha1.Requirements{}, Regions: []string{"1", "2"}}))
		require.NoError(t, err)
		available := func(o offering.Offering) bool { return o.Hardware.CPUs%3 != 0 }
		if !slices.ContainsFunc(all, available) {
			t.Skip()
		}
		picks := offering.Shortlist(all, available)

		assert.LessOrEqual(t, len(picks), offering.MaxShortlist)
		for _, o := range all {
			assert.Equal(t, available(o), available(o) && slices.ContainsFunc(picks, func(p offering.Offering) bool { return p.Hardware.CPUs >= o.Hardware.CPUs }))
			assert.Equal(t, available(o), available(o) && slices.ContainsFunc(picks, func(p offering.Offering) bool { return p.Hardware.Memory >= o.Hardware.Memory }))
			assert.Equal(t, available(o), available(o) && offering.ComparePrice(picks[0], o) <= 0)
		}
		assert.True(t, slices.ContainsFunc(picks, func(p offering.Offering) bool { return p.Region == "NL-Amsterdam" }))
	})
}
