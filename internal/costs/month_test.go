package costs

import (
	"fmt"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
)

var july = time.Date(2026, 7, 1, 0, 0, 0, 0, time.UTC)

func TestHoursLeft(t *testing.T) {
	for now, want := range map[time.Time]int{
		july: 744, july.Add(time.Second): 744, july.Add(-time.Second): 1, july.Add(-time.Hour): 1,
		july.Add(-time.Hour).In(time.FixedZone("east", 3*3600)): 1,
	} {
		assert.Equal(t, want, HoursLeft(now), now)
	}
}

func TestMonthAndProjection(t *testing.T) {
	var b Book
	servers := server(Working, func(s *Server) { s.Created = july.Add(-90 * time.Minute) })
	servers = append(servers, Server{ID: 2, Created: start})
	b.Charge(servers, "EUR", july.Add(-time.Hour))
	assert.Equal(t, 1, b.Unpriced)
	assert.Equal(t, "1.2", b.SavedProjection(july.Add(-time.Minute)).String())
	assert.Equal(t, "446.4", b.SavedProjection(july.AddDate(0, 0, 9)).String(), "the server is taken to have run all July")

	now := july.Add(time.Hour)
	b.Charge(servers, "EUR", now)
	assert.Equal(t, "1.2", b.Month(start).String())
	assert.Equal(t, "0.6", b.Month(now).String())
	assert.Equal(t, "1486.6", b.Projection(decimal.NewFromInt(2), now).String())
}

func TestTerms(t *testing.T) {
	// A term pays from 609 hours.
	ran := func(id, hours int, changes ...func(*Server)) Server {
		s := server(Working, changes...)[0]
		s.ID, s.Created = id, start.Add(time.Duration(1-hours)*time.Hour)
		return s
	}
	for name, c := range map[string]struct {
		servers []Server
		later   time.Duration
		want    string
	}{
		"short of it":       {[]Server{ran(1, 608)}, 0, ""},
		"just past it":      {[]Server{ran(1, 609)}, 0, "1 p: 609 h, 365.4 - 365 = 0.4"},
		"two of three":      {[]Server{ran(1, 2000), ran(2, 700), ran(3, 100)}, 0, "2 p: 1420 h, 852 - 730 = 122"},
		"one after another": {[]Server{ran(1, 700, func(s *Server) { s.EndsAt = minute(-299 * 60) }), ran(2, 300)}, 0, "1 p: 700 h, 420 - 365 = 55"},
		"side by side":      {[]Server{ran(1, 400), ran(2, 400)}, 0, ""},
		"long ago":          {[]Server{ran(1, 720)}, 112 * time.Hour, ""},
		"spot":              {[]Server{ran(1, 720, func(s *Server) { s.Spot = true })}, 0, ""},
		"prepaid":           {[]Server{ran(1, 720, func(s *Server) { s.Prepaid = true })}, 0, ""},
		"no monthly price":  {[]Server{ran(1, 720, func(s *Server) { s.Monthly.Valid = false })}, 0, ""},
	} {
		var b Book
		b.Charge(c.servers, "EUR", start)
		got := ""
		for _, term := range reloaded(t, &b).Terms(start.Add(c.later)) {
			got += fmt.Sprintf("%d %s: %d h, %s - %s = %s", term.Servers, term.Plan, term.Hours, term.HourlyCost, term.TermCost, term.Saving)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestOldHoursLeaveTheTermWindow(t *testing.T) {
	var b Book
	for h := range 2000 {
		b.Charge(server(Working), "EUR", minute(60*h))
	}
	terms := b.Terms(minute(60 * 1999))
	if assert.Len(t, terms, 1) {
		assert.Equal(t, []int{1, 720, 609}, []int{terms[0].Servers, terms[0].Hours, terms[0].BreakEvenHours})
	}
}
