package bloom

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestKeysStayOnTheStack(t *testing.T) {
	l := LayoutFor(MaxK)
	b := &Alloc(1)[0]
	for _, hasher := range []Hasher{{}, Keyed([16]byte{1})} {
		allocs := testing.AllocsPerRun(100, func() {
			var key [16]byte
			var local Block
			l.Add(&local, hasher.Sum(key[:]))
			l.MayContain(&local, hasher.SumString("key"))
			l.AddAtomic(b, 1)
		})
		if allocs != 0 {
			t.Errorf("%v allocations", allocs)
		}
	}
}

func BenchmarkProbe(b *testing.B) {
	blocks := Alloc(1 << 10)
	for i := range Bytes(blocks) {
		Bytes(blocks)[i] = byte(rand.Uint32())
	}
	const step = 0x9E3779B97F4A7C15
	for _, k := range []int{6, 8, 11} {
		l := LayoutFor(k)
		h := uint64(0)
		b.Run(fmt.Sprintf("k=%d/chosen", k), func(b *testing.B) {
			for b.Loop() {
				h += step
				l.MayContain(&blocks[h>>54], h)
			}
		})
		b.Run(fmt.Sprintf("k=%d/portable", k), func(b *testing.B) {
			for b.Loop() {
				h += step
				probePortable(l, &blocks[h>>54], h)
			}
		})
	}
}
