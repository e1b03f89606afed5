package cherry

import (
	"time"

	"github.com/shopspring/decimal"
)

// Stage is where a server stands in its life, as the API tells it.
type Stage int

// The stages. Words that the API adds later count as Creating.
const (
	Creating Stage = iota
	Running
	Failed
	Terminating
)

// Server is a server, without its credentials.
type Server struct {
	ID       int
	Project  int
	Hostname string
	Stage    Stage
	Tags     map[string]string
	Plan     string
	Hardware Hardware
	Region   string
	Spot     bool
	// Image is the slug of the operating system that was deployed. It is empty if the API did not say.
	Image   string
	IPs     []string
	Created time.Time
	// Termination is zero unless the API names a real date.
	Termination time.Time
	// Prepaid marks a fixed term, which a delete would forfeit.
	Prepaid bool
	// Rate is the hourly price on the bill, which may be rounded to cents.
	Rate decimal.NullDecimal
	// Monthly is what one month of a prepaid server's term cost. It is invalid if the bill does not say.
	Monthly decimal.NullDecimal
	// Unreadable marks a server of which only the id could be decoded.
	Unreadable bool
}

// Hardware is what a plan's specs promise.
type Hardware struct {
	// Type is the plan's type, such as baremetal or vps.
	Type string
	// CPUs is the larger of cores and threads. Sockets do not multiply it, since the API may have summed them.
	CPUs    int64
	Sockets int64
	// ThreadsKnown is false if the API gave only cores, which may each have two threads.
	ThreadsKnown bool
	// Memory and Disk are in bytes, reading GB as 10^9. Disk is the first disk alone.
	Memory, Disk int64
}

// Plan is an entry of the catalogue.
type Plan struct {
	ID         int
	Slug, Name string
	Hardware   Hardware
	// Hourly, SpotHourly and Monthly are invalid where the plan has no such price.
	Hourly, SpotHourly, Monthly decimal.NullDecimal
	Currency                    string
	Regions                     []Region
	// Images holds slugs. It is empty if the API did not say.
	Images []string
}

// Region is a place where a plan is sold.
type Region struct {
	ID         int
	Slug, Name string
	// Stock and SpotStock are nil if the API did not say.
	Stock, SpotStock *int
}

// Credit is a team's account and promotional balance together.
type Credit struct {
	// Remaining is invalid if the API gave neither.
	Remaining decimal.NullDecimal
	// HourlySpend is what all the team's projects cost by the hour. It is invalid if the API gave none, or zero.
	HourlySpend decimal.NullDecimal
	Currency    string
}
