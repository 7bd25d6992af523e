package memtable

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func numbered(i int) []byte { return fmt.Appendf(nil, "%08d", i) }

func between(start, end int) base.Range {
	return base.Range{Start: numbered(start), End: numbered(end)}
}

func TestAnOldVersionOfAHotKeyIsAFewStepsAway(t *testing.T) {
	const versions = 300_000
	key := []byte("hot")
	// Fibonacci numbers are the worst strides for a multiplicative hash.
	for _, stride := range []uint64{1, 16, 6765, 832040} {
		table := NewPool(16<<20, 1).New(0, 0)
		for i := range uint64(versions) {
			put(table, (i+1)*stride, key, nil)
		}
		n, _ := table.find(key, Hash(key))
		for i := uint64(0); i <= versions; i += 37 {
			seq, steps := i*stride+stride/2, 0
			var e base.Entry
			if table.Get(key, Hash(key), seq, &e) != (i > 0) || e.Seq != i*stride {
				t.Fatalf("a read at %d finds version %d", seq, e.Seq)
			}
			for r := ref(n.newest.Load()); r != 0 && table.arena.version(r).seq() > seq; steps++ {
				r = table.arena.towards(r, seq)
			}
			if steps > 300 {
				t.Fatalf("a read at %d takes %d steps", seq, steps)
			}
		}
	}
}

// withoutPlaceholders returns the next entry from e on that is not a placeholder.
func withoutPlaceholders(it *Iterator, e *base.Entry) *base.Entry {
	for e != nil && e.Seq == base.MaxSeq {
		e = it.Next()
	}
	return e
}

func TestAScanGivesEachKeyOnceOrAsAPlaceholder(t *testing.T) {
	for name, key := range keyShapes {
		rng, table := rand.New(rand.NewPCG(2, 2)), NewPool(512<<10, 1).New(0, 0)
		all := fill(table, rng, key)
		var it Iterator
		for _, part := range []int{20, 3, 1, 5, len(all) + 1} {
			seq := uint64(len(all) / part)
			want := slices.DeleteFunc(slices.Clone(all), func(e base.Entry) bool { return e.Seq > seq })
			want = slices.CompactFunc(want, func(a, b base.Entry) bool { return bytes.Equal(a.Key, b.Key) })
			it.InitScan(table, seq)
			step := func() *base.Entry { return withoutPlaceholders(&it, it.Next()) }
			wantWalk(t, name, withoutPlaceholders(&it, it.SeekGE(nil)), step, want)
			wantWalk(t, name, withoutPlaceholders(&it, it.Last()), step, reversed(want))
			var keys []string
			for e := it.SeekGE(nil); e != nil; e = it.Next() {
				keys = append(keys, string(e.Key))
			}
			if n := len(keys); !slices.IsSorted(keys) || len(slices.Compact(keys)) != n || seq > 0 && n != int(table.ordered.count.Load()) {
				t.Fatalf("%s: a scan at %d gives %d keys of %d", name, seq, n, table.ordered.count.Load())
			}
		}
	}
}

// crowded returns a table in which the i'th write, from 1, is of the i'th key.
func crowded(keys int) *Table {
	table := NewPool(int64(keys)*256, 1).New(0, 0)
	for i := 1; i <= keys; i++ {
		put(table, uint64(i), numbered(i), nil)
	}
	return table
}

func TestAnOldScanDoesNotPayForLaterKeys(t *testing.T) {
	const keys = 100_000
	table := crowded(keys)
	var it Iterator
	it.InitScan(table, 10)
	if e := it.Last(); e.Seq != 10 || table.ordered.tree.Len() != 10 {
		t.Fatalf("the scan ends at %v, with %d keys indexed", e, table.ordered.tree.Len())
	}
	// The lock is what a scan of the later keys holds while it sorts and inserts them.
	table.ordered.round.Lock()
	if it.InitScan(table, 500); it.Last().Seq != 500 {
		t.Fatal("a scan with a short backlog lacks keys")
	}
	table.ordered.round.Unlock()

	table.catchUp(keys)
	it.InitScan(table, 10)
	if e := it.SeekGE(numbered(11)); e == nil || e.Seq != base.MaxSeq || !bytes.Equal(e.Key, numbered(11)) {
		t.Fatalf("the scan passed over later keys, to %v", e)
	}
}

