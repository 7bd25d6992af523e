package memtable

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

// awkwardKey shares long prefixes with others, and is often another's start, or ends in zeros.
func awkwardKey(rng *rand.Rand) (key []byte) {
	for range 1 + rng.IntN(7) {
		key = append(key, []string{"\x00", "\xff", "a", "ab", strings.Repeat("/path", 5), fmt.Sprint(rng.IntN(30))}[rng.IntN(6)]...)
	}
	return key
}

// Writes come in bulk and a few at a time, so the keys are in the run, in the tree, and in a later run.
func TestScansOfARunAndATreeAreInOrder(t *testing.T) {
	rng, table := rand.New(rand.NewPCG(1, 2)), NewPool(16<<20, 1).NewSmall(0, 0)
	var keys [][]byte
	var seq uint64
	var it Iterator
	runs := map[*sortedRun]bool{}
	for _, writes := range []int{100, 6000, 1, 30, 900, 9000, 200} {
		for range writes {
			seq++
			keys = append(keys, awkwardKey(rng))
			put(table, seq, keys[len(keys)-1], nil)
		}
		slices.SortFunc(keys, bytes.Compare)
		keys = slices.CompactFunc(keys, bytes.Equal)
		for range 200 {
			from, end, limit := awkwardKey(rng), awkwardKey(rng), 1+rng.IntN(600)
			at, _ := slices.BinarySearchFunc(keys, from, bytes.Compare)
			it.Init(table, seq)
			it.StopAt(end)
			e := it.SeekGE(from)
			for i := at; i < min(at+limit, len(keys)) && base.Below(keys[i], end); i, e = i+1, it.Next() {
				if e == nil || !bytes.Equal(e.Key, keys[i]) {
					t.Fatalf("from %q the scan comes to %v, want %q", from, e, keys[i])
				}
			}
			e = it.SeekLT(from)
			for i := at - 1; i >= max(at-limit, 0); i, e = i-1, it.Prev() {
				if e == nil || !bytes.Equal(e.Key, keys[i]) {
					t.Fatalf("back from %q the scan comes to %v, want %q", from, e, keys[i])
				}
			}
		}
		if e := it.Last(); !bytes.Equal(e.Key, keys[len(keys)-1]) {
			t.Fatalf("the last key is %q", e.Key)
		}
		runs[table.ordered.run.Load()] = true
	}
	if len(runs) != 3 || table.ordered.tree.Len() == 0 {
		t.Errorf("%d runs were made, and the tree has %d keys", len(runs)-1, table.ordered.tree.Len())
	}
}

func TestScansAtManyMomentsShareTheIndex(t *testing.T) {
	const keys = 12_000
	for round := range 4 {
		table := NewPool(16<<20, 1).NewSmall(0, 0)
		for i := range keys {
			put(table, uint64(i+1), fmt.Appendf(nil, "%06d", i*7919%keys), nil)
		}
		var scans sync.WaitGroup
		for _, step := range []int{700 + round, 900, 5000, keys} {
			scans.Go(func() {
				var it Iterator
				for seq := step; seq <= keys; seq += step {
					it.Init(table, uint64(seq))
					count, last := 0, ""
					for e := it.SeekGE(nil); e != nil && string(e.Key) > last; e = it.Next() {
						count, last = count+1, string(e.Key)
					}
					if count != seq {
						t.Errorf("a scan at %d gives %d keys in order", seq, count)
					}
				}
			})
		}
		scans.Wait()
	}
}
