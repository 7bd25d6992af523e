package api

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/sstable"
)

// logBook is a slog.Handler that keeps what it is told.
type logBook struct {
	slog.Handler
	mu    sync.Mutex
	lines []string
	// rewritten is the bytes that compactions wrote for the sake of filters alone.
	rewritten int64
}

func (*logBook) Enabled(context.Context, slog.Level) bool { return true }

func (b *logBook) Handle(_ context.Context, r slog.Record) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	line := r.Level.String() + " " + r.Message
	for a := range r.Attrs {
		if line += " " + a.String(); a.Key == "bytes" && strings.Contains(line, "reason=filter budget") {
			b.rewritten += a.Value.Int64()
		}
	}
	b.lines = append(b.lines, line)
	return nil
}

func (b *logBook) count(text string) (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, line := range b.lines {
		if strings.Contains(line, text) {
			n++
		}
	}
	return n
}

// A grownStore is a stepped store that is filled one memtable at a time.
type grownStore struct {
	*winnow.DB
	t     *testing.T
	log   *logBook
	dense bool
}

const (
	grownMemtable = 256 << 10
	grownFlush    = 2000 // keys that fill a memtable of a grownStore
	grownFlushes  = 120  // enough for a level between the first and the last
)

func newGrownStore(t *testing.T, f winnow.FilterOptions) grownStore {
	log := new(logBook)
	opts := &winnow.Options{MemoryBudget: 16 << 20, MemtableSize: grownMemtable, Compression: winnow.NoCompression, Filter: f, Logger: slog.New(log)}
	return grownStore{MemStore(t, opts, Stepped), t, log, f.Dense}
}

// Stored keys are even, so odd ones are absent and lie among them.
func scatteredKey(i int) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(i)*0x9E3779B97F4A7C15<<1)
}
func ascendingKey(i int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(i)<<1) }

var grownValue = make([]byte, 40)

func (g grownStore) settle() {
	Must(g.t, g.Flush())
	Must(g.t, g.WaitForCompaction(g.t.Context()))
}

// put writes the keys numbered from and up to to, as one run, and lets compaction settle.
func (g grownStore) put(key func(int) []byte, from, to int) {
	var b winnow.Batch
	for i := from; i < to; i++ {
		b.Put(key(i), grownValue)
	}
	Must(g.t, g.Write(&b))
	g.settle()
}

func (g grownStore) load(key func(int) []byte, from, to int) {
	l := g.NewLoader()
	for i := from; i < to; i++ {
		Must(g.t, l.Put(key(i), grownValue))
	}
	Must(g.t, l.Commit(g.t.Context()))
	g.settle()
}

// shape returns the keys in each run, and the reads that the model expects a miss to waste.
func (g grownStore) shape() (keys []float64, waste float64) {
	for _, run := range Version(g.DB).Runs {
		if run.FilterKeys > 0 {
			keys = append(keys, float64(run.FilterKeys))
			waste += compaction.Rate(run.Tables)
		}
	}
	return keys, waste
}

// measure returns the blocks that a lookup of an absent key reads, on average.
func (g grownStore) measure(misses int) float64 {
	rng := rand.New(rand.NewPCG(1, 2))
	before := g.Stats().BlocksRead
	key := make([]byte, 8)
	for range misses {
		binary.BigEndian.PutUint64(key, rng.Uint64()|1)
		if found, err := g.Has(key); found || err != nil {
			g.t.Fatalf("Has(%x) = %v, %v", key, found, err)
		}
	}
	return float64(g.Stats().BlocksRead-before) / float64(misses)
}

// leastWaste is the model's optimum for the present runs, found without the store's own search: it
// hands out the memory in small steps, each to the run where it saves most.
func (g grownStore) leastWaste(bitsPerKey float64) (waste float64) {
	keys, _ := g.shape()
	last := g.Stats().Levels[manifest.Levels-1]
	rate := func(run int, bits float64) float64 {
		dense := g.dense && last.Tables > 0 && run == len(keys)-1
		return sstable.FilterOptions{BitsPerKey: bits, Dense: dense}.Rate(keys[run] / float64(max(last.Tables, 1)))
	}
	const step = 1.0 / 32
	bits := slices.Repeat([]float64{2}, len(keys))
	left := 0.0
	for _, n := range keys {
		left += n * (bitsPerKey - 2)
	}
	for left > 0 {
		best := 0
		bestGain := 0.0
		for i, b := range bits {
			if gain := (rate(i, b) - rate(i, b+step)) / keys[i]; gain > bestGain && b < 60 {
				best = i
				bestGain = gain
			}
		}
		bits[best], left = bits[best]+min(step, left/keys[best]), left-step*keys[best]
	}
	for i, b := range bits {
		waste += rate(i, b)
	}
	return waste
}

