package ledger

import (
	"time"

	"github.com/shopspring/decimal"
)

// Young follows a server from the closing of its order until it has shown that it lasts.
type Young struct {
	OrderedAt time.Time `json:"orderedAt"`
	JoinedAt  time.Time `json:"joinedAt"`
	// Config is the pool's fingerprint at the time of the order.
	Config string `json:"config,omitempty"`
	// SettledAt is when its node became what its template promised, or was no longer waited for.
	SettledAt time.Time `json:"settledAt,omitzero"`
}

// Settling reports a node that still counts as on its way.
func (y Young) Settling() bool {
	return !y.JoinedAt.IsZero() && y.SettledAt.IsZero()
}

// SetYoung replaces what is known of a young server. The zero value ends it.
func (r *Record) SetYoung(server int, young Young) {
	delete(r.Young, server)
	if !young.JoinedAt.IsZero() {
		r.Young[server] = young
	}
	r.Touch()
}

// LastHour is the last paid hour of a server that is leaving or has left. It counts towards spend caps until it is over.
type LastHour struct {
	Pool  string          `json:"pool"`
	Price decimal.Decimal `json:"price"`
	Until time.Time       `json:"until"`
	// Ended is true once the server is no longer billed, so that Until is final.
	Ended bool `json:"ended,omitempty"`
}

// SetLastHour replaces what is known of a server's last hour.
func (r *Record) SetLastHour(server int, hour LastHour) {
	if old := r.LastHours[server]; old.Ended != hour.Ended || !old.Until.Equal(hour.Until) {
		r.LastHours[server] = hour
		r.Touch()
	}
}
