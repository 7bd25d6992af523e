package filter_test

import (
	"math"
	"slices"
	"testing"

	"github.com/winnow/winnow/filter"
)

var plainAndKeyed = []kind{filterKind, keyedKind}

func TestStringAndHashFormsAgree(t *testing.T) {
	forKinds(t, plainAndKeyed, func(t *testing.T, k kind) {
		const n = 500
		want := k.filled(n).(*filter.Filter)
		byString := must(k.make(n, 0.01)).(*filter.Filter)
		byHash := must(k.make(n, 0.01)).(*filter.Filter)
		for i := range n {
			byString.AddString(string(textKey(nil, i)))
			byHash.AddHash(byHash.Hash(textKey(nil, i)))
		}
		if !sameBits(byString, want) || !sameBits(byHash, want) {
			t.Error("the forms set different bits")
		}
		for i := range 10 * n {
			key := textKey(nil, i)
			if in := want.MayContain(key); want.MayContainString(string(key)) != in || want.MayContainHash(want.Hash(key)) != in {
				t.Fatalf("the forms disagree on %q", key)
			}
		}
	})
}

func TestBatchProbeAgreesWithSingleOnes(t *testing.T) {
	forKinds(t, plainAndKeyed, func(t *testing.T, k kind) {
		f := k.filled(100).(*filter.Filter)
		var keys [][]byte
		want := []bool{true}
		for i := range 200 {
			if got := f.MayContainMany([]bool{true}, keys); !slices.Equal(got, want) {
				t.Fatalf("%d keys: %v, want %v", len(keys), got, want)
			}
			key := textKey(nil, i*i%211)
			keys = append(keys, key)
			want = append(want, f.MayContain(key))
		}
		allocs := testing.AllocsPerRun(10, func() {
			var onStack [40]byte
			f.MayContainMany(want[:0], keys)
			f.Add(onStack[:])
			f.AddString("a string that is longer than the compiler's small buffer")
			f.MayContainString("a string that is longer than the compiler's small buffer")
		})
		if allocs != 0 {
			t.Errorf("%v allocations", allocs)
		}
	})
}

func TestEstimatesFollowTheContents(t *testing.T) {
	const (
		capacity = 20_000
		k        = 7
		probes   = 200_000
	)
	f := must(filter.New(capacity, 0.01))
	for _, n := range []int{0, 1, 100, capacity / 2, capacity, 4 * capacity} {
		fill(f, textKey, 0, n) // repeated keys must not count
		if got := f.EstimatedCount(); math.Abs(float64(got-n)) > 0.02*float64(n) {
			t.Errorf("%d keys estimated as %d", n, got)
		}
		if got, want := f.Occupancy(), -math.Expm1(-k*float64(n)/float64(8*f.SizeBytes())); math.Abs(got-want) > 0.02*want {
			t.Errorf("%d keys: occupancy %g, want %g", n, got, want)
		}
		hits := float64(passing(f, textKey, -probes, 0))
		want := f.FalsePositiveRate() * probes
		if math.Abs(hits-want) > 4*math.Sqrt(want) {
			t.Errorf("%d keys: %.0f false positives, predicted %.1f", n, hits, want)
		}
	}
	if f.Reset(); f.Occupancy() != 0 || f.MayContain(textKey(nil, 0)) {
		t.Error("Reset left keys behind")
	}
}

func TestEstimatesOfFullAndZeroFilters(t *testing.T) {
	for _, rate := range []float64{0.5, 0.01, 0.0005, 1e-9} {
		f := fill(must(filter.New(1, rate)), integerKey, 0, 20_000)
		if n := f.EstimatedCount(); f.FalsePositiveRate() != 1 || f.Occupancy() < 0.99 || n < 200 || n > 20_000 {
			t.Errorf("full: rate %g, occupancy %g, count %d", f.FalsePositiveRate(), f.Occupancy(), n)
		}
	}
	var zero filter.Filter
	if zero.FalsePositiveRate() != 1 || zero.Occupancy() != 0 || zero.EstimatedCount() != 0 ||
		!zero.MayContainMany(nil, [][]byte{nil})[0] {
		t.Error("the zero value claims to know something")
	}
}

// Keys that were picked to pass one filter must not pass a keyed one as well.
func TestSecretChangesTheFalsePositives(t *testing.T) {
	const n = 1000
	check := func(t *testing.T, known, keyed set) {
		picked, passed := 0, 0
		for i := n; picked < 500; i++ {
			if passing(known, textKey, i, i+1) == 1 {
				picked++
				passed += passing(keyed, textKey, i, i+1)
			}
		}
		if passed > 20 {
			t.Errorf("%d of %d picked keys pass", passed, picked)
		}
	}
	check(t, filterKind.filled(n), keyedKind.filled(n))
	check(t, fill(must(filter.NewKeyed(n, 0.01, [16]byte{})), textKey, 0, n), keyedKind.filled(n))
	forKinds(t, append([]kind{keyedFuseKind}, keyedForms...), func(t *testing.T, k kind) {
		plain := unkeyed(allKinds)
		check(t, plain[slices.IndexFunc(plain, k.is)].filled(n), k.filled(n))
	})
}
