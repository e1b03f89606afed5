package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/lifecycle"
	"cherry-autoscaler/internal/nodestate"
)

// Request asks for one server to be given back.
type Request struct {
	ID int
	// Force lets the pool fall below its minimum.
	Force bool
}

// Release gives drained servers back, and returns an error for each that stays.
// All are checked against fresh facts and recorded before the first delete. The deletes run in parallel.
// A server whose delete fails stays cordoned, and is retried until it goes.
func (m *Manager) Release(requests []Request) map[int]error {
	ids := make([]int, len(requests))
	for i, request := range requests {
		ids[i] = request.ID
	}
	failures := poller{m}.verify(m.leaderCtx, ids)
	var admitted []int
	m.update(func(s *state) { admitted = admit(s, requests, failures) })
	if len(admitted) == 0 {
		return failures
	}

	if err := m.journal.save(m.leaderCtx); err != nil {
		m.update(func(s *state) {
			for _, id := range admitted {
				s.inventory.Servers[id].Delete.InFlight = false
				s.record.CancelRelease(id)
				failures[id] = err
			}
		})
		return failures
	}
	maps.Copy(failures, deleter{m}.deleteRecorded(admitted))
	return failures
}

// admit enters the release of each server that may go, and adds to failures why the others may not.
func admit(s *state, requests []Request, failures map[int]error) (admitted []int) {
	now := time.Now()
	s.observe(now)
	view, taken := s.buildView(now), map[string]int{}
	for _, request := range requests {
		server := s.inventory.Servers[request.ID]
		if failures[request.ID] != nil || server == nil || server.Gone() || s.record.Releases[request.ID] != nil {
			continue
		}
		s.pinVolumes() // An earlier server of this batch may have left this one as the last to reach a volume.
		m := s.machineOf(server)
		err := lifecycle.CheckDelete(m, s.env(now))
		if err == nil {
			err = checkScaleDown(m, view.Pool(m.PoolName), taken[m.PoolName], request.Force)
		}
		if err != nil {
			failures[request.ID] = err
			continue
		}
		taken[m.PoolName]++
		reason := "it is no longer needed"
		if m.Replacement.Active() {
			reason = fmt.Sprintf("it has been replaced (%s)", m.Replacement.Reason)
		}
		s.apply(m, lifecycle.Change{Kind: lifecycle.GiveBack, Reason: reason}, now)
		s.noteLastHour(s.machineOf(server), now)
		server.Delete.InFlight = true
		admitted = append(admitted, request.ID)
	}
	return admitted
}

// checkScaleDown says why a pool cannot spare a server, after others of the same batch have been taken.
func checkScaleDown(m lifecycle.Machine, p *capacity.Pool, taken int, force bool) error {
	switch {
	case p == nil:
		return fmt.Errorf("its pool %q is not configured", m.PoolName)
	case m.Node == nil:
		return errors.New("it has no node that could have been drained")
	case !nodestate.IsReady(m.Node):
		return errors.New("its node is not Ready, so nothing shows that it is empty")
	case !force && p.Surplus <= taken:
		return fmt.Errorf("pool %q would fall below its minimum of %d", p.Name, p.Minimum)
	}
	return nil
}

// Destroy deletes servers of this cluster whatever runs on them, for tearing it down. It records and retries nothing.
// Each is read afresh, and is deleted only if it still has our tag and approve still accepts it.
func (m *Manager) Destroy(ctx context.Context, ids []int, approve func(*capacity.Server) bool) map[int]error {
	unverified := poller{m}.verify(ctx, ids)
	view := m.View()
	return forServers(ids, func(id int) error {
		var gone bool
		m.read(func(s *state) { gone = s.inventory.Servers[id] == nil || s.inventory.Servers[id].Gone() })
		if unverified[id] != nil || gone {
			return unverified[id]
		}
		if current := view.ServerByID(id); current == nil || !approve(current) {
			return errors.New("it has changed since it was listed")
		}
		if err := (deleter{m}).send(ctx, id, byPerson); !cherry.IsNotFound(err) {
			return err
		}
		return nil
	})
}
