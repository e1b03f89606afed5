package offering

import "time"

// GroupKey names one offering of one pool, which the core knows as a node group.
type GroupKey struct {
	Pool string
	Key
}

// Name is unique among all pools, since a pool's name has no slash.
func (k GroupKey) Name() string {
	return k.Pool + "/" + k.String()
}

// Rest is a time in which a pool does not order an offering, after an order for it was refused.
type Rest struct {
	Until time.Time
	Cause string
}
