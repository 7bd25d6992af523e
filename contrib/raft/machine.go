package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

// A machine is a Node's raft.FSM. It owns the state, and tells others how far that has come.
//
// Raft's futures are never answered if it shuts down first, and its AppliedIndex runs ahead of the
// state. So callers wait here instead.
type machine struct {
	cfg       *Config
	log       *LogStore
	snapshots *snapshotStore
	writes    *retrier
	observe   func(proposal, []outcome) // sees every proposal that is applied

	replacing sync.RWMutex // guards state, which only the goroutine that applies changes
	state     *state       // nil while a replacement fails

	mu       sync.Mutex
	progress progress
	term     uint64        // of the last entry applied since the node was opened
	advanced chan struct{} // if not nil, closed when progress changes
	ticket   uint64
	waiters  map[uint64]chan<- receipt
}

var _ raft.ConfigurationStore = (*machine)(nil)

// A receipt is what applying an entry gave.
type receipt struct {
	index, term uint64
	outcomes    []outcome
}

// open opens the state as it was left. It uses the snapshot only if the state is behind that,
// which means that the node stopped while it was installing one.
func (m *machine) open(ctx context.Context) error {
	m.ticket, m.waiters = rand.Uint64(), map[uint64]chan<- receipt{}
	err := errors.Join(os.RemoveAll(m.cfg.path(oldStateDir)), os.RemoveAll(m.cfg.path(newStateDir)))
	if err != nil {
		return err
	}
	if m.state, err = openState(m.cfg, m.cfg.path(stateDir)); err != nil {
		return err
	}
	if newest := m.snapshots.newest(); m.state.progress.applied < newest.Index {
		err = m.replace(ctx, newest.ID)
	}
	if err == nil {
		m.publish(0)
	}
	return err
}

func (m *machine) close() error {
	m.replacing.Lock()
	defer m.replacing.Unlock()
	if m.state == nil {
		return nil
	}
	return m.state.db.Close()
}

func (m *machine) current() (*state, error) {
	m.replacing.RLock()
	defer m.replacing.RUnlock()
	if m.state == nil {
		return nil, errors.Join(errors.New("winnowraft: the state is being replaced by a snapshot"), m.writes.err())
	}
	return m.state, nil
}

func (m *machine) publish(term uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress, m.term = m.state.progress, term
	if m.advanced != nil {
		close(m.advanced)
		m.advanced = nil
	}
}

func (m *machine) position() (p progress, term uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.progress, m.term
}

func (m *machine) applied() uint64 {
	p, _ := m.position()
	return p.applied
}

// await returns once the entry at index has been applied.
func (m *machine) await(ctx context.Context, index uint64) error {
	for {
		m.mu.Lock()
		if m.progress.applied >= index {
			m.mu.Unlock()
			return nil
		}
		if m.advanced == nil {
			m.advanced = make(chan struct{})
		}
		advanced := m.advanced
		m.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// expect returns the ticket for a new entry, and where its receipt will come. Call forget afterwards.
func (m *machine) expect() (uint64, <-chan receipt) {
	ch := make(chan receipt, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ticket++
	m.waiters[m.ticket] = ch
	return m.ticket, ch
}

func (m *machine) forget(ticket uint64) chan<- receipt {
	m.mu.Lock()
	defer m.mu.Unlock()
	ch := m.waiters[ticket]
	delete(m.waiters, ticket)
	return ch
}

// Apply skips an entry that the state already has, as after a restart.
func (m *machine) Apply(log *raft.Log) any {
	if log.Index <= m.applied() {
		return nil
	}
	var e entry
	var outcomes []outcome
	err := m.writes.do(func() (err error) {
		e, outcomes, err = m.state.applyLog(log)
		return err
	})
	if err != nil {
		return nil
	}
	m.observe(e.proposal, outcomes)
	m.publish(log.Term)
	if ch := m.forget(e.ticket); ch != nil {
		ch <- receipt{log.Index, log.Term, outcomes}
	}
	return nil
}

// applyLog is apply for an entry of any type. Only a command changes more than the index.
func (s *state) applyLog(log *raft.Log) (e entry, outcomes []outcome, err error) {
	if log.Type == raft.LogCommand {
		e, err = decodeEntry(log.Data)
	}
	if err == nil {
		outcomes, err = s.apply(log.Index, e)
	}
	if err != nil {
		err = fmt.Errorf("entry %d: %w", log.Index, err)
	}
	return e, outcomes, err
}

// StoreConfiguration records the index, since a read or a snapshot may be at that entry.
func (m *machine) StoreConfiguration(index uint64, _ raft.Configuration) {
	m.Apply(&raft.Log{Index: index, Type: raft.LogConfiguration})
}

// Snapshot leaves the work to Persist, so the checkpoint may have later entries than Raft takes it
// to. That does no harm: they are committed, and Apply skips them.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if m.writes.ctx.Err() != nil { // entries may have been left out
		return nil, errClosed
	}
	return &checkpoint{ctx: m.writes.ctx, db: m.state.db, snapshots: m.snapshots, name: m.snapshots.reserve()}, nil
}

// Restore runs while Raft's main goroutine waits for it.
func (m *machine) Restore(source io.ReadCloser) error {
	name, err := io.ReadAll(source)
	if err != nil {
		return err
	}
	index := m.snapshots.newest().Index
	return m.writes.do(func() error {
		if m.applied() < index {
			if err := m.replace(m.writes.ctx, string(name)); err != nil {
				return err
			}
			m.publish(0)
		}
		// These entries may never have been committed. Raft would keep them, and send them on as a leader.
		return m.log.trim(index)
	})
}

// replace makes the state a copy of a snapshot. After a crash at any point the state is the old
// one, the new one or absent, and open goes on from there.
func (m *machine) replace(ctx context.Context, snapshot string) error {
	dir, fresh, old := m.cfg.path(stateDir), m.cfg.path(newStateDir), m.cfg.path(oldStateDir)
	if err := errors.Join(os.RemoveAll(fresh), os.RemoveAll(old)); err != nil {
		return err
	}
	if err := m.snapshots.read(snapshot, func(db *winnow.DB) error { return db.Checkpoint(ctx, fresh) }); err != nil {
		return err
	}
	m.replacing.Lock()
	defer m.replacing.Unlock()
	if m.state != nil {
		_ = m.state.db.Close() // what it could not sync is not needed
		m.state = nil
	}
	if err := os.Rename(dir, old); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	err := os.Rename(fresh, dir)
	if err == nil {
		err = errors.Join(syncDir(m.cfg.Dir), os.RemoveAll(old))
	}
	if err == nil {
		m.state, err = openState(m.cfg, dir)
	}
	return err
}
