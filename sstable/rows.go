package sstable

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/winnow/winnow/internal/base"
)

// A rowBlock stores the prefix that all its keys share once. Every entry has an
// offset, so a block can be searched, and walked backwards, without decoding the rest.
//
//	block  prefix length | prefix | entries | offsets (2 each) | count (2)
//	entry  suffix length | suffix | sequence number and tag | [expiry] | value
//
// Lengths and numbers are varints. A value ends where the next entry begins.
type rowBlock struct {
	prefix, entries, offsets []byte
}

func (b *rowBlock) init(data []byte) bool {
	*b = rowBlock{}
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
	*b = rowBlock{data[:prefixLen], data[prefixLen:end], data[end : len(data)-2]}
	return true
}

func (b *rowBlock) len() int { return len(b.offsets) / 2 }

// split returns entry i's key suffix and what follows it. The rest is empty if the
// entry is malformed.
func (b *rowBlock) split(i int) (suffix, rest []byte) {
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
func (b *rowBlock) read(i int, e *base.Entry) bool {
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
func (b *rowBlock) search(key []byte) int {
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
func (b *rowBlock) firstVersion(i int) int {
	key, _ := b.split(i)
	if i == 0 || !b.hasSuffix(i-1, key) {
		return i
	}
	return sort.Search(i-1, func(j int) bool { return b.hasSuffix(j, key) })
}

// afterVersions returns the first entry after i that has another key, which may be b.len().
func (b *rowBlock) afterVersions(i int) int {
	key, _ := b.split(i)
	if i++; i == b.len() || !b.hasSuffix(i, key) {
		return i
	}
	return i + sort.Search(b.len()-i, func(j int) bool { return !b.hasSuffix(i+j, key) })
}

func (b *rowBlock) hasSuffix(i int, want []byte) bool {
	suffix, _ := b.split(i)
	return bytes.Equal(suffix, want)
}

// rows returns the entries as a rowBlock, valid until the next call.
func (b *blockBuilder) rows() []byte {
	shared := base.SharedLen(b.key(0), b.key(len(b.entries)-1))
	out := append(binary.AppendUvarint(b.encoded[:0], uint64(shared)), b.raw[:shared]...)
	first := len(out)
	b.offsets = b.offsets[:0]
	for i, e := range b.entries {
		b.offsets = le.AppendUint16(b.offsets, uint16(len(out)-first))
		out = append(binary.AppendUvarint(out, uint64(e.keyEnd-e.start-shared)), b.raw[e.start+shared:b.end(i)]...)
	}
	b.encoded = le.AppendUint16(append(out, b.offsets...), uint16(len(b.entries)))
	return b.encoded
}
