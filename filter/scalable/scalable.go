// Package scalable is a filter for an unknown number of keys.
//
// It is a chain of blocked filters. When the newest is full, one with twice the
// room and four fifths of the rate follows it. The rates form a geometric
// series whose sum is the asked rate, however long the chain becomes.
package scalable

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/filter/internal/blocked"
	"github.com/winnow/winnow/filter/internal/keylock"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

const (
	tightening = 0.8
	// With these two floors, a stage reaches the size limit before its rate
	// would have to fall below sizing.MinRate.
	minKeys = 1024
	minRate = 1e-6
)

// A Filter grows with its keys. Any number of goroutines may use it at once.
// Only decoding into it must not overlap other calls. The zero value is there
// to be decoded into, and until then may contain every key.
type Filter struct {
	_      [0]func() // not comparable
	shared *shared
	hasher bloom.Hasher
}

type shared struct {
	chain    atomic.Pointer[chain]
	resizing sync.Mutex    // held to replace the chain
	adding   keylock.Table // held from the test of a key to its addition
}

// A chain is replaced, never changed, but for the bits of its stages and its room.
type chain struct {
	stages []blocked.Set // oldest first
	// Of the newest stage:
	rate     float64
	capacity uint64
	_        [64]byte     // probes read what is above, and adds write what is below
	room     atomic.Int64 // how many more keys it takes; below 0 once it has refused one
}

func newChain(stages []blocked.Set, rate float64, capacity uint64) *chain {
	c := &chain{stages: stages, rate: rate, capacity: capacity}
	c.room.Store(int64(capacity))
	return c
}

func newFilter(c *chain, hasher bloom.Hasher) Filter {
	f := Filter{shared: new(shared), hasher: hasher}
	f.shared.chain.Store(c)
	return f
}

// New returns a filter that starts with room for keys (or 1,024, if that is
// more), and meets falsePositiveRate, which must be at least 1e-6, as it grows.
// A close guess saves memory and time.
func New(keys int, falsePositiveRate float64) (*Filter, error) {
	if err := sizing.Check(keys, falsePositiveRate, minRate); err != nil {
		return nil, err
	}
	keys = max(keys, minKeys)
	rate := falsePositiveRate * (1 - tightening)
	first, err := blocked.New(keys, rate)
	if err != nil {
		return nil, err
	}
	return new(newFilter(newChain([]blocked.Set{first}, rate, uint64(keys)), bloom.Hasher{})), nil
}

// NewKeyed is [New] with the secret hash of filter.NewKeyed.
func NewKeyed(keys int, falsePositiveRate float64, secret [16]byte) (*Filter, error) {
	f, err := New(keys, falsePositiveRate)
	if err == nil {
		f.hasher = bloom.Keyed(secret)
	}
	return f, err
}

var noStages chain

func (f *Filter) chain() *chain {
	if f.shared == nil {
		return &noStages
	}
	return f.shared.chain.Load()
}

// Add adds key to the set. It allocates only to grow, and a repeated key takes
// no room. Once the next stage would pass the size limit of a filter.Filter,
// keys go on into the last one, and the rate is no longer bounded.
func (f *Filter) Add(key []byte) { f.TestAndAdd(key) }

// TestAndAdd adds key, and returns false only if it is new. Of any number of
// calls with one key, at most one returns false.
func (f *Filter) TestAndAdd(key []byte) (seen bool) {
	if f.shared == nil {
		return true
	}
	h := f.hasher.Sum(key)
	mu := f.shared.adding.For(h)
	mu.Lock()
	defer mu.Unlock()
	c := f.chain()
	if c.mayContain(h) {
		return true
	}
	for c.room.Add(-1) < 0 {
		c = f.grow(c)
	}
	c.stages[len(c.stages)-1].Add(h)
	return false
}

// grow returns the chain that follows full, and makes it if no other goroutine has.
func (f *Filter) grow(full *chain) *chain {
	f.shared.resizing.Lock()
	defer f.shared.resizing.Unlock()
	if c := f.chain(); c != full {
		return c
	}
	keys := min(2*full.capacity, math.MaxInt)
	rate := full.rate * tightening
	next := newChain(full.stages, full.rate, full.capacity)
	if stage, err := blocked.New(int(keys), rate); err == nil {
		next = newChain(append(slices.Clip(full.stages), stage), rate, keys)
	}
	f.shared.chain.Store(next)
	return next
}

// MayContain returns false only if no Add of key had returned.
func (f *Filter) MayContain(key []byte) bool { return f.chain().mayContain(f.hasher.Sum(key)) }

func (c *chain) mayContain(h uint64) bool {
	for _, stage := range slices.Backward(c.stages) { // the newest hold most keys
		if stage.MayContain(h) {
			return true
		}
	}
	return len(c.stages) == 0
}

// Reset empties the filter, and shrinks it to the size that it started with. A
// key that is added meanwhile may be lost.
func (f *Filter) Reset() {
	if f.shared == nil {
		return
	}
	f.shared.resizing.Lock()
	defer f.shared.resizing.Unlock()
	c := f.chain()
	first := c.stages[0]
	bloom.ClearAtomic(first.Blocks)
	// An encoding has only the newest stage's figures, so the first's are worked back from them.
	grown := len(c.stages) - 1
	rate := min(c.rate/math.Pow(tightening, float64(grown)), max(c.rate, 1-tightening))
	capacity := min(max(c.capacity>>grown, 1), 8*uint64(first.SizeBytes()))
	f.shared.chain.Store(newChain([]blocked.Set{first}, rate, capacity))
}

// SizeBytes returns the present size of the filter's bits.
func (f *Filter) SizeBytes() int { return f.chain().sizeBytes() }

func (c *chain) sizeBytes() int {
	size := 0
	for _, stage := range c.stages {
		size += stage.SizeBytes()
	}
	return size
}

// Occupancy returns the share of all the bits that are set. It stays under
// about a half, unless the filter can grow no more. It reads the whole filter.
func (f *Filter) Occupancy() float64 {
	var runs [][]bloom.Block
	for _, stage := range f.chain().stages {
		runs = append(runs, stage.Blocks)
	}
	return blocked.Occupancy(runs...)
}

// FalsePositiveRate returns the chance that an absent key passes the filter as
// it is now. It reads the whole filter.
func (f *Filter) FalsePositiveRate() float64 { return blocked.AnyRate(f.chain().stages) }
