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
func (w *writer) Put(key, value []byte, opts ...PutOption) error {
	op := batch.Put(key, value, w.expiry(opts))
	return w.apply(&op)
}

// Merge changes the value of key by operand, as the keyspace's [MergeOperator] says, without reading
// it. An option sets when this operand expires: with [WithTTL] a sum counts a sliding window.
//
// It returns [ErrMerge] if there is no operator, or if a built-in one refuses the operand.
func (w *writer) Merge(key, operand []byte, opts ...PutOption) error {
	op := batch.Merge(key, operand, w.expiry(opts))
	return w.apply(&op)
}

// Delete removes key. It is no error if there is none.
func (w *writer) Delete(key []byte) error {
	op := batch.Delete(key)
	return w.apply(&op)
}

// DeleteRange removes every key in r, at a cost that does not depend on how many there are.
// Note that the zero Range, like Prefix(nil), is the whole keyspace.
func (w *writer) DeleteRange(r Range) error {
	op := batch.DeleteRange(base.Range(r))
	return w.apply(&op)
}

func (w *writer) apply(op *base.Entry) error {
	if op.Keyspace = w.keyspace; op.Expiry == base.KeepExpiry {
		_, err := w.engine.Txns.PutIf(*op, true, func([]byte, bool) bool { return true })
		return err
	}
	return w.engine.Committer.Apply(op)
}

// PutIfAbsent sets key to value unless it has one, atomically against every other write.
// For a new key it reads a table only if a filter gives a false positive.
func (w *writer) PutIfAbsent(key, value []byte, opts ...PutOption) (stored bool, err error) {
	return w.engine.Txns.PutIf(w.own(batch.Put(key, value, w.expiry(opts))), true, func(_ []byte, found bool) bool { return !found })
}

// CompareAndSwap sets key to new if its value is old, atomically against every other write.
// It returns false for an absent key, whatever old is.
func (w *writer) CompareAndSwap(key, old, new []byte, opts ...PutOption) (swapped bool, err error) {
	return w.engine.Txns.PutIf(w.own(batch.Put(key, new, w.expiry(opts))), false, func(value []byte, found bool) bool {
		return found && bytes.Equal(value, old)
	})
}

// own returns op in the reader's keyspace.
func (r *reader) own(op base.Entry) base.Entry {
	op.Keyspace = r.keyspace
	return op
}
