package filter

import (
	"io"

	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/internal/bloom"
)

// The body of a blocked filter is its blocks, and its one parameter is k.
func blockedHeader(layout *bloom.Layout, blocks int, hasher bloom.Hasher) frame.Header {
	h := frame.Header{Kind: frame.Blocked, Fingerprint: hasher.Fingerprint(), Size: int64(blocks) * bloom.BlockSize}
	if layout != nil {
		h.Params[0] = uint64(layout.K())
	}
	return h
}

func (f *Filter) encoding() (frame.Header, frame.Body) {
	return blockedHeader(f.layout, len(f.blocks), f.hasher), frame.Raw(bloom.Bytes(f.blocks))
}

func (f *Filter) format() frame.Format[Filter] {
	decode := func(r *frame.Reader) (Filter, error) {
		layout, err := r.Layout()
		if err != nil {
			return Filter{}, err
		}
		blocks, err := r.AllBlocks(1)
		return Filter{blocks: blocks, layout: layout, hasher: f.hasher}, err
	}
	return frame.Format[Filter]{Kind: frame.Blocked, Fingerprint: f.hasher.Fingerprint(), Params: 1, Decode: decode}
}

// MarshalBinary returns a versioned, checksummed encoding that is the same on
// every architecture.
func (f *Filter) MarshalBinary() ([]byte, error) { return frame.Marshal(f.encoding()) }

// UnmarshalBinary replaces f with the encoded filter, of whatever size. The
// encoding must be keyed by f's secret if f has one, and unkeyed otherwise.
// After an error f is unchanged. It does not retain data.
func (f *Filter) UnmarshalBinary(data []byte) error { return f.format().Unmarshal(f, data) }

// WriteTo writes the encoding to w, without making a copy in memory.
func (f *Filter) WriteTo(w io.Writer) (int64, error) {
	header, body := f.encoding()
	return frame.Write(w, header, body)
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
