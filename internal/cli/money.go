package cli

import (
	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/offering"
)

// money is how JSON gives a sum. The amount is a string, so that it stays exact.
type money struct {
	Amount   decimal.Decimal `json:"amount"`
	Currency string          `json:"currency"`
}

// moneyOf returns nil for an amount that is not known.
func moneyOf(amount decimal.NullDecimal, currency string) *money {
	if !amount.Valid {
		return nil
	}
	return &money{Amount: amount.Decimal, Currency: currency}
}

// String is the sum as tables show it.
func (m *money) String() string {
	if m == nil {
		return offering.Money(decimal.NullDecimal{}, "")
	}
	return offering.Money(decimal.NewNullDecimal(m.Amount), m.Currency)
}
