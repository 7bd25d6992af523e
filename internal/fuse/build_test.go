package fuse

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomHashes(seed uint64, n int) []uint64 {
	rng := rand.New(rand.NewPCG(seed, 0))
	hashes := make([]uint64, n)
	for i := range hashes {
		hashes[i] = rng.Uint64()
	}
	return hashes
}

// build returns the filter of hashes, once it has checked that each is in it.
func build(t *testing.T, hashes []uint64, width uint8) (Shape, []byte) {
	t.Helper()
	var b Builder
	for _, h := range hashes {
		b.Add(h)
	}
	s, data := b.Build(width)
	if !s.Valid() || s.Size() != int64(len(data)) {
		t.Fatalf("%+v has %d bytes", s, len(data))
	}
	for _, h := range hashes {
		if !s.MayContain(data, h) {
			t.Fatalf("%+v of %d hashes lacks %#x", s, len(hashes), h)
		}
	}
	return s, data
}

func TestEverySizeBuildsInAFewAttempts(t *testing.T) {
	retried := 0
	for n := 0; n < 20_000; n += 1 + n/30 {
		s, _ := build(t, randomHashes(uint64(n), n), 8)
		if s.Seed > 8 {
			t.Errorf("%d hashes took %d attempts", n, s.Seed+1)
		}
		retried += oneIf(s.Seed > 0)
	}
	if retried == 0 {
		t.Error("no build needed a second attempt, so that went untested")
	}
}

func TestEveryWidthHasItsRate(t *testing.T) {
	absent := randomHashes(2, 100_000)
	for width := uint8(1); width <= MaxWidth; width++ {
		s, data := build(t, randomHashes(1, 3000), width)
		hits := 0
		for _, h := range absent {
			hits += oneIf(s.MayContain(data, h))
		}
		if want := s.Rate() * float64(len(absent)); math.Abs(float64(hits)-want) > 4*math.Sqrt(want)+1 {
			t.Errorf("%d bits: %d false positives, want %.1f", width, hits, want)
		}
		if got := WidthFor(s.Rate()); got != width || width < MaxWidth && WidthFor(0.99*s.Rate()) != width+1 {
			t.Errorf("the rate of %d bits asks for %d", width, got)
		}
	}
}

func TestRepeatedHashesChangeNothing(t *testing.T) {
	for _, n := range []int{1, 2, 100, 20_000} {
		distinct := randomHashes(3, n)
		distinct[0] = 0
		wantShape, want := build(t, distinct, 8)
		repeated := slices.Concat(distinct, slices.Repeat(distinct[:1], 50_000), distinct, distinct)
		if s, data := build(t, repeated, 8); s != wantShape || !bytes.Equal(data, want) {
			t.Errorf("%d hashes: %+v with repeats, and %+v without", n, s, wantShape)
		}
	}
}

// Under the first seed these all own the same three slots, more often than a byte can count.
func TestHashesThatWereChosenToCollideStillBuild(t *testing.T) {
	inverse := uint64(golden)
	for range 5 {
		inverse *= 2 - golden*inverse
	}
	var hashes []uint64
	for i := range uint64(257) {
		x := i << 36
		hashes = append(hashes, (x^x>>32)*inverse)
		if Mix(hashes[i], 0) != x {
			t.Fatal("the hashes do not mix as intended")
		}
	}
	if s, _ := build(t, hashes, 8); s.Seed == 0 {
		t.Error("the first seed worked")
	}
}

func TestShapesOutOfRangeAreNotValid(t *testing.T) {
	for _, s := range []Shape{
		{Width: 0, Segments: 1},
		{Width: MaxWidth + 1, Segments: 1},
		{Width: 8, Segments: 0},
		{Width: 8, Segments: 1, SegmentBits: maxSegmentBits + 1},
		{Width: 8, Segments: math.MaxUint32},
		{Width: 8, Segments: 1 << 14, SegmentBits: maxSegmentBits},
	} {
		if s.Valid() {
			t.Errorf("%+v is valid", s)
		}
	}
}
