package bloom

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// segmentSizes lists, for each k, the k pairwise coprime sizes that fit a
// block and have the greatest product, which makes them as even as they can be.
var segmentSizes = [MaxK][]int{
	{512},
	{255, 257},
	{169, 171, 172},
	{125, 127, 129, 131},
	{97, 101, 103, 105, 106},
	{77, 81, 83, 85, 89, 97},
	{67, 69, 71, 73, 76, 77, 79},
	{53, 59, 61, 63, 65, 67, 71, 73},
	{47, 49, 53, 55, 57, 59, 61, 64, 67},
	{41, 43, 47, 49, 51, 52, 53, 55, 59, 61},
	{31, 37, 41, 43, 46, 47, 49, 51, 53, 55, 59},
	{25, 29, 31, 37, 41, 43, 46, 47, 49, 51, 53, 59},
	{23, 25, 29, 31, 34, 37, 39, 41, 43, 47, 49, 53, 61},
}

// A segment is the bits [start, start+size) of a block.
type segment struct {
	inverse uint64 // 2^64 / size, rounded up
	size    uint64
	start   uint64
}

// bit returns start + x mod size. The product x*inverse wraps to the fractional
// part of x/size, and scaling that by size leaves the remainder. It is exact
// while x*size < 2^64.
func (s *segment) bit(x uint64) uint64 {
	r, _ := bits.Mul64(x*s.inverse, s.size)
	return s.start + r
}

// A Layout cuts a block into k segments. It is immutable.
type Layout struct {
	vectors  vectors // the segments again, as the vector probe wants them
	segments []segment
}

var layouts = makeLayouts()

func makeLayouts() (all [MaxK]Layout) {
	for i, sizes := range segmentSizes {
		segments := make([]segment, len(sizes))
		var start uint64
		for j, n := range sizes {
			size := uint64(n)
			segments[j] = segment{inverse: math.MaxUint64/size + 1, size: size, start: start}
			start += size
		}
		all[i] = Layout{vectors: makeVectors(segments), segments: segments}
	}
	return all
}

// LayoutFor returns the layout with k segments, or nil unless 1 <= k <= MaxK.
func LayoutFor(k int) *Layout {
	if k < 1 || k > MaxK {
		return nil
	}
	return &layouts[k-1]
}

// K returns the number of segments.
func (l *Layout) K() int { return len(l.segments) }

// Bit returns the bit that hash h owns in segment i.
func (l *Layout) Bit(i int, h uint64) uint64 { return l.segments[i].bit(h & xMask) }

// Add sets the bits of hash h in b.
func (l *Layout) Add(b *Block, h uint64) {
	x := h & xMask
	segments := l.segments
	for i := range segments {
		bit := segments[i].bit(x)
		b[bit/8%BlockSize] |= 1 << (bit % 8)
	}
}

// TestAndAdd is Add, and reports whether every bit was set already.
func (l *Layout) TestAndAdd(b *Block, h uint64) bool {
	x := h & xMask
	segments := l.segments
	var missing byte
	for i := range segments {
		bit := segments[i].bit(x)
		at := &b[bit/8%BlockSize]
		mask := byte(1) << (bit % 8)
		missing |= mask &^ *at
		*at |= mask
	}
	return missing == 0
}

// MayContain reports whether every bit of hash h is set in b. No branch
// depends on the block, so the cache misses of successive calls overlap.
func (l *Layout) MayContain(b *Block, h uint64) bool { return probe(l, b, h) }

// MayContainPortable is MayContain without vector instructions.
func (l *Layout) MayContainPortable(b *Block, h uint64) bool { return probePortable(l, b, h) }

func probePortable(l *Layout, b *Block, h uint64) bool {
	x := h & xMask
	segments := l.segments
	all := uint64(1)
	for i := range segments {
		bit := segments[i].bit(x)
		all &= binary.LittleEndian.Uint64(b[bit/64%8*8:]) >> (bit % 64)
	}
	return all != 0
}
