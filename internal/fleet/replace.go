package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"cherry-autoscaler/internal/capacity"
	"cherry-autoscaler/internal/cherry"
	"cherry-autoscaler/internal/dryrun"
	"cherry-autoscaler/internal/inventory"
	"cherry-autoscaler/internal/ledger"
	"cherry-autoscaler/internal/lifecycle"
)

// This file holds the fleet's part in replacing and repairing servers. Package rollout decides, in the core's loop.

// Succession ties a purchase to the server that it replaces.
type Succession struct {
	Server int
	// Replacement is recorded together with the orders, so that no crash can leave one without the other.
	Replacement ledger.Replacement
}

// SetReplacement records how far a server's replacement has come. Success proves that this process still leads.
func (m *Manager) SetReplacement(ctx context.Context, server *capacity.Server, next ledger.Replacement) error {
	var err error
	m.update(func(s *state) {
		last := s.record.Replacements[server.ID]
		// A successor may have failed since the view that this was decided on.
		if !reflect.DeepEqual(last, server.Replacement) || !s.record.Tracks(server.ID) {
			err = errors.New("its replacement has changed meanwhile")
			return
		}
		s.record.SetReplacement(server.ID, next)
		s.reportReplacement(server, last, next)
	})
	if err != nil {
		return err
	}
	return m.journal.save(ctx)
}

func (s *state) reportReplacement(server *capacity.Server, last, next ledger.Replacement) {
	subject := SubjectOf(server)
	switch {
	case next.Active() && !last.Active():
		how := "its pods fit on other nodes"
		if len(next.Successors) > 0 {
			how = "it is drained once its new server is Ready"
		}
		s.events.emit(subject.normal(EventReplacing, fmt.Sprintf("Replacing server %s, because %s; %s", server, server.WhyReplace(), how)))
	case next.Parked && !last.Parked:
		s.events.emit(subject.warning(EventReplacementCalledOff, fmt.Sprintf("Server %s stays for now: %s", server, next.Failure)))
	}
}

// SetProgress notes what the loop has found of each replacement. The map must not be changed afterwards.
func (m *Manager) SetProgress(progress map[int]capacity.Progress) {
	var same bool
	m.read(func(s *state) { same = maps.Equal(progress, s.progress) })
	if !same {
		m.update(func(s *state) { s.progress = progress })
	}
}

// SetObjectAnnotations takes the replace annotation of each server's CherryServer. The map must not be nil, or be changed afterwards.
func (m *Manager) SetObjectAnnotations(annotations map[int]string) {
	var same bool
	m.read(func(s *state) { same = s.objectAnnotations != nil && maps.Equal(annotations, s.objectAnnotations) })
	if !same {
		m.update(func(s *state) {
			s.objectAnnotations = annotations
			s.wake.reconcile = true
		})
	}
}

// readClusterVersion notes the API server's version, from which kubelets drift.
func (m *Manager) readClusterVersion() error {
	info, err := m.cfg.Kube.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	parsed, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return err
	}
	var same bool
	m.read(func(s *state) { same = s.record.ClusterVersion.Version == parsed.String() })
	if !same {
		m.update(func(s *state) { s.record.SetClusterVersion(parsed.String(), time.Now()) })
	}
	return nil
}

// planReboot records a silent server's one reboot.
func (s *state) planReboot(m lifecycle.Machine, now time.Time, plan *roundPlan) {
	silence := m.Silence
	silence.RebootedAt = now
	s.record.SetSilence(m.Server.ID, silence)
	if s.cfg.DryRun {
		s.reportDryRun(m, dryrun.Reboot, "Silent", "its node is silent")
		return
	}
	plan.reboots = append(plan.reboots, m.Server)
}

// reboot restarts a server once that is in the stored record, so that no later leader does it again.
// A reboot that certainly did not happen is taken out of the record, and comes up again.
func (m *Manager) reboot(ctx context.Context, server *inventory.Server) {
	var id int
	m.read(func(*state) { id = server.ID })
	err := m.journal.save(ctx)
	if err != nil {
		err = cherry.NotSent(err)
	} else {
		err = m.cfg.API.client.Reboot(ctx, id, func() (err error) {
			m.update(func(s *state) {
				s.observe(time.Now())
				if !lifecycle.MayReboot(s.machineOf(server), s.env(time.Now())) {
					err = errCalledOff
				}
			})
			return err
		})
	}
	m.update(func(s *state) {
		switch silence := s.record.Silences[id]; {
		case err == nil:
			s.events.emit(aboutServer(server).warning(EventRebooted, fmt.Sprintf("Rebooted server %s, whose node is silent", server)))
		case cherry.IsNotSent(err):
			silence.RebootedAt = time.Time{}
			s.record.SetSilence(id, silence)
		default:
			s.events.emit(aboutServer(server).warning(EventRebootFailed, fmt.Sprintf("The one reboot of server %s may have failed: %v", server, err)))
		}
	})
}
