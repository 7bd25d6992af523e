package filter

import (
	"io"

	"github.com/winnow/winnow/filter/internal/blocked"
	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/internal/bloom"
)

func (f *Filter) header() frame.Header { return blocked.Header(f.layout, len(f.blocks), f.hasher) }

func (f *Filter) format() frame.Format[Filter] {
	decode := func(r *frame.Reader) (Filter, error) {
		set, err := blocked.Decode(r)
		return Filter{blocks: set.Blocks, layout: set.Layout, hasher: f.hasher}, err
	}
	return frame.Format[Filter]{Kind: frame.Blocked, Fingerprint: f.hasher.Fingerprint(), Params: 1, Decode: decode}
}

// MarshalBinary returns a versioned, checksummed encoding that is the same on
// every architecture.
func (f *Filter) MarshalBinary() ([]byte, error) {
	return frame.Marshal(f.header(), frame.Raw(bloom.Bytes(f.blocks)))
}

// UnmarshalBinary replaces f with the encoded filter, of whatever size. The
// encoding must be keyed by f's secret if f has one, and unkeyed otherwise.
// After an error f is unchanged. It does not retain data.
func (f *Filter) UnmarshalBinary(data []byte) error { return f.format().Unmarshal(f, data) }

// WriteTo writes the encoding to w, without making a copy in memory.
func (f *Filter) WriteTo(w io.Writer) (int64, error) {
	return frame.Write(w, f.header(), frame.Raw(bloom.Bytes(f.blocks)))
}

// ReadFrom is [Filter.UnmarshalBinary] for a stream. It reads one encoding and
// nothing past it.
func (f *Filter) ReadFrom(r io.Reader) (int64, error) { return f.format().Read(f, r) }

// ReadKeyed reads the encoding of a filter from [NewKeyed]. It returns
// [ErrMismatch] for the wrong secret.
func ReadKeyed(r io.Reader, secret [16]byte) (*Filter, error) {
	f := &Filter{hasher: bloom.Keyed(secret)}
	if _, err := f.ReadFrom(r); err != nil {
		return nil, err
	}
	return f, nil
}

// MarshalText returns the encoding in base64, so that a filter can be a field in JSON.
func (f Filter) MarshalText() ([]byte, error) { return frame.MarshalText(&f) }

// UnmarshalText is [Filter.UnmarshalBinary] for the result of MarshalText.
func (f *Filter) UnmarshalText(text []byte) error { return frame.UnmarshalText(f, text) }