func TestScansOfEveryAgeIndexSideBySide(t *testing.T) {
	const keys = 3 * keysPerRound
	table := crowded(keys)
	var scans sync.WaitGroup
	for _, seq := range []uint64{keys, keys, keys / 2, 2 * shortBacklog, shortBacklog, 1} {
		scans.Go(func() {
			var it Iterator
			it.Init(table, seq)
			var seen uint64
			for e := it.SeekGE(nil); e != nil && e.Seq == seen+1; e = it.Next() {
				seen++
			}
			if seen != seq {
				t.Errorf("a scan at %d sees %d keys", seq, seen)
			}
		})
	}
	scans.Wait()
}

func TestChangedInAgreesWithAListOfWrites(t *testing.T) {
	const writes = 2000
	rng := rand.New(rand.NewPCG(3, 3))
	for _, distinct := range []int{100, 3000, 30_000} {
		table := NewPool(1<<20, 1).New(0, 0)
		var written [][]byte
		for len(written) < writes {
			written = append(written, numbered(rng.IntN(distinct)))
			put(table, uint64(len(written)), written[len(written)-1], nil)
			if rng.IntN(300) == 0 {
				table.catchUp(uint32(rng.IntN(table.Len() + 1)))
			}
			for range 5 {
				at := rng.IntN(distinct)
				ranges := []base.Range{between(at, at+1+rng.IntN(3)), between(at+5, at+6), {Start: numbered(distinct - 1)}}
				if at+6 >= distinct {
					ranges = ranges[:2]
				}
				since := max(0, len(written)-rng.IntN(1<<rng.IntN(12)))
				upTo := since + rng.IntN(len(written)-since+2)
				want := slices.ContainsFunc(written[since:min(upTo, len(written))], func(key []byte) bool {
					return slices.ContainsFunc(ranges, func(r base.Range) bool { return r.Contains(key) })
				})
				if table.ChangedIn(ranges, uint64(since), uint64(upTo)) != want {
					t.Fatalf("from %d to %d of %d, a change in %s should be %v", since, upTo, len(written), ranges, want)
				}
			}
		}
	}
}

func TestChangedInLooksAtLittleAndIndexesNothing(t *testing.T) {
	const keys = 100_000
	table := crowded(keys)
	for i := range 100 {
		put(table, uint64(keys+1+i), numbered(i+1), nil)
	}
	visits := func(since uint64) int {
		q := changeQuery{table: table, ranges: []base.Range{{Start: []byte("empty")}}, since: since, upTo: base.MaxSeq}
		if q.run() {
			t.Fatalf("an empty range has changed since %d", since)
		}
		return q.visited
	}
	if n := visits(keys - 100); n != 200 {
		t.Errorf("200 writes take %d visits", n)
	}
	if n := visits(0); n != keys || table.ordered.tree != nil {
		t.Errorf("%d keys take %d visits, and leave the tree %v", keys, n, table.ordered.tree != nil)
	}
	table.catchUp(keys)
	if n := visits(0); n != 0 {
		t.Errorf("an empty range of the tree takes %d visits", n)
	}
}

func TestChangedInKeepsUpWithTheWriter(t *testing.T) {
	const keys = 5000
	table := NewPool(2<<20, 1).New(0, 0)
	var visible atomic.Uint64
	var readers sync.WaitGroup
	for _, behind := range []uint64{1, 1000} {
		readers.Go(func() {
			var it Iterator
			for seq := uint64(0); seq < 3*keys; {
				if seq = visible.Load(); seq < behind {
					continue
				}
				at := int(seq % keys)
				ranges := []base.Range{between(at, at+1)}
				if !table.ChangedIn(ranges, seq-behind, seq) || table.ChangedIn(ranges, seq-behind, seq-1) {
					t.Errorf("write %d is not where it should be", seq)
					return
				}
				it.InitScan(table, seq)
				if e := it.SeekLT(numbered(at + 1)); e == nil || e.Seq != seq {
					t.Errorf("a scan finds %v in place of write %d", e, seq)
					return
				}
			}
		})
	}
	for seq := uint64(1); seq <= 3*keys; seq++ {
		put(table, seq, numbered(int(seq%keys)), nil)
		visible.Store(seq)
	}
	readers.Wait()
}
