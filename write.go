package winnow

import (
	"bytes"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
)

// writer gives DB and Keyspace the same methods.
type writer struct{ reader }

// Put sets key to value. Without an option the key does not expire, even if it did before.
//
// A write that fails with an I/O error is not visible, but may appear, whole, after a crash.
func (db *writer) Put(key, value []byte, opts ...PutOption) error {
	op := batch.Put(key, value, db.expiry(opts))
	return db.apply(&op)
}

// Merge changes the value of key by operand, as the keyspace's [MergeOperator] says, without reading
// it. An option sets when this operand expires: with [WithTTL] a sum counts a sliding window.
//
// It returns [ErrMerge] if there is no operator, or if a built-in one refuses the operand.
func (db *writer) Merge(key, operand []byte, opts ...PutOption) error {
	op := batch.Merge(key, operand, db.expiry(opts))
	return db.apply(&op)
}

// Delete removes key. It is no error if there is none.
func (db *writer) Delete(key []byte) error {
	op := batch.Delete(key)
	return db.apply(&op)
}

// DeleteRange removes every key in r, at a cost that does not depend on how many there are.
// Note that the zero Range, like Prefix(nil), is the whole keyspace.
func (db *writer) DeleteRange(r Range) error {
	op := batch.DeleteRange(base.Range(r))
	return db.apply(&op)
}

func (db *writer) apply(op *base.Entry) error {
	if op.Keyspace = db.keyspace; op.Expiry == base.KeepExpiry {
		_, err := db.engine.Txns.PutIf(*op, true, func([]byte, bool) bool { return true })
		return err
	}
	return db.engine.Committer.Apply(op)
}

// PutIfAbsent sets key to value unless it has one, atomically against every other write.
// For a new key it reads a table only if a filter gives a false positive.
func (db *writer) PutIfAbsent(key, value []byte, opts ...PutOption) (stored bool, err error) {
	return db.engine.Txns.PutIf(db.own(batch.Put(key, value, db.expiry(opts))), true, func(_ []byte, found bool) bool { return !found })
}

// CompareAndSwap sets key to new if its value is old, atomically against every other write.
// It returns false for an absent key, whatever old is.
func (db *writer) CompareAndSwap(key, old, new []byte, opts ...PutOption) (swapped bool, err error) {
	return db.engine.Txns.PutIf(db.own(batch.Put(key, new, db.expiry(opts))), false, func(value []byte, found bool) bool {
		return found && bytes.Equal(value, old)
	})
}

// own returns op in the reader's keyspace.
func (db *reader) own(op base.Entry) base.Entry {
	op.Keyspace = db.keyspace
	return op
}
