package filter_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow/filter"
)

type snapshotter interface {
	set
	Snapshot() *filter.Filter
}

var concurrentKinds = []kind{atomicKind, shardedKind}

// A filter of a few blocks makes the goroutines fight over the same words.
func TestConcurrentAddsLoseNoBit(t *testing.T) {
	const (
		writers = 4
		each    = 50
		rounds  = 300
	)
	forKinds(t, concurrentKinds, func(t *testing.T, k kind) {
		want := filterKind.filled(writers * each)
		for range effort(rounds) {
			s := must(k.make(writers*each, 0.01))
			var wg sync.WaitGroup
			for w := range writers {
				wg.Go(func() { fill(s, textKey, w*each, (w+1)*each) })
			}
			if wg.Wait(); !sameBits(s, want) {
				t.Fatal("the bits differ from those of adds in sequence")
			}
		}
	})
}

func TestCopyDuringAddsHoldsEveryReturnedAdd(t *testing.T) {
	const (
		writers = 3
		each    = 30_000
		recent  = 200
	)
	forKinds(t, concurrentKinds, func(t *testing.T, k kind) {
		s := must(k.make(1_000_000, 0.01)).(snapshotter) // two shards
		var done [writers]atomic.Int64
		var wg sync.WaitGroup
		defer wg.Wait()
		for w := range writers {
			wg.Go(func() {
				for i := range each {
					s.Add(textKey(nil, w*each+i))
					done[w].Add(1)
				}
			})
		}
		for finished := 0; finished < writers*each; {
			var returned [writers]int
			finished = 0
			for w := range writers {
				returned[w] = int(done[w].Load())
				finished += returned[w]
			}
			var decoded filter.Filter
			if err := decoded.UnmarshalBinary(must(s.MarshalBinary())); err != nil {
				t.Fatal(err)
			}
			for name, view := range map[string]set{"filter": s, "snapshot": s.Snapshot(), "encoding": &decoded} {
				for w, n := range returned {
					if last := min(n, recent); passing(view, textKey, w*each+n-last, w*each+n) != last {
						t.Fatalf("the %s lacks an add that had returned", name)
					}
				}
			}
		}
		if !sameBits(s.Snapshot(), fill(must(filter.New(1_000_000, 0.01)), textKey, 0, writers*each)) {
			t.Error("the final bits differ from a Filter's")
		}
	})
}
