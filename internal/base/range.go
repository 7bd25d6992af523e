package base

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Range is the keys with Start <= key < End. Only a nil End is unbounded.
type Range struct{ Start, End []byte }

// Below reports whether key comes before end, which is unbounded if nil.
func Below(key, end []byte) bool { return end == nil || bytes.Compare(key, end) < 0 }

// EndBelow reports whether the end a comes before the end b.
func EndBelow(a, b []byte) bool { return a != nil && Below(a, b) }

// Empty reports whether no key lies in r.
func (r Range) Empty() bool { return !Below(r.Start, r.End) }

// Contains reports whether key lies in r.
func (r Range) Contains(key []byte) bool {
	return bytes.Compare(r.Start, key) <= 0 && Below(key, r.End)
}

// Covers reports whether all of o lies in r.
func (r Range) Covers(o Range) bool {
	return bytes.Compare(r.Start, o.Start) <= 0 && !EndBelow(r.End, o.End)
}

// Overlaps reports whether two ranges, neither empty, share a key.
func (r Range) Overlaps(o Range) bool { return Below(r.Start, o.End) && Below(o.Start, r.End) }

// Union returns the least range that covers r and o.
func (r Range) Union(o Range) Range {
	if bytes.Compare(o.Start, r.Start) < 0 {
		r.Start = o.Start
	}
	if EndBelow(r.End, o.End) {
		r.End = o.End
	}
	return r
}

// Intersect returns the keys that lie in both r and o.
func (r Range) Intersect(o Range) Range {
	if bytes.Compare(o.Start, r.Start) > 0 {
		r.Start = o.Start
	}
	if EndBelow(o.End, r.End) {
		r.End = o.End
	}
	return r
}

// Clone returns a copy of r that shares no memory with it.
func (r Range) Clone() Range { return Range{bytes.Clone(r.Start), bytes.Clone(r.End)} }

// Successor returns the least key above key, in new memory.
func Successor(key []byte) []byte { return slices.Concat(key, []byte{0}) }

// PrefixEnd returns the least key above all that begin with prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xFF {
			end := bytes.Clone(prefix[:i+1])
			end[i]++
			return end
		}
	}
	return nil
}

// SharedLen returns the length of the longest prefix that a and b share.
func SharedLen(a, b []byte) int {
	n, i := min(len(a), len(b)), 0
	for ; i+8 <= n; i += 8 {
		if x := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); x != 0 {
			return i + bits.TrailingZeros64(x)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

// Head returns the first eight bytes of key, padded with zeros, as an integer.
// Keys with different heads compare as their heads do.
func Head(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var head uint64
	for i, b := range key {
		head |= uint64(b) << (56 - 8*i)
	}
	return head
}
