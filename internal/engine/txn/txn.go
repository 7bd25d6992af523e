// Package txn runs optimistic transactions and conditional puts.
//
// A transaction reads at a snapshot, holds its writes back, and commits them only if nothing that
// it read has changed. It holds no lock, and the store keeps no record for its sake: every entry
// has a sequence number, and the snapshot keeps compactions from dropping or renumbering newer ones.
//
// The package has no locks. A Txn is for one goroutine at a time.
package txn

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/commit"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/read"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
)

// Manager starts the transactions of one store.
type Manager struct {
	Group     *work.Group
	Tree      *tree.Tree
	Reader    *read.Reader
	Committer *commit.Committer
	Counters  *metrics.Counters

	// contended is set by a conflict, and cleared when an Update has to wait for a sync that is not its own.
	contended atomic.Bool
}

// Txn is a transaction.
type Txn struct {
	manager  *Manager
	snapshot *tree.Snapshot // closed once the transaction has ended
	reads    readSet
	writes   overlay
}

// Begin starts a transaction.
func (m *Manager) Begin() *Txn { return m.begin(nil) }

// begin starts a transaction that also sees the writes of tail, unless that is nil.
func (m *Manager) begin(tail *commit.Tail) *Txn {
	var s *tree.Snapshot
	if tail == nil {
		s = m.Tree.NewTxnSnapshot(nil, 0)
	} else {
		s = m.Tree.NewTxnSnapshot(tail.Memtable, tail.Seq)
	}
	return &Txn{manager: m, snapshot: s, reads: readSet{expiry: base.Never}, writes: overlay{lastSeq: s.Seq}}
}

// Err returns ErrClosed once the transaction or its store has ended.
func (t *Txn) Err() error {
	if err := t.manager.Group.Err(); err != nil {
		return err
	}
	return t.snapshot.Err()
}

// Get appends the value of key to dst, and returns it with its expiry, or ErrNotFound.
func (t *Txn) Get(dst, key []byte, keyOnly bool) ([]byte, int64, error) {
	if err := t.Err(); err != nil {
		return dst, 0, err
	}
	if e, written := t.writes.get(key); written {
		if e.Kind == base.KindDelete || e.Expiry <= t.snapshot.Time {
			return dst, 0, base.ErrNotFound
		}
		if !keyOnly {
			dst = append(dst, e.Value...)
		}
		return dst, e.Expiry, nil
	}
	value, expiry, _, err := t.manager.Reader.Get(dst, key, read.Query{Snapshot: t.snapshot, KeyOnly: keyOnly})
	if err == nil {
		t.reads.expiry = min(t.reads.expiry, expiry)
	} else if !errors.Is(err, base.ErrNotFound) {
		return dst, 0, err
	}
	t.reads.addKey(key)
	return value, expiry, err
}

// GetMany returns the value of each key, or nil for one that is absent.
func (t *Txn) GetMany(keys [][]byte) ([][]byte, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		if value, _, err := t.Get([]byte{}, key, false); err == nil {
			values[i] = value
		} else if !errors.Is(err, base.ErrNotFound) {
			return nil, err
		}
	}
	return values, nil
}

// NewIterator returns an iterator over span that sees the transaction's writes so far.
func (t *Txn) NewIterator(span base.Range) (*read.Iterator, error) {
	return t.manager.Reader.NewIterator(span, t.snapshot, &scan{txn: t, span: span.Clone()})
}

// Add adds an operation. One that breaks a limit is refused, and the transaction goes on without it.
func (t *Txn) Add(op base.Entry) error {
	if err := t.Err(); err != nil {
		return err
	}
	if err := t.manager.Committer.Writable(); err != nil {
		return err
	}
	if op.Expiry == base.KeepExpiry {
		var err error
		if _, op.Expiry, err = t.Get(nil, op.Key, true); errors.Is(err, base.ErrNotFound) {
			op.Expiry = base.Never
		} else if err != nil {
			return err
		}
	}
	return t.writes.batch.Add(&op)
}

// Commit applies the writes, or returns ErrConflict. It ends the transaction either way.
func (t *Txn) Commit() error {
	defer t.Rollback()
	err := t.commit(context.Background(), nil)
	if errors.Is(err, base.ErrConflict) {
		t.manager.awaitWinner()
	}
	return err
}

func (t *Txn) commit(ctx context.Context, claim *commit.Claim) error {
	if err := t.Err(); err != nil || t.writes.batch.Count == 0 {
		return err
	}
	check := validation{manager: t.manager, reads: &t.reads, since: t.snapshot.Seq, snapshot: t.snapshot}
	err := check.commit(ctx, nil, t.writes.batch, claim)
	if errors.Is(err, base.ErrConflict) {
		t.manager.Counters.Conflicts.Add(1)
	}
	return err
}

// awaitWinner follows a conflict, so that the next attempt can see the write that it lost to.
func (m *Manager) awaitWinner() {
	_ = m.Committer.Await(context.Background(), m.Committer.Pending()) // a failure is for that writer
}

// Rollback ends the transaction, if it has not ended.
func (t *Txn) Rollback() {
	t.snapshot.Close()
	t.reads = readSet{}
	t.writes = overlay{}
}
