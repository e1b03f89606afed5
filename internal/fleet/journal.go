package fleet

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"cherry-autoscaler/internal/ledger"
)

// fenceAge is how long ago leadership may last have been proved when an order or a delete leaves.
// It is far below the time that an order takes to settle, so a new leader still waits for whatever an old one sends.
const fenceAge = 5 * time.Second

// journal writes the manager's record to its store, one write at a time.
type journal struct {
	m     *Manager
	store *ledger.Store
	// turn admits one user of the store. Unlike a mutex, waiting for it can be cancelled.
	turn chan struct{}
	// savedAt is when the last successful write began.
	savedAt atomic.Pointer[time.Time]
}

func newJournal(m *Manager) *journal {
	return &journal{m: m, store: ledger.NewStore(m.cfg.Kube, m.cfg.Namespace, m.cfg.RecordName), turn: make(chan struct{}, 1)}
}

func (j *journal) takeOver(ctx context.Context) (*ledger.Record, error) {
	j.savedAt.Store(new(time.Now()))
	if j.m.cfg.DryRun {
		return j.borrow(ctx)
	}
	return j.store.TakeOver(ctx, j.m.cfg.Cluster, j.m.cfg.Project)
}

// borrow gives a dry run a copy of a live autoscaler's record, if there is one. It is never written back.
func (j *journal) borrow(ctx context.Context) (*ledger.Record, error) {
	record, err := j.store.Read(ctx)
	if err == nil && (record.Cluster != j.m.cfg.Cluster || record.Project != j.m.cfg.Project) {
		record = ledger.New()
	}
	return record, err
}

// save writes the record. Success proves that no other leader has taken over.
func (j *journal) save(ctx context.Context) error {
	if j.m.cfg.DryRun {
		j.m.read(func(s *state) { s.record.Unsaved = false })
		return nil
	}
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
	case <-ctx.Done():
		return fmt.Errorf("write the order record: %w", ctx.Err())
	}
	// The record is encoded only now that the turn has come, so that no write undoes a newer one.
	began := time.Now()
	var data []byte
	var err error
	j.m.read(func(s *state) {
		s.record.Unsaved = false
		data, err = s.record.Encode()
	})
	if err == nil {
		err = j.store.Write(ctx, data)
	}
	j.m.read(func(s *state) {
		s.blind = err != nil
		s.record.Unsaved = s.record.Unsaved || err != nil
	})
	if err != nil {
		return j.m.stopIfDeposed(err)
	}
	j.savedAt.Store(&began)
	return nil
}

// fence proves that this process was the leader a moment ago.
func (j *journal) fence(ctx context.Context) error {
	if time.Since(*j.savedAt.Load()) <= fenceAge {
		return nil
	}
	return j.save(ctx)
}

// saveChanges writes the record if it has changed or was deleted. Otherwise it only checks that it is still ours.
func (j *journal) saveChanges(ctx context.Context) error {
	var unsaved bool
	j.m.read(func(s *state) { unsaved = s.record.Unsaved })
	if !unsaved && !j.m.cfg.DryRun {
		missing, err := j.check(ctx)
		if err != nil || !missing {
			return j.m.stopIfDeposed(err)
		}
	}
	return j.save(ctx)
}

func (j *journal) check(ctx context.Context) (missing bool, err error) {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
		missing, err = j.store.Check(ctx)
		j.m.read(func(s *state) { s.blind = err != nil })
		return missing, err
	default:
		return false, nil // The write under way will tell.
	}
}
