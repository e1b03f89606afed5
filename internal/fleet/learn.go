package fleet

import (
	"maps"
	"slices"
	"time"

	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
	"cherry-autoscaler/internal/profile"
	"cherry-autoscaler/internal/volumes"
)

// justJoined is how long after it has settled a node still counts as it came.
const justJoined = time.Minute

// sample is a node to learn from.
type sample struct {
	lifecycle.Machine
	// built is true if its server's tag has the hash of the pool's settings.
	built bool
}

// samples holds the best nodes to learn from, by pool and place. Those that are known to be current come first, then the newest.
// A place that has only outdated nodes has an empty list.
type samples map[string]map[offering.Key][]sample

// add takes a machine if its node is Ready, has settled, and was built from the pool's present settings.
func (all samples) add(s *state, m lifecycle.Machine, now time.Time) {
	p := s.pools[m.PoolName]
	if p == nil || m.Order != nil || m.Young.Settling() || lifecycle.Classify(m, now) != lifecycle.Running {
		return
	}
	// A server with no hash is current until the pool's first edit.
	hash := m.Server.Tags[pool.TemplateTag]
	built := hash == p.Template
	if all[p.Name] == nil {
		all[p.Name] = map[offering.Key][]sample{}
	}
	place := offering.Key{Plan: m.Server.Plan, Region: m.Server.Region}
	best, added := all[p.Name][place], sample{m, built}
	if !built && (pool.IsTemplateHash(hash) || s.record.FirstTemplates[p.Name] != p.Template) {
		all[p.Name][place] = best
		return
	}
	if i, _ := slices.BinarySearchFunc(best, added, compareSamples); i < profile.MaxSamples {
		all[p.Name][place] = slices.Insert(best[:min(len(best), profile.MaxSamples-1)], i, added)
	}
}

func compareSamples(a, b sample) int {
	switch {
	case a.built == b.built:
		return b.Server.ID - a.Server.ID
	case a.built:
		return -1
	}
	return 1
}

// learn brings each pool's profiles up to date, and forgets those that an edit has outdated once their nodes have gone.
func (s *state) learn(all samples, now time.Time) {
	for name, p := range s.pools {
		if p.Broken != "" {
			continue // Its real settings are not known.
		}
		old, next := s.record.Profiles[name], profile.Set{}
		for place, known := range old {
			if known.Template == p.Template && !known.Guess {
				next[place] = known.WithoutNodes(now)
			}
		}
		for key, best := range all[name] {
			place := profile.Place(key)
			if len(best) > 0 {
				next[place] = profile.Learn(s.evidence(p, best, now), next[place])
			} else if guess := old[place].AfterEdit(p.Pool, p.Template, p.ShapeConfig); guess.Known() && !next[place].Known() {
				next[place] = guess
			}
		}
		if !maps.EqualFunc(old, next, profile.Profile.Equal) {
			s.record.Profiles[name] = next
			s.record.Touch()
		}
	}
}

func (s *state) evidence(p *poolState, best []sample, now time.Time) profile.Evidence {
	first := best[0]
	e := profile.Evidence{
		Pool: p.Pool, Template: p.Template, Software: p.ShapeConfig, Built: first.built, Promised: first.PromisedLabels(),
		Pods: s.cfg.Cache.PodsOn(first.Node.Name), TopologyKeys: s.cfg.Cache.TopologyKeys(first.Node.Name),
		JustJoined: now.Sub(first.Young.SettledAt) < justJoined,
	}
	if name := first.Server.Volume; name != "" {
		for _, volume := range s.cfg.Cache.Volumes() {
			if volume.Name == name {
				e.TopologyKeys = slices.Concat(e.TopologyKeys, volumes.LabelKeys(volume))
			}
		}
	}
	for _, sample := range best {
		if sample.built == first.built {
			e.Nodes = append(e.Nodes, sample.Node)
		}
	}
	return e
}

// profileOf returns what is expected of a machine's node.
func (s *state) profileOf(m lifecycle.Machine) profile.Profile {
	return s.record.ProfileOf(m.PoolName, offering.KeyOf(&m.Server.Server), m.Server.Tags[pool.TemplateTag])
}
