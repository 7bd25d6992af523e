package bloom

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

func setBits(b *Block) []int {
	var set []int
	for i := range BlockBits {
		if b[i/8]>>(i%8)&1 == 1 {
			set = append(set, i)
		}
	}
	return set
}

// definedBits is the format's definition, with plain division.
func definedBits(k int, h uint64) []int {
	var set []int
	start := 0
	for _, size := range segmentSizes[k-1] {
		set = append(set, start+int(h%(1<<40)%uint64(size)))
		start += size
	}
	return set
}

// testHashes returns random hashes, and runs around the points at which a
// remainder by multiplication is closest to going wrong.
func testHashes() []uint64 {
	rng := rand.New(rand.NewPCG(1, 2))
	var hashes []uint64
	for i := range uint64(BlockBits) {
		hashes = append(hashes, i, ^i, 1<<20-256+i, 1<<32-256+i, xMask-i, rng.Uint64(), rng.Uint64())
	}
	if testing.Short() {
		return hashes[:len(hashes)/8]
	}
	return hashes
}

func TestSegmentsAreCoprimeAndLeaveAtMostOneBit(t *testing.T) {
	for i, sizes := range segmentSizes {
		total := 0
		for j, size := range sizes {
			total += size
			for _, other := range sizes[:j] {
				for d := 2; d <= other; d++ {
					if size%d == 0 && other%d == 0 {
						t.Errorf("k=%d: %d divides both %d and %d", i+1, d, other, size)
					}
				}
			}
		}
		if k := LayoutFor(i + 1).K(); k != i+1 || total > BlockBits || total < BlockBits-1 {
			t.Errorf("k=%d: %d segments of %d bits in all", i+1, k, total)
		}
	}
	if LayoutFor(0) != nil || LayoutFor(MaxK+1) != nil {
		t.Error("a k out of range has a layout")
	}
}

func TestAddSetsTheRemainders(t *testing.T) {
	for k := 1; k <= MaxK; k++ {
		for _, h := range testHashes() {
			b := Alloc(3)
			LayoutFor(k).Add(&b[0], h)
			if got, want := setBits(&b[0]), definedBits(k, h); !slices.Equal(got, want) {
				t.Fatalf("k=%d h=%#x: bits %v, want %v", k, h, got, want)
			}
			LayoutFor(k).AddAtomic(&b[1], h)
			if CopyAtomic(b[2:], b[1:2]); b[2] != b[0] {
				t.Fatalf("k=%d h=%#x: atomic bits %v, want %v", k, h, setBits(&b[2]), setBits(&b[0]))
			}
		}
	}
}

func TestProbesNeedExactlyTheAddedBits(t *testing.T) {
	t.Run("chosen", func(t *testing.T) { testProbe(t, (*Layout).MayContain) })
	t.Run("portable", func(t *testing.T) { testProbe(t, (*Layout).MayContainPortable) })
	t.Run("atomic", func(t *testing.T) { testProbe(t, (*Layout).MayContainAtomic) })
	t.Run("test and add", func(t *testing.T) { testProbe(t, (*Layout).TestAndAdd) })
	t.Run("atomic test and add", func(t *testing.T) { testProbe(t, (*Layout).TestAndAddAtomic) })
}

func testProbe(t *testing.T, mayContain func(*Layout, *Block, uint64) bool) {
	b := &Alloc(1)[0]
	for k := 1; k <= MaxK; k++ {
		l := LayoutFor(k)
		for _, h := range testHashes() {
			*b = Block{}
			if l.Add(b, h); !mayContain(l, b, h) {
				t.Fatalf("k=%d h=%#x: false negative", k, h)
			}
			for _, bit := range definedBits(k, h) {
				for i := range b {
					b[i] = 0xFF
				}
				if b[bit/8] ^= 1 << (bit % 8); mayContain(l, b, h) {
					t.Fatalf("k=%d h=%#x: bit %d is not checked", k, h, bit)
				}
			}
		}
	}
}

var sharedTestAndAdds = map[string]func(*Layout, *Block, uint64) bool{
	"chosen": (*Layout).TestAndAddAtomic, "portable": testAndAddAtomic,
}

func TestASharedTestAndAddSetsTheBitsOfAPlainOne(t *testing.T) {
	for name, testAndAdd := range sharedTestAndAdds {
		for k := 1; k <= MaxK; k++ {
			l, b := LayoutFor(k), Alloc(3) // its neighbours must stay empty
			var want Block
			for i, h := range testHashes() {
				if i%128 == 0 {
					b[1], want = Block{}, Block{}
				}
				if testAndAdd(l, &b[1], h) != l.TestAndAdd(&want, h) || !slices.Equal(b, []Block{{}, want, {}}) {
					t.Fatalf("%s, k=%d h=%#x: another answer, or bits %v instead of %v", name, k, h, setBits(&b[1]), setBits(&want))
				}
			}
		}
	}
}

// Each hash has a block of its own, so none is a false positive.
func TestOneOfTheRacersWithAHashHearsThatItIsNew(t *testing.T) {
	const racers, hashes = 2, 20_000
	for name, testAndAdd := range sharedTestAndAdds {
		for _, k := range []int{1, 7, MaxK} {
			l, blocks := LayoutFor(k), Alloc(hashes)
			heard := make([]atomic.Int32, hashes)
			var next atomic.Int64 // which keeps the racers together
			var wg sync.WaitGroup
			for range racers {
				wg.Go(func() {
					for i := next.Load(); i < hashes; i = next.Load() {
						if !testAndAdd(l, &blocks[i], uint64(i)*0x9E3779B97F4A7C15) {
							heard[i].Add(1)
						}
						next.CompareAndSwap(i, i+1)
					}
				})
			}
			wg.Wait()
			for i := range heard {
				if n := heard[i].Load(); n != 1 {
					t.Fatalf("%s, k=%d: %d heard that hash %d is new", name, k, n, i)
				}
			}
		}
	}
}

func TestBlocksAreAligned(t *testing.T) {
	for n := 1; n < 700; n++ {
		b := Alloc(n)
		if len(b) != n || misalignment(&b[0]) != 0 {
			t.Fatalf("Alloc(%d): %d blocks at %p", n, len(b), b)
		}
		if Bytes(b)[n*BlockSize-1] = 7; b[n-1][BlockSize-1] != 7 {
			t.Fatal("Bytes returned a copy")
		}
	}
	buf := make([]byte, 4*BlockSize)
	for skew := range BlockSize {
		if b := alignWithin(buf[skew:skew+3*BlockSize], 2); len(b) != 2 || misalignment(&b[0]) != 0 {
			t.Fatalf("skew %d: %d blocks at %p", skew, len(b), b)
		}
	}
	if len(Bytes(Alloc(0))) != 0 {
		t.Error("no blocks have bytes")
	}
}
