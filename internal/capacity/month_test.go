package capacity

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/lifecycle"
)

// The month has 708 hours left, which cost 70.80 in north and 177 in south.
func monthly(spent, limit string) edit {
	return func(f *fleet) { f.Month = Month{Spent: money(spent).Decimal, Limit: money(limit)} }
}

func TestTheMonthsProjectionAddsWhatRuns(t *testing.T) {
	onATerm := func(m *lifecycle.Machine) { m.Server.Monthly = money("73") }
	for name, c := range map[string]struct {
		edit edit
		want string
	}{
		"a server":                  {servers(1, north), "170.8"},
		"an order":                  {orders(1, south), "277"},
		"an orphan":                 {servers(1, north, orphaned), "170.8"},
		"a deleted server":          {servers(1, north, releasing, deleted), "100"},
		"prepaid, at its own price": {servers(1, south, prepaid, onATerm), "170.8"},
		"hourly, with a term known": {servers(1, south, onATerm), "277"},
	} {
		t.Run(name, func(t *testing.T) {
			view, _ := build(monthly("100", "1000"), c.edit)
			assert.Equal(t, c.want, view.Month.Projected.String())
		})
	}
}

func TestTheMonthlyCapStopsAllButMinimums(t *testing.T) {
	unknown := func(f *fleet) { f.Month.Unknown = "the history cannot be read" }
	roomCases{
		"far from the cap":             {[]edit{monthly("0", "9000")}, 10, 10, ""},
		"each counts against the next": {[]edit{monthly("0", "200")}, 3, 2, ""},
		"an hour in north is left":     {[]edit{monthly("100", "170.90"), servers(1, north)}, 1, 0, ""},
		"what runs would use it up":    {[]edit{monthly("100", "170.80"), servers(1, north)}, 0, 0, MonthlySpendReached},
		"so would an order":            {[]edit{monthly("100", "170.80"), orders(1, north)}, 0, 0, MonthlySpendReached},
		"it is spent":                  {[]edit{monthly("200", "100")}, 0, 0, MonthlySpendReached},
		"the minimum is bought":        {[]edit{monthly("200", "100"), minSize(3), servers(1, north)}, 2, 2, ""},
		"so is a schedule's":           {[]edit{monthly("200", "100"), scheduled(2, "0 12")}, 2, 2, ""},
		"but not past an hourly cap":   {[]edit{monthly("200", "100"), minSize(3), capped("0.10")}, 1, 0, ""},
		"the spend is unknown":         {[]edit{monthly("0", "9000"), unknown}, 0, 0, MonthlySpendReached},
		"unknown, with a minimum":      {[]edit{monthly("0", "9000"), unknown, minSize(1)}, 1, 1, ""},
		"unknown, with no cap":         {[]edit{unknown}, 10, 10, ""},
		"a server has no price":        {[]edit{monthly("0", "9000"), servers(1, north, unpriced)}, 0, 0, MonthlySpendReached},
		"an offering has no price":     {[]edit{monthly("0", "9000"), func(f *fleet) { f.spec.Offerings[0].Price.Valid = false }}, 0, 10, ""},
	}.run(t)
}
