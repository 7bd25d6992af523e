// Package counting is a filter that can remove keys, and is never full.
//
// It is the blocked filter with a four-bit counter in place of each bit, so it
// has the same rate in four times the memory. A counter that reaches 15 stays
// there for good: it may then cause a false positive, but never a false negative.
package counting

import (
	"iter"
	"slices"

	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

const (
	counterBits = 4
	saturated   = 1<<counterBits - 1
	groupSize   = counterBits * bloom.BlockSize
)

// A group holds the counters of one block, the even ones in the low half-bytes.
type group [groupSize]byte

func (g *group) get(i uint64) byte  { return g[i/2%groupSize] >> (i % 2 * counterBits) & saturated }
func (g *group) increment(i uint64) { g[i/2%groupSize] += 1 << (i % 2 * counterBits) }
func (g *group) decrement(i uint64) { g[i/2%groupSize] -= 1 << (i % 2 * counterBits) }

// A Filter is a multiset of keys. Any number of goroutines may probe it at
// once, but a change must not overlap any other call. The zero value is there
// to be decoded into, and until then may contain every key.
type Filter struct {
	groups []byte
	layout *bloom.Layout
	hasher bloom.Hasher
}

// New returns an empty filter that meets falsePositiveRate as long as it holds
// at most the given number of distinct keys.
func New(keys int, falsePositiveRate float64) (*Filter, error) {
	layout, groups, err := sizing.Blocked(keys, falsePositiveRate)
	if err != nil {
		return nil, err
	}
	blocks, err := sizing.Blocks(float64(groups) * groupSize * 8)
	if err != nil {
		return nil, err
	}
	return &Filter{groups: bloom.Bytes(bloom.Alloc(blocks)), layout: layout}, nil
}

// NewKeyed is [New] with the secret hash of filter.NewKeyed.
func NewKeyed(keys int, falsePositiveRate float64, secret [16]byte) (*Filter, error) {
	f, err := New(keys, falsePositiveRate)
	if err == nil {
		f.hasher = bloom.Keyed(secret)
	}
	return f, err
}

// locate returns the hash of key and its group, which is nil if there are none.
func (f *Filter) locate(key []byte) (*group, uint64) {
	if len(f.groups) == 0 {
		return nil, 0
	}
	h := f.hasher.Sum(key)
	return (*group)(f.groups[bloom.BlockIndex(h, uint64(len(f.groups)/groupSize))*groupSize:]), h
}

// Add adds one copy of key.
func (f *Filter) Add(key []byte) { f.TestAndAdd(key) }

// TestAndAdd adds one copy of key, whatever the answer, and returns what
// [Filter.MayContain] would have said before.
func (f *Filter) TestAndAdd(key []byte) (seen bool) {
	g, h := f.locate(key)
	if g == nil {
		return true
	}
	least := uint(saturated)
	for segment := range f.layout.K() {
		i := f.layout.Bit(segment, h)
		count := g.get(i)
		least = min(least, uint(count))
		if count != saturated {
			g.increment(i)
		}
	}
	return least > 0
}

// Remove removes one copy of key, and returns false if there is certainly none.
// Remove only what you added: removing a false positive takes counts from other
// keys, which then become false negatives.
func (f *Filter) Remove(key []byte) bool {
	g, h := f.locate(key)
	if g == nil || !f.holds(g, h) {
		return false
	}
	for segment := range f.layout.K() {
		if i := f.layout.Bit(segment, h); g.get(i) != saturated {
			g.decrement(i)
		}
	}
	return true
}

// MayContain returns false only if the filter holds no copy of key.
func (f *Filter) MayContain(key []byte) bool {
	g, h := f.locate(key)
	return g == nil || f.holds(g, h)
}

func (f *Filter) holds(g *group, h uint64) bool {
	least := uint(saturated)
	for segment := range f.layout.K() {
		least = min(least, uint(g.get(f.layout.Bit(segment, h))))
	}
	return least > 0
}

// Merge adds every copy in other to f. It returns filter.ErrMismatch, and changes
// nothing, unless the two were made with the same arguments.
func (f *Filter) Merge(other *Filter) error {
	if other == nil {
		return frame.ErrNil
	}
	if err := frame.Alike(f.header(), other.header()); err != nil {
		return err
	}
	for i, pair := range other.groups {
		low := min(f.groups[i]&saturated+pair&saturated, saturated)
		high := min(f.groups[i]>>counterBits+pair>>counterBits, saturated)
		f.groups[i] = high<<counterBits | low
	}
	return nil
}

// Reset empties the filter, saturated counters included.
func (f *Filter) Reset() { clear(f.groups) }

// blocks yields each group as a block with a bit for every counter that is not 0.
func (f *Filter) blocks() iter.Seq[[]bloom.Block] {
	return func(yield func([]bloom.Block) bool) {
		block := make([]bloom.Block, 1)
		for counters := range slices.Chunk(f.groups, groupSize) {
			clear(block)
			for i := range uint64(bloom.BlockBits) {
				block[0][i/8] |= min((*group)(counters).get(i), 1) << (i % 8)
			}
			if !yield(block) {
				return
			}
		}
	}
}

// Occupancy returns the share of the counters that are not 0. It reads the whole filter.
func (f *Filter) Occupancy() float64 { return bloom.Occupancy(f.blocks()) }

// FalsePositiveRate returns the chance that an absent key passes the filter as
// it is now. It reads the whole filter.
func (f *Filter) FalsePositiveRate() float64 { return f.layout.MeanRate(f.blocks()) }

// SizeBytes returns the size of the filter's counters.
func (f *Filter) SizeBytes() int { return len(f.groups) }

func (f *Filter) header() frame.Header {
	header := frame.Header{Kind: frame.Counting, Fingerprint: f.hasher.Fingerprint(), Size: int64(len(f.groups))}
	if f.layout != nil {
		header.Params[0] = uint64(f.layout.K())
	}
	return header
}

// MarshalBinary returns a versioned, checksummed encoding.
func (f *Filter) MarshalBinary() ([]byte, error) {
	return frame.Marshal(f.header(), frame.Raw(f.groups))
}

// UnmarshalBinary replaces f with the encoded filter, which must have f's
// secret, or like f have none. After an error f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	return frame.Format[Filter]{Kind: frame.Counting, Fingerprint: f.hasher.Fingerprint(), Params: 1, Decode: f.decode}.Unmarshal(f, data)
}

func (f *Filter) decode(r *frame.Reader) (Filter, error) {
	layout, err := r.Layout()
	if err != nil {
		return Filter{}, err
	}
	blocks, err := r.AllBlocks(counterBits)
	return Filter{groups: bloom.Bytes(blocks), layout: layout, hasher: f.hasher}, err
}

// MarshalText returns the encoding in base64, so that a filter can be a field in JSON.
func (f Filter) MarshalText() ([]byte, error) { return frame.MarshalText(&f) }

// UnmarshalText is [Filter.UnmarshalBinary] for the result of MarshalText.
func (f *Filter) UnmarshalText(text []byte) error { return frame.UnmarshalText(f, text) }
