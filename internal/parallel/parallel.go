// Package parallel runs one call for each of many items at the same time.
package parallel

import "golang.org/x/sync/errgroup"

// Unlimited runs all calls at once, for calls that something else already paces.
const Unlimited = 0

// Each runs a call for every item, at most limit at a time. It returns one result for each item, in their order.
// A call that fails does not stop the others.
func Each[T any](items []T, limit int, call func(T) error) []error {
	results := make([]error, len(items))
	var group errgroup.Group
	if limit > 0 {
		group.SetLimit(limit)
	}
	for i, item := range items {
		group.Go(func() error {
			results[i] = call(item)
			return nil
		})
	}
	_ = group.Wait() // The errors are in results.
	return results
}
