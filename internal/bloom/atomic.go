package bloom

import (
	"encoding/binary"
	"iter"
	"slices"

	"golang.org/x/sys/cpu"
)

const blockWords = BlockSize / 8

// shift returns where a bit of a block lies in its native word.
func shift(bit uint64) uint64 {
	if cpu.IsBigEndian {
		bit ^= 56
	}
	return bit % 64
}

// AddAtomic is Add for a block, from Alloc, that other goroutines are using.
func (l *Layout) AddAtomic(b *Block, h uint64) {
	x := h & xMask
	segments := l.segments
	w := words(b)
	for i := range segments {
		bit := segments[i].bit(x)
		w[bit/64%blockWords].Or(1 << shift(bit))
	}
}

// TestAndAddAtomic is TestAndAdd for a block that other goroutines are using. It returns false
// only if it set the last of h's bits to be set, so at most one of any number of calls does.
func (l *Layout) TestAndAddAtomic(b *Block, h uint64) bool { return testAndAddShared(l, b, h) }

func testAndAddAtomic(l *Layout, b *Block, h uint64) bool {
	x := h & xMask
	segments := l.segments
	w := words(b)
	var missing [16]uint16
	n := uint64(0)
	for i := range segments { // with no branch on the block, which would be mispredicted
		bit := segments[i].bit(x)
		missing[n%16] = uint16(bit)
		n += ^w[bit/64%blockWords].Load() >> shift(bit) & 1
	}
	if n == 0 {
		return true
	}
	for _, bit := range missing[1:n] {
		w[bit/64%blockWords].Or(1 << shift(uint64(bit)))
	}
	last := uint64(missing[0])
	return w[last/64%blockWords].Or(1<<shift(last))>>shift(last)&1 != 0
}

// MayContainAtomic is MayContain for a block that AddAtomic may be changing.
func (l *Layout) MayContainAtomic(b *Block, h uint64) bool { return probeShared(l, b, h) }

func probeAtomic(l *Layout, b *Block, h uint64) bool {
	x := h & xMask
	segments := l.segments
	w := words(b)
	all := uint64(1)
	for i := range segments {
		bit := segments[i].bit(x)
		all &= w[bit/64%blockWords].Load() >> shift(bit)
	}
	return all != 0
}

// CopyAtomic copies src, which AddAtomic may be changing, to the start of dst.
// The copy holds every add that had returned.
func CopyAtomic(dst, src []Block) {
	for i := range src {
		from := words(&src[i])
		for j := range from {
			binary.NativeEndian.PutUint64(dst[i][8*j:], from[j].Load())
		}
	}
}

// Copies yields copies of blocks, which AddAtomic may be changing, a piece at a time. A piece is
// valid until the next.
func Copies(runs ...[]Block) iter.Seq[[]Block] {
	return func(yield func([]Block) bool) {
		var buf []Block
		for _, run := range runs {
			for piece := range slices.Chunk(run, 16<<10/BlockSize) {
				if len(buf) < len(piece) {
					buf = Alloc(len(piece))
				}
				CopyAtomic(buf, piece)
				if !yield(buf[:len(piece)]) {
					return
				}
			}
		}
	}
}

// OrAtomic sets in dst every bit of src. AddAtomic may be changing both.
func OrAtomic(dst, src []Block) {
	for i := range src {
		from := words(&src[i])
		to := words(&dst[i])
		for j := range from {
			to[j].Or(from[j].Load())
		}
	}
}

// ClearAtomic clears blocks that other goroutines are using.
func ClearAtomic(blocks []Block) {
	for i := range blocks {
		w := words(&blocks[i])
		for j := range w {
			w[j].Store(0)
		}
	}
}
