package pin

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// spins is a few microseconds of loads, which is less than putting a goroutine to sleep costs.
const spins = 8 << 10

// Gate is a reader-writer lock for work that takes about a microsecond. Unlike those of a
// sync.RWMutex, its readers count themselves in stripes, and spin before they sleep.
// The zero value is open.
type Gate struct {
	// writer is held while shut is set. Readers sleep on its read lock, so all that wait
	// get in before the next writer does.
	writer  sync.RWMutex
	shut    atomic.Bool
	readers [refStripes]struct {
		_     [56]byte
		count atomic.Int64
	}
	_ [56]byte
}

// Enter lets a reader in, until it leaves the pin. It must not enter again meanwhile.
func (g *Gate) Enter() Pin {
	i := stripeOf(64 - refStripeBits)
	count := &g.readers[i].count
	for count.Add(1); g.shut.Load(); count.Add(1) {
		count.Add(-1)
		if !g.opensSoon() {
			g.writer.RLock()
			count.Add(1)
			g.writer.RUnlock()
			break
		}
	}
	return Pin{count: count, Stripe: i}
}

func (g *Gate) opensSoon() bool {
	for range spins {
		if !g.shut.Load() {
			return true
		}
	}
	return false
}

// Lock shuts the gate, and waits for the readers inside to leave.
func (g *Gate) Lock() {
	g.opensSoon()
	g.writer.Lock()
	g.shut.Store(true)
	for i := range g.readers {
		for n := 0; g.readers[i].count.Load() != 0; n++ {
			if n >= spins {
				runtime.Gosched()
			}
		}
	}
}

// Unlock opens the gate.
func (g *Gate) Unlock() {
	g.shut.Store(false)
	g.writer.Unlock()
}
