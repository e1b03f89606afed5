package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/pool"
)

// workers is a pool of 2 to 5 servers.
func workers(ready, arriving, leaving int) *capacity.Pool {
	p := &capacity.Pool{
		Spec:  &capacity.Spec{Pool: &pool.Pool{Name: "workers", PoolSpec: v1alpha1.PoolSpec{MinSize: 2, MaxSize: 5}}},
		Ready: ready, Arriving: arriving, Members: ready + arriving,
	}
	for range leaving {
		p.Servers = append(p.Servers, &capacity.Server{Phase: lifecycle.PhaseDeleting})
	}
	return p
}

func TestReached(t *testing.T) {
	for _, tc := range []struct {
		name   string
		pool   *capacity.Pool
		target int
		want   bool
	}{
		{"settled at its minimum", workers(2, 0, 0), noTarget, true},
		{"below its minimum", workers(1, 0, 0), noTarget, false},
		{"one is arriving", workers(2, 1, 0), noTarget, false},
		{"one is leaving", workers(2, 0, 1), noTarget, false},
		{"a target needs no settling", workers(1, 1, 1), 1, true},
		{"below its target", workers(2, 1, 0), 3, false},
	} {
		assert.Equal(t, tc.want, reached(tc.pool, tc.target), tc.name)
	}
}

func TestOutlook(t *testing.T) {
	paused := capacity.Obstacle{Reason: capacity.Paused, Message: "it is paused"}
	refused := capacity.Obstacle{Reason: capacity.OrderRefused, Message: "an order was refused"}
	for _, tc := range []struct {
		pool     *capacity.Pool
		goal     int
		obstacle capacity.Obstacle
		want     string
		fails    bool
	}{
		{pool: workers(2, 0, 0), goal: 6, want: "and its maximum is 5", fails: true},
		{pool: workers(1, 0, 0), goal: 2, obstacle: paused, want: ": it is paused", fails: true},
		{pool: workers(1, 1, 0), goal: 2, obstacle: paused, want: "1 of 2 nodes ready, 1 on their way"},
		{pool: workers(1, 0, 0), goal: 2, obstacle: refused, want: ": an order was refused"},
		{pool: workers(2, 0, 0), goal: 3, want: "it grows only for waiting pods"},
		{pool: workers(2, 0, 1), goal: 2, want: "some are leaving"},
	} {
		line, err := outlook(tc.pool, tc.goal, tc.obstacle)
		if tc.fails {
			assert.ErrorContains(t, err, tc.want)
		} else {
			assert.NoError(t, err)
			assert.Contains(t, line, tc.want)
		}
	}
}
