package filter_test

import (
	"math"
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

var sharedKinds = []kind{atomicKind, shardedKind, scalableKind, rotatingKind}

// The goroutines go through the same keys, so the one that is behind catches up, and they meet.
// Meanwhile the scalable filter grows, and the rotating one goes through its spans.
func TestOneOfTheGoroutinesThatRaceWithAKeyHearsThatItIsNew(t *testing.T) {
	const racers = 4
	keys := effort(200_000)
	forKinds(t, sharedKinds, func(t *testing.T, k kind) {
		s := must(k.make(racers*keys, 1e-4)).(testAndAdder) // the rotating row counts every call
		heardNew := make([]atomic.Int32, keys)
		var wg sync.WaitGroup
		for range racers {
			wg.Go(func() {
				buf := make([]byte, 8)
				for i := range keys {
					if !s.TestAndAdd(integerKey(buf, i)) {
						heardNew[i].Add(1)
					}
				}
			})
		}
		wg.Wait()
		unheard := 0
		for i := range heardNew {
			switch n := heardNew[i].Load(); {
			case n > 1:
				t.Fatalf("%d goroutines heard that key %d is new", n, i)
			case n == 0:
				unheard++
			}
		}
		if allowed := 1e-4 * float64(keys); float64(unheard) > allowed+4*math.Sqrt(allowed) {
			t.Errorf("nobody heard that %d keys are new, where the rate allows %.0f", unheard, allowed)
		}
		if found := passing(s, integerKey, 0, keys); found != keys {
			t.Errorf("%d false negatives", keys-found)
		}
	})
}

func TestEveryReturnedAddIsSeenAndSavedWhileOthersGoOn(t *testing.T) {
	const writers = 3
	each := effort(20_000)
	forKinds(t, sharedKinds, func(t *testing.T, k kind) {
		s := must(k.make(writers*each, 0.01))
		var wg sync.WaitGroup
		for w := range writers {
			wg.Go(func() {
				first := w * each
				for end := first + each/4; end <= first+each; end += each / 4 {
					fill(s, textKey, end-each/4, end)
					decoded := k.zero()
					err := decoded.UnmarshalBinary(must(s.MarshalBinary()))
					if n := end - first; err != nil || passing(s, textKey, first, end) != n || passing(decoded, textKey, first, end) != n {
						t.Errorf("an add that had returned is missing; error %v", err)
					}
					if rate := s.FalsePositiveRate(); rate > 0.015 {
						t.Errorf("the rate is %g", rate)
					}
				}
			})
		}
		wg.Wait()
	})
}
