package costs

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var start = time.Date(2026, 6, 10, 12, 20, 0, 0, time.UTC)

func price(text string) decimal.NullDecimal {
	return decimal.NewNullDecimal(decimal.RequireFromString(text))
}

func minute(n int) time.Time {
	return start.Add(time.Duration(n) * time.Minute)
}

// server costs 0.01 a minute.
func server(use Use, changes ...func(*Server)) []Server {
	s := Server{ID: 1, Pool: "a", Plan: "p", Hourly: price("0.6"), Monthly: price("365"), Created: start, Use: use, Used: 0.5}
	for _, change := range changes {
		change(&s)
	}
	return []Server{s}
}

func ended(at int) []Server {
	return []Server{{ID: 1, Pool: "a", Hourly: price("0.6"), EndsAt: minute(at)}}
}

func sum(b *Book, now time.Time) (total Entry) {
	for _, e := range b.Entries(Days, now) {
		total = total.Plus(e)
	}
	return total
}

func describe(a Amounts) string {
	return fmt.Sprintf("total %s used %s idle %s headroom %s failed %s", a.Total, a.Used, a.Idle, a.Headroom, a.FailedJoin)
}

func reloaded(t *testing.T, b *Book) *Book {
	t.Helper()
	data, err := json.Marshal(b)
	require.NoError(t, err)
	var loaded Book
	require.NoError(t, json.Unmarshal(data, &loaded))
	return &loaded
}

