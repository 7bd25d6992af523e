package manifest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/sstable"
)

// randomKey has few letters, so that keys are often each other's successors.
func randomKey(rng *rand.Rand, stem []byte) []byte {
	key := []byte{}
	if rng.IntN(20) > 0 {
		key = append(key, stem...)
	}
	for range rng.IntN(6) {
		key = append(key, "\x00\x00a\xff"[rng.IntN(4)])
	}
	return key
}

func randomRun(f *fixture, rng *rand.Rand, stem []byte) (*Run, []base.Entry) {
	keys := make([][]byte, 1+rng.IntN(60))
	for i := range keys {
		keys[i] = randomKey(rng, stem)
	}
	slices.SortFunc(keys, bytes.Compare)
	var tables []*Table
	var all []base.Entry
	for keys := range slices.Chunk(slices.CompactFunc(keys, bytes.Equal), 1+rng.IntN(30)) {
		first, versions := len(all), []int{1, 1, 2, 40}[:1+rng.IntN(4)]
		for _, key := range keys {
			n := versions[rng.IntN(len(versions))]
			for _, seq := range slices.Backward(slices.Sorted(slices.Values(rng.Perm(40)[:n]))) {
				size := []int{0, 0, 9, 9, 300, 700, 2500, 9000}[rng.IntN(8)]
				all = append(all, put(string(key), uint64(seq), bytes.Repeat([]byte{byte(len(all))}, size)))
			}
		}
		var deletions []base.Fragments
		if n := len(tables); n > 0 && rng.IntN(3) == 0 { // bounds that begin before the first key
			span := base.Range{Start: tables[n-1].Bounds.End, End: base.Successor(keys[0])}
			deletions = []base.Fragments{{{Range: span, Seq: 1}}}
		}
		tables = append(tables, f.write(all[first:], deletions...))
	}
	return NewRun(Place{}, tables), all
}

// checkWalk follows a scan from e for some entries, which are the first of want.
func checkWalk(t *testing.T, e *base.Entry, move func() *base.Entry, direction int, from []byte, want []base.Entry, limit int) {
	t.Helper()
	if e != nil && from != nil && (bytes.Compare(e.Key, from) >= 0) != (direction > 0) {
		t.Fatalf("a seek of %q in direction %d gives %q", from, direction, e.Key)
	}
	var last []byte
	for repeats := 0; e != nil && limit > 0; e = move() {
		if last != nil && bytes.Compare(e.Key, last)*direction < 0 {
			t.Fatalf("%q follows %q in direction %d", e.Key, last, direction)
		}
		if repeats++; last == nil || !bytes.Equal(last, e.Key) {
			repeats = 0
		} else if repeats > 4 { // the key before, a table's bound, a fence, its newest version, its later blocks
			t.Fatalf("it stays on %q", e.Key)
		}
		last = append([]byte{}, e.Key...)
		if e.Seq == base.MaxSeq {
			continue
		}
		if len(want) == 0 || !bytes.Equal(e.Key, want[0].Key) || e.Seq != want[0].Seq || !bytes.Equal(e.Value, want[0].Value) {
			t.Fatalf("from %q in direction %d: %q at %d, with %d entries to come", from, direction, e.Key, e.Seq, len(want))
		}
		want = want[1:]
		limit--
	}
	if e == nil && len(want) > 0 {
		t.Fatalf("from %q in direction %d: %q is missing", from, direction, want[0].Key)
	}
}

func reversed(entries []base.Entry) []base.Entry {
	entries = slices.Clone(entries)
	slices.Reverse(entries)
	return entries
}

func TestScanOfARunAgreesWithASortedList(t *testing.T) {
	for seed := range uint64(120) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f, rng := newFixture(t, 1<<20), rand.New(rand.NewPCG(seed, 0))
			f.opts.Compression = sstable.Compression(rng.IntN(2))
			stem := bytes.Repeat([]byte("k"), []int{0, 3, 100, 900}[rng.IntN(4)])
			run, all := randomRun(f, rng, stem)
			for _, table := range run.Tables {
				r, err := table.Reader()
				f.must(err)
				f.must(r.Verify(context.Background()))
			}
			var it RunIterator
			for _, seq := range []uint64{rng.Uint64N(5), rng.Uint64N(40), 40} {
				want := slices.DeleteFunc(slices.Clone(all), func(e base.Entry) bool { return e.Seq > seq })
				want = slices.CompactFunc(want, func(a, b base.Entry) bool { return bytes.Equal(a.Key, b.Key) })
				it.InitScan(run, base.Range{}, seq)
				checkWalk(t, it.SeekGE(nil), it.Next, +1, nil, want, len(all)+1)
				checkWalk(t, it.Last(), it.Prev, -1, nil, reversed(want), len(all)+1)
				for range 60 {
					key := randomKey(rng, stem)
					at, _ := slices.BinarySearchFunc(want, key, func(e base.Entry, key []byte) int { return bytes.Compare(e.Key, key) })
					checkWalk(t, it.SeekGE(key), it.Next, +1, key, want[at:], 2)
					checkWalk(t, it.SeekLT(key), it.Prev, -1, key, reversed(want[:at]), 2)
				}
				f.must(it.Err())
			}
		})
	}
}

func TestScanOpensNoTableBeforeItsPlaceholderIsPassed(t *testing.T) {
	f := newFixture(t, 1<<20)
	run := NewRun(Place{}, []*Table{f.write([]base.Entry{put("a", 1, nil)}), f.write([]base.Entry{put("z", 1, nil)})})
	var it RunIterator
	it.InitScan(run, base.Range{}, 1)
	if e := it.SeekGE([]byte("m")); e.Seq != base.MaxSeq || string(e.Key) != "z" || it.Current().Opened() != nil {
		t.Errorf("forward: %+v", e)
	}
	if e := it.SeekLT([]byte("m")); e.Seq != base.MaxSeq || string(e.Key) != "a" || it.Current().Opened() != nil {
		t.Errorf("backward: %+v", e)
	}
}
