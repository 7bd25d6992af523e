package winnow

import (
	"errors"
	"iter"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/engine/read"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/txn"
)

// Range is the keys with Start <= key < End. Only a nil End is unbounded, so the zero Range
// is every key. Otherwise Start >= End is an empty range, not an error.
type Range struct{ Start, End []byte }

// Prefix returns the range of the keys that begin with p.
func Prefix(p []byte) Range { return Range{append([]byte(nil), p...), base.PrefixEnd(p)} }

// Entry is a key with its value.
type Entry struct {
	Key, Value []byte
	Expiry     time.Time // zero if it never expires
}

// reader gives DB, Keyspace, Snapshot and Txn the same reads.
type reader struct {
	engine   *engine.Engine
	keyspace uint32
	snapshot *tree.Snapshot // of a Snapshot
	txn      *txn.Txn       // of a Txn
}

func (db *reader) get(dst, key []byte, keyOnly bool) (value []byte, expiry int64, err error) {
	if db.txn != nil {
		return db.txn.Get(dst, db.keyspace, key, keyOnly)
	}
	value, found, err := db.engine.Reader.Get(dst, key, read.Query{Keyspace: db.keyspace, Snapshot: db.snapshot, KeyOnly: keyOnly})
	return value, found.Expiry, err
}

// Get returns the value of key, or [ErrNotFound].
func (db *reader) Get(key []byte) ([]byte, error) {
	value, _, err := db.get([]byte{}, key, false)
	if err != nil {
		return nil, err
	}
	return value, nil
}

// GetAppend appends the value of key to dst, and allocates nothing if dst has room. With an
// error it returns dst as it was.
func (db *reader) GetAppend(dst, key []byte) ([]byte, error) {
	dst, _, err := db.get(dst, key, false)
	return dst, err
}

// GetWithExpiry is Get, and also returns when the key expires, or the zero time for never.
func (db *reader) GetWithExpiry(key []byte) ([]byte, time.Time, error) {
	value, expiry, err := db.get([]byte{}, key, false)
	if err != nil {
		return nil, time.Time{}, err
	}
	return value, expiryTime(expiry), nil
}

// Has reports whether key has a value. It reads no blob file, and merges nothing.
func (db *reader) Has(key []byte) (bool, error) {
	_, _, err := db.get(nil, key, true)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// GetMany returns the values of keys, all as of one moment: nil for an absent key, and not
// nil for an empty value. It overlaps the keys' filter probes and reads each block once, so
// it is faster than a Get for each.
func (db *reader) GetMany(keys [][]byte) ([][]byte, error) {
	if db.txn != nil {
		return db.txn.GetMany(db.keyspace, keys)
	}
	return db.engine.Reader.GetMany(db.keyspace, keys, db.snapshot)
}

// Scan yields the entries in r, as of the moment that the loop starts. An error is the last
// thing that it yields. The entries are the caller's to keep; an [Iterator] saves that copy.
func (db *reader) Scan(r Range, opts ...IterOption) iter.Seq2[Entry, error] {
	r, mode := Range(base.Range(r).Clone()), combine(opts)
	return func(yield func(Entry, error) bool) {
		it := db.NewIterator(r, mode)
		defer it.Close()
		var copies slab
		for ok := it.First(); ok; ok = it.Next() {
			e := Entry{Key: copies.of(it.Key()), Expiry: it.Expiry()}
			if !mode.keysOnly {
				if e.Value = it.inner.NewLateValue(); e.Value == nil {
					e.Value = copies.of(it.Value())
				}
				if it.Err() != nil {
					break
				}
			}
			if !yield(e, nil) {
				return
			}
		}
		if err := it.Err(); err != nil {
			yield(Entry{}, err)
		}
	}
}

// A slab makes many short copies out of few allocations, which grow to a few KiB.
type slab []byte

func (s *slab) of(b []byte) []byte {
	const largest = 4 << 10
	if len(b) == 0 || len(b) > largest/4 {
		return append([]byte{}, b...)
	}
	if len(b) > cap(*s)-len(*s) {
		*s = make([]byte, 0, min(2*cap(*s)+4*len(b), largest))
	}
	at := len(*s)
	*s = append(*s, b...)
	return (*s)[at:len(*s):len(*s)]
}

// Snapshot reads the store as it was at one moment, by the clock too. It is safe from any
// goroutine. It holds no memory, but the old versions that it sees take disk space until Close.
type Snapshot struct{ reader }

// NewSnapshot returns a snapshot of the present, which must be closed.
func (db *DB) NewSnapshot() *Snapshot {
	return &Snapshot{reader{engine: db.engine, snapshot: db.engine.Tree.NewSnapshot()}}
}

// In returns the same snapshot, with the reads of keyspace k or, if that is nil, of the default one.
// Closing either closes both.
func (s *Snapshot) In(k *Keyspace) *Snapshot { return &Snapshot{s.in(k)} }

// Close releases the snapshot. Its iterators go on working. It may be called again.
func (s *Snapshot) Close() error {
	s.snapshot.Close()
	return nil
}
