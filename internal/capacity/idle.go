package capacity

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/headroom"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodestate"
)

// Usage is what the core's loop last measured.
type Usage struct {
	// Loads is by server, and has those whose node the core works with.
	Loads map[int]Load
	Pools map[string]PoolUsage
}

// Load is what runs on a server.
type Load struct {
	// Used is the largest share of any resource that workloads request.
	Used float64
	// Slots is its size, or 0 while it is cordoned.
	Slots int
	// LeavesAt is set while it runs no workload. It is when the server would go, if nothing else kept it.
	LeavesAt time.Time
}

// Empty reports a server that runs no workload.
func (l Load) Empty() bool {
	return !l.LeavesAt.IsZero()
}

// PoolUsage is a pool's demand and free room, in slots.
type PoolUsage struct {
	// Resource is the one that binds.
	Resource string
	Demand   float64
	// Free counts servers on order too, after waiting pods have been placed on them.
	Free   int
	Target headroom.Target
}

// InServers converts from slots.
func InServers(slots float64) float64 {
	return slots / headroom.SlotsPerServer
}

// HeadroomStatus describes the pool's free room for people.
func (p *Pool) HeadroomStatus() *v1alpha1.HeadroomStatus {
	format := func(slots float64) string { return strconv.FormatFloat(InServers(slots), 'f', 2, 64) }
	status := &v1alpha1.HeadroomStatus{
		Level: string(p.HeadroomLevel), Wanted: format(float64(p.Usage.Target.Keep)), Held: format(float64(p.Usage.Free)), Resource: p.Usage.Resource,
	}
	if p.Usage.Target.HasForecast {
		status.Forecast = format(float64(int(p.Usage.Target.Forecast + 0.5)))
	}
	return status
}

// IdleReason says why a server that runs no workload stays. A kept server has the reason of its hold.
type IdleReason string

// The reasons.
const (
	IdlePaidHour     IdleReason = "PaidHour"
	IdleUnneededTime IdleReason = "UnneededTime"
	IdleMinimum      IdleReason = "Minimum"
	IdleSchedule     IdleReason = "Schedule"
	IdleHeadroom     IdleReason = "Headroom"
	IdleReplacing    IdleReason = "Replacing"
	IdleSettling     IdleReason = "Settling"
	IdleScaleDownOff IdleReason = "ScaleDownOff"
)

// Idle describes a server that runs no workload. LeavesAt is zero where no time is known.
type Idle struct {
	Reason   IdleReason
	Message  string
	LeavesAt time.Time
}

// explainIdle says why each empty server stays. Those that are due first use up what the pool can spare.
func (b builder) explainIdle(p *Pool) {
	var free []*Server
	for _, s := range p.Servers {
		s.Load = b.in.Usage.Loads[s.ID]
		if s.State != lifecycle.Running || !s.Load.Empty() {
			continue
		}
		s.Idle = b.ownReasonToStay(p, s)
		if s.Idle.Reason == "" {
			free = append(free, s)
		}
	}
	slices.SortFunc(free, func(a, b *Server) int {
		return cmp.Or(a.Load.LeavesAt.Compare(b.Load.LeavesAt), cmp.Compare(a.ID, b.ID))
	})
	surplus, slots := p.Surplus-p.Rollout.InProgress, p.Usage.Free
	for _, s := range free {
		switch {
		case surplus <= 0 && p.Minimum > int(p.MinSize):
			s.Idle = Idle{Reason: IdleSchedule, Message: fmt.Sprintf("idle: it stays while a schedule asks for %d servers", p.Minimum)}
		case surplus <= 0:
			s.Idle = Idle{Reason: IdleMinimum, Message: fmt.Sprintf("idle: it stays for the pool's minimum of %d", p.Minimum)}
		case s.Load.Slots > 0 && p.Usage.Needs(slots-s.Load.Slots):
			s.Idle = Idle{Reason: IdleHeadroom, Message: "idle: it stays as headroom for as long as more pods are expected"}
		default:
			s.Idle = leaving(p, s.Load.LeavesAt)
			surplus--
			slots -= s.Load.Slots
		}
	}
}

// Needs reports whether so many free slots would be too few.
func (u PoolUsage) Needs(free int) bool {
	return u.Target.Keep > 0 && free < u.Target.Keep
}

func (b builder) ownReasonToStay(p *Pool, s *Server) Idle {
	switch {
	case s.Hold.Reason != "":
		return Idle{Reason: IdleReason(s.Hold.Reason)}
	case s.DrainHold.Reason != "":
		return Idle{Reason: IdleReason(s.DrainHold.Reason), Message: "idle: it stays while it is cordoned or holds a local volume"}
	case p.Paused || b.in.ScaleDownDisabled || nodestate.ScaleDownDisabled(s.Node):
		return Idle{Reason: IdleScaleDownOff, Message: "idle: it stays while scale-down is paused or turned off"}
	case s.Replaces != nil:
		return Idle{Reason: IdleReplacing, Message: fmt.Sprintf("idle: it waits for the pods of server %d, which it replaces", s.Replaces.ID)}
	case !s.Drainable:
		return Idle{Reason: IdleSettling, Message: "idle: it stays until its new node has finished starting"}
	}
	return Idle{}
}

func leaving(p *Pool, at time.Time) Idle {
	if p.Hold {
		return Idle{IdlePaidHour, "idle: its hour is paid, so it stays until " + lifecycle.Clock(at), at}
	}
	return Idle{IdleUnneededTime, "idle: it goes at " + lifecycle.Clock(at) + ", after scale-down-unneeded-time", at}
}
