//go:build !purego

package bloom

import "golang.org/x/sys/cpu"

// useAVX2 is read by the assembly. GODEBUG=cpu.avx2=off clears it.
var useAVX2 = cpu.X86.HasAVX2

// A vector describes eight segments, one in each 32-bit lane.
//
// With x cut into halves of 20 bits, low*x0 + high*x1 wraps to the fractional
// part of x/size, too large by under 2^21 parts in 2^32. Remainders are at
// least 2^23 parts apart, so rounding it up to 16 bits and scaling by size
// gives the remainder exactly.
type vector struct {
	low   [8]uint32 // the fractional part of 1/size, rounded up
	high  [8]uint32 // the fractional part of 2^20/size, rounded up
	size  [8]uint32
	start [8]uint32
}

// vectors holds a layout's segments. Spare lanes repeat earlier ones.
type vectors [2]vector

func makeVectors(segments []segment) (vs vectors) {
	for i := range 8 * len(vs) {
		s := segments[i%len(segments)]
		v := &vs[i/8]
		lane := i % 8
		fraction := func(n uint64) uint32 { return uint32((n%s.size<<32 + s.size - 1) / s.size) }
		v.low[lane] = fraction(1)
		v.high[lane] = fraction(1 << (xBits / 2))
		v.size[lane] = uint32(s.size)
		v.start[lane] = uint32(s.start)
	}
	return vs
}

// probe tests all segments at once with AVX2, or else jumps to probePortable.
// Choosing inside the assembly lets MayContain be inlined.
//
//go:noescape
func probe(l *Layout, b *Block, h uint64) bool

// probeShared is probe for a block that AddAtomic may be changing, and without AVX2 jumps to
// probeAtomic. The processor orders vector loads as it does atomic ones. Like those, they may see
// the words of a block at different moments.
//
//go:noescape
func probeShared(l *Layout, b *Block, h uint64) bool

func testAndAddShared(l *Layout, b *Block, h uint64) bool {
	if useAVX2 {
		return testAndAddVector(l, b, h)
	}
	return testAndAddAtomic(l, b, h)
}

// testAndAddVector is testAndAddAtomic with AVX2. It sets the same bits, and the same one last.
//
//go:noescape
func testAndAddVector(l *Layout, b *Block, h uint64) bool
