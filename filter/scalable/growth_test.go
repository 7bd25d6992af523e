package scalable

import (
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"github.com/winnow/winnow/filter"
	"github.com/winnow/winnow/filter/internal/blocked"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

func key(i int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(i)) }

func smallFilter(t *testing.T) *Filter {
	f, err := New(1, 0.01)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestRateStaysBoundedOverManyStages(t *testing.T) {
	f := smallFilter(t)
	for i := 0; len(f.chain().stages) < 10; i++ {
		f.Add(key(i))
	}
	sum := 0.0
	for _, stage := range f.chain().stages {
		sum += blocked.Rate(stage.Layout, stage.Blocks)
	}
	if sum > 0.01 || sum < 0.005 {
		t.Errorf("the stages' rates add up to %g", sum)
	}
}

func TestRepeatedKeysTakeNoRoom(t *testing.T) {
	f := smallFilter(t)
	for i := range 50_000 {
		f.Add(key(i % 100))
	}
	if f.chain().room.Load() != minKeys-100 || len(f.chain().stages) != 1 {
		t.Errorf("%d stages, room for %d", len(f.chain().stages), f.chain().room.Load())
	}
}

func TestOnlyTheSizeLimitEndsGrowth(t *testing.T) {
	keys := float64(minKeys)
	rate := minRate * (1 - tightening)
	for ; keys*bloom.BitsFor(rate) <= sizing.MaxBlocks*bloom.BlockBits; keys, rate = 2*keys, rate*tightening {
		if rate < sizing.MinRate {
			t.Fatalf("a stage of %g keys would need a rate of %g", keys, rate)
		}
	}
	if _, err := New(math.MaxInt, 0.01); !errors.Is(err, filter.ErrInvalid) {
		t.Errorf("too many keys: %v", err)
	}
}

func TestKeysAreKeptWhenItCannotGrow(t *testing.T) {
	f := smallFilter(t)
	f.chain().capacity = math.MaxInt / 2
	f.chain().room.Store(0)
	if f.Add(key(1)); !f.MayContain(key(1)) || len(f.chain().stages) != 1 {
		t.Errorf("lost the key, or grew to %d stages", len(f.chain().stages))
	}
}
