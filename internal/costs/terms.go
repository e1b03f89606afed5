package costs

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

// TermDays is how far back the advice on monthly terms looks.
const TermDays = 30

const termWindow = TermDays * 24

// planHours counts the on-demand hours that a plan's servers started in each hour of the clock.
// A running server starts one in each, so the count is also how many ran.
type planHours struct {
	// Hourly and Monthly are the latest prices.
	Hourly  int64 `json:"hourly"`
	Monthly int64 `json:"monthly,omitempty"`
	// Started is a ring. Latest is the last hour in it, counted from 1970.
	Latest  int64             `json:"latest"`
	Started [termWindow]int32 `json:"started"`
}

// countPlanHours counts a server in the clock's hours from first up to, but not including, end.
func (b *Book) countPlanHours(s *Server, rate, first, end int64) {
	p := b.Plans[s.Plan]
	if p == nil {
		p = &planHours{}
		b.Plans[s.Plan] = p
	}
	p.Hourly = rate
	p.Monthly = cmp.Or(toMillionths(s.Monthly), p.Monthly)
	for h := max(p.Latest+1, end-termWindow); h < end; h++ {
		p.Started[h%termWindow] = 0
	}
	p.Latest = max(p.Latest, end-1)
	for h := max(first, p.Latest-termWindow+1); h < end; h++ {
		p.Started[h%termWindow]++
	}
}

// Term says that some servers of a plan would have cost less on a monthly term, over the last TermDays.
type Term struct {
	Plan string
	// Servers is how many terms would each have paid, and Hours is the on-demand hours that they would have replaced.
	Servers, Hours int
	// BreakEvenHours is the fewest hours that cost more than one term.
	BreakEvenHours int
	// HourlyCost is for those hours, and TermCost for one month of the terms. Both are at the latest prices.
	HourlyCost, TermCost, Saving decimal.Decimal
}

// Terms lists the plans on which monthly terms would have saved money, with the largest saving first.
func (b *Book) Terms(now time.Time) []Term {
	var terms []Term
	for plan, p := range b.Plans {
		if p == nil || p.Hourly <= 0 || p.Monthly <= 0 {
			continue
		}
		if term := p.term(now.Unix() / hour); term.Servers > 0 {
			term.Plan = plan
			terms = append(terms, term)
		}
	}
	slices.SortFunc(terms, func(a, b Term) int { return cmp.Or(b.Saving.Cmp(a.Saving), cmp.Compare(a.Plan, b.Plan)) })
	return terms
}

func (p *planHours) term(thisHour int64) Term {
	var counts []int32
	for h := max(thisHour, p.Latest) - termWindow + 1; h <= min(thisHour, p.Latest); h++ {
		counts = append(counts, p.Started[h%termWindow])
	}
	term := Term{BreakEvenHours: int(p.Monthly/p.Hourly) + 1}
	if len(counts) < term.BreakEvenHours {
		return term
	}
	// The k-th term pays if at least k servers ran in each of the BreakEvenHours busiest hours.
	slices.Sort(counts)
	term.Servers = int(counts[len(counts)-term.BreakEvenHours])
	for _, count := range counts {
		term.Hours += min(int(count), term.Servers)
	}
	term.HourlyCost = toDecimal(p.Hourly * int64(term.Hours))
	term.TermCost = toDecimal(p.Monthly * int64(term.Servers))
	term.Saving = term.HourlyCost.Sub(term.TermCost)
	return term
}