func TestCharge(t *testing.T) {
	// A span is one charge in each minute from the first to the last.
	type span struct {
		first, last int
		servers     []Server
	}
	unpriced := func(s *Server) { s.Hourly.Valid = false }
	for name, c := range map[string]struct {
		spans []span
		want  string
	}{
		"an hour is due as it starts": {[]span{{0, 60, server(Starting)}}, "total 1.2 used 0 idle 0 headroom 0 failed 0"},
		"a whole life": {
			[]span{{0, 9, server(Starting)}, {10, 50, server(Working)}, {51, 70, server(Headroom)}, {71, 80, server(Idle)}, {81, 120, ended(120)}, {121, 400, nil}},
			"total 1.2 used 0.2 idle 0.5 headroom 0.2 failed 0",
		},
		"a failed join":          {[]span{{0, 70, server(Starting)}, {71, 72, server(FailedJoin)}, {73, 74, ended(120)}}, "total 1.2 used 0 idle 0 headroom 0 failed 1.2"},
		"it ends while starting": {[]span{{0, 20, server(Starting)}, {21, 22, ended(60)}}, "total 0.6 used 0 idle 0 headroom 0 failed 0.6"},
		"a failure ends as idle": {
			[]span{{0, 20, server(Starting)}, {21, 22, server(Idle, func(s *Server) { s.EndsAt = minute(60) })}}, "total 0.6 used 0 idle 0 headroom 0 failed 0.6",
		},
		"it vanishes starting":      {[]span{{0, 20, server(Starting)}, {21, 300, nil}}, "total 0.6 used 0 idle 0 headroom 0 failed 0.6"},
		"it vanishes at work":       {[]span{{0, 20, server(Working)}, {21, 300, nil}}, "total 0.6 used 0.1 idle 0.4 headroom 0 failed 0"},
		"joined once is no failure": {[]span{{0, 10, server(Working)}, {11, 20, server(Starting)}, {21, 21, ended(60)}}, "total 0.6 used 0.05 idle 0.4 headroom 0 failed 0"},
		"the past is back-filled":   {[]span{{600, 610, server(Working)}}, "total 6.6 used 0.05 idle 0 headroom 0 failed 0"},
		"an outage is not observed": {[]span{{0, 10, server(Idle)}, {200, 210, server(Idle)}}, "total 2.4 used 0 idle 0.2 headroom 0 failed 0"},
		"it ends in an outage":      {[]span{{0, 0, server(Working)}, {500, 501, ended(180)}}, "total 1.8 used 0 idle 0 headroom 0 failed 0"},
		"first seen ended":          {[]span{{40, 70, ended(60)}}, "total 0.6 used 0 idle 0.2 headroom 0 failed 0"},
		"left out of a listing":     {[]span{{0, 50, server(Working)}, {51, 61, nil}, {62, 62, server(Working)}}, "total 1.2 used 0.31 idle 0 headroom 0 failed 0"},
		"back after being dropped":  {[]span{{0, 0, server(Working)}, {1, 300, nil}, {301, 301, server(Working)}}, "total 3.6 used 0 idle 0.6 headroom 0 failed 0"},
		"the clock steps back":      {[]span{{0, 70, server(Idle)}, {30, 80, server(Idle)}}, "total 1.2 used 0 idle 0.8 headroom 0 failed 0"},
		"a price comes late":        {[]span{{0, 70, server(Working, unpriced)}, {71, 71, server(Working)}}, "total 1.2 used 0.035 idle 0 headroom 0 failed 0"},
		"a price is lost":           {[]span{{0, 10, server(Idle)}, {11, 70, server(Idle, unpriced)}}, "total 1.2 used 0 idle 0.7 headroom 0 failed 0"},
		"a price holds for its hour": {
			[]span{{0, 30, server(Idle)}, {31, 70, server(Idle, func(s *Server) { s.Hourly = price("1.2") })}}, "total 1.8 used 0 idle 0.8 headroom 0 failed 0",
		},
		"prepaid":             {[]span{{0, 60, server(Idle, func(s *Server) { s.Prepaid = true })}}, "total 1 used 0 idle 0.5 headroom 0 failed 0"},
		"no time of creation": {[]span{{30, 89, server(Idle, func(s *Server) { s.Created = time.Time{} })}}, "total 0.6 used 0 idle 0.59 headroom 0 failed 0"},
		"listed twice":        {[]span{{0, 0, append(server(Idle), server(Idle)...)}}, "total 0.6 used 0 idle 0 headroom 0 failed 0"},
		"an order":            {[]span{{0, 0, server(Starting, func(s *Server) { s.ID = 0 })}}, "total 0 used 0 idle 0 headroom 0 failed 0"},
		"odd shares": {
			[]span{{0, 10, server(Working, func(s *Server) { s.Used = 7 })}, {11, 20, server(Working, func(s *Server) { s.Used = math.NaN() })}},
			"total 0.6 used 0.1 idle 0 headroom 0 failed 0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := &Book{}
			var counted Entry
			for _, s := range c.spans {
				for m := s.first; m <= s.last; m++ {
					counted = counted.Plus(Entry{Amounts: b.Charge(s.servers, "EUR", minute(m))["a"]})
				}
				b = reloaded(t, b)
			}
			assert.Equal(t, c.want, describe(sum(b, start).Amounts))
			assert.Equal(t, c.want, describe(counted.Amounts), "the counters")
		})
	}
}

func TestAnHourBelongsToTheDayOfItsStart(t *testing.T) {
	var b Book
	for m := 11 * 60; m <= 12*60; m++ {
		b.Charge(server(Idle, func(s *Server) { s.Created = minute(11 * 60) }), "EUR", minute(m))
	}
	entries := b.Entries(Days, minute(12*60))
	require.Len(t, entries, 2)
	assert.Equal(t, "total 0.6 used 0 idle 0.6 headroom 0 failed 0", describe(entries[0].Amounts))
	assert.Equal(t, "2026-06-11 0.6", entries[1].Day.Format(time.DateOnly)+" "+entries[1].Total.String())
	assert.Len(t, b.Entries(1, minute(12*60)), 1)
}

func TestUsedShareLeavesOutWhatWasNotObserved(t *testing.T) {
	var b Book
	b.Charge(server(Working), "EUR", minute(600))
	assert.False(t, sum(&b, start).UsedShare().Valid)
	b.Charge(server(Working), "EUR", minute(610))
	assert.Equal(t, "0.5", sum(&b, start).UsedShare().Decimal.String())
}

