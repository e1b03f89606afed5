package lifecycle

import (
	"time"

	"github.com/shopspring/decimal"

	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/offering"
)

const (
	// deleteTime is how long before the end of a paid hour a server is given up, so that its delete lands in that hour.
	deleteTime = 2 * time.Minute
	// shortOverrun is how far into a new hour a deadline may fall and still be moved back into the last one.
	shortOverrun = 5 * time.Minute
)

// PaidUntil is the end of the hour that a server has started at the given time.
func PaidUntil(created, at time.Time) time.Time {
	return created.Add(max(0, at.Sub(created)).Truncate(time.Hour) + time.Hour)
}

// withinPaidHour moves a deadline that is near the end of an hour to just before it. A few minutes are not worth an hour's price.
func withinPaidHour(ordered, deadline time.Time) time.Time {
	lastMoment := PaidUntil(ordered, deadline.Add(-shortOverrun)).Add(-deleteTime)
	if deadline.After(lastMoment) {
		return lastMoment
	}
	return deadline
}

// LastHour returns the last paid hour of a server of ours that is leaving or has left. It is false for any other.
func LastHour(m Machine, now time.Time) (ledger.LastHour, bool) {
	server := m.Server
	if server == nil || server.Prepaid {
		return ledger.LastHour{}, false
	}
	ended := server.Gone() || server.Ending()
	hour := m.LastHour
	switch {
	case hour.Ended && ended:
	case (ended || m.Release != nil) && m.Ours && m.Price().Valid && !server.Created.IsZero():
		hour = ledger.LastHour{Pool: m.PoolName, Price: m.Price().Decimal, Until: PaidUntil(server.Created, now), Ended: ended}
	case ended && !hour.Until.IsZero():
		hour.Ended = true // It went while no leader was running.
	default:
		return ledger.LastHour{}, false
	}
	return hour, true
}

// Price is the higher of the prices on its bill and on its order, while both are known.
func (m Machine) Price() decimal.NullDecimal {
	if m.Order == nil {
		return m.Server.Price
	}
	return offering.HigherPrice(m.Server.Price, m.Order.Price)
}
