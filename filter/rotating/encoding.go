package rotating

import (
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/winnow/winnow/filter/internal/blocked"
	"github.com/winnow/winnow/filter/internal/frame"
)

const timeSize = 12 // Unix seconds, then nanoseconds

// MarshalBinary returns a versioned, checksummed encoding, which holds every
// key whose Add had returned before the call.
func (f *Filter) MarshalBinary() ([]byte, error) {
	if f.shared != nil { // no generation is reused while it is being written
		f.shared.changing.Lock()
		defer f.shared.changing.Unlock()
	}
	t := f.timeline().withoutPending()
	header := frame.Header{
		Kind:        frame.Rotating,
		Fingerprint: f.hasher.Fingerprint(),
		Size:        int64(f.SizeBytes()) + int64(len(t.generations))*(timeSize+frame.Overhead),
		Params:      frame.Params{uint64(len(t.generations)), uint64(t.span)},
	}
	twoTimes := t.hasWrongDates()
	if twoTimes {
		header.Params[2] = 1
		header.Size += int64(len(t.generations)) * timeSize
	}
	return frame.Marshal(header, func(w io.Writer) error {
		for _, g := range t.generations {
			times := appendTime(nil, g.opened)
			if twoTimes {
				times = appendTime(times, g.latest)
			}
			if _, err := w.Write(times); err != nil {
				return err
			}
			if err := g.keys.Encode(w, f.hasher); err != nil {
				return err
			}
		}
		return nil
	})
}

// withoutPending returns t, or else a copy with its own bits in which the pending keys are confirmed.
func (t *timeline) withoutPending() *timeline {
	if len(t.pending) == 0 {
		return t
	}
	t = t.clone()
	for i, g := range t.generations {
		t.generations[i].keys = g.keys.Clone()
	}
	t.confirm()
	return t
}

func (t *timeline) hasWrongDates() bool {
	return slices.ContainsFunc(t.generations, func(g generation) bool { return !g.latest.Equal(g.opened) })
}

// UnmarshalBinary replaces f with the encoded filter, whose keys expire when
// the original's do. It must have f's secret, or like f have none. After an
// error f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	return frame.Format[Filter]{Kind: frame.Rotating, Fingerprint: f.hasher.Fingerprint(), Params: 3, Decode: f.decode}.Unmarshal(f, data)
}

func (f *Filter) decode(r *frame.Reader) (Filter, error) {
	count := r.Params[0]
	span := r.Params[1]
	twoTimes := r.Params[2] != 0
	if count < 2 || count > maxSpans+1 || span == 0 || span > uint64(2*maxWindow)/count+1 {
		return Filter{}, frame.Corruptf("%d generations of %d ns", count, span)
	}
	t := &timeline{generations: make([]generation, count), span: time.Duration(span)}
	for i := range t.generations {
		g := &t.generations[i]
		if err := g.readTimes(r, twoTimes); err != nil {
			return Filter{}, err
		}
		if err := blocked.Format(f.hasher).Nested(&g.keys, r); err != nil {
			return Filter{}, err
		}
	}
	if r.Params[2] > 1 || twoTimes != t.hasWrongDates() {
		return Filter{}, frame.Corruptf("its third parameter is %d, which its times do not call for", r.Params[2])
	}
	return newFilter(t, f.hasher), nil
}

func (g *generation) readTimes(r *frame.Reader, two bool) (err error) {
	g.opened, err = readTime(r)
	g.latest = g.opened
	if err == nil && two {
		g.latest, err = readTime(r)
	}
	if err == nil && g.latest.Before(g.opened) {
		return frame.Corruptf("a generation expires before it opens")
	}
	return err
}

func appendTime(b []byte, t time.Time) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(t.Unix()))
	return binary.LittleEndian.AppendUint32(b, uint32(t.Nanosecond()))
}

func readTime(r *frame.Reader) (time.Time, error) {
	var b [timeSize]byte
	if err := r.Fill(b[:]); err != nil {
		return time.Time{}, err
	}
	nanos := binary.LittleEndian.Uint32(b[8:])
	if nanos >= uint32(time.Second) {
		return time.Time{}, frame.Corruptf("a time has %d nanoseconds", nanos)
	}
	return time.Unix(int64(binary.LittleEndian.Uint64(b[:])), int64(nanos)), nil
}

// MarshalText returns the encoding in base64, so that a filter can be a field in JSON.
func (f Filter) MarshalText() ([]byte, error) { return frame.MarshalText(&f) }

// UnmarshalText is [Filter.UnmarshalBinary] for the result of MarshalText.
func (f *Filter) UnmarshalText(text []byte) error { return frame.UnmarshalText(f, text) }
