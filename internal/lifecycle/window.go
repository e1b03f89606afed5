package lifecycle

import "time"

const (
	// A server goes when between windowOpens and windowCloses are left of its paid hour.
	// Any later, its delete could land in the next hour, which would then be paid for and not used.
	windowOpens  = 10 * time.Minute
	windowCloses = 45 * time.Second
	// minWindow gives a node with slow pods a few loops in which to go.
	minWindow = 3 * time.Minute
	// MaxDrainTime leaves a window in every hour.
	MaxDrainTime = 45 * time.Minute
)

// Window is the part of a paid hour in which a drain may begin, as the times that are then left of the hour.
type Window struct {
	Opens, Closes time.Duration
}

// LateWindow is for an empty server that new pods are steered away from. It stays at hand for longer, and gets a pod only in need.
var LateWindow = Window{Opens: 5 * time.Minute, Closes: windowCloses}

// WindowFor begins early enough for a drain that takes this long.
func WindowFor(drain time.Duration) Window {
	closes := windowCloses + min(drain, MaxDrainTime)
	return Window{Opens: max(windowOpens, closes+minWindow), Closes: closes}
}

// Contains reports whether a drain may begin with so much left of the hour.
func (w Window) Contains(left time.Duration) bool {
	return left <= w.Opens && left >= w.Closes
}
