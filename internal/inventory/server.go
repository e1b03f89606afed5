package inventory

import (
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodematch"
	"cherry-autoscaler/internal/nodestate"
	"cherry-autoscaler/internal/pool"
)

// Server is what the API last showed of a server, and what this process has seen happen to it.
type Server struct {
	cherry.Server
	ProviderID string
	// Price is the hourly price, as exact as it is known.
	Price decimal.NullDecimal
	// LacksCreated is true if the API gives no usable time of creation. Created is then that of its order, if known.
	LacksCreated bool
	// Pool and OrderID are its tags.
	Pool, OrderID string
	// JoinMark is its joined tag. Once seen it stays, since listings may lag behind the write.
	JoinMark string
	// Tagged says that its tags name our cluster now. EverTagged says that they ever have.
	Tagged, EverTagged bool

	// SeenAt is when the request that last showed it began. It is zero if only its id is known.
	SeenAt time.Time
	// ListedAt is when the last listing that had it began.
	ListedAt time.Time
	// NotFoundAt is when reads began to give 404.
	NotFoundAt time.Time

	// Match holds its Node, which is nil if it has none.
	nodematch.Match
	// LastNode is its Node as this process last saw it, also after that was deleted.
	LastNode *corev1.Node
	// Volume names one that only its node can reach.
	Volume string

	Mark   Mark
	Delete Delete
}

// Mark is how far this process has come with tagging a server as joined.
type Mark struct {
	InFlight bool
	// FailingSince and RetryAt are set while tries fail.
	FailingSince, RetryAt time.Time
}

// Delete is how far this process has come with deleting a server.
type Delete struct {
	// InFlight is true while a goroutine is deleting it.
	InFlight bool
	// AcceptedAt is when the API accepted a delete.
	AcceptedAt time.Time
	// Unconfirmed is true if the answer was a 404, which may be as false as that of a read.
	Unconfirmed bool
	// RetryAt is the earliest time for the next try.
	RetryAt time.Time
	// Refusal is why the last try failed.
	Refusal string
}

// NotFound reports whether the last read gave 404.
func (s *Server) NotFound() bool {
	return !s.NotFoundAt.IsZero()
}

// Gone reports a server that no longer exists. A Ready node outweighs a 404, unless the server was known to be ending.
func (s *Server) Gone() bool {
	if !s.NotFound() {
		return false
	}
	return s.Node == nil || !nodestate.IsReady(s.Node) || (s.Ending() && !s.Delete.Unconfirmed)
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
		ID: s.ID, Hostname: s.Hostname, Addresses: s.IPs, Created: s.Created, Gone: s.NotFound(), JoinedAs: record.Nodes[s.ID],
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
