// Package base holds the vocabulary that every part of the store shares: entries,
// key ranges, range deletions, errors and the iterator interface.
package base

import "math"

// Limits on what one write may hold.
const (
	MaxKeySize   = 64 << 10
	MaxValueSize = 256 << 20
	MaxBatchSize = 1 << 30
)

// Limits on keyspaces, and on the names of those and of merge operators.
const (
	MaxKeyspaces = 10_000 // besides the default one
	MaxNameSize  = 255
)

// The formats of files. FormatVersion is the newest that this library reads.
const (
	Format1       = 1
	Format2       = 2
	FormatVersion = Format2
)

// Kind says what an entry does. The values are stored in files. 6 and 7
// are free for later formats.
type Kind uint8

// The kinds of entry.
const (
	KindDelete      Kind = 0
	KindPut         Kind = 1
	KindDeleteRange Kind = 2 // only in batches: Key is the start and Value the end
	KindBlob        Kind = 3 // only in tables of format 2: a put whose Value says where in a blob file the value is
	KindMerge       Kind = 4 // only in format 2: Value is an operand
	KindDrop        Kind = 5 // only in logs of format 2: the end of a keyspace, whose name is Key
)

// IsPut reports whether the kind gives its key a value, wherever that is kept.
func (k Kind) IsPut() bool { return k == KindPut || k == KindBlob }

const (
	// Never is the expiry of an entry that does not expire.
	Never int64 = math.MaxInt64
	// KeepExpiry stands for the key's present expiry until a write is committed.
	// It never reaches a file.
	KeepExpiry int64 = math.MinInt64
	// MaxSeq is above every sequence number, so a read at it sees everything.
	MaxSeq uint64 = 1<<(64-TagBits) - 1
)

// Entry is one version of one key.
type Entry struct {
	Key, Value []byte
	Seq        uint64 // position in the order of all writes
	Expiry     int64  // Unix milliseconds, or Never
	Kind       Kind
	Keyspace   uint32 // only in batches; 0 is the default one
}

// A tag is an entry's kind and whether an expiry is stored with it.
const (
	TagBits    = 4
	TagKind    = 7
	TagExpires = 8
)

// Tag returns the entry's tag.
func (e *Entry) Tag() byte {
	if e.Expiry != Never {
		return byte(e.Kind) | TagExpires
	}
	return byte(e.Kind)
}

// Trailer packs the sequence number and the tag.
func (e *Entry) Trailer() uint64 { return e.Seq<<TagBits | uint64(e.Tag()) }

// Iterator walks entries by ascending key and, within a key, from newest to oldest.
//
// Each move returns the entry it arrived at, valid until the next move, or nil at
// the end or after an error. Next may follow only SeekGE or Next, and Prev only
// SeekLT, Last or Prev, and then only if that call returned an entry.
type Iterator interface {
	SeekGE(key []byte) *Entry
	SeekLT(key []byte) *Entry
	Last() *Entry
	Next() *Entry
	Prev() *Entry
	Err() error
}
