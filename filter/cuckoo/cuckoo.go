// Package cuckoo is a filter that can remove keys, in far less memory than a
// counting filter, but that can become full.
//
// It keeps a short fingerprint of each key in one of two buckets. When both are
// full, it moves a resident to that one's other bucket, and so on until one
// finds room. If none does, every move is undone, so no key is ever lost.
package cuckoo

import (
	"errors"
	"math"
	"slices"

	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

// ErrFull reports that a key was not added, for want of a free slot.
var ErrFull = errors.New("cuckoo: the filter is full")

const (
	// Adds begin to fail at a load of about 95%. Small tables scatter more,
	// which the spare slots absorb.
	load       = 0.92
	spareSlots = 32
	maxMoves   = 500
)

// A Filter is a multiset of keys. Any number of goroutines may probe it at
// once, but a change must not overlap any other call. The zero value is there
// to be decoded into, and until then is full and may contain every key.
type Filter struct {
	t      table
	hasher bloom.Hasher
}

// New returns an empty filter with room for the given number of distinct keys,
// at which it meets falsePositiveRate.
func New(keys int, falsePositiveRate float64) (*Filter, error) {
	if err := sizing.Check(keys, falsePositiveRate, sizing.MinRate); err != nil {
		return nil, err
	}
	// An absent key is compared with the fingerprints in two buckets.
	fingerprints := 2 * bucketSlots * load / (falsePositiveRate * sizing.Headroom)
	width := max(minWidth, math.Ceil(math.Log2(fingerprints+1)))
	blocks, err := sizing.Blocks((float64(keys)/load+spareSlots)*width + padBits)
	if err != nil {
		return nil, err
	}
	return &Filter{t: newTable(bloom.Alloc(blocks), uint64(width))}, nil
}

// NewKeyed is [New] with the secret hash of filter.NewKeyed.
func NewKeyed(keys int, falsePositiveRate float64, secret [16]byte) (*Filter, error) {
	f, err := New(keys, falsePositiveRate)
	if err == nil {
		f.hasher = bloom.Keyed(secret)
	}
	return f, err
}

// Add adds one copy of key, or returns [ErrFull] and changes nothing. Each copy
// takes a slot in the key's two buckets, so no key has more than eight.
func (f *Filter) Add(key []byte) error {
	t := &f.t
	if t.buckets == 0 || !t.insert(t.locate(f.hasher.Sum(key))) {
		return ErrFull
	}
	return nil
}

func (t *table) insert(bucket, fingerprint uint64) bool {
	return t.replace(bucket, 0, fingerprint) || t.replace(t.other(bucket, fingerprint), 0, fingerprint) ||
		t.displace(bucket, fingerprint)
}

// displace makes room by a random walk from a full bucket. The walk depends
// only on its start, so equal filters stay equal.
func (t *table) displace(bucket, fingerprint uint64) bool {
	var path [maxMoves]uint8 // the slot taken in each bucket
	random := fingerprint ^ bucket<<32
	for i := range path {
		random = random*golden + 1
		path[i] = uint8(random >> 62)
		fingerprint = t.swap(bucket*bucketSlots+uint64(path[i]), fingerprint)
		if bucket = t.other(bucket, fingerprint); t.replace(bucket, 0, fingerprint) {
			return true
		}
	}
	for i := len(path) - 1; i >= 0; i-- {
		bucket = t.other(bucket, fingerprint)
		fingerprint = t.swap(bucket*bucketSlots+uint64(path[i]), fingerprint)
	}
	return false
}

// Remove removes one copy of key, and returns false if there is certainly none.
// Remove only what you added: removing a false positive takes the fingerprint
// of another key, which then becomes a false negative.
func (f *Filter) Remove(key []byte) bool {
	t := &f.t
	if t.buckets == 0 {
		return false
	}
	bucket, fingerprint := t.locate(f.hasher.Sum(key))
	return t.replace(bucket, fingerprint, 0) || t.replace(t.other(bucket, fingerprint), fingerprint, 0)
}

// MayContain returns false only if the filter holds no copy of key.
func (f *Filter) MayContain(key []byte) bool {
	t := &f.t
	if t.buckets == 0 {
		return true
	}
	bucket, fingerprint := t.locate(f.hasher.Sum(key))
	_, found := t.find(bucket, fingerprint)
	if !found {
		_, found = t.find(t.other(bucket, fingerprint), fingerprint)
	}
	return found
}

// Merge adds every copy in other to f. It returns filter.ErrMismatch unless the
// two were made with the same arguments, and [ErrFull] if the copies do not all
// fit. It works on a copy of f, so that an error changes nothing.
func (f *Filter) Merge(other *Filter) error {
	if other == nil {
		return frame.ErrNil
	}
	if err := frame.Alike(f.header(), other.header()); err != nil {
		return err
	}
	merged := f.t
	merged.data = slices.Clone(f.t.data)
	for slot := range other.t.slots() {
		if fingerprint := other.t.get(slot); fingerprint != 0 && !merged.insert(slot/bucketSlots, fingerprint) {
			return ErrFull
		}
	}
	f.t = merged
	return nil
}

// Reset empties the filter.
func (f *Filter) Reset() { clear(f.t.data) }

// Occupancy returns the share of the slots that are taken. Adds begin to fail
// at about 0.95. It reads the whole filter.
func (f *Filter) Occupancy() float64 {
	var taken uint64
	for slot := range f.t.slots() {
		taken += min(f.t.get(slot), 1)
	}
	return float64(taken) / float64(max(f.t.slots(), 1))
}

// FalsePositiveRate returns the chance that an absent key passes the filter as
// it is now, if no key has several copies. It reads the whole filter.
func (f *Filter) FalsePositiveRate() float64 {
	if f.t.buckets == 0 {
		return 1
	}
	return 1 - math.Pow(1-f.Occupancy()/float64(f.t.mask()), 2*bucketSlots)
}

// SizeBytes returns the size of the filter's table.
func (f *Filter) SizeBytes() int { return len(f.t.data) }

func (f *Filter) header() frame.Header {
	return frame.Header{Kind: frame.Cuckoo, Fingerprint: f.hasher.Fingerprint(), Size: int64(len(f.t.data)), Params: frame.Params{f.t.width}}
}

// MarshalBinary returns a versioned, checksummed encoding.
func (f *Filter) MarshalBinary() ([]byte, error) {
	return frame.Marshal(f.header(), frame.Raw(f.t.data))
}

// UnmarshalBinary replaces f with the encoded filter, which must have f's
// secret, or like f have none. After an error f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	return frame.Format[Filter]{Kind: frame.Cuckoo, Fingerprint: f.hasher.Fingerprint(), Params: 1, Decode: f.decode}.Unmarshal(f, data)
}

func (f *Filter) decode(r *frame.Reader) (Filter, error) {
	width := r.Params[0]
	if width < minWidth || width > maxWidth {
		return Filter{}, frame.Corruptf("fingerprints have %d bits", width)
	}
	blocks, err := r.AllBlocks(1)
	if err != nil {
		return Filter{}, err
	}
	return Filter{t: newTable(blocks, width), hasher: f.hasher}, nil
}

// MarshalText returns the encoding in base64, so that a filter can be a field in JSON.
func (f Filter) MarshalText() ([]byte, error) { return frame.MarshalText(&f) }

// UnmarshalText is [Filter.UnmarshalBinary] for the result of MarshalText.
func (f *Filter) UnmarshalText(text []byte) error { return frame.UnmarshalText(f, text) }
