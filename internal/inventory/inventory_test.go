package inventory_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/pool"
)

const project = 12

var now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

func ours(id int) cherry.Server {
	return cherry.Server{
		ID: id, Project: project, Hostname: "worker", Stage: cherry.Running, Created: now.Add(-time.Hour),
		Tags: map[string]string{pool.ClusterTag: "prod", pool.PoolTag: "workers"},
	}
}

// listed returns an inventory after one listing, a minute ago.
func listed(record *ledger.Record, servers ...cherry.Server) *inventory.Inventory {
	inv := inventory.New("prod", project)
	inv.MergeListing(servers, now.Add(-time.Minute), record)
	inv.FinishListing(now.Add(-time.Minute), record, nil)
	return inv
}

func TestWhoseServerItIs(t *testing.T) {
	order := &ledger.Order{Pool: "workers"}
	noTags := func(s *cherry.Server) { s.Tags = nil }
	otherCluster := func(s *cherry.Server) { s.Tags[pool.ClusterTag] = "staging" }
	for name, c := range map[string]struct {
		edit  func(*cherry.Server)
		order *ledger.Order
		want  bool
	}{
		"it has our tags":                  {func(*cherry.Server) {}, nil, true},
		"another cluster's":                {otherCluster, nil, false},
		"another project's":                {func(s *cherry.Server) { s.Project++ }, nil, false},
		"it has no tags":                   {noTags, nil, false},
		"our order's, whose tags lag":      {noTags, order, true},
		"our order's, with another's tags": {otherCluster, order, false},
	} {
		t.Run(name, func(t *testing.T) {
			facts := ours(7)
			c.edit(&facts)
			_, got := inventory.New("prod", project).Merge(&facts, now).Owner(c.order)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestAReplyThatLagsUndoesNothing(t *testing.T) {
	marked, older := ours(7), ours(7)
	marked.Tags[pool.JoinedTag] = pool.Joined
	older.Stage = cherry.Creating
	inv := inventory.New("prod", project)
	inv.Merge(&marked, now)

	assert.Equal(t, cherry.Running, inv.Merge(&older, now.Add(-time.Second)).Stage, "an earlier request")
	assert.True(t, inv.Merge(&cherry.Server{ID: 7, Unreadable: true}, now.Add(time.Second)).Tagged, "an unreadable entry")
	assert.Equal(t, pool.Joined, inv.Merge(&older, now.Add(time.Second)).JoinMark, "a listing without the mark")
}

func TestAListingSettlesAnOrderThatHadNoReply(t *testing.T) {
	for name, c := range map[string]struct {
		server cherry.Server
		want   int
	}{
		"by its tag":                     {cherry.Server{ID: 7, Tags: map[string]string{pool.OrderTag: "abc"}}, 7},
		"by its name, while tags lag":    {cherry.Server{ID: 7, Hostname: "worker", Created: now}, 7},
		"not by the name of an old one":  {cherry.Server{ID: 7, Hostname: "worker", Created: now.Add(-time.Hour)}, 0},
		"not by name against other tags": {cherry.Server{ID: 7, Hostname: "worker", Created: now, Tags: map[string]string{"owner": "other"}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			record := ledger.New()
			record.Open(&ledger.Order{ID: "abc", Hostname: "worker", Placed: now})
			inventory.New("prod", project).MergeListing([]cherry.Server{c.server}, now, record)
			assert.Equal(t, c.want, record.Orders["abc"].Server)
		})
	}
}

func TestOnlyARecentAndWholeListingJustifiesAPurchase(t *testing.T) {
	record := ledger.New()
	inv := listed(record, ours(7))
	assert.Empty(t, inv.StaleReason(now))
	assert.Contains(t, inv.StaleReason(now.Add(inventory.StaleAfter)), "no recent")

	inv.ListErr = io.EOF
	assert.Contains(t, inv.StaleReason(now), "cannot list")

	record.SetNode(8, "unlisted", false)
	assert.Contains(t, listed(record, ours(7)).StaleReason(now), "lacks 1 servers")
}
