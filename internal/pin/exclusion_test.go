package pin

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// Some writers yield while they are inside, so that readers also run out of spins and sleep.
func TestGateKeepsReadersFromWriters(t *testing.T) {
	const goroutines, rounds, writeEvery = 8, 4000, 20
	var (
		gate  Gate
		a, b  int
		group sync.WaitGroup
	)
	for range goroutines {
		group.Go(func() {
			for i := range rounds {
				if i%writeEvery == 0 {
					gate.Lock()
					if a++; i%(5*writeEvery) == 0 {
						runtime.Gosched()
					}
					b++
					gate.Unlock()
					continue
				}
				inside := gate.Enter()
				seen := a
				if i%501 == 0 {
					runtime.Gosched()
				}
				if seen != b {
					t.Errorf("a reader saw %d and %d", seen, b)
				}
				inside.Leave()
			}
		})
	}
	group.Wait()
	if want := goroutines * rounds / writeEvery; a != want || b != want {
		t.Errorf("%d and %d writes, want %d", a, b, want)
	}
}

func TestAWaitingReaderGetsInBeforeTheNextWriter(t *testing.T) {
	var gate Gate
	var entered atomic.Bool
	var reader sync.WaitGroup
	gate.Lock()
	reader.Go(func() {
		inside := gate.Enter()
		entered.Store(true)
		inside.Leave()
	})
	for stacks := make([]byte, 1<<16); !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("[sync.RWMutex.RLock")); {
		runtime.Gosched()
	}
	gate.Unlock()
	gate.Lock()
	if !entered.Load() {
		t.Error("the writer passed a reader that was asleep")
	}
	gate.Unlock()
	reader.Wait()
}
