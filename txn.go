package winnow

import (
	"context"
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine"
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

func (db *DB) txn(t *engine.Txn, managed bool) *Txn {
	return &Txn{reader{db.engine, engine.Query{Txn: t}}, managed}
}

// Update runs fn in a transaction and commits it. After a conflict it runs fn again, until
// ctx ends, so fn should have no other effects. If fn returns an error or panics, nothing is
// written. An Update that keeps losing gets precedence over other Updates, which then wait
// for it, for five seconds at most. Plain writes never wait, and can keep it losing.
func (db *DB) Update(ctx context.Context, fn func(*Txn) error) error {
	if fn == nil {
		return errors.New("winnow: Update of a nil function")
	}
	return db.engine.Update(ctx, func(t *engine.Txn) error { return fn(db.txn(t, true)) })
}

// Begin starts a transaction that the caller ends, with Commit or Rollback. While it is open
// it costs what a [Snapshot] does.
func (db *DB) Begin() *Txn { return db.txn(db.engine.Begin(), false) }

// Put sets key to value when the transaction commits. After [ErrTooLarge] the transaction
// goes on without it.
func (t *Txn) Put(key, value []byte, opts ...PutOption) error {
	return t.query.Txn.Add(batch.Put(key, value, t.expiry(opts)))
}

// Delete removes key when the transaction commits.
func (t *Txn) Delete(key []byte) error { return t.query.Txn.Add(batch.Delete(key)) }

// DeleteRange removes every key in r when the transaction commits.
func (t *Txn) DeleteRange(r Range) error { return t.query.Txn.Add(batch.DeleteRange(base.Range(r))) }

// Commit applies the writes atomically, or returns [ErrConflict]. Either way the transaction
// ends, and its iterators stop. Inside [DB.Update], which commits by itself, it is an error.
func (t *Txn) Commit() error {
	if t.managed {
		return errors.New("winnow: Commit inside Update, which commits when its function returns nil")
	}
	return t.query.Txn.Commit()
}

// Rollback ends the transaction without writing. It is harmless after Commit, so it can be
// deferred, and it always returns nil.
func (t *Txn) Rollback() error {
	t.query.Txn.Rollback()
	return nil
}
