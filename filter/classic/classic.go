// Package classic is the textbook Bloom filter, with double hashing.
//
// A key's bits are spread over the whole array. That needs a little less memory
// than the blocked filter, above all at low rates, but touches k cache lines
// where that touches one. It is here as the baseline.
package classic

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

const (
	maxK   = 32
	golden = 0x9E3779B97F4A7C15 // 2^64 divided by the golden ratio
)

// A Filter is a Bloom filter. Any number of goroutines may probe it at once,
// but a change must not overlap any other call. The zero value is there to be
// decoded into, and until then may contain every key.
type Filter struct {
	bits   []byte
	k      uint64
	hasher bloom.Hasher
}

// New returns an empty filter that meets falsePositiveRate as long as it holds
// at most the given number of distinct keys.
func New(keys int, falsePositiveRate float64) (*Filter, error) {
	if err := sizing.Check(keys, falsePositiveRate, sizing.MinRate); err != nil {
		return nil, err
	}
	// The rate is (1 - e^(-k/bitsPerKey))^k, and least when half the bits are set.
	rate := falsePositiveRate * sizing.Headroom
	k := max(1, math.Round(-math.Log2(rate)))
	bitsPerKey := -k / math.Log1p(-math.Pow(rate, 1/k))
	blocks, err := sizing.Blocks(bitsPerKey * float64(keys))
	if err != nil {
		return nil, err
	}
	return &Filter{bits: bloom.Bytes(bloom.Alloc(blocks)), k: uint64(k)}, nil
}

// NewKeyed is [New] with the secret hash of filter.NewKeyed.
func NewKeyed(keys int, falsePositiveRate float64, secret [16]byte) (*Filter, error) {
	f, err := New(keys, falsePositiveRate)
	if err == nil {
		f.hasher = bloom.Keyed(secret)
	}
	return f, err
}

// A walk yields a key's bits: a start, and a step from a second hash.
type walk struct{ at, step, size uint64 }

func (f *Filter) walk(key []byte) walk {
	h := f.hasher.Sum(key)
	return walk{at: h, step: bits.RotateLeft64(h, 32) * golden, size: 8 * uint64(len(f.bits))}
}

func (w *walk) next() uint64 {
	bit, _ := bits.Mul64(w.at, w.size)
	w.at += w.step
	w.step += golden // otherwise a step near 0 would visit one bit k times
	return bit
}

// Add adds key to the set.
func (f *Filter) Add(key []byte) {
	w := f.walk(key)
	for range f.k {
		bit := w.next()
		f.bits[bit/8] |= 1 << (bit % 8)
	}
}

// MayContain returns false only if key was never added.
func (f *Filter) MayContain(key []byte) bool {
	w := f.walk(key)
	for range f.k {
		if bit := w.next(); f.bits[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

// TestAndAdd adds key, and returns what [Filter.MayContain] would have said before.
func (f *Filter) TestAndAdd(key []byte) (seen bool) {
	w := f.walk(key)
	var missing byte
	for range f.k {
		bit := w.next()
		missing |= 1 << (bit % 8) &^ f.bits[bit/8]
		f.bits[bit/8] |= 1 << (bit % 8)
	}
	return missing == 0
}

// Merge adds every key of other to f. It returns filter.ErrMismatch, and changes
// nothing, unless the two were made with the same arguments.
func (f *Filter) Merge(other *Filter) error {
	if other == nil {
		return frame.ErrNil
	}
	if err := frame.Alike(f.header(), other.header()); err != nil {
		return err
	}
	for i, b := range other.bits {
		f.bits[i] |= b
	}
	return nil
}

// Reset empties the filter.
func (f *Filter) Reset() { clear(f.bits) }

// Occupancy returns the share of the bits that are set. It reads the whole filter.
func (f *Filter) Occupancy() float64 {
	var ones uint64
	for i := 0; i < len(f.bits); i += 8 {
		ones += uint64(bits.OnesCount64(binary.LittleEndian.Uint64(f.bits[i:])))
	}
	return float64(ones) / max(8*float64(len(f.bits)), 1)
}

// FalsePositiveRate returns the chance that an absent key passes the filter as
// it is now. It reads the whole filter.
func (f *Filter) FalsePositiveRate() float64 { return math.Pow(f.Occupancy(), float64(f.k)) }

// SizeBytes returns the size of the filter's bits.
func (f *Filter) SizeBytes() int { return len(f.bits) }

func (f *Filter) header() frame.Header {
	return frame.Header{Kind: frame.Classic, Fingerprint: f.hasher.Fingerprint(), Size: int64(len(f.bits)), Params: frame.Params{f.k}}
}

// MarshalBinary returns a versioned, checksummed encoding.
func (f *Filter) MarshalBinary() ([]byte, error) { return frame.Marshal(f.header(), frame.Raw(f.bits)) }

// UnmarshalBinary replaces f with the encoded filter, which must have f's
// secret, or like f have none. After an error f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	return frame.Format[Filter]{Kind: frame.Classic, Fingerprint: f.hasher.Fingerprint(), Params: 1, Decode: f.decode}.Unmarshal(f, data)
}

func (f *Filter) decode(r *frame.Reader) (Filter, error) {
	k := r.Params[0]
	if k < 1 || k > maxK {
		return Filter{}, frame.Corruptf("k is %d", k)
	}
	blocks, err := r.AllBlocks(1)
	return Filter{bits: bloom.Bytes(blocks), k: k, hasher: f.hasher}, err
}

// MarshalText returns the encoding in base64, so that a filter can be a field in JSON.
func (f Filter) MarshalText() ([]byte, error) { return frame.MarshalText(&f) }

// UnmarshalText is [Filter.UnmarshalBinary] for the result of MarshalText.
func (f *Filter) UnmarshalText(text []byte) error { return frame.UnmarshalText(f, text) }
