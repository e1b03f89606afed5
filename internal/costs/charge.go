package costs

import (
	"cmp"
	"time"

	"github.com/shopspring/decimal"
)

const (
	// maxGap is the longest time without a charge that still takes the use seen after it. It covers a restart from the last save.
	maxGap = 15 * 60
	// maxStart is the longest time that is put down to a server's start, once it has joined.
	maxStart = 2 * hour
	// keepMissing is how long a cursor outlasts both its server's last listing and its last paid hour.
	keepMissing = 2 * hour
)

// Use is what a server is doing.
type Use int

// The uses.
const (
	// Starting has not joined yet. If it ends so, it counts as FailedJoin.
	Starting Use = iota
	Working
	Idle
	Headroom
	FailedJoin
)

// Server is what the book needs to know of a server. One that has ended needs only ID, Pool, Hourly and EndsAt.
type Server struct {
	ID            int
	Pool, Plan    string
	Spot, Prepaid bool
	// Monthly is its own price if it is prepaid, and otherwise the plan's.
	Hourly, Monthly decimal.NullDecimal
	// Created is zero if unknown. Its hours then start when it is first seen.
	Created time.Time
	// EndsAt is zero while it is billed, and then the end of its last paid hour.
	EndsAt time.Time
	Use    Use
	// Used is the share of it that pods request, from 0 to 1.
	Used float64
}

func (s *Server) rate() int64 {
	if s.Prepaid {
		return toMillionths(decimal.NullDecimal{Decimal: PerHour(s.Monthly.Decimal), Valid: s.Monthly.Valid})
	}
	return toMillionths(s.Hourly)
}

// cursor says how far a server has been charged. It is saved with the rows, so each hour is counted once whatever was lost.
type cursor struct {
	// Pool and Rate are those of the latest hour. A rate of 0 is unknown.
	Pool string `json:"pool,omitempty"`
	Rate int64  `json:"rate,omitempty"`
	// PaidUntil is the end of the latest hour that is in the totals.
	PaidUntil int64 `json:"paidUntil"`
	// SplitUntil is how far those hours have been split by use. It waits while the server is starting.
	SplitUntil int64 `json:"splitUntil"`
	// Unjoined is true while the server has been seen only starting, or failing to.
	Unjoined     bool  `json:"unjoined,omitempty"`
	MissingSince int64 `json:"missingSince,omitempty"`
}

// hourStart is the start of the server's hour that holds a time.
func (c *cursor) hourStart(at int64) int64 {
	return at - ((at-c.PaidUntil)%hour+hour)%hour
}

// lastUse is what the rest of an ended server's paid time counts as.
func (c *cursor) lastUse() Use {
	if c.Unjoined {
		return FailedJoin
	}
	return Idle
}

// charge is one call of Charge.
type charge struct {
	*Book
	now   int64
	added map[string]row
}

// Charge books the hours that have started since the last call, and splits the time that has passed by its use.
// It returns what it added, by pool. Pass all the servers each time. An empty currency means the same as before.
//
// A server that is new to the book is charged from its creation. One with no known price is charged once it has one.
func (b *Book) Charge(servers []Server, currency string, now time.Time) map[string]Amounts {
	b.open(currency, now)
	ch := charge{Book: b, now: now.Unix(), added: map[string]row{}}
	listed := make(map[int]bool, len(servers))
	for i := range servers {
		if s := &servers[i]; s.ID != 0 && !listed[s.ID] {
			listed[s.ID] = true
			ch.server(s)
		}
	}
	for id, c := range b.Cursors {
		if !listed[id] {
			ch.missing(id, c)
		}
	}
	added := make(map[string]Amounts, len(ch.added))
	for pool, r := range ch.added {
		added[pool] = r.amounts()
	}
	return added
}

func (ch *charge) server(s *Server) {
	c, known := ch.Cursors[s.ID]
	if !known {
		c = ch.newCursor(s)
	}
	c.MissingSince = 0
	ended := !s.EndsAt.IsZero()

	// The hour that is paid is split first, since the next may have another price or pool.
	if !ended {
		ch.observe(&c, s)
	}
	ch.startHours(&c, s)
	if ended {
		ch.finish(&c, s.Use)
	} else {
		ch.observe(&c, s)
		ch.countRunning(&c, s)
	}
	ch.Cursors[s.ID] = c
}

func (ch *charge) countRunning(c *cursor, s *Server) {
	rate := c.Rate
	if rate == 0 {
		rate = s.rate()
	}
	ch.Running += rate
	if s.Prepaid {
		ch.RunningPrepaid += rate
	}
	if rate == 0 {
		ch.Unpriced++
	}
}

