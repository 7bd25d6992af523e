package workload

import (
	"math"
	"math/bits"
	"sync/atomic"
)

// A Chooser picks the record for each operation. Give every goroutine its own.
// Constructors take the number of records, which must be at least 1, and a seed.
type Chooser interface {
	Next() uint64
}

// Sequential counts from 0 to n-1 and starts again.
type Sequential struct{ next, n uint64 }

// NewSequential returns a chooser that visits n records in order.
func NewSequential(n uint64) *Sequential { return &Sequential{n: n} }

// Next returns the next record.
func (s *Sequential) Next() uint64 {
	if s.next == s.n {
		s.next = 0
	}
	s.next++
	return s.next - 1
}

// Uniform draws with replacement, every record as likely as any other.
type Uniform struct {
	rng Rand
	n   uint64
}

// NewUniform returns a uniform chooser over n records.
func NewUniform(n, seed uint64) *Uniform { return &Uniform{NewRand(seed), n} }

// Next returns the next record.
func (u *Uniform) Next() uint64 { return u.rng.Below(u.n) }

// Permutation visits every record once in a random order, and starts again. It keeps no table:
// the order is a keyed bijection on the next power of two, applied until the result is below n.
type Permutation struct {
	position Sequential
	mask     uint64
	shift    uint
	keys     [3]uint64
}

// NewPermutation returns a random order of n records.
func NewPermutation(n, seed uint64) *Permutation {
	width, rng := uint(bits.Len64(n-1)), NewRand(seed)
	return &Permutation{
		position: Sequential{n: n},
		mask:     1<<width - 1,
		shift:    width/2 + 1,
		keys:     [3]uint64{rng.Uint64(), rng.Uint64(), rng.Uint64()},
	}
}

// Next returns the next record.
func (p *Permutation) Next() uint64 { return p.At(p.position.Next()) }

// At returns the record at position i, which must be below n. It is safe for concurrent use.
func (p *Permutation) At(i uint64) uint64 {
	for {
		for _, key := range &p.keys {
			i = (i + key) * golden & p.mask
			i ^= i >> (p.shift & 63)
		}
		if i < p.position.n {
			return i
		}
	}
}

// Hotspot sends a share of the operations to the first records and the rest to the others.
type Hotspot struct {
	rng      Rand
	n, hot   uint64
	hotShare float64
}

// NewHotspot returns a chooser that gives opFraction of its picks to dataFraction of n records.
func NewHotspot(n uint64, dataFraction, opFraction float64, seed uint64) *Hotspot {
	hot := min(max(uint64(float64(n)*dataFraction), 1), n)
	if hot == n {
		opFraction = 1
	}
	return &Hotspot{NewRand(seed), n, hot, opFraction}
}

// Next returns the next record.
func (h *Hotspot) Next() uint64 {
	if h.rng.Float64() < h.hotShare {
		return h.rng.Below(h.hot)
	}
	return h.hot + h.rng.Below(h.n-h.hot)
}

// Exponential picks the newest record most often, and each older one less often by the same factor.
type Exponential struct {
	rng     Rand
	records *atomic.Uint64
	meanAge float64
}

// NewExponential returns a chooser over the first records.Load() records, as [NewLatest] does.
// In a store without end, opFraction of its picks would be among the newest dataFraction of the
// records that there are now. Both must be above 0, and opFraction below 1.
func NewExponential(records *atomic.Uint64, dataFraction, opFraction float64, seed uint64) *Exponential {
	return &Exponential{NewRand(seed), records, float64(records.Load()) * dataFraction / -math.Log1p(-opFraction)}
}

// Next returns the next record. An age beyond the oldest record wraps around, which for this
// distribution is the same as drawing again.
func (e *Exponential) Next() uint64 {
	n := e.records.Load()
	age := min(-math.Log(1-e.rng.Float64())*e.meanAge, 1<<62)
	return n - 1 - uint64(age)%n
}
