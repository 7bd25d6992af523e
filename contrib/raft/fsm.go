package winnowraft

import (
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"github.com/winnow/winnow"
)

// FSM is a [raft.FSM] whose state is a Winnow store. Write to it with [FSM.Write], on the
// leader. Apply, Snapshot and Restore are for Raft to call; the other methods are safe from
// any goroutine.
//
// Reads see this node's state, which may trail the cluster's. For a read that sees every
// acknowledged write, call [raft.Raft.Barrier] on the leader first. Applying an entry never
// depends on a clock, but a read hides the keys that have expired by this node's.
type FSM struct {
	db      *winnow.DB
	applied atomic.Uint64         // the value of appliedKey
	halt    atomic.Pointer[error] // see Err
	writers *semaphore.Weighted   // see Write
}

var _ raft.FSM = (*FSM)(nil)

// NewFSM keeps the replicated keys in db, which must be empty or have had only that use. It
// need not sync its writes, because Raft replays what a power loss takes.
func NewFSM(db *winnow.DB) (*FSM, error) {
	if err := claim(db, stateRole); err != nil {
		return nil, err
	}
	applied, err := decodeApplied(db.Get(appliedKey))
	if err != nil {
		return nil, err
	}
	f := &FSM{db: db, writers: semaphore.NewWeighted(allWriters)}
	f.applied.Store(applied)
	return f, nil
}

func decodeApplied(value []byte, err error) (uint64, error) {
	if errors.Is(err, winnow.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return decodeUint64(value)
}

// Applied returns the index of the last command in the state, or 0.
func (f *FSM) Applied() uint64 { return f.applied.Load() }

// Err returns why the state machine has halted, or nil. It halts at an entry that it cannot
// store, or whose format is too new, since to go past it would leave this node different from
// the others. Reads, writes and snapshots then return this error, and Raft keeps the log:
// remove the cause and restart the node.
func (f *FSM) Err() error {
	if err := f.halt.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *FSM) haltAt(index uint64, cause error) error {
	err := fmt.Errorf("winnowraft: halted at entry %d: %w", index, cause)
	f.halt.Store(&err)
	return err
}

// Apply writes an entry's operations and its index in one batch, and returns nil or an error.
// An entry that is already in the state changes nothing, and one that did not come from Write
// changes only the index.
func (f *FSM) Apply(log *raft.Log) any {
	if err := f.Err(); err != nil {
		return err
	}
	applied := f.Applied()
	if log.Index <= applied {
		// Raft drops this result when it replays the log. A writer sees it only if the log was
		// lost, and its indexes have started again below the state's.
		return fmt.Errorf("winnowraft: entry %d is skipped, since the state is already at %d", log.Index, applied)
	}
	var b winnow.Batch
	precondition, refusal := decodeCommand(log.Data, &b)
	if errors.Is(refusal, winnow.ErrVersion) {
		return f.haltAt(log.Index, refusal)
	}
	if precondition != 0 && precondition-1 != applied {
		refusal = errStale
	}
	if refusal != nil {
		b.Reset()
	}
	b.Put(appliedKey, encodeUint64(log.Index))
	if err := f.db.Write(&b); err != nil {
		return f.haltAt(log.Index, err)
	}
	f.applied.Store(log.Index)
	return refusal
}

// Get returns the value of key, or [winnow.ErrNotFound].
func (f *FSM) Get(key []byte) ([]byte, error) {
	value, _, err := f.GetWithExpiry(key)
	return value, err
}

// GetWithExpiry is Get, and also returns when the key expires, or the zero time for never.
func (f *FSM) GetWithExpiry(key []byte) ([]byte, time.Time, error) {
	if err := f.Err(); err != nil {
		return nil, time.Time{}, err
	}
	return f.db.GetWithExpiry(userKey(key))
}

// Scan yields the entries in r as of one moment, as [winnow.DB.Scan] does.
func (f *FSM) Scan(r winnow.Range, opts ...winnow.IterOption) iter.Seq2[winnow.Entry, error] {
	r = userRange(r)
	return func(yield func(winnow.Entry, error) bool) {
		if err := f.Err(); err != nil {
			yield(winnow.Entry{}, err)
			return
		}
		for e, err := range f.db.Scan(r, opts...) {
			if err == nil {
				e.Key = e.Key[1:]
			}
			if !yield(e, err) {
				return
			}
		}
	}
}
