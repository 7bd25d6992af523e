package winnow

import (
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/read"
)

// IterOption changes how a range is walked.
type IterOption struct{ reverse, keysOnly bool }

// Reverse goes from the highest key to the lowest. An [Iterator] then starts at the highest
// with First and descends with Next, while Last and Prev do the opposite. SeekGE and SeekLT
// always mean what they say.
func Reverse() IterOption { return IterOption{reverse: true} }

// KeysOnly leaves every value nil, reads no blob file, and merges nothing.
func KeysOnly() IterOption { return IterOption{keysOnly: true} }

func combine(opts []IterOption) (all IterOption) {
	for _, o := range opts {
		all = IterOption{all.reverse || o.reverse, all.keysOnly || o.keysOnly}
	}
	return all
}

// Iterator walks a range, in either direction, as it was when the iterator was made. It is
// for one goroutine at a time, and holds memtables and tables until Close.
//
// Each move reports whether the iterator then stands on a key. If it does not, check Err.
// Next and Prev do nothing then, until First, Last or a seek. As the very first move, Next
// is First and Prev is Last.
type Iterator struct {
	inner *read.Iterator // nil if it is closed, or never opened
	mode  IterOption
	moved bool
	err   error
}

// NewIterator returns an iterator over r, which stands on no key yet and must be closed.
// If it cannot be made, its moves return false and Err says why.
func (db *reader) NewIterator(r Range, opts ...IterOption) *Iterator {
	it := &Iterator{mode: combine(opts)}
	it.inner, it.err = db.iterator(base.Range(r))
	return it
}

func (db *reader) iterator(span base.Range) (*read.Iterator, error) {
	if db.txn != nil {
		return db.txn.NewIterator(db.keyspace, span)
	}
	return db.engine.Reader.NewIterator(db.keyspace, span, db.snapshot, nil)
}

// First moves to the first key of the range.
func (it *Iterator) First() bool { return it.end(it.mode.reverse) }

// Last moves to the last key of the range.
func (it *Iterator) Last() bool { return it.end(!it.mode.reverse) }

func (it *Iterator) end(highest bool) bool {
	if highest {
		return it.open() && it.inner.SeekLT(nil)
	}
	return it.SeekGE(nil)
}

// Next moves to the next key.
func (it *Iterator) Next() bool { return it.step(it.mode.reverse) }

// Prev moves to the previous key.
func (it *Iterator) Prev() bool { return it.step(!it.mode.reverse) }

func (it *Iterator) step(down bool) bool {
	if !it.moved {
		return it.end(down)
	}
	if down {
		return it.open() && it.inner.Prev()
	}
	return it.open() && it.inner.Next()
}

// SeekGE moves to the lowest key of the range that is at or above key.
func (it *Iterator) SeekGE(key []byte) bool { return it.open() && it.inner.SeekGE(key) }

// SeekLT moves to the highest key of the range that is below key.
func (it *Iterator) SeekLT(key []byte) bool {
	if key == nil {
		key = []byte{}
	}
	return it.open() && it.inner.SeekLT(key)
}

// open reports whether the iterator can move. A move after Close is an error.
func (it *Iterator) open() bool {
	if it.moved = true; it.inner == nil && it.err == nil {
		it.err = ErrClosed
	}
	return it.inner != nil
}

// Valid reports whether the iterator stands on a key.
func (it *Iterator) Valid() bool { return it.inner != nil && it.inner.Valid() }

// Key returns the current key, or nil. It must not be changed, and holds until the iterator
// moves or is closed, even if the store closes meanwhile.
func (it *Iterator) Key() []byte {
	if !it.Valid() {
		return nil
	}
	return it.inner.Key()
}

// Value returns the current value, or nil. It holds as long as Key does.
//
// A large value is read only now, and operands are merged. If that fails, Value returns nil, Err says
// why, and the next move returns false. So check Err before you pass a value on as the store's.
func (it *Iterator) Value() []byte {
	if !it.Valid() || it.mode.keysOnly {
		return nil
	}
	return it.inner.Value()
}

// Expiry returns when the current key expires, or the zero time for never.
func (it *Iterator) Expiry() time.Time {
	if !it.Valid() {
		return time.Time{}
	}
	return expiryTime(it.inner.Expiry())
}

// Err returns the error that has stopped the iterator for good, or nil.
func (it *Iterator) Err() error {
	if it.inner != nil {
		return it.inner.Err()
	}
	return it.err
}

// Close releases the iterator, and returns what Err does. It may be called again.
func (it *Iterator) Close() error {
	if it.inner != nil {
		it.err = it.inner.Err()
		it.inner.Close()
		it.inner = nil
	}
	return it.err
}
