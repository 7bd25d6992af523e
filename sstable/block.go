package sstable

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/winnow/winnow/internal/base"
)

// Blocks are small, because a lookup decodes a whole one to read an entry. That takes time
// in proportion to its stored size, so data that compresses well gets larger blocks, in
// which it compresses better still.
const (
	minBlockSize    = 1 << 10
	maxBlockSize    = 4 << 10
	storedBlockSize = 512
	// Zstd is chosen for its ratio, and its blocks are cached.
	zstdBlockSize = 7 << 10

	// Up to this much of a block's shared prefix counts toward its size once for each entry,
	// which keeps the blocks of ordinary keys small. The rest does not count.
	shortPrefix = 32
	// maxUnencodedBlock bounds the whole keys that a builder holds.
	maxUnencodedBlock = 512 << 10
)

// largeValue is above every limit for a block, so a longer value is alone in its own.
const largeValue = 8 << 10

// isLarge reports whether e's block is worth its whole key in the index.
func isLarge(e *base.Entry) bool { return len(e.Value) > max(largeValue, 64*len(e.Key)) }

// maxBlockBlobBytes bounds what a block of several entries refers to, since estimates and samples
// take a block whole.
const maxBlockBlobBytes = 64 << 10

// nextBlockSize returns the limit for a block, given how the one before it compressed.
func (c Compression) nextBlockSize(raw, stored int) int {
	if c == Zstd {
		return zstdBlockSize
	}
	return int(min(max(int64(raw)*storedBlockSize/int64(stored), minBlockSize), maxBlockSize))
}

// A data block stores the prefix that all its keys share once. Every entry has an
// offset, so a block can be searched, and walked backwards, without decoding the rest.
//
//	block  prefix length | prefix | entries | offsets (2 each) | count (2)
//	entry  suffix length | suffix | sequence number and tag | [expiry] | value
//
// Lengths and numbers are varints. A value ends where the next entry begins.
type block struct {
	prefix, entries, offsets []byte
}

func (b *block) init(data []byte) bool {
	*b = block{}
	prefixLen, n := binary.Uvarint(data)
	if n <= 0 || len(data) < n+2 {
		return false
	}
	data = data[n:]
	count := int(le.Uint16(data[len(data)-2:]))
	end := len(data) - 2 - 2*count
	if count == 0 || end < 0 || prefixLen > uint64(end) {
		return false
	}
	*b = block{data[:prefixLen], data[prefixLen:end], data[end : len(data)-2]}
	return true
}

func (b *block) len() int { return len(b.offsets) / 2 }

// split returns entry i's key suffix and what follows it. The rest is empty if the
// entry is malformed.
func (b *block) split(i int) (suffix, rest []byte) {
	start, end := int(le.Uint16(b.offsets[2*i:])), len(b.entries)
	if 2*i+2 < len(b.offsets) {
		end = int(le.Uint16(b.offsets[2*i+2:]))
	}
	if start >= end || end > len(b.entries) {
		return nil, nil
	}
	entry := b.entries[start:end:end]
	length, n := uint64(entry[0]), 1
	if length >= 0x80 {
		length, n = binary.Uvarint(entry)
	}
	if n <= 0 || length > uint64(len(entry)-n) {
		return nil, nil
	}
	return entry[n:][:length], entry[n:][length:]
}

// A suffix up to this length is copied together with what follows it, in one instruction.
const shortSuffix = 16

// read sets e to entry i. The key is built in e.Key, which must begin with the prefix.
func (b *block) read(i int, e *base.Entry) bool {
	suffix, rest := b.split(i)
	if len(rest) == 0 {
		return false
	}
	trailer, n := uint64(rest[0]), 1
	if trailer >= 0x80 {
		if trailer, n = binary.Uvarint(rest); n <= 0 {
			return false
		}
	}
	if at := len(b.prefix); len(suffix) <= shortSuffix && cap(suffix) >= shortSuffix && cap(e.Key) >= at+shortSuffix {
		*(*[shortSuffix]byte)(e.Key[at : at+shortSuffix]) = [shortSuffix]byte(suffix[:shortSuffix])
		e.Key = e.Key[:at+len(suffix)]
	} else {
		e.Key = append(e.Key[:at], suffix...)
	}
	e.Seq, e.Kind, e.Expiry = trailer>>base.TagBits, base.Kind(trailer&base.TagKind), base.Never
	if rest = rest[n:]; trailer&base.TagExpires != 0 {
		if e.Expiry, n = binary.Varint(rest); n <= 0 {
			return false
		}
		rest = rest[n:]
	}
	e.Value = rest
	return true
}

