package inventory_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/nodematch"
)

var errNotFound = &cherry.Error{Status: http.StatusNotFound}

func nodeOf(server int, ready corev1.ConditionStatus) []*corev1.Node {
	return []*corev1.Node{{
		ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Spec: corev1.NodeSpec{ProviderID: nodematch.ProviderID(server)},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
	}}
}

func TestAServerThatAListingLeavesOutIsReadAndKept(t *testing.T) {
	record := ledger.New()
	inv := listed(record, ours(7), ours(8), cherry.Server{ID: 9})
	inv.MergeListing([]cherry.Server{ours(8)}, now, record)
	assert.Equal(t, []int{7}, inv.NeedsVerify(now, record, nil))

	inv.FinishListing(now, record, nil)
	require.Contains(t, inv.Servers, 7)
	assert.False(t, inv.Servers[7].Gone())
	assert.NotContains(t, inv.Servers, 9, "someone else's is forgotten")
}

func TestAnEmptyListingSetsOffFewReads(t *testing.T) {
	var servers []cherry.Server
	for id := range 100 {
		servers = append(servers, ours(id+1))
	}
	record := ledger.New()
	assert.Len(t, listed(record, servers...).NeedsVerify(now, record, nil), inventory.MaxReads)
}

func TestOnlyAnUncontradicted404MeansGone(t *testing.T) {
	for name, c := range map[string]struct {
		reply    error
		nodes    []*corev1.Node
		orderAge time.Duration
		gone     bool
	}{
		"a 404":                         {errNotFound, nil, time.Hour, true},
		"a 404 and a silent node":       {errNotFound, nodeOf(7, corev1.ConditionUnknown), time.Hour, true},
		"a 404 and a Ready node":        {errNotFound, nodeOf(7, corev1.ConditionTrue), time.Hour, false},
		"a 404 just after the order":    {errNotFound, nil, 10 * time.Second, false},
		"a 403":                         {&cherry.Error{Status: http.StatusForbidden}, nil, time.Hour, false},
		"a request that gets no answer": {io.EOF, nil, time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			record := ledger.New()
			record.Open(&ledger.Order{ID: "abc", Server: 7, Placed: now.Add(-c.orderAge)})
			inv := listed(record, ours(7))
			inv.MatchNodes(c.nodes, record, "")
			_ = inv.MergeRead(7, nil, c.reply, now, record)
			assert.Equal(t, c.gone, inv.Servers[7].Gone())
		})
	}
}

func TestAGoodReadTakesA404Back(t *testing.T) {
	record := ledger.New()
	inv := listed(record, ours(7))
	require.NoError(t, inv.MergeRead(7, nil, errNotFound, now, record))
	require.True(t, inv.Servers[7].Gone())
	require.NoError(t, inv.MergeRead(7, new(ours(7)), nil, now.Add(time.Second), record))
	assert.False(t, inv.Servers[7].Gone())
}

func TestANodeWithAnUnreadableServerStopsBuyingOnlyForAWhile(t *testing.T) {
	record, nodes := ledger.New(), nodeOf(99, corev1.ConditionTrue)
	inv := listed(record)
	for range 3 {
		inv.FinishListing(now, record, nodes)
		require.NotEmpty(t, inv.StaleReason(now))
		require.Equal(t, []int{99}, inv.NeedsVerify(now, record, nodes))
		inv.CountRead(99, io.EOF, record)
	}
	inv.FinishListing(now, record, nodes)
	assert.Empty(t, inv.StaleReason(now))
	inv.FinishListing(now, record, nil)
	assert.False(t, inv.Unlisted(99), "it is forgotten with its node")
}
