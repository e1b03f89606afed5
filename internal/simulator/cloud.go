// Package simulator plays the Cherry Servers API and the kubelets of its servers. It is never linked into the product.
//
// It follows what is known of the real API. Where that is unknown, Quirks lets it play either answer.
// It has no goroutine of its own: every state follows from the clock, so it runs as well on fake time.
package simulator

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"
)

// The simulated account.
const (
	Key     = "simulated-api-key"
	Project = 123456
	Team    = 77
	SSHKey  = 9845
	// Password is the root password in every server's replies.
	Password = "simulated-root-password"
	Currency = "EUR"
)

// Timing is how long the API takes, and whether it enforces its rate limit.
type Timing struct {
	Read, Order, Delete time.Duration
	// Limited answers a fifth request within any second with 429.
	Limited bool
}

// Measured is the timing model of the benchmarks.
var Measured = Timing{Read: 300 * time.Millisecond, Order: 7 * time.Second, Delete: 2 * time.Second, Limited: true}

// Quirks are answers to what is unknown of the API. The zero value is the most convenient API.
type Quirks struct {
	// PageLimit caps a page, whatever was asked for.
	PageLimit int
	// NoTotal leaves out X-Total-Count.
	NoTotal bool
	// Reorder changes the sort order now and then, also between the pages of one listing.
	Reorder bool
	// A new server is missing from listings for ListLag, gives 404 for GetLag, and has no tags for TagLag.
	ListLag, GetLag, TagLag time.Duration
	// A deleted server shows as terminating for Terminating, and then stays in listings, unchanged, for Linger.
	Terminating, Linger time.Duration
	// EarlyBoot lets a kubelet register this long before the API calls its server active.
	EarlyBoot time.Duration
	// ZonelessTimes leaves the zone out of created_at.
	ZonelessTimes bool
	// SpotUnit bills spot servers by a unit that does not say "hour".
	SpotUnit bool
	// MergeTags keeps the tags that an update leaves out.
	MergeTags bool
	// RetryAfter sends that header with a 429.
	RetryAfter bool
	// NoEarlyDelete refuses to delete a server that is still deploying.
	NoEarlyDelete bool
	// Backorder accepts an order with no stock and leaves it pending.
	Backorder bool
	// OwnHostnames ignores the host name that was ordered.
	OwnHostnames bool
	// LooseJSON sends ids as strings, empty tags as an array, and an unfamiliar word for a new server's state.
	LooseJSON bool
	// HideStock leaves out stock counts. FalseStock reports this many more than there are.
	HideStock  bool
	FalseStock int
	// Threads adds the thread count to a plan's specs.
	Threads bool
	// SilentReclaim takes a spot server back with no notice.
	SilentReclaim bool
	// NoTeams denies the key all calls on teams.
	NoTeams bool
	// Slim leaves out the nested copies that make a server's reply about 10 KB. It only saves time.
	Slim bool
}

// State is all that can be set and seen. Reach it through Cloud.With.
type State struct {
	Key    string
	Plans  []*Plan
	Timing Timing
	Quirks Quirks
	// Fault, if set, is asked about each request that the rate limit lets through.
	Fault func(Call) Fault
	// Fate, if set, decides for each order.
	Fate func(*Machine) Fate
	// OnOrder and OnDelete, if set, see each order and delete as it takes effect.
	OnOrder, OnDelete func(*Machine)

	// Machines holds all that there ever were, by rising id.
	Machines []*Machine
	// Calls holds every request.
	Calls []Call

	// current holds the machines that the API may still show.
	current       []*Machine
	freeAddresses []int
	arrivals      []time.Time
}

// Cloud is the simulated API.
type Cloud struct {
	mu    sync.Mutex
	state State
}

// NewCloud returns an empty project with the default catalogue, which answers at once.
func NewCloud() *Cloud {
	return &Cloud{state: State{Key: Key, Plans: Catalogue()}}
}

// With runs a function on the state, with all requests held back.
func (c *Cloud) With(use func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.advance()
	use(&c.state)
}

// Live returns copies of the machines that are running or on their way.
func (c *Cloud) Live() (live []Machine) {
	c.With(func(s *State) {
		for _, m := range s.Live() {
			live = append(live, *m)
			live[len(live)-1].Tags = maps.Clone(m.Tags)
		}
	})
	return live
}

// Live returns the machines that are running or on their way.
func (s *State) Live() []*Machine {
	return slices.DeleteFunc(slices.Clone(s.current), func(m *Machine) bool { return !m.Live() })
}

// advance takes back the spot servers that are due, ends reboots, and drops what no request can show any more.
func (s *State) advance() {
	now := time.Now()
	for _, m := range s.current {
		if m.Live() && !m.Reclaim.IsZero() && !now.Before(m.Reclaim) {
			s.Remove(m)
			m.Deleted = m.Reclaim
		}
		if !m.upAgain.IsZero() && !now.Before(m.upAgain) {
			m.Hung, m.upAgain = false, time.Time{}
		}
	}
	s.current = slices.DeleteFunc(s.current, func(m *Machine) bool {
		return !m.Live() && now.Sub(m.Deleted) >= s.Quirks.Terminating+s.Quirks.Linger
	})
}

const firstID = 900001

// Add makes a server as a person would in the portal. It needs a plan and a region; the rest has defaults.
func (s *State) Add(m *Machine) *Machine {
	m.ID, m.Address = firstID+len(s.Machines), len(s.Machines)
	if n := len(s.freeAddresses); n > 0 {
		m.Address, s.freeAddresses = s.freeAddresses[n-1], s.freeAddresses[:n-1]
	}
	if m.Hostname == "" {
		m.Hostname = fmt.Sprintf("model-thrush%d", m.ID)
	}
	if m.Created.IsZero() {
		m.Created = time.Now()
	}
	m.Booted = m.Created.Add(m.Plan.Deploy)
	s.Machines, s.current = append(s.Machines, m), append(s.current, m)
	return m
}

// Remove ends a server as a person would in the portal, and puts it back in stock.
func (s *State) Remove(m *Machine) {
	if !m.Live() {
		return
	}
	m.Deleted, s.freeAddresses = time.Now(), append(s.freeAddresses, m.Address)
	if stock := m.Plan.stock(m.Spot); m.Fate != StaysPending && m.Reclaim.IsZero() && !m.Plan.Frozen {
		stock[m.Region]++
	}
}

// TakeBack gives a spot server its two minutes' notice.
func (s *State) TakeBack(m *Machine) {
	m.Reclaim = time.Now().Add(2 * time.Minute)
}

// Machine finds a machine, live or not, or returns nil.
func (s *State) Machine(id int) *Machine {
	if i := id - firstID; i >= 0 && i < len(s.Machines) {
		return s.Machines[i]
	}
	return nil
}

// Plan finds a plan by slug, or returns nil.
func (s *State) Plan(slug string) *Plan {
	if i := slices.IndexFunc(s.Plans, func(p *Plan) bool { return p.Slug == slug }); i >= 0 {
		return s.Plans[i]
	}
	return nil
}

// Bill sums the started hours of all hourly servers, and their cost.
func (s *State) Bill() (hours int64, amount decimal.Decimal) {
	for _, m := range s.Machines {
		if !m.Prepaid {
			hours += m.Hours()
			amount = amount.Add(m.Price().Mul(decimal.NewFromInt(m.Hours())))
		}
	}
	return hours, amount
}

// Spend is the hourly cost of the live hourly servers.
func (s *State) Spend() (amount decimal.Decimal) {
	for _, m := range s.Live() {
		if !m.Prepaid {
			amount = amount.Add(m.Price())
		}
	}
	return amount
}
