package parallel_test

import (
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"cherry-autoscaler/internal/parallel"
)

func TestEachItemGetsItsOwnResult(t *testing.T) {
	results := []error{io.EOF, nil, io.ErrClosedPipe, nil}
	assert.Equal(t, results, parallel.Each(results, 1, func(err error) error { return err }))
}

func TestAtMostTheLimitRunsAtOnce(t *testing.T) {
	for limit, want := range map[int]int32{1: 1, 3: 3, parallel.Unlimited: 10} {
		synctest.Test(t, func(t *testing.T) {
			var begun atomic.Int32
			finish := make(chan struct{})
			go parallel.Each(make([]int, 10), limit, func(int) error {
				begun.Add(1)
				<-finish
				return nil
			})
			synctest.Wait()
			assert.Equal(t, want, begun.Load(), "limit %d", limit)
			close(finish)
			synctest.Wait()
			assert.Equal(t, int32(10), begun.Load(), "limit %d", limit)
		})
	}
}
