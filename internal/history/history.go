// Package history stores what the autoscaler has seen of past days, its costs and its pools' demand, in one ConfigMap.
//
// It is apart from the order record because losing it harms no server, and because it is written on a timer.
package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/costs"
	"cherry-autoscaler/internal/headroom"
)

const (
	// version is that of the JSON. Fields may be added to it, and an earlier release then drops them.
	version = 1
	// maxStored leaves room for the rest of a ConfigMap, which holds 1 MiB.
	maxStored = 1000 << 10
	// maxUnpacked stops a damaged history from using up the memory.
	maxUnpacked = 64 << 20
)

// These errors of Read do not pass by trying again.
var (
	ErrDamaged     = errors.New("is damaged")
	ErrLaterFormat = errors.New("is from a later release than this one")
)

// History is all that is stored.
type History struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	// SavedAt is zero if nothing has been saved.
	SavedAt time.Time  `json:"savedAt,omitzero"`
	Costs   costs.Book `json:"costs"`
	// Demand is by pool.
	Demand map[string]*PoolDemand `json:"demand,omitempty"`
	Credit Credit                 `json:"credit,omitzero"`
	// MonthlyLimit is the autoscaler's --max-monthly-spend, for commands to show.
	MonthlyLimit decimal.NullDecimal `json:"monthlyLimit"`
}

// PoolDemand is a pool's past demand, in slots that each hold the amount Slot of Resource.
type PoolDemand struct {
	Resource string  `json:"resource"`
	Slot     float64 `json:"slot"`
	headroom.History
}

// Credit is the team's balance as last read. ReadAt is zero if it never was.
type Credit struct {
	Remaining decimal.NullDecimal `json:"remaining"`
	Currency  string              `json:"currency"`
	// HourlySpend is that of all the team's projects.
	HourlySpend decimal.NullDecimal `json:"hourlySpend"`
	ReadAt      time.Time           `json:"readAt"`
}

// HoursLeft is how long the credit lasts at the team's hourly spend, or at the cluster's own if that is higher.
// It is invalid if the credit is unknown or nothing is being spent.
func (c Credit) HoursLeft(own decimal.Decimal) decimal.NullDecimal {
	spend := decimal.Max(own, c.HourlySpend.Decimal)
	if !c.Remaining.Valid || !spend.IsPositive() {
		return decimal.NullDecimal{}
	}
	return decimal.NewNullDecimal(decimal.Max(decimal.Zero, c.Remaining.Decimal).DivRound(spend, 1))
}

// New returns an empty history.
func New() *History {
	return &History{Version: version, Demand: map[string]*PoolDemand{}}
}

// Encode returns the JSON that Store.Write takes. It shares no memory with the history.
func (h *History) Encode() ([]byte, error) {
	current := *h
	current.Version = version
	return json.Marshal(&current)
}

func decode(data []byte) (*History, error) {
	h := &History{}
	err := json.Unmarshal(data, h)
	if err != nil {
		// The decoder may have stopped before it came to the version.
		_ = json.Unmarshal(data, &struct{ Version *int }{&h.Version})
	}
	switch {
	case h.Version > version:
		return nil, fmt.Errorf("%w: it has format %d", ErrLaterFormat, h.Version)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	case h.Version < 1:
		return nil, fmt.Errorf("%w: it names no format", ErrDamaged)
	}
	if h.Demand == nil {
		h.Demand = map[string]*PoolDemand{}
	}
	maps.DeleteFunc(h.Demand, func(_ string, d *PoolDemand) bool { return d == nil })
	return h, nil
}

func unpack(packed []byte) (*History, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxUnpacked))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return decode(data)
}

// pack compresses an encoded history. While that is too large, it drops the demand of half the pools, which can be learned again.
func pack(data []byte) (packed []byte, dropped int, err error) {
	packed = compress(data)
	if len(packed) <= maxStored {
		return packed, 0, nil
	}
	h, err := decode(data)
	if err != nil {
		return nil, 0, err
	}
	for len(packed) > maxStored {
		pools := slices.Sorted(maps.Keys(h.Demand))
		if len(pools) == 0 {
			return nil, 0, fmt.Errorf("its costs are %d KiB when compressed, and a ConfigMap holds %d; split the pools between two autoscalers", len(packed)>>10, maxStored>>10)
		}
		for _, pool := range pools[len(pools)/2:] {
			delete(h.Demand, pool)
			dropped++
		}
		if data, err = h.Encode(); err != nil {
			return nil, 0, err
		}
		packed = compress(data)
	}
	return packed, dropped, nil
}

func compress(data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // A buffer takes everything.
	_ = writer.Close()
	return packed.Bytes()
}