// grownHistories change a store in steps, and call check whenever it has settled.
var grownHistories = map[string]func(g grownStore, check func()){
	"random": func(g grownStore, check func()) {
		for i := range grownFlushes {
			g.put(scatteredKey, i*grownFlush, (i+1)*grownFlush)
			check()
		}
	},
	"sequential": func(g grownStore, check func()) {
		for i := range grownFlushes / 2 {
			g.put(ascendingKey, i*grownFlush, (i+1)*grownFlush)
			check()
		}
	},
	"overwrites": func(g grownStore, check func()) {
		for i := range grownFlushes / 2 {
			from := i % 12 * grownFlush
			g.put(scatteredKey, from, from+grownFlush/(1+i%3))
			check()
		}
	},
	"loads": func(g grownStore, check func()) {
		at := 0
		for _, n := range []int{grownFlushes / 6, 1, 1, grownFlushes / 12, 2, grownFlushes / 3, 1} {
			g.load(scatteredKey, at, at+n*grownFlush)
			check()
			g.put(scatteredKey, at+n*grownFlush, at+(n+1)*grownFlush)
			check()
			at += (n + 1) * grownFlush
		}
	},
	"deletions": func(g grownStore, check func()) {
		for i := range grownFlushes / 2 {
			g.put(scatteredKey, i*grownFlush, (i+1)*grownFlush)
		}
		for i := range grownFlushes / 4 {
			var b winnow.Batch
			for j := range grownFlush {
				b.Delete(scatteredKey(i*grownFlush + j))
			}
			Must(g.t, g.Write(&b))
			g.settle()
			check()
		}
		Must(g.t, g.DeleteRange(winnow.Range{End: []byte{0xC0}}))
		g.settle()
		check()
		Must(g.t, g.Compact(g.t.Context(), winnow.Range{}))
		check()
	},
}

// wantFewRewrites checks that the bounds were kept by sizing filters well, not by rewriting them.
// It returns the share of all table bytes that were written for their filters alone.
//
// That share should be at most 5% in the long run. The bytes are counted, not sampled, but they
// come in whole tables, so a history may end up to one table ahead of its rate. A table is no
// larger than a memtable here, so a history of n bytes is allowed 5% + grownMemtable/n.
func (g grownStore) wantFewRewrites() float64 {
	written := float64(g.Stats().TableBytesWritten)
	share := float64(g.log.rewritten) / written
	if limit := 0.05 + grownMemtable/written; share > limit {
		g.t.Errorf("%.1f%% of all table bytes were rewritten for their filters, want at most %.1f%%", 100*share, 100*limit)
	}
	return share
}

// mostMeasured returns the most that a sample of misses may read on average, if the true mean is
// at most waste. A miss reads a block for each run that gives a false positive. These are independent
// events, so the variance of their number is at most its mean, and the standard error is at most
// sqrt(waste/misses). Three standard errors are exceeded by about one sample in 700.
func mostMeasured(waste float64, misses int) float64 {
	return waste + 3*math.Sqrt(waste/float64(misses))
}

func TestFilterBitsStayNearTheOptimumAndWithinTheBudget(t *testing.T) {
	SkipIfShort(t)
	t.Parallel()
	for name, history := range grownHistories {
		for _, f := range []winnow.FilterOptions{{BitsPerKey: 5}, {BitsPerKey: 10}, {BitsPerKey: 16}, {BitsPerKey: 10, Dense: true}} {
			bits, mostOver := f.BitsPerKey, 1.25
			if f.Dense {
				mostOver = 2
			}
			if bits != 10 && name != "random" || f.Dense && name == "random" { // TestDenseFiltersWasteFewReads has that
				continue
			}
			t.Run(fmt.Sprintf("%s/%v/dense=%v", name, bits, f.Dense), func(t *testing.T) {
				t.Parallel()
				g := newGrownStore(t, f)
				var worstWaste, worstBits float64
				history(g, func() {
					keys, waste := g.shape()
					over, average := waste/g.leastWaste(bits), g.Stats().Filter.BitsPerKey
					if over > mostOver || average > 1.05*bits {
						t.Errorf("runs of %v keys waste %.2f times the optimum, with %.2f bits per key", keys, over, average)
					}
					worstWaste, worstBits = max(worstWaste, over), max(worstBits, average)
				})
				t.Logf("at worst %.2f times the optimum, and %.2f bits per key; %.1f%% rewritten", worstWaste, worstBits, 100*g.wantFewRewrites())
			})
		}
	}
}

