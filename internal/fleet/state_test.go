package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/settings"
	"cherry-autoscaler/internal/stock"
)

func TestTheFleetIsQuietAgainAfterARefusedOfferingHasRested(t *testing.T) {
	s := newState(Config{Settings: &settings.Settings{}, Cache: &Snapshot{}, Backoff: stock.Backoff{Initial: time.Hour, Max: time.Hour}})
	require.True(t, s.quiet())

	key := offering.GroupKey{Pool: "workers"}
	s.backOff(key, "out of stock")
	until := s.rests.Active[key].Until
	s.observe(until.Add(-time.Second))
	assert.False(t, s.quiet())
	s.observe(until)
	assert.True(t, s.quiet())
}