func (ch *charge) newCursor(s *Server) cursor {
	c := cursor{Pool: s.Pool, PaidUntil: ch.now, Unjoined: s.Use == Starting || s.Use == FailedJoin}
	switch {
	case !s.Created.IsZero():
		c.PaidUntil = s.Created.Unix()
	case !s.EndsAt.IsZero():
		c.PaidUntil = s.EndsAt.Unix() - hour
		c.Unjoined = s.Use == FailedJoin
	}
	// Forgotten lies in the future only if the clock has stepped back.
	if ch.Forgotten <= ch.now {
		c.PaidUntil = max(c.PaidUntil, c.hourStart(ch.Forgotten+hour-1))
	}
	c.SplitUntil = c.PaidUntil
	return c
}

// startHours adds the hours that have started to the totals.
func (ch *charge) startHours(c *cursor, s *Server) {
	until := c.hourStart(ch.now) + hour
	if !s.EndsAt.IsZero() {
		// The nearest end of an hour, in case the caller's hours are some seconds off the cursor's.
		until = min(until, c.hourStart(s.EndsAt.Unix()+hour/2))
	}
	if until <= c.PaidUntil {
		return
	}
	c.Rate = cmp.Or(s.rate(), c.Rate)
	if c.Rate == 0 {
		return
	}
	c.Pool = s.Pool
	ch.spread(c, c.PaidUntil, until, func(amount int64, _ row) row {
		if s.Prepaid {
			return row{Total: amount, Prepaid: amount}
		}
		return row{Total: amount}
	})
	if !s.Prepaid && !s.Spot && s.Plan != "" {
		ch.countPlanHours(s, c.Rate, c.PaidUntil/hour, until/hour)
	}
	c.PaidUntil = until
}

// observe splits a running server's time up to now.
func (ch *charge) observe(c *cursor, s *Server) {
	until := min(ch.now, c.PaidUntil)
	switch {
	case s.Use == Starting && c.Unjoined:
	case s.Use == FailedJoin:
		c.Unjoined = true
		ch.split(c, until, FailedJoin, 0)
	case c.Unjoined:
		c.Unjoined = false
		ch.skipGap(c, maxStart)
		ch.split(c, until, Starting, 0)
	default:
		ch.skipGap(c, maxGap)
		ch.split(c, until, s.Use, s.Used)
	}
}

// finish splits the rest of an ended server's time. The caller may no longer know whether it joined.
func (ch *charge) finish(c *cursor, use Use) {
	c.Unjoined = c.Unjoined || use == FailedJoin
	if !c.Unjoined {
		ch.skipGap(c, maxGap)
	}
	ch.split(c, c.PaidUntil, c.lastUse(), 0)
}

// missing takes a server that is no longer listed for ended, once its paid hour is over.
func (ch *charge) missing(id int, c cursor) {
	c.MissingSince = min(cmp.Or(c.MissingSince, ch.now), ch.now)
	if ch.now >= max(c.PaidUntil, c.MissingSince+maxGap) {
		ch.split(&c, c.PaidUntil, c.lastUse(), 0)
	}
	ch.Cursors[id] = c
	if ch.now >= max(c.PaidUntil, c.MissingSince)+keepMissing {
		ch.Forgotten = max(min(ch.Forgotten, ch.now), c.PaidUntil)
		delete(ch.Cursors, id)
	}
}

// skipGap leaves a long time without a charge unobserved, since its use is unknown.
func (ch *charge) skipGap(c *cursor, longest int64) {
	if ch.now-c.SplitUntil > longest {
		c.SplitUntil = ch.now
	}
}

// split books a server's time up to a point under one use.
func (ch *charge) split(c *cursor, until int64, use Use, used float64) {
	ch.spread(c, c.SplitUntil, until, func(amount int64, r row) row {
		// After a change of price, the time may be worth more than was paid for it.
		part := row{Observed: max(0, min(amount, r.Total-r.Observed))}
		switch use {
		case Starting:
		case Working:
			if used > 0 {
				part.Used = int64(float64(part.Observed) * min(used, 1))
			}
		case Idle:
			part.Idle = part.Observed
		case Headroom:
			part.Headroom = part.Observed
		case FailedJoin:
			part.FailedJoin = part.Observed
		}
		return part
	})
	c.SplitUntil = max(c.SplitUntil, until)
}

// spread prices a span of a server's time day by day, and adds what entry makes of each day's amount and row.
func (ch *charge) spread(c *cursor, from, until int64, entry func(amount int64, r row) row) {
	// Shifted so that the server's hours start on the clock's, each lies wholly in the day in which it starts.
	shift := c.PaidUntil % hour
	from = max(from-shift, (ch.now/day-Days+1)*day)
	until -= shift
	for from < until {
		midnight := from / day * day
		to := min(until, midnight+day)
		// A difference of running sums loses nothing to rounding.
		amount := c.Rate*(to-midnight)/hour - c.Rate*(from-midnight)/hour
		key := ch.keyFor(from/day, c.Pool)
		r := ch.Rows[key]
		if part := entry(amount, r); part != (row{}) {
			ch.Rows[key] = r.plus(part)
			ch.added[c.Pool] = ch.added[c.Pool].plus(part)
		}
		from = to
	}
}