// search returns the first entry at or above key, which may be b.len().
func (b *block) search(key []byte) int {
	rest, side := base.CutPrefix(key, b.prefix)
	if side != 0 {
		return max(side, 0) * b.len()
	}
	low, high := 0, b.len()
	for low < high {
		mid := (low + high) / 2
		if suffix, _ := b.split(mid); bytes.Compare(suffix, rest) < 0 {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// firstVersion returns the first entry that has the key of entry i.
func (b *block) firstVersion(i int) int {
	key, _ := b.split(i)
	if i == 0 || !b.hasSuffix(i-1, key) {
		return i
	}
	return sort.Search(i-1, func(j int) bool { return b.hasSuffix(j, key) })
}

// afterVersions returns the first entry after i that has another key, which may be b.len().
func (b *block) afterVersions(i int) int {
	key, _ := b.split(i)
	if i++; i == b.len() || !b.hasSuffix(i, key) {
		return i
	}
	return i + sort.Search(b.len()-i, func(j int) bool { return !b.hasSuffix(i+j, key) })
}

func (b *block) hasSuffix(i int, want []byte) bool {
	suffix, _ := b.split(i)
	return bytes.Equal(suffix, want)
}

// A blockBuilder holds entries with their whole keys until the shared prefix is known.
type blockBuilder struct {
	raw     []byte
	entries []rawEntry
	encoded []byte
}

type rawEntry struct{ start, keyEnd int }

func (b *blockBuilder) add(e *base.Entry) {
	b.entries = append(b.entries, rawEntry{len(b.raw), len(b.raw) + len(e.Key)})
	b.raw = binary.AppendUvarint(append(b.raw, e.Key...), e.Trailer())
	if e.Expiry != base.Never {
		b.raw = binary.AppendVarint(b.raw, e.Expiry)
	}
	b.raw = append(b.raw, e.Value...)
}

// size is about what finish would return if the keys shared nothing.
func (b *blockBuilder) size() int { return len(b.raw) + 3*len(b.entries) }

// fits reports whether e belongs in this block, if blocks are to have limit bytes.
func (b *blockBuilder) fits(e *base.Entry, limit int) bool {
	size := b.size() + len(e.Key) + len(e.Value)
	if size <= limit || len(b.entries) == 0 {
		return true
	}
	// A block that is smaller than its prefix would be little faster to decode.
	saved := base.SharedLen(b.key(0), e.Key) - shortPrefix
	return saved > 0 && size <= maxUnencodedBlock && size-saved*(len(b.entries)+1) <= max(limit, min(saved, largeValue))
}

func (b *blockBuilder) key(i int) []byte { return b.raw[b.entries[i].start:b.entries[i].keyEnd] }

// finish encodes the block and empties the builder.
func (b *blockBuilder) finish() []byte {
	shared := base.SharedLen(b.key(0), b.key(len(b.entries)-1))
	out := append(binary.AppendUvarint(b.encoded[:0], uint64(shared)), b.raw[:shared]...)
	first := len(out)
	for i, e := range b.entries {
		end := len(b.raw)
		if i+1 < len(b.entries) {
			end = b.entries[i+1].start
		}
		b.entries[i].start = len(out) - first
		out = append(binary.AppendUvarint(out, uint64(e.keyEnd-e.start-shared)), b.raw[e.start+shared:end]...)
	}
	for _, e := range b.entries {
		out = le.AppendUint16(out, uint16(e.start))
	}
	b.encoded = le.AppendUint16(out, uint16(len(b.entries)))
	b.raw, b.entries = b.raw[:0], b.entries[:0]
	return b.encoded
}
