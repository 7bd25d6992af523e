package workload

import (
	"math"
	"slices"
	"sync/atomic"
	"testing"
)

func choosers(n, seed uint64) map[string]Chooser {
	records := new(atomic.Uint64)
	records.Store(n)
	return map[string]Chooser{
		"sequential":  NewSequential(n),
		"uniform":     NewUniform(n, seed),
		"permutation": NewPermutation(n, seed),
		"hotspot":     NewHotspot(n, 0.2, 0.8, seed),
		"zipfian":     NewZipfian(n, seed),
		"scrambled":   NewScrambledZipfian(n, seed),
		"exponential": NewExponential(records, 0.5, 0.75, seed),
		"latest":      NewLatest(records, seed),
	}
}

// shares returns the fraction of a million picks that each of n records got.
func shares(c Chooser, n int) []float64 {
	got := make([]float64, n)
	for range 1_000_000 {
		got[c.Next()] += 1e-6
	}
	return got
}

func wantShare(t *testing.T, what string, got []float64, want float64) {
	t.Helper()
	var sum float64
	for _, share := range got {
		sum += share
	}
	if math.Abs(sum-want) > 0.03*want {
		t.Errorf("%s got %.4f of the picks, want %.4f", what, sum, want)
	}
}

func TestChoosersStayInRangeAndReplayFromTheirSeed(t *testing.T) {
	for _, n := range []uint64{1, 2, 3, 1000, 1 << 40} {
		again := choosers(n, 7)
		for name, c := range choosers(n, 7) {
			for range 2000 {
				if a, b := c.Next(), again[name].Next(); a >= n || a != b {
					t.Fatalf("%s over %d records picked %d, then %d", name, n, a, b)
				}
			}
		}
	}
}

func TestPermutationVisitsEveryRecordOnceOutOfOrder(t *testing.T) {
	for _, n := range []uint64{1, 2, 5, 64, 65, 10_000} {
		p, seen := NewPermutation(n, n), make([]bool, n)
		var last, rises uint64
		for range n {
			record := p.Next()
			if seen[record] {
				t.Fatalf("n=%d: record %d came twice", n, record)
			}
			if record > last {
				rises++
			}
			seen[record], last = true, record
		}
		if n > 1000 && (rises < n*47/100 || rises > n*53/100) {
			t.Errorf("n=%d: %d steps went up, want about half", n, rises)
		}
	}
}

func TestDistributionsHaveTheirShape(t *testing.T) {
	const n = 10_000
	all := choosers(n, 1)
	wantShare(t, "uniform: a tenth", shares(all["uniform"], n)[:n/10], 0.1)
	wantShare(t, "hotspot: the hot fifth", shares(all["hotspot"], n)[:n/5], 0.8)
	wantShare(t, "scrambled: the hottest", []float64{slices.Max(shares(all["scrambled"], n))}, 1/26.469)
	// The newer half would get 3/4 and the older 3/16. The last 1/16 is drawn again.
	wantShare(t, "exponential: the newer half", shares(all["exponential"], n)[n/2:], 0.8)

	zeta := make([]float64, n+1)
	for rank := 1; rank <= n; rank++ {
		zeta[rank] = zeta[rank-1] + math.Pow(float64(rank), -skew)
	}
	zipfian, latest := shares(all["zipfian"], n), shares(all["latest"], n)
	slices.Reverse(latest)
	for _, r := range [][2]int{{0, 1}, {1, 2}, {10, 100}, {100, 1000}, {5000, n}} {
		want := (zeta[r[1]] - zeta[r[0]]) / zeta[n]
		wantShare(t, "zipfian", zipfian[r[0]:r[1]], want)
		wantShare(t, "latest", latest[r[0]:r[1]], want)
	}
}

func TestLatestFollowsInserts(t *testing.T) {
	var records atomic.Uint64
	records.Store(10)
	latest := NewLatest(&records, 1)
	latest.Next()
	records.Store(1000)
	if got := shares(latest, 1000); slices.Max(got) != got[999] || got[0] == 0 {
		t.Errorf("the newest record got %.4f of the picks and the oldest %.6f", got[999], got[0])
	}
}

func TestExponentialFollowsInserts(t *testing.T) {
	var records atomic.Uint64
	records.Store(100)
	exponential := NewExponential(&records, 0.1, 0.95, 1)
	records.Store(1000)
	wantShare(t, "the newest ten", shares(exponential, 1000)[990:], 0.95)
}

func TestGeneratingAllocatesNothing(t *testing.T) {
	values := NewValues(100, 0.5)
	key, value := make([]byte, 0, 128), make([]byte, 0, 128)
	for name, c := range choosers(1000, 1) {
		for shape, keys := range shapes {
			allocs := testing.AllocsPerRun(100, func() {
				key = keys.AppendMissing(key[:0], c.Next())
				values.Check(key, values.Append(value[:0], key))
			})
			if allocs != 0 {
				t.Errorf("%s with %s keys: %v allocations an operation", name, shape, allocs)
			}
		}
	}
}

func BenchmarkChoosers(b *testing.B) {
	for name, c := range choosers(2_000_000, 1) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c.Next()
			}
		})
	}
}
