package fleet

import (
	"context"
	"time"
)

// trigger cuts a loop's wait short. Any number of firings before the loop looks count as one.
type trigger chan struct{}

func newTrigger() trigger {
	return make(trigger, 1)
}

func (t trigger) fire() {
	select {
	case t <- struct{}{}:
	default:
	}
}

// wait waits for d, or less if the trigger fires. A nil trigger never does. It returns false when ctx ends.
func (t trigger) wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-t:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
