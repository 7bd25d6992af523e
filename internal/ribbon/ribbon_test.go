package ribbon

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
)

func randomHashes(rng *rand.Rand, n int) []uint64 {
	hashes := make([]uint64, n)
	for i := range hashes {
		hashes[i] = rng.Uint64()
	}
	return hashes
}

// build returns a piece with its shape as a reader would have it, and checks that every hash passes.
func build(t testing.TB, b *Builder, size int, hashes []uint64) (Shape, []byte) {
	t.Helper()
	piece := make([]byte, size)
	s := NewShape(size, b.Build(piece, hashes).Blocks())
	for _, x := range hashes {
		if !s.MayContain(piece, x) {
			t.Fatalf("a piece of %d bytes, shape %+v, rejects one of its %d hashes", size, s, len(hashes))
		}
	}
	return s, piece
}

func TestEveryHashPassesAtAnySize(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var b Builder
	for range 1000 {
		size := WordSize * (1 + rng.IntN(MaxSize/WordSize)>>rng.IntN(9))
		build(t, &b, size, randomHashes(rng, rng.IntN(8000)>>rng.IntN(14)))
	}
}

func TestTheMeasuredRateIsTheModels(t *testing.T) {
	if testing.Short() {
		t.Skip("needs much data")
	}
	rng := rand.New(rand.NewPCG(2, 2))
	var b Builder
	for _, bitsPerKey := range []float64{4, 5.5, 7, 8.5, 9, 10, 11} {
		const pieces = 40
		want := Rate(pieces*8*MaxSize/bitsPerKey, bitsPerKey)
		probes := int(1500 / want / pieces)
		passed := 0
		for range pieces {
			mean := 8 * MaxSize / bitsPerKey
			s, piece := build(t, &b, MaxSize, randomHashes(rng, int(mean+math.Sqrt(mean)*rng.NormFloat64())))
			for range probes {
				if s.MayContain(piece, rng.Uint64()) {
					passed++
				}
			}
		}
		got := float64(passed) / float64(pieces*probes)
		t.Logf("%g bits per key: %.5f, and %.5f by the model", bitsPerKey, got, want)
		if got < want/1.15 || got > want*1.15 {
			t.Errorf("%g bits per key: the rate is %.5f, and the model's %.5f", bitsPerKey, got, want)
		}
	}
}

func TestRepeatedHashesAreOrdinary(t *testing.T) {
	hashes := slices.Repeat(randomHashes(rand.New(rand.NewPCG(3, 3)), 500), 3)
	if s, _ := build(t, new(Builder), MaxSize, hashes); s == (Shape{}) {
		t.Error("the piece passes every hash")
	}
}

func TestAPieceThatCannotBeSolvedPassesEveryHash(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	crowded := randomHashes(rng, 1000)
	for i := range crowded {
		crowded[i] >>= 20 // they all have the same first row
	}
	for _, hashes := range [][]uint64{crowded, randomHashes(rng, 8*MaxSize)} {
		if s, piece := build(t, new(Builder), MaxSize, hashes); s != (Shape{}) || !s.MayContain(piece, 1) {
			t.Errorf("%d hashes gave the shape %+v", len(hashes), s)
		}
	}
}

func TestNoShapeReadsOutsideItsPiece(t *testing.T) {
	for size := WordSize; size <= MaxSize; size += 7 * WordSize {
		piece := make([]byte, size)
		for blocks := range size/WordSize + 3 {
			s := NewShape(size, blocks)
			if s.Blocks() != blocks && s != (Shape{}) {
				t.Fatalf("%d blocks in %d bytes gave the shape %+v", blocks, size, s)
			}
			for _, x := range []uint64{0, math.MaxUint64} {
				s.MayContain(piece[:size:size], x)
				if at := s.Offset(x); at >= size {
					t.Fatalf("shape %+v: offset %d of %d", s, at, size)
				}
			}
		}
	}
}

// storedPiece has 3 blocks, and the XXH64 of each of the first 150 bytes, split among 5 pieces.
const storedPiece = "75cf4324de7c9ca9481dc6e2ed9e7e2b7c3c5d65e28429c8606faa050cbabe9221054862915c6b7311486d800732f4f144a68ec6" +
	"bd641a09656590818ca400d72f4ea53b38b1b12be561bd9b9cc3c42ff41f204de55f316f431882382e8daddf776b6373f249e07a" +
	"ad1bb139b6fbe9c384c4b60b235adc275d6e9daa7708f5507c155e8ba37f325983a6da0000000000818b0e220000000015baf920" +
	"000000003bcf9622000000007694780200000000a7ca3c0000000000b5a62826000000003754f424000000002135322200000000"

func TestAStoredPieceKeepsItsMeaning(t *testing.T) {
	piece, err := hex.DecodeString(storedPiece)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 256 {
		_, x := Split(xxhash.Sum64([]byte{byte(i)}), 5)
		if got := NewShape(len(piece), 3).MayContain(piece, x); got != (i < 150) {
			t.Errorf("byte %d: %v", i, got)
		}
	}
}

func BenchmarkBuild(b *testing.B) {
	const n = 3500
	hashes := randomHashes(rand.New(rand.NewPCG(5, 5)), 64*n)
	piece := make([]byte, MaxSize)
	var builder Builder
	for i := 0; b.Loop(); i++ {
		builder.Build(piece, hashes[i%64*n:][:n-i%64])
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/n, "ns/key")
}

func BenchmarkMayContain(b *testing.B) {
	s, piece := build(b, new(Builder), MaxSize, randomHashes(rand.New(rand.NewPCG(6, 6)), 3500))
	for x := uint64(0); b.Loop(); x += golden {
		s.MayContain(piece, x)
	}
}
