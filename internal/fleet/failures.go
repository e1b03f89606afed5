package fleet

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"cherry-autoscaler/internal/metrics"
)

const (
	// After maxFailures servers in a row fail to join, a pool buys one server per trialPause.
	maxFailures = 3
	trialPause  = time.Hour
)

// fail gives up on a server. If that is the pool's fault, it counts towards stopping the pool.
func (m *Manager) fail(s *server, o *order, poolName, reason string, counts bool) {
	m.warn(poolName, EventServerFailed, fmt.Sprintf("Giving up on server %s: %s", s, reason))
	if o != nil && counts {
		m.countFailure(s, o, reason)
	}
	m.markForRelease(s, o, failed, reason)
}

func (m *Manager) countFailure(s *server, o *order, reason string) {
	p := m.pools[o.Pool]
	metrics.JoinFailures.WithLabelValues(o.Pool).Inc()
	if p == nil || o.Config != p.config {
		return
	}
	f := m.failuresOf(p)
	f.Count, f.Last, f.Reason, f.Config = f.Count+1, time.Now(), fmt.Sprintf("server %s: %s", s, reason), p.config
	if m.rec.Failures[p.Name] = &f; f.Count >= maxFailures {
		m.announce(p.Name, corev1.EventTypeWarning, EventPoolStopped, "", stoppedMessage(f))
	}
}

// failuresOf forgets failures under settings that have since changed.
func (m *Manager) failuresOf(p *poolState) failures {
	if f := m.rec.Failures[p.Name]; f != nil && f.Config == p.config {
		return *f
	}
	return failures{}
}

func stoppedMessage(f failures) string {
	return fmt.Sprintf("%d servers in a row did not join (last: %s); buying resumes when the pool's settings change, or with one trial at %s",
		f.Count, f.Reason, f.Last.Add(trialPause).UTC().Format("15:04 MST"))
}