func TestWastedReadsPerMissIsMetWhileTheTreeChanges(t *testing.T) {
	SkipIfShort(t)
	t.Parallel()
	for name, history := range grownHistories {
		for _, f := range []winnow.FilterOptions{{WastedReadsPerMiss: 0.01}, {WastedReadsPerMiss: 0.2}, {WastedReadsPerMiss: 0.01, Uniform: true}, {WastedReadsPerMiss: 0.01, Dense: true}} {
			if f != (winnow.FilterOptions{WastedReadsPerMiss: 0.01}) && name != "random" {
				continue
			}
			t.Run(fmt.Sprintf("%s/%v/uniform=%v/dense=%v", name, f.WastedReadsPerMiss, f.Uniform, f.Dense), func(t *testing.T) {
				t.Parallel()
				g := newGrownStore(t, f)
				worst := 0.0
				history(g, func() {
					keys, waste := g.shape()
					if worst = max(worst, waste); waste > f.WastedReadsPerMiss {
						t.Errorf("runs of %v keys waste %.4f reads", keys, waste)
					}
				})
				if name == "sequential" { // random keys would be out of its range
					g.wantFewRewrites()
					return
				}
				keys, _ := g.shape()
				const misses = 200_000
				measured := g.measure(misses)
				bits := g.Stats().Filter.BitsPerKey
				if measured > mostMeasured(f.WastedReadsPerMiss, misses) {
					t.Errorf("a miss reads %.4f blocks", measured)
				}
				// A store of only a few memtables is sized more for the runs to come than for itself.
				if !f.Uniform && slices.Max(keys) >= 5*grownFlush && g.leastWaste(bits-2.5) < f.WastedReadsPerMiss {
					t.Errorf("%.1f bits per key are far more than runs of %v keys need", bits, keys)
				}
				t.Logf("at worst %.4f by the model; at the end %.4f measured, with %.1f bits per key; %.1f%% rewritten",
					worst, measured, bits, 100*g.wantFewRewrites())
			})
		}
	}
}

// growFiveRuns returns a store of five runs, with 85% of the keys in the last.
func growFiveRuns(t *testing.T, f winnow.FilterOptions) grownStore {
	g := newGrownStore(t, f)
	for i := range 200 {
		g.put(scatteredKey, i*grownFlush, (i+1)*grownFlush)
		keys, _ := g.shape()
		if share := keys[len(keys)-1] / float64((i+1)*grownFlush); len(keys) == 5 && share > 0.83 && share < 0.86 {
			return g
		}
	}
	t.Fatal("the tree never had five runs with 85% of the keys in the last")
	return g
}

func TestSpreadFiltersWasteHalfOfWhatUniformOnesDo(t *testing.T) {
	SkipIfShort(t)
	t.Parallel()
	g := growFiveRuns(t, winnow.FilterOptions{})
	spread, least, bits := g.measure(200_000), g.leastWaste(10), g.Stats().Filter.BitsPerKey
	uniform := growFiveRuns(t, winnow.FilterOptions{Uniform: true}).measure(200_000)
	Must(t, g.Compact(t.Context(), winnow.Range{}))
	t.Logf("five runs: %.4f reads a miss with %.2f bits per key; uniform %.4f; optimum %.4f; compacted %.4f", spread, bits, uniform, least, g.measure(200_000))
	if spread > uniform/2 || spread > 1.25*least {
		t.Error("the spread wastes too much")
	}
}

func TestDenseFiltersWasteFewReads(t *testing.T) {
	SkipIfShort(t)
	t.Parallel()
	g := growFiveRuns(t, winnow.FilterOptions{Dense: true})
	want := func(state string, most float64) {
		wasted, s := g.measure(200_000), g.Stats()
		t.Logf("%s: %.4f reads a miss with %.2f bits per key", state, wasted, s.Filter.BitsPerKey)
		last := s.Levels[manifest.Levels-1].Filter
		if wasted > most || s.Filter.BitsPerKey > 10.5 || s.Filter.DenseBytes != last.DenseBytes || last.DenseBytes < last.Bytes*95/100 {
			t.Errorf("%s: want at most %v reads, and dense filters in the last level alone: %+v", state, most, s.Levels)
		}
		if math.Abs(last.ObservedRate/last.ExpectedRate-1) > 0.25 && state != "compacted" {
			t.Errorf("%s: the last level's filters are %+v", state, last)
		}
	}
	want("five runs", 0.008)
	g.wantFewRewrites()
	Must(t, g.Compact(t.Context(), winnow.Range{}))
	want("compacted", 0.005)
}
