package winnow

import (
	"bytes"
	"context"
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/txn"
)

// Txn is an optimistic, serializable transaction, for one goroutine at a time.
//
// It reads the store as it was when the transaction began, together with its own writes; an
// iterator sees those made before the iterator was. It holds no lock. Instead Commit fails if
// any write has since touched a key that it read or a stretch that one of its scans went
// over, or if a key that it found has expired. One that writes nothing never fails so.
type Txn struct {
	reader
	managed bool // by Update
}

func (db *DB) wrap(t *txn.Txn, managed bool) *Txn {
	return &Txn{reader{engine: db.engine, txn: t}, managed}
}

// Update runs fn in a transaction and commits it. After a conflict it runs fn again, so fn should
// have no other effects. If fn returns an error or panics, nothing is written. If ctx ends after a
// conflict, the error is both the context's and [ErrConflict].
//
// An Update that has lost three times gets precedence on the keys and ranges that it read: writes
// to those wait for about twice as long as fn takes, five seconds at most. Other writes go on. If it
// still loses 64 times, as when fn itself writes those keys through db, it returns [ErrConflict].
//
// Under [Options.Sync], once there have been conflicts, fn may see writes that are still waiting for
// the disk. Update returns nothing until they are durable. If they fail it runs fn again, or returns
// their error if its own write has failed with them.
func (db *DB) Update(ctx context.Context, fn func(*Txn) error) error {
	if fn == nil {
		return errors.New("winnow: Update of a nil function")
	}
	return db.engine.Txns.Update(ctx, func(t *txn.Txn) error { return fn(db.wrap(t, true)) })
}

// Begin starts a transaction that the caller ends, with Commit or Rollback. While it is open
// it costs what a [Snapshot] does.
func (db *DB) Begin() *Txn { return db.wrap(db.engine.Txns.Begin(), false) }

// In returns the same transaction, with the reads and writes of keyspace k or, if that is nil, of the
// default one. Ending either ends both.
func (t *Txn) In(k *Keyspace) *Txn { return &Txn{t.in(k), t.managed} }

// Put sets key to value when the transaction commits. After [ErrTooLarge] the transaction
// goes on without it.
func (t *Txn) Put(key, value []byte, opts ...PutOption) error {
	return t.txn.Add(t.own(batch.Put(key, value, t.expiry(opts))))
}

// PutIfAbsent is Has and, if key has no value, Put. So a later write of key is a conflict.
func (t *Txn) PutIfAbsent(key, value []byte, opts ...PutOption) (stored bool, err error) {
	if found, err := t.Has(key); found || err != nil {
		return false, err
	}
	err = t.Put(key, value, opts...)
	return err == nil, err
}

// CompareAndSwap is Get and, if the value is old, Put. It returns false for an absent key, whatever old is.
func (t *Txn) CompareAndSwap(key, old, new []byte, opts ...PutOption) (swapped bool, err error) {
	value, err := t.Get(key)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	if err != nil || !bytes.Equal(value, old) {
		return false, err
	}
	err = t.Put(key, new, opts...)
	return err == nil, err
}

// Merge merges operand into the value of key when the transaction commits. It is no read, so it
// causes no conflict.
func (t *Txn) Merge(key, operand []byte, opts ...PutOption) error {
	return t.txn.Add(t.own(batch.Merge(key, operand, t.expiry(opts))))
}

// Delete removes key when the transaction commits.
func (t *Txn) Delete(key []byte) error { return t.txn.Add(t.own(batch.Delete(key))) }

// DeleteRange removes every key in r when the transaction commits.
func (t *Txn) DeleteRange(r Range) error { return t.txn.Add(t.own(batch.DeleteRange(base.Range(r)))) }

// Commit applies the writes atomically, or returns [ErrConflict]. Either way the transaction
// ends, and its iterators stop. Inside [DB.Update], which commits by itself, it is an error.
func (t *Txn) Commit() error {
	if t.managed {
		return errors.New("winnow: Commit inside Update, which commits when its function returns nil")
	}
	return t.txn.Commit()
}

// Rollback ends the transaction without writing. It is harmless after Commit, so it can be
// deferred, and it always returns nil.
func (t *Txn) Rollback() error {
	t.txn.Rollback()
	return nil
}
