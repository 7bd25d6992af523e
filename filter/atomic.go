package filter

import (
	"io"

	"github.com/winnow/winnow/filter/internal/blocked"
	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/internal/bloom"
)

// An Atomic is a [Filter] that any number of goroutines may add to, probe and
// copy at once, without locks. A key is visible once its Add has returned. Only
// decoding into it must not overlap other calls.
type Atomic struct {
	set    blocked.Set
	hasher bloom.Hasher
}

// NewAtomic is [New] for an Atomic.
func NewAtomic(keys int, falsePositiveRate float64) (*Atomic, error) {
	return newAtomic(keys, falsePositiveRate, bloom.Hasher{})
}

// NewAtomicKeyed is [NewKeyed] for an Atomic.
func NewAtomicKeyed(keys int, falsePositiveRate float64, secret [16]byte) (*Atomic, error) {
	return newAtomic(keys, falsePositiveRate, bloom.Keyed(secret))
}

func newAtomic(keys int, rate float64, hasher bloom.Hasher) (*Atomic, error) {
	set, err := blocked.New(keys, rate)
	if err != nil {
		return nil, err
	}
	return &Atomic{set, hasher}, nil
}

// Add adds key to the set.
func (a *Atomic) Add(key []byte) { a.set.Add(a.hasher.Sum(key)) }

// MayContain returns false only if no Add of key had returned.
func (a *Atomic) MayContain(key []byte) bool { return a.set.MayContain(a.hasher.Sum(key)) }

// TestAndAdd adds key, and returns false only if it is new. Of any number of
// calls with one key, at most one returns false. None does if the key is a
// false positive, or becomes one by other keys that are added at that moment.
func (a *Atomic) TestAndAdd(key []byte) (seen bool) {
	h := a.hasher.Sum(key)
	b := blocked.BlockOf(a.set.Blocks, h)
	return b == nil || a.set.Layout.TestAndAddAtomic(b, h)
}

// Merge is [Filter.Merge] for an Atomic. It adds every key whose Add to other
// had returned before the call.
func (a *Atomic) Merge(other *Atomic) error {
	if other == nil {
		return frame.ErrNil
	}
	if err := frame.Alike(a.header(), other.header()); err != nil {
		return err
	}
	bloom.OrAtomic(a.set.Blocks, other.set.Blocks)
	return nil
}

// Reset empties the filter. A key that is added meanwhile may be lost.
func (a *Atomic) Reset() { bloom.ClearAtomic(a.set.Blocks) }

// SizeBytes returns the size of the filter's bits.
func (a *Atomic) SizeBytes() int { return a.set.SizeBytes() }

// Occupancy is [Filter.Occupancy] for an Atomic.
func (a *Atomic) Occupancy() float64 { return blocked.Occupancy(a.set.Blocks) }

// FalsePositiveRate is [Filter.FalsePositiveRate] for an Atomic.
func (a *Atomic) FalsePositiveRate() float64 { return blocked.Rate(a.set.Layout, a.set.Blocks) }

// Snapshot returns a copy that holds every key whose Add had returned before
// the call.
func (a *Atomic) Snapshot() *Filter {
	return &Filter{blocks: a.set.Clone().Blocks, layout: a.set.Layout, hasher: a.hasher}
}

func (a *Atomic) header() frame.Header {
	return blocked.Header(a.set.Layout, len(a.set.Blocks), a.hasher)
}

// MarshalBinary returns the encoding of a snapshot.
func (a *Atomic) MarshalBinary() ([]byte, error) {
	return frame.Marshal(a.header(), blocked.Body(a.set.Blocks))
}

// UnmarshalBinary is [Filter.UnmarshalBinary] for an Atomic.
func (a *Atomic) UnmarshalBinary(data []byte) error {
	return blocked.Format(a.hasher).Unmarshal(&a.set, data)
}

// WriteTo writes the encoding of a snapshot, without holding one in memory.
func (a *Atomic) WriteTo(w io.Writer) (int64, error) {
	return frame.Write(w, a.header(), blocked.Body(a.set.Blocks))
}

// ReadFrom is [Filter.ReadFrom] for an Atomic.
func (a *Atomic) ReadFrom(r io.Reader) (int64, error) {
	return blocked.Format(a.hasher).Read(&a.set, r)
}

// MarshalText returns the encoding in base64, so that a filter can be a field in JSON.
func (a Atomic) MarshalText() ([]byte, error) { return frame.MarshalText(&a) }

// UnmarshalText is [Atomic.UnmarshalBinary] for the result of MarshalText.
func (a *Atomic) UnmarshalText(text []byte) error { return frame.UnmarshalText(a, text) }
