package filter_test

import (
	"bytes"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow/filter"
)

var long = flag.Bool("long", false, "also measure rates at a billion bits")

// checkRate fills s with keys, and fails on a false negative or on more false
// positives than the rate and four standard deviations allow.
func checkRate(t *testing.T, s set, key keyFunc, keys int, rate float64, probes int) {
	t.Helper()
	if found := passing(fill(s, key, 0, keys), key, 0, keys); found != keys {
		t.Errorf("%d false negatives", keys-found)
	}
	hits := float64(passing(s, key, keys, keys+probes))
	allowed := rate * float64(probes)
	t.Logf("asked %g, measured %.3g in %.2f bits per key", rate, hits/float64(probes), bitsPerKey(s, keys))
	if hits > allowed+4*math.Sqrt(allowed) {
		t.Errorf("%.0f false positives where a rate of %g allows %.0f", hits, rate, allowed)
	}
}

func bitsPerKey(s set, keys int) float64 { return 8 * float64(s.SizeBytes()) / float64(keys) }

func TestAskedRateIsMet(t *testing.T) {
	keys := effort(50_000)
	forKinds(t, slices.Concat(unkeyed(allKinds), []kind{keyedKind}), func(t *testing.T, k kind) {
		for name, key := range map[string]keyFunc{"integer": integerKey, "strided": stridedKey, "text": textKey} {
			if testing.Short() && name != "integer" {
				continue
			}
			t.Run(name, func(t *testing.T) {
				for rate, probes := range map[float64]int{0.01: 200_000, 0.001: 400_000, 0.0001: 1_000_000} {
					checkRate(t, must(k.make(keys, rate)), key, keys, rate, effort(probes))
				}
			})
		}
	})
}

func TestAskedRateIsMetAtABillionBits(t *testing.T) {
	if !*long {
		t.Skip("run with: go test ./filter -run Billion -long -v")
	}
	forKinds(t, blockedKinds, func(t *testing.T, k kind) {
		const (
			keys = 45_000_000
			rate = 0.0001
		)
		checkRate(t, must(k.make(keys, rate)), integerKey, keys, rate, 20_000_000)
	})
}

// One small filter's rate scatters widely, so this takes the mean of many, and allows it
// three standard deviations.
func TestSmallFiltersMeetTheRateOnAverage(t *testing.T) {
	const (
		rate    = 0.01
		filters = 200
		probes  = 500
	)
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		hits := 0
		for n := 1; n <= filters; n++ {
			first := n * 1000
			s := fill(must(k.make(n, rate)), textKey, first, first+n)
			if passing(s, textKey, first, first+n) != n {
				t.Fatalf("a false negative among %d keys", n)
			}
			hits += passing(s, textKey, first+n, first+n+probes)
		}
		if allowed := rate * filters * probes; float64(hits) > allowed+3*math.Sqrt(allowed) {
			t.Errorf("%d false positives in %d probes", hits, filters*probes)
		}
	})
}

func TestMemoryPerKey(t *testing.T) {
	const keys = 100_000
	forKinds(t, blockedKinds, func(t *testing.T, k kind) {
		for rate, limit := range map[float64]float64{0.01: 10.4, 0.001: 16.3, 0.0001: 23.5} {
			if bits := bitsPerKey(must(k.make(keys, rate)), keys); bits > limit {
				t.Errorf("rate %g takes %.2f bits per key, over %g", rate, bits, limit)
			}
		}
	})
}

// randomKeys returns the empty key, runs of 0x00 and 0xFF, and random keys,
// half of which share a long prefix.
func randomKeys(rng *rand.Rand, n int) [][]byte {
	keys := [][]byte{nil, {0}, {0, 0}, {0xFF}, bytes.Repeat([]byte{0xFF}, 1000)}
	for len(keys) < n {
		key := bytes.Repeat([]byte{'p'}, rng.IntN(2)*100)
		for range 3 + rng.IntN(40) {
			key = append(key, byte(rng.Uint32()))
		}
		keys = append(keys, key)
	}
	return keys[:n]
}

func TestNoFalseNegativesAtAnySizeOrRate(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		for seed := range uint64(effort(60)) {
			rng := rand.New(rand.NewPCG(seed, 0))
			keys := randomKeys(rng, 1+rng.IntN(1<<rng.IntN(13)))
			rate := 0.999 * math.Pow(10, -5.9*rng.Float64())
			s := must(k.make(len(keys), rate))
			decoded := k.zero()
			for _, key := range keys {
				s.Add(key)
			}
			if err := decoded.UnmarshalBinary(must(s.MarshalBinary())); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for _, key := range append(keys, []byte{}) {
				if !s.MayContain(key) || !decoded.MayContain(key) {
					t.Fatalf("seed %d: lost %q", seed, key)
				}
			}
		}
	})
}

func TestOverfillingLosesNoKey(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		want := 1500
		if k.is(cuckooKind) {
			want = 100 // it refuses the keys that do not fit
		}
		s := fill(must(k.make(100, 0.01)), integerKey, 0, 1500)
		if got := passing(s, integerKey, 0, want); got != want {
			t.Errorf("%d false negatives", want-got)
		}
	})
}

func TestInvalidSizesAndRatesAreRefused(t *testing.T) {
	forKinds(t, growingKinds, func(t *testing.T, k kind) {
		for _, rate := range []float64{0, -0.1, 1, 2, 1e-10, math.NaN(), math.Inf(1)} {
			if _, err := k.make(100, rate); !errors.Is(err, filter.ErrInvalid) {
				t.Errorf("rate %g: %v", rate, err)
			}
		}
		for _, keys := range []int{0, -1, math.MinInt} {
			if _, err := k.make(keys, 0.01); !errors.Is(err, filter.ErrInvalid) {
				t.Errorf("%d keys: %v", keys, err)
			}
		}
		if k.is(scalableKind) {
			return // its row divides the number of keys; see its own tests
		}
		if _, err := k.make(math.MaxInt, 0.01); !errors.Is(err, filter.ErrInvalid) {
			t.Errorf("too many keys: %v", err)
		}
	})
}

func TestZeroValueRulesNothingOut(t *testing.T) {
	forKinds(t, growingKinds, func(t *testing.T, k kind) {
		if k.isKeyed() {
			t.Skip("a zero value has no secret")
		}
		s := k.zero()
		if s.Add([]byte("key")); !s.MayContain([]byte("key")) || s.SizeBytes() != 0 {
			t.Error("the zero value lost a key, or has a size")
		}
		if _, err := s.MarshalBinary(); !errors.Is(err, filter.ErrInvalid) {
			t.Errorf("MarshalBinary: %v", err)
		}
	})
}

func TestAddsAndProbesDoNotAllocate(t *testing.T) {
	forKinds(t, growingKinds, func(t *testing.T, k kind) {
		s := must(k.make(1000, 0.01))
		buf := make([]byte, 64)
		i := 0
		allocs := testing.AllocsPerRun(9, func() {
			for range 100 {
				i++
				s.Add(textKey(buf, i))
				s.MayContain(textKey(buf, -i))
				if s, ok := s.(testAndAdder); ok && !k.is(rotatingKind) { // whose row counts its adds
					s.TestAndAdd(textKey(buf, i))
				}
			}
		})
		if allocs != 0 {
			t.Errorf("%v allocations", allocs)
		}
	})
}
