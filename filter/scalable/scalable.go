// Package scalable is a filter for an unknown number of keys.
//
// It is a chain of blocked filters. When the newest is full, one with twice the
// room and four fifths of the rate follows it. The rates form a geometric
// series whose sum is the asked rate, however long the chain becomes.
package scalable

import (
	"io"
	"math"
	"slices"

	"github.com/winnow/winnow/filter"
	"github.com/winnow/winnow/filter/internal/frame"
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

// A Filter grows with its keys. Any number of goroutines may probe it at once,
// but a change must not overlap any other call. The zero value is there to be
// decoded into, and until then may contain every key.
type Filter struct {
	stages []*filter.Filter // oldest first
	// Of the newest stage:
	rate     float64
	capacity uint64
	room     uint64 // how many more keys it takes
}

// New returns a filter that starts with room for keys (or 1,024, if that is
// more), and meets falsePositiveRate, which must be at least 1e-6, as it grows.
// A close guess saves memory and time.
func New(keys int, falsePositiveRate float64) (*Filter, error) {
	if err := sizing.Check(keys, falsePositiveRate, minRate); err != nil {
		return nil, err
	}
	f := new(Filter)
	if err := f.addStage(max(keys, minKeys), falsePositiveRate*(1-tightening)); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Filter) addStage(keys int, rate float64) error {
	stage, err := filter.New(keys, rate)
	if err != nil {
		return err
	}
	f.stages = append(f.stages, stage)
	f.rate = rate
	f.capacity = uint64(keys)
	f.room = uint64(keys)
	return nil
}

// Add adds key to the set. It allocates only to grow, and a repeated key takes
// no room. Once the next stage would pass the size limit of [filter.Filter],
// keys go on into the last one, and the rate is no longer bounded.
func (f *Filter) Add(key []byte) {
	h := bloom.Hasher{}.Sum(key)
	if f.mayContain(h) {
		return
	}
	if f.room == 0 && f.addStage(int(min(2*f.capacity, math.MaxInt)), f.rate*tightening) != nil {
		f.room = f.capacity
	}
	f.stages[len(f.stages)-1].AddHash(h)
	f.room--
}

// MayContain returns false only if key was never added.
func (f *Filter) MayContain(key []byte) bool { return f.mayContain(bloom.Hasher{}.Sum(key)) }

func (f *Filter) mayContain(h uint64) bool {
	for _, stage := range slices.Backward(f.stages) { // the newest hold most keys
		if stage.MayContainHash(h) {
			return true
		}
	}
	return len(f.stages) == 0
}

// SizeBytes returns the present size of the filter's bits.
func (f *Filter) SizeBytes() int {
	size := 0
	for _, stage := range f.stages {
		size += stage.SizeBytes()
	}
	return size
}

// MarshalBinary returns a versioned, checksummed encoding.
func (f *Filter) MarshalBinary() ([]byte, error) {
	header := frame.Header{
		Kind:   frame.Scalable,
		Size:   int64(f.SizeBytes()) + int64(len(f.stages))*frame.Overhead,
		Params: frame.Params{uint64(len(f.stages)), math.Float64bits(f.rate), f.capacity, f.room},
	}
	return frame.Marshal(header, func(w io.Writer) error {
		for _, stage := range f.stages {
			if _, err := stage.WriteTo(w); err != nil {
				return err
			}
		}
		return nil
	})
}

// UnmarshalBinary replaces f with the encoded filter, which goes on growing as
// the original would. After an error f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	return frame.Format[Filter]{Kind: frame.Scalable, Params: 4, Decode: decode}.Unmarshal(f, data)
}

func decode(r *frame.Reader) (Filter, error) {
	f := Filter{rate: math.Float64frombits(r.Params[1]), capacity: r.Params[2], room: r.Params[3]}
	var bits uint64 // of the newest stage
	for range r.Params[0] {
		stage := new(filter.Filter)
		if err := r.Nested(stage); err != nil {
			return f, err
		}
		f.stages = append(f.stages, stage)
		bits = 8 * uint64(stage.SizeBytes())
	}
	// A capacity beyond the stage's bits would let a few bytes of input make
	// the next Add allocate gigabytes.
	if f.capacity == 0 || f.capacity > bits || f.room > f.capacity || !(f.rate >= sizing.MinRate && f.rate < 1) {
		return f, frame.Corruptf("a stage of %d bits has rate %g and room for %d of %d keys", bits, f.rate, f.room, f.capacity)
	}
	return f, nil
}
