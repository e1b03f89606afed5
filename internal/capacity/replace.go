package capacity

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
)

// stopLasts is how long a failed first server stops a roll-out. It may have been a bad machine, and not a bad image.
const stopLasts = 24 * time.Hour

// Rollout is the replacement of a pool's servers.
type Rollout struct {
	// Due are the servers that are to be replaced or are in the record as such: those that a person named first, then the oldest.
	Due []*Server
	// Budget is how many may be replaced at once now, and InProgress how many are.
	Budget, InProgress int
	// Proven is true once a server from the pool's present settings works. Until then one is bought at a time.
	Proven bool
	// Stop is set while the failure of that one server holds back the rest.
	Stop ledger.Stop

	// base is the number of servers that a share in a budget is of.
	base int
}

// Progress says how far a server's replacement has come.
type Progress struct {
	Stage   v1alpha1.ReplacementStage
	Message string
}

// BudgetAt is the pool's budget at another time.
func (p *Pool) BudgetAt(at time.Time) int {
	return p.Timing.Budget(p.Rollout.base, at)
}

// StopMessage says why the roll-out has stopped and how it resumes, or is empty.
func (r Rollout) StopMessage() string {
	if r.Stop.At.IsZero() {
		return ""
	}
	return fmt.Sprintf("the first new server failed (%s), so no more are replaced. It resumes when the pool is edited, "+
		"when a server of it joins or is newly asked for, or with one trial at %s", r.Stop.Reason, lifecycle.Clock(r.Stop.At.Add(stopLasts)))
}

// linkSuccessors finds the servers that were bought to replace others, and works out the budget without them.
func (b builder) linkSuccessors(p *Pool) {
	var byOrder map[string]*Server
	base := p.Size
	for _, s := range p.Servers {
		if s.Replacement.Active() && s.Billed {
			p.Rollout.InProgress++
		}
		for _, order := range s.Replacement.Successors {
			if byOrder == nil {
				byOrder = indexByOrder(p.Servers)
			}
			successor := byOrder[order]
			if successor == nil {
				continue
			}
			s.Successors = append(s.Successors, successor)
			if s.Replacement.Active() && s.Billed && successor.Billed {
				successor.Replaces = s
				base--
			}
		}
	}
	p.Rollout.base = min(base, int(p.MaxSize))
	p.Rollout.Budget = p.BudgetAt(b.in.Now)
}

func indexByOrder(servers []*Server) map[string]*Server {
	byOrder := make(map[string]*Server, len(servers))
	for _, s := range servers {
		byOrder[s.Order] = s
	}
	return byOrder
}

// planRollout finds the servers that are due to be replaced.
func (b builder) planRollout(p *Pool) {
	newKubelets := map[string]bool{}
	for _, s := range p.Servers {
		if s.State == lifecycle.Running && !s.Settling && b.isAsBoughtNow(p, s) {
			p.Rollout.Proven = true
			newKubelets[s.origin.kubelet] = true
		}
	}
	if stop := b.in.Record.Stops[p.Name]; !p.Rollout.Proven && stop.Config == p.Config && b.in.Now.Sub(stop.At) < stopLasts {
		p.Rollout.Stop = stop
	}
	b.findBetterGroups(p)
	for _, s := range p.Servers {
		if (len(s.Drift) > 0 || s.Expired) && !s.Phase.Leaving() {
			p.Stale++
		}
		s.Replace = b.reasonToReplace(p, s)
		if s.Replace == "" && s.Replacement.Reason == "" {
			continue
		}
		s.Progress = b.progressOf(s, newKubelets)
		p.Rollout.Due = append(p.Rollout.Due, s)
	}
	slices.SortFunc(p.Rollout.Due, compareUrgency)
}

func compareUrgency(a, b *Server) int {
	switch {
	case a.Request.Named == b.Request.Named:
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	case a.Request.Named:
		return -1
	}
	return 1
}

func (p *Pool) replacesOn(reason v1alpha1.ReplaceReason) bool {
	return p.Disruption != nil && slices.Contains(p.Disruption.ReplaceOn, reason)
}

