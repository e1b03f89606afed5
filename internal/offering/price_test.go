package offering_test

import (
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/offering"
)

func TestMonthlyOf(t *testing.T) {
	amount := func(n int64) decimal.NullDecimal { return decimal.NewNullDecimal(decimal.NewFromInt(n)) }
	regions := []cherry.Region{{Slug: "r"}}
	catalogue := offering.NewCatalogue([]cherry.Plan{
		{Slug: "p", Currency: "EUR", SpotHourly: amount(1), Monthly: amount(300), Regions: regions},
		{Slug: "dollars", Currency: "USD", Monthly: amount(300), Regions: regions},
	})
	for name, c := range map[string]struct {
		catalogue *offering.Catalogue
		server    cherry.Server
		want      string
	}{
		"the bill comes first": {catalogue, cherry.Server{Plan: "p", Prepaid: true, Monthly: amount(250)}, "250.00"},
		"a silent bill":        {catalogue, cherry.Server{Plan: "p", Prepaid: true}, "300.00"},
		"hourly":               {catalogue, cherry.Server{Plan: "p"}, "300.00"},
		"spot has no term":     {catalogue, cherry.Server{Plan: "p", Spot: true}, "unknown"},
		"another currency":     {catalogue, cherry.Server{Plan: "dollars"}, "unknown"},
		"no catalogue":         {nil, cherry.Server{Plan: "p"}, "unknown"},
	} {
		c.server.Region = "r"
		assert.Equal(t, c.want, offering.Money(c.catalogue.MonthlyOf(&c.server), ""), name)
	}
}
