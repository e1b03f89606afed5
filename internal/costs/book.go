// Package costs keeps the book of what servers have cost, by UTC day and pool, and of what the money was spent on.
//
// It is pure: the caller gives the time and holds the lock. Inside, money is in millionths and time in Unix seconds,
// because decimal arithmetic on thousands of servers would be slow.
package costs

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

const (
	// Days is how many days the book holds, today included: two whole months.
	Days = 62
	// OtherPools takes the costs of further pools once the book has maxRows rows.
	OtherPools = "(other)"
	// maxRows is 200 pools on every day, which fits a ConfigMap.
	maxRows = 200 * Days

	hour   = int64(time.Hour / time.Second)
	day    = 24 * hour
	places = 6
)

// Book is the cost history. The zero value is empty and ready. Its fields are exported for JSON, and only Charge changes them.
type Book struct {
	// Currency is that of the latest prices. Rows in an earlier one are kept, and never added to these.
	Currency  string    `json:"currency,omitempty"`
	ChargedAt time.Time `json:"chargedAt,omitzero"`
	// Running is the hourly cost of the servers that were billed then, and RunningPrepaid is the prepaid ones' part of it.
	Running        int64 `json:"running,omitempty"`
	RunningPrepaid int64 `json:"runningPrepaid,omitempty"`
	// Unpriced counts those with no known price.
	Unpriced int `json:"unpriced,omitempty"`

	Rows    map[rowKey]row        `json:"rows,omitempty"`
	Cursors map[int]cursor        `json:"servers,omitempty"`
	Plans   map[string]*planHours `json:"plans,omitempty"`
	// Forgotten is the latest paid hour's end among the cursors that were dropped.
	// A server with no cursor is charged only from then on, so that one that comes back does not pay twice.
	Forgotten int64 `json:"forgotten,omitempty"`
}

type rowKey struct {
	// day counts from 1970. An hour belongs to the day in which it starts.
	day            int64
	currency, pool string
}

func (k rowKey) date() time.Time {
	return time.Unix(k.day*day, 0).UTC()
}

func (k rowKey) MarshalText() ([]byte, error) {
	return []byte(k.date().Format(time.DateOnly) + "/" + k.currency + "/" + k.pool), nil
}

func (k *rowKey) UnmarshalText(text []byte) error {
	parts := strings.SplitN(string(text), "/", 3)
	date, err := time.Parse(time.DateOnly, parts[0])
	if err != nil || len(parts) < 3 {
		return fmt.Errorf("%q is not a day, a currency and a pool", text)
	}
	*k = rowKey{date.Unix() / day, parts[1], parts[2]}
	return nil
}

// row holds sums of money. Used, Idle, Headroom and FailedJoin are parts of Observed, which is a part of Total.
type row struct {
	Total      int64 `json:"total"`
	Prepaid    int64 `json:"prepaid,omitempty"`
	Observed   int64 `json:"observed,omitempty"`
	Used       int64 `json:"used,omitempty"`
	Idle       int64 `json:"idle,omitempty"`
	Headroom   int64 `json:"headroom,omitempty"`
	FailedJoin int64 `json:"failedJoin,omitempty"`
}

func (r row) plus(o row) row {
	return row{
		r.Total + o.Total, r.Prepaid + o.Prepaid, r.Observed + o.Observed,
		r.Used + o.Used, r.Idle + o.Idle, r.Headroom + o.Headroom, r.FailedJoin + o.FailedJoin,
	}
}

func (r row) amounts() Amounts {
	return Amounts{toDecimal(r.Total), toDecimal(r.Used), toDecimal(r.Idle), toDecimal(r.Headroom), toDecimal(r.FailedJoin)}
}

// Amounts is money spent, and its parts. What the parts leave of the total went to servers that were starting,
// to the free room on servers in use, to time that is paid and still to come, or to time that nobody observed.
type Amounts struct {
	Total, Used, Idle, Headroom, FailedJoin decimal.Decimal
}

// open readies the book for a charge.
func (b *Book) open(currency string, now time.Time) {
	if b.Rows == nil {
		b.Rows = map[rowKey]row{}
	}
	if b.Cursors == nil {
		b.Cursors = map[int]cursor{}
	}
	if b.Plans == nil {
		b.Plans = map[string]*planHours{}
	}
	if currency != "" && currency != b.Currency {
		b.setCurrency(currency)
	}
	if today := now.Unix() / day; today != b.ChargedAt.Unix()/day {
		maps.DeleteFunc(b.Rows, func(key rowKey, _ row) bool { return key.day <= today-Days || key.day >= today+Days })
		maps.DeleteFunc(b.Plans, func(_ string, p *planHours) bool { return p == nil || p.Latest <= now.Unix()/hour-termWindow })
	}
	b.ChargedAt = now.UTC()
	b.Running = 0
	b.RunningPrepaid = 0
	b.Unpriced = 0
}

func (b *Book) setCurrency(currency string) {
	if b.Currency == "" {
		// The prices so far came from bills, before the catalogue named their currency.
		named := make(map[rowKey]row, len(b.Rows))
		for key, r := range b.Rows {
			key.currency = currency
			named[key] = r
		}
		b.Rows = named
	} else {
		for id, c := range b.Cursors {
			c.Rate = 0
			b.Cursors[id] = c
		}
		clear(b.Plans)
	}
	b.Currency = currency
}

// keyFor names the row that takes a pool's costs on a day.
func (b *Book) keyFor(dayNumber int64, pool string) rowKey {
	key := rowKey{dayNumber, b.Currency, pool}
	if len(b.Rows) >= maxRows {
		if _, exists := b.Rows[key]; !exists {
			key.pool = OtherPools
		}
	}
	return key
}

func toDecimal(millionths int64) decimal.Decimal {
	return decimal.New(millionths, -places)
}

// toMillionths gives 0 for an unknown price.
func toMillionths(price decimal.NullDecimal) int64 {
	if !price.Valid {
		return 0
	}
	return max(0, price.Decimal.Shift(places).Round(0).IntPart())
}
