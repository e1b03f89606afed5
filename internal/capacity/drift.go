package capacity

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

const (
	kubeletDrift = "kubelet"
	// versionSettleTime lets all API servers of a cluster reach a new version before any node follows it.
	versionSettleTime = 10 * time.Minute
)

// origin is all that a server's drift depends on. A large pool has only a few.
type origin struct {
	template, kubelet string
	key               offering.Key
}

// addDrift says how a server differs from what its pool would buy now.
func (b builder) addDrift(s *Server, m lifecycle.Machine) {
	p := b.view.pools[s.Pool]
	if p == nil || p.Broken != "" {
		return
	}
	s.origin = origin{template: m.Server.Tags[pool.TemplateTag], key: s.Key}
	if s.Node != nil {
		s.origin.kubelet = s.Node.Status.NodeInfo.KubeletVersion
	}
	drift, known := p.drifts[s.origin]
	if !known {
		// A command does not read Secrets, and so does not know the hash.
		if p.Bootstrap.UserDataSecretRef == nil || p.Bootstrap.UserData != "" {
			drift = pool.TemplateDifferences(s.origin.template, p.Template)
		}
		if b.in.Catalogue != nil {
			drift = append(drift, b.in.Catalogue.Mismatches(p.Pool, s.Key, m.Server.Hardware)...)
		}
		if versionsDiffer(s.origin.kubelet, b.in.Record.ClusterVersion.Version) {
			drift = append(drift, kubeletDrift)
		}
		p.drifts[s.origin] = drift
	}
	s.Drift = drift
	s.Expired = p.Timing.ExpireAfter > 0 && !s.Created.IsZero() && b.in.Now.Sub(s.Created) >= p.Timing.ExpireAfter
}

// versionsDiffer leaves out suffixes such as +k3s1. A version that cannot be read differs from none.
func versionsDiffer(a, b string) bool {
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	return firstErr == nil && secondErr == nil && !first.EqualTo(second)
}

func (s *Server) hasKubeletDrift() bool {
	return slices.Contains(s.Drift, kubeletDrift)
}

func (s *Server) driftsOnlyInKubelet() bool {
	return len(s.Drift) == 1 && s.hasKubeletDrift()
}

// isAsBoughtNow reports a server from the pool's present settings and from the cluster's present version.
func (b builder) isAsBoughtNow(p *Pool, s *Server) bool {
	// One that was ordered in the middle of an upgrade may have been told the old version.
	pinnedKubelet := s.driftsOnlyInKubelet() && s.Created.After(b.in.Record.ClusterVersion.Since.Add(versionSettleTime/2))
	return s.origin.template == p.Template && (len(s.Drift) == 0 || pinnedKubelet)
}

// driftHelps reports whether a new server would have less drift.
// It would not if new servers get this same kubelet, as they do from user data that pins a version.
func (b builder) driftHelps(s *Server, newKubelets map[string]bool) bool {
	if !s.driftsOnlyInKubelet() {
		return len(s.Drift) > 0
	}
	return !newKubelets[s.origin.kubelet]
}
