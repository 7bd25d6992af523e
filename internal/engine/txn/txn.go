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
	"iter"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/commit"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/read"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/merge/operand"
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
	batch    batch.Batch
	expiry   int64    // when the first thing that it found changes by itself
	first    keyspace // the default one, from which the read sets of the others follow
	others   map[uint32]*keyspace
}

// A keyspace is what a transaction has done in one.
type keyspace struct {
	reads  readSet
	writes overlay
}

func (t *Txn) in(id uint32) *keyspace {
	if id == 0 {
		return &t.first
	}
	k := t.others[id]
	if k == nil {
		k = &keyspace{
			reads:  readSet{keyspace: id, next: t.first.reads.next},
			writes: overlay{batch: &t.batch, keyspace: id, indexed: len(t.batch.Data), lastSeq: t.snapshot.Seq},
		}
		if t.others == nil {
			t.others = map[uint32]*keyspace{}
		}
		t.others[id], t.first.reads.next = k, &k.reads
	}
	return k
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
	t := &Txn{manager: m, snapshot: s, expiry: base.Never}
	t.first.writes = overlay{batch: &t.batch, lastSeq: s.Seq}
	return t
}

// Err returns ErrClosed once the transaction or its store has ended.
func (t *Txn) Err() error {
	if err := t.manager.Group.Err(); err != nil {
		return err
	}
	return t.snapshot.Err()
}

// Get appends the value of key to dst, and returns it with its expiry, or ErrNotFound.
func (t *Txn) Get(dst []byte, keyspace uint32, key []byte, keyOnly bool) ([]byte, int64, error) {
	if err := t.errIn(keyspace); err != nil {
		return dst, 0, err
	}
	in, q := t.in(keyspace), read.Query{Keyspace: keyspace, Snapshot: t.snapshot, KeyOnly: keyOnly}
	var found read.Result
	var err error
	e, chain, written := in.writes.get(key)
	switch {
	case chain != nil:
		dst, found, err = t.manager.Reader.GetBelow(dst, key, q, chain)
		written = !buildsOnStore(chain)
	case !written:
		dst, found, err = t.manager.Reader.Get(dst, key, q)
	case e.Kind == base.KindDelete || e.Expiry <= t.snapshot.Time:
		return dst, 0, base.ErrNotFound
	case keyOnly:
		return dst, e.Expiry, nil
	default:
		return append(dst, e.Value...), e.Expiry, nil
	}
	if written || err != nil && !errors.Is(err, base.ErrNotFound) && !errors.Is(err, operand.ErrMerge) {
		return dst, found.Expiry, err
	}
	if in.reads.addKey(key); err == nil {
		t.expiry = min(t.expiry, found.Until)
	}
	return dst, found.Expiry, err
}

func buildsOnStore(chain iter.Seq[*base.Entry]) bool {
	for e := range chain {
		if e.Kind != base.KindMerge {
			return false
		}
	}
	return true
}

// errIn is Err, and also fails for a keyspace that has been dropped.
func (t *Txn) errIn(keyspace uint32) error {
	if err := t.Err(); err != nil {
		return err
	}
	_, err := t.manager.Tree.Peek().Keyspace(keyspace)
	return err
}

// GetMany returns the value of each key, or nil for one that is absent.
func (t *Txn) GetMany(keyspace uint32, keys [][]byte) ([][]byte, error) {
	if err := t.errIn(keyspace); err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		if value, _, err := t.Get([]byte{}, keyspace, key, false); err == nil {
			values[i] = value
		} else if !errors.Is(err, base.ErrNotFound) {
			return nil, err
		}
	}
	return values, nil
}

// NewIterator returns an iterator over span that sees the transaction's writes so far.
func (t *Txn) NewIterator(keyspace uint32, span base.Range) (*read.Iterator, error) {
	return t.manager.Reader.NewIterator(keyspace, span, t.snapshot, &scan{txn: t, in: t.in(keyspace), span: span.Clone()})
}

// Add adds an operation. One that breaks a limit is refused, and the transaction goes on without it.
func (t *Txn) Add(op base.Entry) error {
	if err := t.Err(); err != nil {
		return err
	}
	if err := t.manager.Committer.Check(&op); err != nil {
		return err
	}
	if op.Expiry == base.KeepExpiry {
		var err error
		if _, op.Expiry, err = t.Get(nil, op.Keyspace, op.Key, true); errors.Is(err, base.ErrNotFound) {
			op.Expiry = base.Never
		} else if err != nil {
			return err
		}
	}
	t.in(op.Keyspace).writes.written = true
	return t.batch.Add(&op)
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
	if err := t.Err(); err != nil || t.batch.Count == 0 {
		return err
	}
	check := validation{manager: t.manager, reads: &t.first.reads, expiry: t.expiry, since: t.snapshot.Seq, snapshot: t.snapshot}
	err := check.commit(ctx, nil, &t.batch, claim)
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
	t.batch, t.first, t.others = batch.Batch{}, keyspace{}, nil
}