func TestCurrencies(t *testing.T) {
	var b Book
	b.Charge(server(Idle), "", minute(0))
	b.Charge(server(Idle), "EUR", minute(60))
	b.Charge(server(Idle), "", minute(120))
	assert.Equal(t, "1.8 EUR", b.Month(start).String()+" "+b.Currency)

	dollars := server(Idle, func(s *Server) { s.Hourly = price("0.7") })
	b.Charge(dollars, "USD", minute(130))
	assert.Equal(t, "0.7", b.HourlySpend().String())
	b.Charge(dollars, "USD", minute(180))
	assert.Equal(t, "0.7", b.Month(start).String())
	entries := b.Entries(Days, start)
	require.Len(t, entries, 2)
	assert.Equal(t, "1.8 EUR", entries[0].Total.String()+" "+entries[0].Currency)
}

func TestTheBookIsBounded(t *testing.T) {
	var b Book
	now := start.AddDate(1, 0, 0)
	var servers []Server
	for id := range 300 {
		servers = append(servers, server(Working, func(s *Server) { s.ID, s.Pool = id+1, fmt.Sprint("pool-", id) })...)
	}
	b.Charge(servers, "EUR", now)
	assert.Len(t, b.Rows, maxRows+Days)
	assert.Equal(t, "265860", sum(&b, now).Total.String(), "61 days and 13 hours of each")

	b.Charge(nil, "EUR", now.Add(time.Hour))
	b.Charge(nil, "EUR", now.AddDate(0, 0, Days))
	assert.Empty(t, b.Rows)
	assert.Empty(t, b.Cursors)
	assert.Empty(t, b.Plans)
}

func TestCrashesLoseAndRepeatNoHour(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		const count = 30
		var born, died [count]time.Time
		var hours int64
		for i := range count {
			born[i] = start.Add(time.Duration(random.IntN(86400)) * time.Second)
			life := time.Duration(random.IntN(6*3600)) * time.Second
			died[i] = born[i].Add(life)
			hours += int64(life/time.Hour) + 1
		}
		b, saved := &Book{}, &Book{}
		for now := start; now.Before(minute(40 * 60)); now = now.Add(time.Duration(random.IntN(600)) * time.Second) {
			switch random.IntN(20) {
			case 0:
				b = reloaded(t, saved)
				now = now.Add(time.Duration(random.IntN(180)) * time.Minute)
			case 1, 2:
				saved = reloaded(t, b)
			}
			var servers []Server
			for i := range count {
				s := server(Use(random.IntN(5)), func(s *Server) { s.ID, s.Created, s.Used = i+1, born[i], 1 })[0]
				if !now.Before(died[i]) {
					s.EndsAt = born[i].Add(died[i].Sub(born[i]).Truncate(time.Hour) + time.Hour)
				}
				if !now.Before(born[i]) {
					servers = append(servers, s)
				}
			}
			b.Charge(servers, "EUR", now)
		}
		assert.Equal(t, decimal.New(6*hours, -1).String(), sum(b, start).Total.String(), "seed %d", seed)
		for _, r := range b.Rows {
			assert.LessOrEqual(t, r.Used+r.Idle+r.Headroom+r.FailedJoin, r.Total)
		}
	}
}

func BenchmarkCharge(bench *testing.B) {
	var servers []Server
	for id := range 5000 {
		servers = append(servers, server(Working, func(s *Server) { s.ID, s.Pool, s.Created = id+1, fmt.Sprint("pool-", id%20), minute(-id) })...)
	}
	var b Book
	now := start
	b.Charge(servers, "EUR", now)
	for bench.Loop() {
		now = now.Add(30 * time.Second)
		b.Charge(servers, "EUR", now)
	}
}
