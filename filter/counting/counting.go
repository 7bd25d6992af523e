// Package counting is a filter that can remove keys, and is never full.
//
// It is the blocked filter with a four-bit counter in place of each bit, so it
// has the same rate in four times the memory. A counter that reaches 15 stays
// there for good: it may then cause a false positive, but never a false negative.
package counting

import (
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

// locate returns the hash of key and its group, which is nil if there are none.
func (f *Filter) locate(key []byte) (*group, uint64) {
	if len(f.groups) == 0 {
		return nil, 0
	}
	h := bloom.Hasher{}.Sum(key)
	return (*group)(f.groups[bloom.BlockIndex(h, uint64(len(f.groups)/groupSize))*groupSize:]), h
}

// Add adds one copy of key.
func (f *Filter) Add(key []byte) {
	g, h := f.locate(key)
	if g == nil {
		return
	}
	for segment := range f.layout.K() {
		if i := f.layout.Bit(segment, h); g.get(i) != saturated {
			g.increment(i)
		}
	}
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

// SizeBytes returns the size of the filter's counters.
func (f *Filter) SizeBytes() int { return len(f.groups) }

// MarshalBinary returns a versioned, checksummed encoding.
func (f *Filter) MarshalBinary() ([]byte, error) {
	header := frame.Header{Kind: frame.Counting, Size: int64(len(f.groups))}
	if f.layout != nil {
		header.Params[0] = uint64(f.layout.K())
	}
	return frame.Marshal(header, frame.Raw(f.groups))
}

// UnmarshalBinary replaces f with the encoded filter. After an error f is
// unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	return frame.Format[Filter]{Kind: frame.Counting, Params: 1, Decode: decode}.Unmarshal(f, data)
}

func decode(r *frame.Reader) (Filter, error) {
	layout, err := r.Layout()
	if err != nil {
		return Filter{}, err
	}
	blocks, err := r.AllBlocks(counterBits)
	return Filter{groups: bloom.Bytes(blocks), layout: layout}, err
}
