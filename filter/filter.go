package filter

import (
	"math"
	"slices"

	"github.com/winnow/winnow/filter/internal/blocked"
	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/prefetch"
)

// A Filter is a blocked Bloom filter. Any number of goroutines may probe it at
// once, but a change must not overlap any other call; see [Atomic].
type Filter struct {
	blocks []bloom.Block
	layout *bloom.Layout
	hasher bloom.Hasher
}

// New returns an empty filter that meets falsePositiveRate as long as it holds
// at most the given number of distinct keys.
func New(keys int, falsePositiveRate float64) (*Filter, error) {
	layout, blocks, err := sizing.Blocked(keys, falsePositiveRate)
	if err != nil {
		return nil, err
	}
	return &Filter{blocks: bloom.Alloc(blocks), layout: layout}, nil
}

// NewKeyed is [New] for keys that outsiders choose. It hashes with SipHash-2-4
// under secret, which should come from crypto/rand, so that they cannot compute
// false positives. The encoding leaves the secret out; see [ReadKeyed].
func NewKeyed(keys int, falsePositiveRate float64, secret [16]byte) (*Filter, error) {
	f, err := New(keys, falsePositiveRate)
	if err != nil {
		return nil, err
	}
	f.hasher = bloom.Keyed(secret)
	return f, nil
}

// Add adds key to the set.
func (f *Filter) Add(key []byte) { f.AddHash(f.hasher.Sum(key)) }

// AddString is [Filter.Add] for a string.
func (f *Filter) AddString(key string) { f.AddHash(f.hasher.SumString(key)) }

// MayContain returns false only if key was never added.
func (f *Filter) MayContain(key []byte) bool {
	h := f.hasher.Sum(key) // MayContainHash, spelled out because it is not inlined
	b := blocked.BlockOf(f.blocks, h)
	return b == nil || f.layout.MayContain(b, h)
}

// TestAndAdd adds key, and returns what [Filter.MayContain] would have said
// before. It hashes once, and visits one cache line.
func (f *Filter) TestAndAdd(key []byte) (seen bool) {
	h := f.hasher.Sum(key)
	b := blocked.BlockOf(f.blocks, h)
	return b == nil || f.layout.TestAndAdd(b, h)
}

// MayContainString is [Filter.MayContain] for a string.
func (f *Filter) MayContainString(key string) bool {
	return f.MayContainHash(f.hasher.SumString(key))
}

// Hash returns the hash that f uses for key. It is the same for all unkeyed
// filters (XXH64, seed 0), and for all filters under one secret.
func (f *Filter) Hash(key []byte) uint64 { return f.hasher.Sum(key) }

// AddHash adds the key whose hash is h. The hash may come from [Filter.Hash] or
// from any function that mixes all 64 bits; a counter or an ID will not do.
func (f *Filter) AddHash(h uint64) {
	if b := blocked.BlockOf(f.blocks, h); b != nil {
		f.layout.Add(b, h)
	}
}

// MayContainHash returns false only if no key with hash h was added.
func (f *Filter) MayContainHash(h uint64) bool {
	b := blocked.BlockOf(f.blocks, h)
	return b == nil || f.layout.MayContain(b, h)
}

// groupSize is how many keys a batch probe has in flight: enough that the first
// block has arrived from main memory by the time the last key is hashed.
const groupSize = 64

// MayContainMany appends to dst what [Filter.MayContain] says of each key. It
// fetches blocks ahead of their turn, which pays once the filter is larger than
// the processor's cache. It allocates nothing when dst has room.
func (f *Filter) MayContainMany(dst []bool, keys [][]byte) []bool {
	start := len(dst)
	dst = slices.Grow(dst, len(keys))[:start+len(keys)]
	for i := 0; i < len(keys); i += groupSize {
		f.probeGroup(dst[start+i:], keys[i:min(i+groupSize, len(keys))])
	}
	return dst
}

func (f *Filter) probeGroup(answers []bool, keys [][]byte) {
	var group [groupSize]struct {
		block *bloom.Block
		hash  uint64
	}
	for i, key := range keys {
		h := f.hasher.Sum(key)
		b := blocked.BlockOf(f.blocks, h)
		if b != nil {
			prefetch.Lines(&b[0], 1)
		}
		group[i].block = b
		group[i].hash = h
	}
	for i, g := range group[:len(keys)] {
		answers[i] = g.block == nil || f.layout.MayContain(g.block, g.hash)
	}
}

// Merge adds every key of other to f. It returns [ErrMismatch], and changes
// nothing, unless the two have the same size, layout and secret, as filters
// made with the same arguments do.
func (f *Filter) Merge(other *Filter) error {
	if other == nil {
		return frame.ErrNil
	}
	if err := frame.Alike(f.header(), other.header()); err != nil {
		return err
	}
	for i := range f.blocks {
		f.blocks[i].Or(&other.blocks[i])
	}
	return nil
}

// Reset empties the filter.
func (f *Filter) Reset() { clear(f.blocks) }

// SizeBytes returns the size of the filter's bits.
func (f *Filter) SizeBytes() int { return len(f.blocks) * bloom.BlockSize }

// Occupancy returns the share of the bits that are set. Like the two estimates,
// it reads the whole filter.
func (f *Filter) Occupancy() float64 {
	if len(f.blocks) == 0 {
		return 0
	}
	return float64(bloom.Ones(f.blocks)) / (8 * float64(f.SizeBytes()))
}

// EstimatedCount estimates from the bits how many distinct keys were added.
// Once every bit is set, it is only a lower bound.
func (f *Filter) EstimatedCount() int {
	if len(f.blocks) == 0 {
		return 0
	}
	if keys := math.Round(f.layout.EstimateKeys(f.blocks)); keys < math.MaxInt {
		return int(keys)
	}
	return math.MaxInt
}

// FalsePositiveRate returns the chance that an absent key passes the filter as
// it is now. A rate well above the asked one means too many keys.
func (f *Filter) FalsePositiveRate() float64 {
	if len(f.blocks) == 0 {
		return 1
	}
	return f.layout.CurrentRate(f.blocks)
}
