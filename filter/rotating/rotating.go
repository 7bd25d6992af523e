// Package rotating is a filter that forgets: "was this key seen in the last day?"
//
// Keys go into generations, each a blocked filter that takes keys for one span
// of time and later expires whole. The caller supplies the time, so it may be
// the clock's or that of the events.
package rotating

import (
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/winnow/winnow/filter"
	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

const (
	maxSpans  = 64
	maxWindow = 100 * 365 * 24 * time.Hour
	minRate   = 1e-7 // so that each generation's share is above sizing.MinRate
	timeSize  = 12   // encoded: Unix seconds, then nanoseconds
)

type generation struct {
	keys   filter.Filter
	opened time.Time // every key in it was added before opened + span
}

// A Filter remembers keys for a window of time. Any number of goroutines may
// probe it at once, but a change must not overlap any other call. The zero
// value is there to be decoded into, and until then may contain every key.
type Filter struct {
	// Newest first, opened at least a span apart. There is one more than the
	// window has spans, so the oldest has expired by the time it is reused.
	generations []generation
	span        time.Duration
}

// New returns a filter that remembers a key for at least window, and at most
// one span longer. The window, of up to 100 years, is cut into 1 to 64 spans:
// more of them forget more punctually, and make probes slower.
//
// The filter meets falsePositiveRate, which must be at least 1e-7, as long as
// no span brings more than keysPerSpan distinct keys.
func New(keysPerSpan int, falsePositiveRate float64, window time.Duration, spans int) (*Filter, error) {
	if err := sizing.Check(keysPerSpan, falsePositiveRate, minRate); err != nil {
		return nil, err
	}
	if window <= 0 || window > maxWindow {
		return nil, fmt.Errorf("%w: the window is %v, and must be positive and at most 100 years", filter.ErrInvalid, window)
	}
	if spans < 1 || spans > maxSpans {
		return nil, fmt.Errorf("%w: the number of spans is %d, and must be from 1 to %d", filter.ErrInvalid, spans, maxSpans)
	}
	f := &Filter{generations: make([]generation, spans+1), span: (window-1)/time.Duration(spans) + 1}
	rate := falsePositiveRate / float64(len(f.generations))
	bits := bloom.BitsFor(rate*sizing.Headroom) * float64(keysPerSpan)
	if _, err := sizing.Blocks(bits * float64(len(f.generations))); err != nil {
		return nil, err
	}
	for i := range f.generations {
		keys, err := filter.New(keysPerSpan, rate)
		if err != nil {
			return nil, err
		}
		f.generations[i].keys = *keys
	}
	return f, nil
}

// Add records that key was seen at now. Adding it again extends its stay. A
// time earlier than those before it loses nothing: the key counts toward the
// newest span, and stays as long as that does.
func (f *Filter) Add(key []byte, now time.Time) {
	if len(f.generations) == 0 {
		return
	}
	if now.Sub(f.generations[0].opened) >= f.span {
		f.rotate(now)
	}
	f.generations[0].keys.Add(key)
}

func (f *Filter) rotate(now time.Time) {
	oldest := f.generations[len(f.generations)-1].keys
	oldest.Reset()
	copy(f.generations[1:], f.generations)
	// Without its monotonic reading, the time means the same after decoding.
	f.generations[0] = generation{keys: oldest, opened: now.Round(0)}
}

// MayContain returns false only if key was not added in the window that ends
// at now, or at the latest time given to Add if that is later.
func (f *Filter) MayContain(key []byte, now time.Time) bool {
	h := bloom.Hasher{}.Sum(key)
	expired := now.Add(-f.span * time.Duration(len(f.generations)))
	for i := range f.generations {
		if g := &f.generations[i]; g.opened.After(expired) && g.keys.MayContainHash(h) {
			return true
		}
	}
	return len(f.generations) == 0
}

// SizeBytes returns the size of the filter's bits, which never changes.
func (f *Filter) SizeBytes() int {
	size := 0
	for i := range f.generations {
		size += f.generations[i].keys.SizeBytes()
	}
	return size
}

// MarshalBinary returns a versioned, checksummed encoding.
func (f *Filter) MarshalBinary() ([]byte, error) {
	header := frame.Header{
		Kind:   frame.Rotating,
		Size:   int64(f.SizeBytes()) + int64(len(f.generations))*(timeSize+frame.Overhead),
		Params: frame.Params{uint64(len(f.generations)), uint64(f.span)},
	}
	return frame.Marshal(header, func(w io.Writer) error {
		for i := range f.generations {
			if err := f.generations[i].encode(w); err != nil {
				return err
			}
		}
		return nil
	})
}

// UnmarshalBinary replaces f with the encoded filter, whose keys expire when
// the original's do. After an error f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	return frame.Format[Filter]{Kind: frame.Rotating, Params: 2, Decode: decode}.Unmarshal(f, data)
}

func decode(r *frame.Reader) (Filter, error) {
	count := r.Params[0]
	span := r.Params[1]
	if count < 2 || count > maxSpans+1 || span == 0 || span > uint64(2*maxWindow)/count+1 {
		return Filter{}, frame.Corruptf("%d generations of %d ns", count, span)
	}
	f := Filter{generations: make([]generation, count), span: time.Duration(span)}
	for i := range f.generations {
		if err := f.generations[i].decode(r); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (g *generation) encode(w io.Writer) error {
	opened := binary.LittleEndian.AppendUint64(nil, uint64(g.opened.Unix()))
	if _, err := w.Write(binary.LittleEndian.AppendUint32(opened, uint32(g.opened.Nanosecond()))); err != nil {
		return err
	}
	_, err := g.keys.WriteTo(w)
	return err
}

func (g *generation) decode(r *frame.Reader) error {
	var opened [timeSize]byte
	if err := r.Fill(opened[:]); err != nil {
		return err
	}
	seconds := binary.LittleEndian.Uint64(opened[:])
	nanos := binary.LittleEndian.Uint32(opened[8:])
	if nanos >= uint32(time.Second) {
		return frame.Corruptf("a time has %d nanoseconds", nanos)
	}
	g.opened = time.Unix(int64(seconds), int64(nanos))
	return r.Nested(&g.keys)
}
