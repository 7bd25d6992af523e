// Package workload generates the keys, values and access patterns of Winnow's benchmarks.
//
// A benchmark draws a record number from a [Chooser], turns it into a key with [Keys], and derives
// the value from the key with [Values]. Keys and values are pure functions, so any reader can check
// what any writer stored, and a chooser replays from its seed. Nothing allocates once it is built:
// the store's fastest operations take little longer than a cache miss, and the generator must not
// show in their timings.
package workload

import "math/bits"

// golden is 2^64 divided by the golden ratio. It is odd, so stepping by it visits every uint64.
const golden = 0x9e3779b97f4a7c15

// Rand is a SplitMix64 generator. Unlike math/rand's it is a plain value whose methods inline.
// It is not safe for concurrent use.
type Rand struct{ state uint64 }

// NewRand returns a generator. Neighbouring seeds give unrelated sequences.
func NewRand(seed uint64) Rand { return Rand{mix(seed + golden)} }

// Uint64 returns 64 random bits.
func (r *Rand) Uint64() uint64 {
	r.state += golden
	return mix(r.state)
}

// Below returns a number in [0, n), or 0 if n is 0.
func (r *Rand) Below(n uint64) uint64 { return scale(r.Uint64(), n) }

// Float64 returns a number in [0, 1).
func (r *Rand) Float64() float64 { return float64(int64(r.Uint64()>>11)) / (1 << 53) }

// mix scatters the bits of x. It is a bijection, so distinct records keep distinct keys.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// scale maps 64 random bits onto [0, n) without a division.
func scale(x, n uint64) uint64 {
	hi, _ := bits.Mul64(x, n)
	return hi
}
