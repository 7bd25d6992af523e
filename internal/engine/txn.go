package engine

import (
	"bytes"
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
)

// Txn reads at a snapshot, holds its writes back, and commits them only if nothing that
// it read has changed. It is for one goroutine at a time.
type Txn struct {
	engine   *Engine
	snapshot *Snapshot // closed once the transaction has ended
	reads    readSet
	readKeys map[string]struct{}
	writes   overlay
	batch    batch.Batch
}

// Begin starts a transaction.
func (e *Engine) Begin() *Txn {
	s := e.NewSnapshot()
	return &Txn{engine: e, snapshot: s, reads: readSet{since: s.seq, expiry: base.Never}, writes: overlay{lastSeq: s.seq}}
}

func (t *Txn) err() error {
	if err := t.engine.Err(); err != nil {
		return err
	}
	return t.snapshot.err()
}

func (t *Txn) get(dst, key []byte, q Query) ([]byte, int64, error) {
	if err := t.err(); err != nil {
		return dst, 0, err
	}
	if e, written := t.writes.get(key); written {
		if e == nil || e.Expiry <= t.snapshot.time {
			return dst, 0, base.ErrNotFound
		}
		if !q.KeyOnly {
			dst = append(dst, e.Value...)
		}
		return dst, e.Expiry, nil
	}
	value, expiry, _, err := t.engine.get(dst, key, Query{Snapshot: t.snapshot, KeyOnly: q.KeyOnly})
	if err == nil {
		t.reads.expiry = min(t.reads.expiry, expiry)
	} else if !errors.Is(err, base.ErrNotFound) {
		return dst, 0, err
	}
	if _, seen := t.readKeys[string(key)]; !seen {
		if t.readKeys == nil {
			t.readKeys = map[string]struct{}{}
		}
		t.readKeys[string(key)], t.reads.keys = struct{}{}, append(t.reads.keys, bytes.Clone(key))
	}
	return value, expiry, err
}

func (t *Txn) getMany(keys [][]byte) ([][]byte, error) {
	if err := t.err(); err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		if value, _, err := t.get([]byte{}, key, Query{}); err == nil {
			values[i] = value
		} else if !errors.Is(err, base.ErrNotFound) {
			return nil, err
		}
	}
	return values, nil
}

// Add adds an operation. One that breaks a limit is refused, and the transaction goes on without it.
func (t *Txn) Add(op base.Entry) error {
	if err := t.err(); err != nil {
		return err
	}
	if err := t.engine.writable(); err != nil {
		return err
	}
	if op.Expiry == base.KeepExpiry {
		var err error
		if _, op.Expiry, err = t.get(nil, op.Key, Query{KeyOnly: true}); errors.Is(err, base.ErrNotFound) {
			op.Expiry = base.Never
		} else if err != nil {
			return err
		}
	}
	at := len(t.batch.Data)
	if err := t.batch.Add(&op); err != nil {
		return err
	}
	// The overlay points into the batch, whose bytes never change even when it grows.
	var stored base.Entry
	if r := batch.NewReader(t.batch.Data[at:]); r.Next(&stored) {
		t.writes.add(stored)
	}
	return nil
}

// Commit applies the writes, or returns ErrConflict. It ends the transaction either way.
func (t *Txn) Commit() error {
	defer t.Rollback()
	if err := t.err(); err != nil || t.batch.Count == 0 {
		return err
	}
	for {
		err := t.engine.committer.commit(nil, t.batch, &t.reads)
		if !errors.Is(err, errFlushed) {
			return err
		}
		if err := t.reads.catchUp(t.engine.tree); err != nil {
			return err
		}
	}
}

// Rollback ends the transaction, if it has not ended.
func (t *Txn) Rollback() {
	t.snapshot.Close()
	t.reads, t.readKeys, t.writes, t.batch = readSet{}, nil, overlay{}, batch.Batch{}
}
