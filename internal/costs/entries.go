package costs

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// Entry is what one pool cost on one day, or a sum of such entries.
type Entry struct {
	Day            time.Time
	Pool, Currency string
	Amounts
	// Prepaid is the part of the total that went to fixed terms.
	Prepaid decimal.Decimal
	// Observed is the part of the total whose use is known.
	Observed decimal.Decimal
}

// Plus adds another entry's money. The currencies must be the same.
func (e Entry) Plus(o Entry) Entry {
	e.Amounts = Amounts{e.Total.Add(o.Total), e.Used.Add(o.Used), e.Idle.Add(o.Idle), e.Headroom.Add(o.Headroom), e.FailedJoin.Add(o.FailedJoin)}
	e.Prepaid = e.Prepaid.Add(o.Prepaid)
	e.Observed = e.Observed.Add(o.Observed)
	return e
}

// UsedShare is the share of the observed money that pods requested, from 0 to 1. It is invalid if none was observed.
func (e Entry) UsedShare() decimal.NullDecimal {
	if !e.Observed.IsPositive() {
		return decimal.NullDecimal{}
	}
	return decimal.NewNullDecimal(e.Used.DivRound(e.Observed, 4))
}

// Entries lists the last few days, today included, by day and then by pool.
func (b *Book) Entries(days int, now time.Time) []Entry {
	var entries []Entry
	for key, r := range b.Rows {
		if key.day > now.Unix()/day-int64(days) {
			entries = append(entries, Entry{key.date(), key.pool, key.currency, r.amounts(), toDecimal(r.Prepaid), toDecimal(r.Observed)})
		}
	}
	slices.SortFunc(entries, compareEntries)
	return entries
}

// ByPool sums entries over their days.
func ByPool(entries []Entry) []Entry {
	return sumBy(entries, func(e Entry) rowKey { return rowKey{currency: e.Currency, pool: e.Pool} })
}

// ByCurrency sums entries over their days and pools.
func ByCurrency(entries []Entry) []Entry {
	return sumBy(entries, func(e Entry) rowKey { return rowKey{currency: e.Currency} })
}

func sumBy(entries []Entry, keyOf func(Entry) rowKey) []Entry {
	sums := map[rowKey]Entry{}
	for _, e := range entries {
		key := keyOf(e)
		sum := sums[key].Plus(e)
		sum.Pool, sum.Currency = key.pool, key.currency
		sums[key] = sum
	}
	return slices.SortedFunc(maps.Values(sums), compareEntries)
}

func compareEntries(a, b Entry) int {
	return cmp.Or(a.Day.Compare(b.Day), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Currency, b.Currency))
}
