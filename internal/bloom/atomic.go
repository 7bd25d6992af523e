package bloom

import (
	"encoding/binary"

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

// MayContainAtomic is MayContain for a block that AddAtomic may be changing.
func (l *Layout) MayContainAtomic(b *Block, h uint64) bool {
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
// Bits are never cleared, so the copy holds every add that had returned.
func CopyAtomic(dst, src []Block) {
	for i := range src {
		from := words(&src[i])
		for j := range from {
			binary.NativeEndian.PutUint64(dst[i][8*j:], from[j].Load())
		}
	}
}
