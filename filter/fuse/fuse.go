// Package fuse is a filter for a set that never changes: a binary fuse filter.
//
// It is built from all its keys at once, and takes no more. In return it is smaller than a Bloom
// filter: with a million keys, 9 bits for each give a rate of 0.4%, where package filter needs 12.
package fuse

import (
	"fmt"
	"iter"

	"github.com/cespare/xxhash/v2"

	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/fuse"
)

// A Filter is an immutable set of keys, which any number of goroutines may probe at once. The
// zero value is there to be decoded into, and until then may contain every key.
type Filter struct {
	data   []byte
	shape  fuse.Shape
	hasher bloom.Hasher
}

// Build returns the filter of keys, which may repeat, and may be none. Its rate is the greatest
// power of two that is at most falsePositiveRate.
//
// Build goes through keys once and retains none. While it runs, it needs about 31 bytes for each.
// It takes fewer than 2^31.
func Build(keys iter.Seq[[]byte], falsePositiveRate float64) (*Filter, error) {
	return build(keys, falsePositiveRate, bloom.Hasher{})
}

// BuildKeyed is [Build] with the secret hash of filter.NewKeyed. To load an encoding of such a
// filter, decode it into one that was built with the same secret and no keys.
func BuildKeyed(keys iter.Seq[[]byte], falsePositiveRate float64, secret [16]byte) (*Filter, error) {
	return build(keys, falsePositiveRate, bloom.Keyed(secret))
}

func build(keys iter.Seq[[]byte], rate float64, hasher bloom.Hasher) (*Filter, error) {
	if keys == nil {
		return nil, fmt.Errorf("%w: the sequence of keys is nil", sizing.ErrInvalid)
	}
	if err := sizing.CheckRate(rate, sizing.MinRate); err != nil {
		return nil, err
	}
	var b fuse.Builder
	for key := range keys {
		if b.Len() == fuse.MaxHashes {
			return nil, fmt.Errorf("%w: there are more than %d keys", sizing.ErrInvalid, fuse.MaxHashes)
		}
		b.Add(hasher.Sum(key))
	}
	shape, data := b.Build(fuse.WidthFor(rate))
	return &Filter{data: data, shape: shape, hasher: hasher}, nil
}

// MayContain returns false only if key is not in the set.
func (f *Filter) MayContain(key []byte) bool {
	if f.shape.Width == 8 && f.hasher.Fingerprint() == 0 { // the usual case, in calls that are inlined
		x := fuse.Mix(xxhash.Sum64(key), f.shape.Seed)
		a, b, c := f.shape.Place(x)
		return fuse.Match8(f.data, a, b, c, x)
	}
	return len(f.data) == 0 || f.shape.MayContain(f.data, f.hasher.Sum(key))
}

// FalsePositiveRate returns the chance that an absent key passes.
func (f *Filter) FalsePositiveRate() float64 { return f.shape.Rate() }

// SizeBytes returns the size of the filter's slots.
func (f *Filter) SizeBytes() int { return len(f.data) }

// MarshalBinary returns a versioned, checksummed encoding.
func (f *Filter) MarshalBinary() ([]byte, error) {
	return frame.Marshal(frame.Header{
		Kind:        frame.Fuse,
		Fingerprint: f.hasher.Fingerprint(),
		Size:        int64(len(f.data)),
		Params:      params(f.shape),
	}, frame.Raw(f.data))
}

// UnmarshalBinary replaces f with the encoded filter, which must have f's secret, or like f have
// none. After an error f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	return frame.Format[Filter]{Kind: frame.Fuse, Fingerprint: f.hasher.Fingerprint(), Params: 4, Decode: f.decode}.Unmarshal(f, data)
}

func (f *Filter) decode(r *frame.Reader) (Filter, error) {
	p := r.Params
	s := fuse.Shape{Width: uint8(p[0]), SegmentBits: uint8(p[1]), Segments: uint32(p[2]), Seed: uint32(p[3])}
	if params(s) != p || !s.Valid() || s.Size() != r.Size {
		return Filter{}, frame.Corruptf("no fuse filter of %d bytes has the parameters %v", r.Size, p)
	}
	if int64(r.Len()) < r.Size {
		return Filter{}, frame.Corruptf("its body is cut short, to %d of %d bytes", r.Len(), r.Size)
	}
	data := make([]byte, r.Size)
	return Filter{data: data, shape: s, hasher: f.hasher}, r.Fill(data)
}

func params(s fuse.Shape) frame.Params {
	return frame.Params{uint64(s.Width), uint64(s.SegmentBits), uint64(s.Segments), uint64(s.Seed)}
}

// MarshalText returns the encoding in base64, so that a filter can be a field in JSON.
func (f Filter) MarshalText() ([]byte, error) { return frame.MarshalText(&f) }

// UnmarshalText is [Filter.UnmarshalBinary] for the result of MarshalText.
func (f *Filter) UnmarshalText(text []byte) error { return frame.UnmarshalText(f, text) }
