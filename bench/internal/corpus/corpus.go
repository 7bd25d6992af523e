// Package corpus makes real records out of the source tree of the Go toolchain, so that a
// benchmark needs no download. One toolchain always gives the same records. It also makes
// incompressible values.
//
// A corpus that is larger than its source goes on in further copies. Each has keys of its own, and
// its own substitution of letters and digits in the values. A copy compresses as the source does,
// and no compressor gains from having seen another.
package corpus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/winnow/winnow/internal/prefetch"
)

// A Corpus is records numbered in the order of their keys. Keys are distinct, also with a zero
// byte appended, and no key or value is empty. It is safe for concurrent use.
//
// It is one array without pointers, which processes can share as a mapped file:
//
//	count | an entry for each record, and one for the ends | keys | values
//	entry: the value's offset (8 bytes) | the key's offset (4) | the value's checksum (4)
type Corpus struct {
	image []byte
	count int
}

const (
	headerSize = 16 // keeps each entry within a cache line
	entrySize  = 16
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type record struct{ key, value []byte }

func (r record) size() int64 { return int64(len(r.key) + len(r.value)) }

func pack(records []record) *Corpus {
	slices.SortFunc(records, func(a, b record) int { return bytes.Compare(a.key, b.key) })
	keyAt := headerSize + (len(records)+1)*entrySize
	valueAt := keyAt
	size := keyAt
	for _, r := range records {
		valueAt += len(r.key)
		size += int(r.size())
	}
	c := &Corpus{image: make([]byte, size), count: len(records)}
	le.PutUint64(c.image, uint64(c.count))
	for i, r := range append(records, record{}) {
		entry := c.entry(i)
		le.PutUint64(entry, uint64(valueAt))
		le.PutUint32(entry[8:], uint32(keyAt))
		le.PutUint32(entry[12:], crc32.Checksum(r.value, castagnoli))
		keyAt += copy(c.image[keyAt:], r.key)
		valueAt += copy(c.image[valueAt:], r.value)
	}
	return c
}

// Image returns the array that holds the corpus.
func (c *Corpus) Image() []byte { return c.image }

// FromImage returns the corpus that Image came from. It does not copy the array.
func FromImage(image []byte) (*Corpus, error) {
	if len(image) >= headerSize && le.Uint64(image) < uint64(len(image)-headerSize)/entrySize {
		c := &Corpus{image: image, count: int(le.Uint64(image))}
		if le.Uint64(c.entry(c.count)) == uint64(len(image)) {
			return c, nil
		}
	}
	return nil, errors.New("not a whole corpus")
}

func (c *Corpus) entry(i int) []byte { return c.image[headerSize+i*entrySize:] }

// Len returns the count of records.
func (c *Corpus) Len() int { return c.count }

// Size returns the bytes of all keys and values.
func (c *Corpus) Size() int64 { return int64(len(c.entry(c.count + 1))) }

// Key returns the key of record i, which the caller must not change.
func (c *Corpus) Key(i int) []byte {
	entry := c.entry(i)
	return slices.Clip(c.image[le.Uint32(entry[8:]):le.Uint32(entry[entrySize+8:])])
}

// Value returns the value of record i, which the caller must not change.
func (c *Corpus) Value(i int) []byte {
	entry := c.entry(i)
	return slices.Clip(c.image[le.Uint64(entry):le.Uint64(entry[entrySize:])])
}

// Check reports whether value has the checksum of record i's. It reads all of value and
// none of the corpus's own copy, which would crowd a store out of the processor's caches.
func (c *Corpus) Check(i int, value []byte) bool {
	return crc32.Checksum(value, castagnoli) == le.Uint32(c.entry(i)[12:])
}

// PrefetchEntry starts to load what every use of record i reads first.
func (c *Corpus) PrefetchEntry(i int) { prefetch.Lines(&c.entry(i)[0], 2) }
