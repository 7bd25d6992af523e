package bloom

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

var long = flag.Bool("long", false, "also measure the rate of whole filters of a billion bits and more")

func TestBestKHasTheLowestRate(t *testing.T) {
	for b := 0.1; b < 200; b *= 1.03 {
		for k := 1; k <= MaxK; k++ {
			if best := BestK(b); Rate(k, b) < Rate(best, b)*(1-1e-6) {
				t.Errorf("at %.2f bits per key, k=%d beats BestK=%d", b, k, best)
			}
		}
	}
}

func TestBestRateFollowsTheModelAndFalls(t *testing.T) {
	previous := 1.0
	for b := 0.0; b < 70; b += 0.0137 {
		got, want := BestRate(b), Rate(BestK(b), b)
		if math.Abs(got-want) > 0.005*want || got > previous {
			t.Fatalf("BestRate(%g) = %g after %g, want %g", b, got, previous, want)
		}
		previous = got
	}
}

func TestBitsForIsTheLeastThatReachesTheRate(t *testing.T) {
	for rate := 0.9; rate > 1e-15; rate /= 3 {
		b := BitsFor(rate)
		if exactBestRate(b) > rate || exactBestRate(b*0.9999) <= rate {
			t.Errorf("BitsFor(%g) = %g, where the rate is %g", rate, b, exactBestRate(b))
		}
	}
	for rate, want := range map[float64]float64{0.01: 9.96, 0.001: 15.68, 0.0001: 22.44} {
		if got := BitsFor(rate); math.Abs(got-want) > 0.01 {
			t.Errorf("BitsFor(%g) = %.3f, want %g", rate, got, want)
		}
	}
}

func TestModelAtItsEdges(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for i, c := range []struct{ got, want float64 }{
		{Rate(0, 10), 1}, {Rate(MaxK+1, 10), 1}, {Rate(6, 0), 1}, {Rate(6, -1), 1}, {Rate(6, nan), 1}, {Rate(6, inf), 0},
		{BestRate(0), 1}, {BestRate(nan), 1}, {BestRate(inf), 0},
		{BitsFor(1), 0}, {BitsFor(0), inf}, {BitsFor(nan), inf},
	} {
		if c.got != c.want {
			t.Errorf("case %d: got %g, want %g", i, c.got, c.want)
		}
	}
	for _, b := range []float64{0.02, 0.5, 3, 1000} {
		if got, want := Rate(1, b), -math.Expm1(-1/b); math.Abs(got-want) > 1e-7 {
			t.Errorf("Rate(1, %g) = %g, want the closed form %g", b, got, want)
		}
	}
}

// checkRate fills a window of a filter of the given number of blocks, and
// compares its measured rate with the model. Blocks are independent, so a
// window shows how a huge filter behaves without the memory for all of it.
func checkRate(t *testing.T, k int, bitsPerKey float64, blocks uint64, window, probes int) {
	t.Helper()
	rng := rand.New(rand.NewPCG(uint64(k), blocks))
	layout := LayoutFor(k)
	table := Alloc(window)
	span := math.MaxUint64 / blocks * uint64(window)
	for range int(float64(window) * BlockBits / bitsPerKey) {
		h := rng.Uint64N(span)
		layout.Add(&table[BlockIndex(h, blocks)], h)
	}
	hits := 0.0
	for range probes {
		if h := rng.Uint64N(span); layout.MayContain(&table[BlockIndex(h, blocks)], h) {
			hits++
		}
	}
	// Sampling error has two parts: the probes, and the loads of the blocks.
	want := Rate(k, bitsPerKey) * float64(probes)
	t.Logf("%.0f false positives, model %.0f", hits, want)
	if math.Abs(hits-want) > 4*math.Sqrt(want+3*want*want/float64(window)) {
		t.Errorf("%.0f false positives, but the model says %.0f", hits, want)
	}
}

func TestMeasuredRateMatchesTheModel(t *testing.T) {
	window, probes := 1<<13, 200_000
	if testing.Short() {
		window, probes = 1<<9, 20_000
	}
	for k := 1; k <= MaxK; k++ {
		for _, blocks := range []uint64{uint64(window), 1e9 / BlockBits, 1<<31 - 1} {
			t.Run(fmt.Sprintf("k=%d/blocks=%d", k, blocks), func(t *testing.T) {
				checkRate(t, k, 1.2*float64(k), blocks, window, probes)
			})
		}
	}
}

func TestMeasuredRateOfHugeFilters(t *testing.T) {
	if !*long {
		t.Skip("run with: go test ./internal/bloom -run Huge -long -v")
	}
	const billion = 1e9 / BlockBits
	checkRate(t, 6, 10, billion, billion, 2e7)
	checkRate(t, MaxK, 26, billion, billion, 2e8)
	checkRate(t, MaxK, 40, 1<<31-1, 1<<16, 3e8)
}
