package filter_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/winnow/winnow/filter/counting"
	"github.com/winnow/winnow/filter/cuckoo"
)

type remover interface {
	set
	Remove(key []byte) bool
}

var removingKinds = []kind{countingKind, cuckooKind}

// tryAdd returns false if a cuckoo filter was full.
func tryAdd(s set, key []byte) bool {
	if c, ok := s.(cuckooSet); ok {
		return c.Filter.Add(key) == nil
	}
	s.Add(key)
	return true
}

// The filters are too small, so counters saturate and tables fill.
func TestRemovalNeverLosesAnotherKey(t *testing.T) {
	forKinds(t, removingKinds, func(t *testing.T, k kind) {
		for seed := range uint64(effort(20)) {
			rng := rand.New(rand.NewPCG(seed, 0))
			s := must(k.make(20, 0.1/float64(1+seed*seed*seed))).(remover)
			copies := make([]int, 10+rng.IntN(100))
			for step := range 1500 {
				i := rng.IntN(len(copies))
				adding := rng.IntN(1500) > step
				switch key := integerKey(nil, i); {
				case adding && tryAdd(s, key):
					copies[i]++
				case !adding && copies[i] > 0:
					if copies[i]--; !s.Remove(key) {
						t.Fatalf("seed %d: key %d was not there to remove", seed, i)
					}
				}
				if other := rng.IntN(len(copies)); copies[other] > 0 && !s.MayContain(integerKey(nil, other)) {
					t.Fatalf("seed %d: lost key %d", seed, other)
				}
			}
		}
	})
}

func TestRemovingEveryKeyEmptiesTheFilter(t *testing.T) {
	const n = 5000
	forKinds(t, removingKinds, func(t *testing.T, k kind) {
		s := k.filled(n).(remover)
		for i := range n {
			if absent := textKey(nil, -1-i); !s.MayContain(absent) && s.Remove(absent) {
				t.Fatalf("removed %q, which was absent", absent)
			}
			if !s.Remove(textKey(nil, i)) {
				t.Fatalf("key %d was not there to remove", i)
			}
		}
		if !sameBits(s, must(k.make(n, 0.01))) {
			t.Error("something is left")
		}
		if k.zero().(remover).Remove(nil) {
			t.Error("removed a key from the zero value")
		}
	})
}

func TestSaturatedCountersStay(t *testing.T) {
	for copies := 1; copies < 40; copies++ {
		f := must(counting.New(1, 0.01))
		for range copies {
			f.Add(nil)
		}
		for range copies {
			if !f.Remove(nil) {
				t.Fatalf("one of %d copies was lost", copies)
			}
		}
		if got, want := f.MayContain(nil), copies >= 15; got != want {
			t.Errorf("after %d copies came and went: %v, want %v", copies, got, want)
		}
	}
}

func TestFullCuckooRefusesAndChangesNothing(t *testing.T) {
	for _, capacity := range []int{1, 30, 1000, 20_000} {
		for _, rate := range []float64{0.5, 0.001, 1e-9} {
			f := must(cuckoo.New(capacity, rate))
			n := 0
			for f.Add(integerKey(nil, n)) == nil {
				n++
			}
			before := must(f.MarshalBinary())
			if err := f.Add(integerKey(nil, n)); !errors.Is(err, cuckoo.ErrFull) || !bytes.Equal(before, must(f.MarshalBinary())) {
				t.Errorf("capacity %d, rate %g: a refused add changed the filter; error %v", capacity, rate, err)
			}
			if found := passing(cuckooSet{f}, integerKey, 0, n); n < capacity || found != n {
				t.Errorf("capacity %d, rate %g: took %d keys and holds %d", capacity, rate, n, found)
			}
		}
	}
}
