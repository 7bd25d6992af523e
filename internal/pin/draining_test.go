package pin

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestEpochDrainsOnlyWhenItsPinsEnd(t *testing.T) {
	s := NewSet()
	early, epoch := s.Enter(), s.Epoch()
	if s.Drained(epoch) {
		t.Fatal("drained under a pin")
	}
	late := s.Enter()
	if early.Leave(); !s.Drained(epoch) {
		t.Error("a later pin keeps an earlier epoch from draining")
	}
	if s.Drained(s.Epoch()) || late.Stripe >= s.Stripes() {
		t.Errorf("drained under a pin in stripe %d", late.Stripe)
	}
	late.Leave()
	s.Wait()
}

// The writer changes a cell without any lock once Wait returns, so the race detector
// checks the order too.
func TestNoReaderSeesMemoryReused(t *testing.T) {
	s := NewSet()
	var current atomic.Pointer[bool]
	var done atomic.Bool
	var readers sync.WaitGroup
	current.Store(new(true))
	for range 8 {
		readers.Go(func() {
			for !done.Load() {
				p := s.Enter()
				live := current.Load()
				if runtime.Gosched(); !*live {
					t.Error("a cell was reused under a pin")
				}
				p.Leave()
			}
		})
	}
	for range 200 {
		old := current.Swap(new(true))
		s.Wait()
		*old = false
	}
	done.Store(true)
	readers.Wait()
}

func TestExactlyOneReleaseIsTheLast(t *testing.T) {
	for holders := range 100 {
		var r Refs
		var lasts, left atomic.Int32
		var all sync.WaitGroup
		left.Store(int32(holders + 1))
		drop := func(release func() bool) {
			if left.Add(-1); release() {
				lasts.Add(1 + 100*left.Load())
			}
		}
		for i := range holders {
			r.Hold(i * 7)
			all.Go(func() { drop(func() bool { return r.Release(i * 7) }) })
		}
		drop(r.Disown)
		if all.Wait(); lasts.Load() != 1 {
			t.Fatalf("with %d holders, %d releases were the last and %d came after", holders, lasts.Load()%100, lasts.Load()/100)
		}
	}
}
