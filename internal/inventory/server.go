package inventory

import (
	"fmt"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/pool"
)

// Server is what the API last showed of a server, and what this process has seen happen to it.
type Server struct {
	cherry.Server
	ProviderID string
	// Price is the hourly price, as exact as it is known.
	Price decimal.NullDecimal
	// Pool and OrderID are its tags.
	Pool, OrderID string
	// Tagged says that its tags name our cluster now. EverTagged says that they ever have.
	Tagged, EverTagged bool

	// SeenAt is when the request that last showed it began. It is zero if only its id is known.
	SeenAt time.Time
	// ListedAt is when the last listing that had it began.
	ListedAt time.Time
	// GoneAt is when a read gave 404.
	GoneAt time.Time

	// Match holds its Node, which is nil if it has none.
	nodematch.Match
	// NodeLostAt is when the Node of a joined server was first found missing.
	NodeLostAt time.Time
	// JoinedAt is when this process closed its order.
	JoinedAt time.Time

	Delete Delete
}

// Delete is how far this process has come with deleting a server.
type Delete struct {
	// InFlight is true while a goroutine is deleting it.
	InFlight bool
	// AcceptedAt is when the API accepted a delete.
	AcceptedAt time.Time
	// RetryAt is the earliest time for the next try.
	RetryAt time.Time
	// Refusal is why the last try failed.
	Refusal string
}

// Gone reports whether the API has said that the server no longer exists.
func (s *Server) Gone() bool {
	return !s.GoneAt.IsZero()
}

// Unknown reports a server that the API has neither shown nor denied.
func (s *Server) Unknown() bool {
	return s.SeenAt.IsZero() && !s.Gone()
}

// Ending reports a server that is no longer billed: a delete was accepted, or Cherry is terminating it.
func (s *Server) Ending() bool {
	return !s.Delete.AcceptedAt.IsZero() || s.Stage == cherry.Terminating
}

// Owner names the pool of a server of ours. That includes one that we just ordered and whose tags have yet to show.
// The order may be nil.
func (s *Server) Owner(order *ledger.Order) (poolName string, ours bool) {
	if order != nil && !s.EverTagged && s.Tags[pool.ClusterTag] == "" {
		return order.Pool, true
	}
	return s.Pool, s.Tagged
}

// Clues returns what can identify the server's node.
func (s *Server) Clues(record *ledger.Record) nodematch.Server {
	clues := nodematch.Server{
		ID: s.ID, Hostname: s.Hostname, Addresses: s.IPs, Created: s.Created, Gone: s.Gone(), JoinedAs: record.Nodes[s.ID],
	}
	if order := record.OrderOf(s.ID); order != nil {
		clues.OrderedHostname = order.Hostname
		clues.OrderedAddresses = order.Addresses
	}
	return clues
}

func (s *Server) String() string {
	if s.Hostname == "" {
		return strconv.Itoa(s.ID)
	}
	return fmt.Sprintf("%d (%s)", s.ID, s.Hostname)
}
