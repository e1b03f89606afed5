package rest

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/cherry"
)

// pricePlaces drops float noise such as 0.42319999999999997.
const pricePlaces = 6

// price treats zero as unknown: no server is free.
func price(d decimal.NullDecimal) decimal.NullDecimal {
	if !d.Valid || !d.Decimal.IsPositive() {
		return decimal.NullDecimal{}
	}
	return decimal.NewNullDecimal(d.Decimal.Round(pricePlaces))
}

// isFixedTerm takes any unit that it does not know for one, since a delete would forfeit it. Spot is always by the hour.
func isFixedTerm(unit string) bool {
	unit = strings.ToLower(unit)
	return unit != "" && !strings.Contains(unit, "hour") && !strings.Contains(unit, "spot")
}

// A bill names a term as "1 month", and the catalogue as "Monthly".
var (
	termPattern = regexp.MustCompile(`^(?:([1-9][0-9]?) )?([a-z]+)$`)
	termMonths  = map[string]int64{
		"month": 1, "months": 1, "monthly": 1, "quarterly": 3, "semiannually": 6, "year": 12, "years": 12, "annually": 12,
	}
)

// monthlyPrice spreads a term's price over its months. It is invalid for a term of unknown length.
func monthlyPrice(unit string, termPrice decimal.NullDecimal) decimal.NullDecimal {
	term := termPattern.FindStringSubmatch(strings.ToLower(unit))
	if term == nil || termMonths[term[2]] == 0 {
		return decimal.NullDecimal{}
	}
	count, _ := strconv.ParseInt(cmp.Or(term[1], "1"), 10, 64) // The pattern admits only digits.
	termPrice.Decimal = termPrice.Decimal.Div(decimal.NewFromInt(count * termMonths[term[2]]))
	return price(termPrice)
}

type wireBalance struct {
	Remaining decimal.NullDecimal `json:"remaining"`
	Currency  string              `json:"currency"`
}

type wireTeam struct {
	Credit struct {
		Account   wireBalance `json:"account"`
		Promo     wireBalance `json:"promo"`
		Resources struct {
			Pricing struct {
				Price decimal.NullDecimal `json:"price"`
			} `json:"pricing"`
		} `json:"resources"`
	} `json:"credit"`
}

func (w wireTeam) credit() cherry.Credit {
	account := w.Credit.Account
	promo := w.Credit.Promo
	return cherry.Credit{
		Currency:    cmp.Or(account.Currency, promo.Currency),
		HourlySpend: price(w.Credit.Resources.Pricing.Price),
		Remaining: decimal.NullDecimal{
			Decimal: account.Remaining.Decimal.Add(promo.Remaining.Decimal),
			Valid:   account.Remaining.Valid || promo.Remaining.Valid,
		},
	}
}
