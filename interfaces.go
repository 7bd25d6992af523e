package winnow

import (
	"iter"
	"time"
)

// Reader is the reads of one keyspace. A function that takes one works on a [DB], a [Keyspace], a
// [Snapshot] and a [Txn], and on what their In returns. [DB] documents each method.
type Reader interface {
	Get(key []byte) ([]byte, error)
	GetWithExpiry(key []byte) ([]byte, time.Time, error)
	GetMany(keys [][]byte) ([][]byte, error)
	Has(key []byte) (bool, error)
	Scan(r Range, opts ...IterOption) iter.Seq2[Entry, error]
}

// Writer is the writes of one keyspace. A [DB] and a [Keyspace] apply each at once, and a [Txn] all
// together when it commits. A [Batch] is no Writer: it reads nothing, and leaves its errors to [DB.Write].
type Writer interface {
	Put(key, value []byte, opts ...PutOption) error
	PutIfAbsent(key, value []byte, opts ...PutOption) (stored bool, err error)
	CompareAndSwap(key, old, new []byte, opts ...PutOption) (swapped bool, err error)
	Merge(key, operand []byte, opts ...PutOption) error
	Delete(key []byte) error
	DeleteRange(r Range) error
}

// ReadWriter is a [DB], a [Keyspace] or a [Txn]. Only in a Txn do several calls make one atomic step.
type ReadWriter interface {
	Reader
	Writer
}

var (
	_ Reader     = (*Snapshot)(nil)
	_ ReadWriter = (*DB)(nil)
	_ ReadWriter = (*Keyspace)(nil)
	_ ReadWriter = (*Txn)(nil)
)
