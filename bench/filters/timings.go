package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow/bench/internal/proc"
	"github.com/winnow/winnow/filter"
)

// A trial prepares for a round, and returns the work to be timed.
type trial func() (work func(keys []key))

// A method says how a turn is timed: in slices of so many keys, of which the one
// at this quantile counts.
type method struct {
	sliceKeys int
	quantile  float64
}

var (
	// A neighbour on the core can only slow a probe, so the fast slices show
	// the code. Their hashes are random, so no slice is easier than another.
	probeMethod = method{sliceKeys: 20_000, quantile: 0.1}
	// A load is fastest behind a mutex when its goroutines happen not to meet,
	// so whole loads count, by their median.
	loadMethod = method{sliceKeys: math.MaxInt, quantile: 0.5}
)

// race returns each trial's time for one key, in nanoseconds. The trials take
// turns at all the keys, so that a slow moment is not all one contender's.
func (m method) race(rounds int, keys []key, trials ...trial) []float64 {
	times := make([][]float64, len(trials))
	for range rounds {
		for i, prepare := range trials {
			work := prepare()
			for slice := range slices.Chunk(keys, min(m.sliceKeys, len(keys))) {
				start := time.Now()
				work(slice)
				times[i] = append(times[i], float64(time.Since(start))/float64(len(slice)))
			}
		}
	}
	ns := make([]float64, len(trials))
	for i, t := range times {
		slices.Sort(t)
		ns[i] = t[int(m.quantile*float64(len(t)))]
	}
	return ns
}

func probing(probe func([]key) int) trial {
	return func() func([]key) { return func(keys []key) { probe(keys) } }
}

// A ratio compares Winnow's time with a rival's.
type ratio struct {
	what         string
	ours, theirs float64
	target       float64
}

func timings(n, rounds int) (string, error) {
	var out strings.Builder
	fmt.Fprintf(&out, "%s. Keys of 16 bytes, hashing included.\n\n", proc.Machine())
	ratios, err := probeTable(&out, n, rounds)
	if err != nil {
		return "", err
	}
	for _, measure := range []func() (ratio, error){
		func() (ratio, error) { return batchRatio(100*n, rounds) },
		func() (ratio, error) { return loadRatio(n, rounds) },
		func() (ratio, error) { return loadRatio(10*n, min(rounds, 3)) },
		func() (ratio, error) { return testAndAddRatio(n, rounds) },
		func() (ratio, error) { return sharedTestAndAddRatio(n, rounds) },
		func() (ratio, error) { return fuseBuildRatio(n/100, 100*rounds) },
		func() (ratio, error) { return fuseBuildRatio(n, rounds) },
	} {
		r, err := measure()
		if err != nil {
			return "", err
		}
		ratios = append(ratios, r)
	}
	ratioTable(&out, ratios)
	return out.String(), nil
}

// ratioTable prints the ratios, and then each that is below its target.
func ratioTable(out *strings.Builder, ratios []ratio) {
	out.WriteString("\n| Comparison | ns | Against, ns | Ratio |\n|---|--:|--:|--:|\n")
	var missed strings.Builder
	for _, r := range ratios {
		fmt.Fprintf(out, "| %s | %.1f | %.1f | %.2fx |\n", r.what, r.ours, r.theirs, r.theirs/r.ours)
		if r.theirs < r.target*r.ours {
			fmt.Fprintf(&missed, "Below its target of %gx: %s\n", r.target, r.what)
		}
	}
	out.WriteString("\n" + cmp.Or(missed.String(), "Every target is met.\n"))
}

// probeTable times every contender on absent keys, present keys and a random
// mix of the two.
func probeTable(out *strings.Builder, n, rounds int) ([]ratio, error) {
	present, absent := makeKeys(0, n), makeKeys(n, n)
	mixed := slices.Clone(present)
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range mixed {
		if rng.IntN(2) == 0 {
			mixed[i] = absent[i]
		}
	}
	all, err := contenders(present)
	if err != nil {
		return nil, err
	}
	var ns [3][]float64
	for i, keys := range [][]key{absent, present, mixed} {
		var trials []trial
		for _, c := range all {
			trials = append(trials, probing(c.probe))
		}
		ns[i] = probeMethod.race(rounds, keys, trials...)
	}

	fmt.Fprintf(out, "| %s keys | Bits per key | False positives | Absent, ns | Present, ns | Half and half, ns |\n", short(n))
	out.WriteString("|---|--:|--:|--:|--:|--:|\n")
	for i, c := range all {
		if found := c.probe(present); found != n {
			return nil, fmt.Errorf("%s has %d false negatives", c.name, n-found)
		}
		fmt.Fprintf(out, "| %s | %.1f | %.2f%% | %.1f | %.1f | %.1f |\n", c.name,
			8*float64(c.bytes)/float64(n), 100*float64(c.probe(absent))/float64(n), ns[0][i], ns[1][i], ns[2][i])
	}
	var ratios []ratio
	for i, keys := range []string{"absent", "present"} {
		ratios = append(ratios,
			ratio{"`Filter` against bits-and-blooms, " + keys + " keys", ns[i][winnow], ns[i][bitsAndBlooms], 3},
			ratio{"`Filter` against Pebble, " + keys + " keys", ns[i][winnow], ns[i][pebble], 1.3},
			ratio{"`fuse` against xorfilter, " + keys + " keys", ns[i][fuseFilter], ns[i][xorFilter], 1})
	}
	return append(ratios, ratio{"AVX2 against the portable probe", ns[0][kernelChosen], ns[0][kernelPortable], 1.2}), nil
}

func batchRatio(n, rounds int) (ratio, error) {
	f, err := filter.New(n, blockedRate)
	if err != nil {
		return ratio{}, err
	}
	// Random hashes stand for the keys. Taking them a range at a time keeps the
	// adds in the cache, and the fill to seconds.
	const rangeBits = 10
	rng := rand.New(rand.NewPCG(2, 2))
	for i := range uint64(n) {
		f.AddHash(i<<rangeBits/uint64(n)<<(64-rangeBits) | rng.Uint64()>>rangeBits)
	}
	absent := makeKeys(n, n/25) // twice as many as the filter has blocks
	single := singleProbe(f)
	batch := batchProbe(f)
	if a, b := single(absent), batch(absent); a != b {
		return ratio{}, fmt.Errorf("single probes pass %d keys, but batches pass %d", a, b)
	}
	ns := probeMethod.race(rounds, absent, probing(batch), probing(single))
	return ratio{fmt.Sprintf("`MayContainMany` against `MayContain`, %s keys", short(n)), ns[0], ns[1], 3}, nil
}

func short(n int) string {
	if n%1_000_000 == 0 {
		return fmt.Sprintf("%d million", n/1_000_000)
	}
	return fmt.Sprint(n)
}
