package cli

import (
	"cmp"
	"strings"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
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

// parseMoney reads a sum from a status, such as "0.54 EUR". It returns nil for "unknown" and "prepaid".
func parseMoney(text string) *money {
	number, currency, _ := strings.Cut(strings.TrimSuffix(text, unpricedMark), " ")
	amount, err := decimal.NewFromString(number)
	if err != nil || strings.ContainsAny(number, "eE") {
		return nil
	}
	return &money{Amount: amount, Currency: currency}
}

const (
	// unpricedMark ends a sum that leaves out servers whose price is unknown.
	unpricedMark = " +"
	// prepaid stands for the hourly price of a server on a prepaid term.
	prepaid = "prepaid"
)

// total adds up hourly costs that are given as text.
type total struct {
	spend    capacity.Spend
	currency string
}

func (t *total) add(text string) {
	sum := parseMoney(text)
	if sum != nil {
		t.spend.Amount = t.spend.Amount.Add(sum.Amount)
		t.currency = cmp.Or(t.currency, sum.Currency)
	}
	if (sum == nil && text != "") || strings.HasSuffix(text, unpricedMark) {
		t.spend.Unpriced++
	}
}

func (t *total) addServer(status v1alpha1.ServerStatus) {
	// A server has no paid hour once its delete has been accepted.
	ended := status.ID != 0 && status.PaidUntil == nil && phaseOf(status).Leaving()
	if !ended && status.HourlyPrice != prepaid {
		t.add(status.HourlyPrice)
	}
}

func (t *total) describe() (string, *money) {
	return describeSpend(t.spend, t.currency)
}

// describeSpend gives an hourly cost for tables and for JSON.
func describeSpend(spend capacity.Spend, currency string) (string, *money) {
	return spend.Format(currency), &money{Amount: spend.Amount, Currency: currency}
}
