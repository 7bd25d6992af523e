package base

import (
	"cmp"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"
)

func numbered(i int) []byte { return fmt.Appendf(nil, "%016d", i) }

func between(start, end int) Range { return Range{numbered(start), numbered(end)} }

// shapes give the i'th of n ranges, over keys numbered up to about 10n.
var shapes = map[string]func(rng *rand.Rand, i, n int) Range{
	"disjoint":  func(_ *rand.Rand, i, n int) Range { return between(i*7919%n*10, i*7919%n*10+5) },
	"adjacent":  func(_ *rand.Rand, i, _ int) Range { return between(10*i, 10*i+10) },
	"growing":   func(_ *rand.Rand, i, _ int) Range { return Range{End: numbered(10*i + 1)} },
	"shrinking": func(_ *rand.Rand, i, n int) Range { return between(5*i, 10*n-5*i) },
	"unbounded": func(rng *rand.Rand, _, n int) Range { return Range{Start: numbered(rng.IntN(10 * n))} },
	"short": func(rng *rand.Rand, _, n int) Range {
		start := rng.IntN(10 * n)
		return between(start, start+1+rng.IntN(10))
	},
	"any length": func(rng *rand.Rand, _, n int) Range {
		start := rng.IntN(10 * n)
		return between(start, start+1+rng.IntN(1<<rng.IntN(bits.Len(uint(n)))))
	},
}

func drawSpans(shape string, n int) []RangeTombstone {
	rng, spans := rand.New(rand.NewPCG(1, 1)), make([]RangeTombstone, n)
	for i := range spans {
		spans[i] = RangeTombstone{shapes[shape](rng, i, n), uint64(i + 1)}
	}
	return spans
}

// builders make the same set in both ways.
var builders = map[string]func([]RangeTombstone) *Tombstones{
	"With": func(spans []RangeTombstone) (set *Tombstones) {
		for _, span := range spans {
			set = set.With(span)
		}
		return set
	},
	"Stack": func(spans []RangeTombstone) *Tombstones {
		var layers []Fragments
		for _, span := range slices.Backward(spans) {
			layers = append(layers, Fragments{{span.Clone(), span.Seq}})
		}
		return Stack(layers)
	},
}

func eachSet(t *testing.T, n int, check func(t *testing.T, spans []RangeTombstone, build func([]RangeTombstone) *Tombstones)) {
	for shape := range shapes {
		spans := drawSpans(shape, n)
		for name, build := range builders {
			t.Run(shape+"/"+name, func(t *testing.T) { check(t, spans, build) })
		}
	}
}

func checkRead(t *testing.T, set *Tombstones, spans []RangeTombstone, key []byte, seq uint64) {
	t.Helper()
	want, found := newest(spans, key, seq), set.Find(key, seq)
	if seqOf(found) != want || found != nil && (!found.Contains(key) || !spans[want-1].Covers(found.Range)) {
		t.Fatalf("at %d, %s is deleted by %v, want %d", seq, key, found, want)
	}
	gap, ok := set.Gap(key, seq)
	if ok != (want == 0) || ok && (!gap.Contains(key) ||
		slices.ContainsFunc(spans, func(s RangeTombstone) bool { return s.Seq <= seq && s.Overlaps(gap) })) {
		t.Fatalf("at %d, the gap around %s is %s, %v", seq, key, gap, ok)
	}
}

func TestEveryShapeOfTombstonesAgreesWithAList(t *testing.T) {
	const n = 300
	eachSet(t, n, func(t *testing.T, spans []RangeTombstone, build func([]RangeTombstone) *Tombstones) {
		rng, set := rand.New(rand.NewPCG(2, 2)), build(spans)
		for range 2000 {
			at, seq := rng.IntN(10*n), rng.Uint64N(n+2)
			checkRead(t, set, spans, numbered(at), seq)
			window := between(at, at+1+rng.IntN(30))
			want := slices.ContainsFunc(spans, func(s RangeTombstone) bool { return s.Seq > seq && s.Overlaps(window) })
			if set.NewerIn(window, seq) != want {
				t.Fatalf("NewerIn(%s, %d) should be %v", window, seq, want)
			}
		}
		all := slices.SortedFunc(set.All(), func(a, b RangeTombstone) int { return cmp.Compare(a.Seq, b.Seq) })
		if !slices.EqualFunc(all, spans, func(a, b RangeTombstone) bool { return a.Seq == b.Seq && a.Covers(b.Range) && b.Covers(a.Range) }) {
			t.Fatalf("All gives %d spans that are not the %d added", len(all), n)
		}
	})
}

func TestStackedLayersOfManySpansShowEachSnapshotItsPast(t *testing.T) {
	const n, perLayer = 300, 7
	for shape := range shapes {
		rng, spans := rand.New(rand.NewPCG(3, 3)), drawSpans(shape, n)
		var layers []Fragments
		for layer := range slices.Chunk(spans, perLayer) {
			layers = slices.Insert(layers, 0, nil, Flatten(layer))
		}
		set := Stack(layers)
		for range 1000 {
			checkRead(t, set, spans, numbered(rng.IntN(10*n)), perLayer*rng.Uint64N(n/perLayer+2))
		}
		if got, want := len(slices.Collect(set.All())), len(slices.Concat(layers...)); got != want {
			t.Fatalf("%s: All gives %d spans of %d", shape, got, want)
		}
	}
}

func TestAGapReachesTheNearestTombstones(t *testing.T) {
	if gap, ok := (*Tombstones)(nil).Gap([]byte("k"), 1); !ok || !reflect.DeepEqual(gap, Range{}) {
		t.Fatalf("the empty set has the gap %v, %v", gap, ok)
	}
	set := builders["With"](drawSpans("disjoint", 1000))
	if gap, _ := set.Gap(numbered(507), MaxSeq); !reflect.DeepEqual(gap, between(505, 510)) {
		t.Fatalf("the gap is %s", gap)
	}
}

// The walk here is the longest that Find or Gap can take: it goes on where they may stop.
func TestAReadOfAnyAgeVisitsFewLayers(t *testing.T) {
	const n = 5000
	log := bits.Len(n)
	eachSet(t, n, func(t *testing.T, spans []RangeTombstone, build func([]RangeTombstone) *Tombstones) {
		set := build(spans)
		for seq := range uint64(n + 1) {
			searched, passed := 0, 0
			for layer := set; layer != nil; searched++ {
				var more int
				layer, more = layer.seenAt(seq)
				if passed += more; layer == nil {
					break
				}
				if layer.highest > seq {
					layer = layer.under()
				} else {
					layer = layer.rest
				}
			}
			if searched > log || passed > log*log {
				t.Fatalf("a read at %d searches %d layers, and passes %d", seq, searched, passed)
			}
		}
	})
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSizeBoundsTheHeapThatTombstonesRetain(t *testing.T) {
	n := 100_000
	if testing.Short() {
		n = 10_000
	}
	eachSet(t, n, func(t *testing.T, spans []RangeTombstone, build func([]RangeTombstone) *Tombstones) {
		before := liveHeap()
		set := build(spans)
		heap := liveHeap() - before
		t.Logf("each takes %d bytes, and counts as %d", heap/int64(n), set.Size()/int64(n))
		if size := set.Size(); size < heap || size > 2*heap || heap > 500*int64(n) {
			t.Errorf("%d tombstones take %d bytes, and count as %d", n, heap, size)
		}
	})
}
