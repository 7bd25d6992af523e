package sstable

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/symbols"
)

// A columnBuilder lays a block's entries out as a columnBlock.
type columnBuilder struct {
	shared, suffixEnds, valueEnds, tags, seqs, expiries []uint64
	suffixes, values                                    []byte
	encoded                                             bool // some value is
}

func (c *columnBuilder) columns() [6]*[]uint64 {
	return [...]*[]uint64{&c.shared, &c.suffixEnds, &c.valueEnds, &c.tags, &c.seqs, &c.expiries}
}

// fill takes the entries of b.
func (c *columnBuilder) fill(b *blockBuilder, fence []byte, compressor *symbols.Compressor) {
	for _, column := range c.columns() {
		*column = slices.Grow((*column)[:0], len(b.entries))[:len(b.entries)]
	}
	c.suffixes, c.values = c.suffixes[:0], c.values[:0]
	c.encoded = false
	last, someExpiry := fence, int64(0)
	for i := range b.entries {
		key := b.key(i)
		shared := base.SharedLen(last, key)
		c.suffixes = append(c.suffixes, key[shared:]...)
		c.shared[i], c.suffixEnds[i] = uint64(shared), uint64(len(c.suffixes))
		last = key

		trailer, expiry, value := b.fields(i)
		c.seqs[i], c.tags[i] = trailer>>base.TagBits, trailer%(1<<base.TagBits)<<1
		if c.expiries[i] = uint64(expiry); expiry != base.Never {
			someExpiry = expiry
		}

		var encoded bool
		if c.values, encoded = compressor.Append(c.values, key, value); encoded {
			c.tags[i] |= encodedValue
			c.encoded = true
		}
		c.valueEnds[i] = uint64(len(c.values))
	}
	for i, expiry := range c.expiries {
		if int64(expiry) == base.Never { // it is not read, and must not widen the column
			c.expiries[i] = uint64(someExpiry)
		}
	}
}

// appendBlock appends the block's payload. Its values are encoded against the given table.
func (c *columnBuilder) appendBlock(dst []byte, table int) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(c.shared))), uint64(table))
	for _, column := range c.columns() {
		dst = appendColumn(dst, *column)
	}
	return append(append(dst, c.suffixes...), c.values...)
}

func appendColumn(dst []byte, numbers []uint64) []byte {
	least := slices.Min(numbers)
	width := uint(bits.Len64(slices.Max(numbers) - least))
	if width > maxPackedWidth {
		width = 64
	}
	dst = binary.AppendUvarint(append(dst, byte(width)), least)
	if width == 0 {
		return dst
	}
	var word uint64
	var filled uint
	for _, n := range numbers {
		word |= (n - least) << filled
		if filled += width; filled >= 64 {
			dst = le.AppendUint64(dst, word)
			filled -= 64
			word = (n - least) >> (width - filled)
		}
	}
	return le.AppendUint64(dst, word)[:len(dst)+int(filled+7)/8]
}
