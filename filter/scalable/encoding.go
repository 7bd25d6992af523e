package scalable

import (
	"io"
	"math"

	"github.com/winnow/winnow/filter/internal/blocked"
	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
)

// MarshalBinary returns a versioned, checksummed encoding, which holds every
// key whose Add had returned before the call.
func (f *Filter) MarshalBinary() ([]byte, error) {
	c := f.chain()
	header := frame.Header{
		Kind:        frame.Scalable,
		Fingerprint: f.hasher.Fingerprint(),
		Size:        int64(c.sizeBytes()) + int64(len(c.stages))*frame.Overhead,
		Params:      frame.Params{uint64(len(c.stages)), math.Float64bits(c.rate), c.capacity, uint64(max(c.room.Load(), 0))},
	}
	return frame.Marshal(header, func(w io.Writer) error {
		for _, stage := range c.stages {
			if err := stage.Encode(w, f.hasher); err != nil {
				return err
			}
		}
		return nil
	})
}

// UnmarshalBinary replaces f with the encoded filter, which goes on growing as
// the original would. It must have f's secret, or like f have none. After an
// error f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	return frame.Format[Filter]{Kind: frame.Scalable, Fingerprint: f.hasher.Fingerprint(), Params: 4, Decode: f.decode}.Unmarshal(f, data)
}

func (f *Filter) decode(r *frame.Reader) (Filter, error) {
	c := &chain{rate: math.Float64frombits(r.Params[1]), capacity: r.Params[2]}
	room := r.Params[3]
	var bits uint64 // of the newest stage
	for range r.Params[0] {
		var stage blocked.Set
		if err := blocked.Format(f.hasher).Nested(&stage, r); err != nil {
			return Filter{}, err
		}
		c.stages = append(c.stages, stage)
		bits = 8 * uint64(stage.SizeBytes())
	}
	// A capacity beyond the stage's bits would let a few bytes of input make
	// the next Add allocate gigabytes.
	if c.capacity == 0 || c.capacity > bits || room > c.capacity || !(c.rate >= sizing.MinRate && c.rate < 1) {
		return Filter{}, frame.Corruptf("a stage of %d bits has rate %g and room for %d of %d keys", bits, c.rate, room, c.capacity)
	}
	c.room.Store(int64(room))
	return newFilter(c, f.hasher), nil
}

// MarshalText returns the encoding in base64, so that a filter can be a field in JSON.
func (f Filter) MarshalText() ([]byte, error) { return frame.MarshalText(&f) }

// UnmarshalText is [Filter.UnmarshalBinary] for the result of MarshalText.
func (f *Filter) UnmarshalText(text []byte) error { return frame.UnmarshalText(f, text) }
