package pin

import (
	"runtime"
	"sync"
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
