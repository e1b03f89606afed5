package offering

import (
	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/cherry"
)

var cent = decimal.New(1, -2)

// PriceOf gives a server's hourly price. That is the catalogue's exact price, unless the bill,
// which is rounded to cents, clearly says otherwise. The catalogue may be nil.
func (c *Catalogue) PriceOf(s *cherry.Server) decimal.NullDecimal {
	if c == nil || s.Prepaid {
		return s.Rate
	}
	listed, _ := c.Find(KeyOf(s))
	if listed.Price.Valid && (!s.Rate.Valid || listed.Price.Decimal.Sub(s.Rate.Decimal).Abs().LessThan(cent)) {
		return listed.Price
	}
	return s.Rate
}

// MonthlyOf gives a server's price for a month: what its term cost if it is prepaid and the bill says so,
// and otherwise the catalogue's price for such a term. The catalogue may be nil.
func (c *Catalogue) MonthlyOf(s *cherry.Server) decimal.NullDecimal {
	if c == nil || s.Monthly.Valid {
		return s.Monthly
	}
	listed, _ := c.Find(KeyOf(s))
	return listed.Monthly
}

// HigherPrice returns the higher of two prices, or the only one that is known.
func HigherPrice(a, b decimal.NullDecimal) decimal.NullDecimal {
	if !a.Valid || (b.Valid && b.Decimal.GreaterThan(a.Decimal)) {
		return b
	}
	return a
}