func (b builder) reasonToReplace(p *Pool, s *Server) v1alpha1.ReplaceReason {
	switch {
	case s.Phase.Leaving():
		return s.Replacement.Reason
	case !s.Request.Since.IsZero():
		return v1alpha1.ReasonRequested
	case p.Deleting:
	case len(s.Drift) > 0 && p.replacesOn(v1alpha1.ReasonDrifted):
		return v1alpha1.ReasonDrifted
	case s.Expired:
		return v1alpha1.ReasonExpired
	// A successor may have taken the last of the preferred stock.
	case p.replacesOn(v1alpha1.ReasonFallback) && s.Group != nil && (len(s.Group.Better) > 0 || s.Replacement.ActiveFor(v1alpha1.ReasonFallback)):
		return v1alpha1.ReasonFallback
	}
	return ""
}

// progressOf is what the view itself can tell of a replacement, or else what the loop last found.
func (b builder) progressOf(s *Server, newKubelets map[string]bool) Progress {
	version := b.in.Record.ClusterVersion
	onlyDrifted := s.Replace == v1alpha1.ReasonDrifted && !s.Expired && !s.Replacement.Active()
	switch {
	case s.Phase.Leaving():
		return Progress{v1alpha1.StageDraining, "it is being deleted"}
	case s.Protection != "":
		s.Exemption = Progress{v1alpha1.StageSkipped, s.Protection}
	case s.Group == nil:
		s.Exemption = Progress{v1alpha1.StageSkipped, fmt.Sprintf("it has no Ready node that could be drained. To delete it, run: autoscaler cleanup %d", s.ID)}
	// deleteLocalVolumes gives up the volumes of a server that is no longer needed, not those of one that is in use.
	case s.Volume != "" && !s.Request.Named:
		s.Exemption = Progress{v1alpha1.StageSkipped, fmt.Sprintf("only its node can reach volume %s. To give that up, run: autoscaler replace %d", s.Volume, s.ID)}
	case onlyDrifted && !b.driftHelps(s, newKubelets):
		s.Exemption = Progress{v1alpha1.StageSkipped, fmt.Sprintf("new servers get kubelet %s too, and the cluster has %s; change the pool's user data", s.origin.kubelet, version.Version)}
	case onlyDrifted && s.hasKubeletDrift() && b.in.Now.Sub(version.Since) < versionSettleTime:
		s.Exemption = Progress{v1alpha1.StageWaiting, "the cluster's version has only just changed"}
	}
	return cmp.Or(s.Exemption, b.in.Progress[s.ID], Progress{Stage: v1alpha1.StageWaiting})
}

// findBetterGroups gives each group those that its pool prefers and could buy, were it not for its size.
func (b builder) findBetterGroups(p *Pool) {
	if !p.replacesOn(v1alpha1.ReasonFallback) {
		return
	}
	onSale := slices.DeleteFunc(slices.Clone(p.Groups), func(g *Group) bool {
		return g.Demoted || b.groupAllowance(allowance{room: math.MaxInt}, g).room == 0
	})
	for _, g := range p.Groups {
		for _, other := range onSale {
			// A pool that spreads has its servers in other regions on purpose.
			if other.Rank < g.Rank && g.Rank != retiredRank && (!p.SpreadRegions || other.Region == g.Region) {
				g.Better = append(g.Better, other)
			}
		}
	}
}

// RolloutStatus counts the servers that are due to be replaced. It is nil if there are none.
func (p *Pool) RolloutStatus() *v1alpha1.RolloutStatus {
	status := v1alpha1.RolloutStatus{InProgress: p.Rollout.InProgress, Budget: p.Rollout.Budget}
	for _, s := range p.Rollout.Due {
		switch {
		case s.Replace == "":
		case s.Progress.Stage == v1alpha1.StageSkipped:
			status.Skipped++
		case s.Progress.Stage == v1alpha1.StageBlocked:
			status.Blocked++
			status.Remaining++
		default:
			status.Remaining++
		}
	}
	if status.Remaining > 0 {
		status.Stopped = p.Rollout.StopMessage()
	}
	if status.Remaining+status.Skipped == 0 {
		return nil
	}
	return &status
}
