package sstable

import (
	"encoding/binary"

	"github.com/winnow/winnow/internal/base"
)

// Blocks are small, because a lookup decodes a whole one to read an entry. That takes time
// in proportion to its stored size, so data that compresses well gets larger blocks, in
// which it compresses better still.
const (
	minBlockSize    = 1 << 10
	maxBlockSize    = 4 << 10
	storedBlockSize = 512
	// A lookup decodes one value of a block of columns, but checks all its bytes and may pass all its keys.
	storedColumnsSize = 1 << 10
	maxColumnEntries  = 64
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

// A blockBuilder holds entries with their whole keys until the shared prefix is known.
type blockBuilder struct {
	raw     []byte
	entries []rawEntry
	encoded []byte
	offsets []byte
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

// end returns where entry i ends in raw.
func (b *blockBuilder) end(i int) int {
	if i+1 < len(b.entries) {
		return b.entries[i+1].start
	}
	return len(b.raw)
}

// fields returns what add was given for entry i, apart from the key.
func (b *blockBuilder) fields(i int) (trailer uint64, expiry int64, value []byte) {
	rest := b.raw[b.entries[i].keyEnd:b.end(i)]
	trailer, n := binary.Uvarint(rest)
	if rest = rest[n:]; trailer&base.TagExpires == 0 {
		return trailer, base.Never, rest
	}
	expiry, n = binary.Varint(rest)
	return trailer, expiry, rest[n:]
}

func (b *blockBuilder) reset() { b.raw, b.entries = b.raw[:0], b.entries[:0] }
