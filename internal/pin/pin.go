// Package pin lets readers use shared memory without locks, and tells its owner
// when that memory can be reused or unmapped.
//
// A reader pins the present epoch, loads pointers, uses them and unpins. The epoch
// advances only when nobody still pins the one before it. So whatever was made
// unreachable in epoch e has no readers left in epoch e+2.
package pin

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	"time"
)

// Set counts pins in stripes, so that readers on different processors do not write
// the same cache line.
type Set struct {
	epoch   atomic.Uint64
	stripes []stripe
	shift   uint
	outer   *Set // nil, or one that each pin of this set pins too
}

type stripe struct {
	pins [2]atomic.Int64 // by the parity of the epoch
	_    [112]byte       // processors fetch lines in pairs
}

// Pin is one reader's hold on an epoch. It should be short-lived.
type Pin struct {
	count, outer *atomic.Int64
	// Stripe is below Set.Stripes, and seldom the same for two running goroutines.
	Stripe int
}

// NewSet returns a set with enough stripes for this machine.
func NewSet() *Set {
	log := bits.Len(uint(max(64, 8*runtime.GOMAXPROCS(0)) - 1))
	return &Set{stripes: make([]stripe, 1<<log), shift: uint(64 - log)}
}

// Inner returns a new set whose pins hold s too. Waiting for it does not wait for the other pins of s.
func (s *Set) Inner() *Set {
	return &Set{stripes: make([]stripe, len(s.stripes)), shift: s.shift, outer: s}
}

// Stripes returns the number of stripes.
func (s *Set) Stripes() int { return len(s.stripes) }

// Stripe returns the calling goroutine's stripe.
func (s *Set) Stripe() int { return stripeOf(s.shift) }

func stripeOf(shift uint) int { return int(goroutineHint() * 0x9E3779B97F4A7C15 >> (shift & 63)) }

// Enter pins the present epoch.
func (s *Set) Enter() Pin {
	i := s.Stripe()
	if s.outer != nil {
		return Pin{s.enter(i), s.outer.enter(i), i}
	}
	return Pin{s.enter(i), nil, i}
}

func (s *Set) enter(stripe int) *atomic.Int64 {
	for {
		epoch := s.epoch.Load()
		count := &s.stripes[stripe].pins[epoch&1]
		count.Add(1)
		if s.epoch.Load() == epoch {
			return count
		}
		count.Add(-1)
	}
}

// Leave ends the pin.
func (p Pin) Leave() {
	if p.count.Add(-1); p.outer != nil {
		p.outer.Add(-1)
	}
}

// Epoch returns the present epoch.
func (s *Set) Epoch() uint64 { return s.epoch.Load() }

// Drained reports whether every pin that was held in epoch has ended. It never waits.
func (s *Set) Drained(epoch uint64) bool {
	for now := s.epoch.Load(); now < epoch+2; now = s.epoch.Load() {
		for i := range s.stripes {
			if s.stripes[i].pins[(now+1)&1].Load() != 0 {
				return false
			}
		}
		s.epoch.CompareAndSwap(now, now+1)
	}
	return true
}

// Wait returns when every pin that was held at the call has ended.
func (s *Set) Wait() {
	epoch := s.Epoch()
	for pause := 20 * time.Microsecond; !s.Drained(epoch); pause = min(2*pause, 10*time.Millisecond) {
		time.Sleep(pause)
	}
}
