package filter

import (
	"io"

	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/internal/bloom"
)

// An Atomic is a [Filter] that any number of goroutines may add to, probe and
// copy at once, without locks. A key is visible once its Add has returned. Only
// decoding into it must not overlap other calls.
type Atomic struct {
	f Filter // unkeyed; its blocks are accessed only atomically
}

// NewAtomic is [New] for an Atomic.
func NewAtomic(keys int, falsePositiveRate float64) (*Atomic, error) {
	f, err := New(keys, falsePositiveRate)
	if err != nil {
		return nil, err
	}
	return &Atomic{f: *f}, nil
}

// Add adds key to the set.
func (a *Atomic) Add(key []byte) {
	h := a.f.hasher.Sum(key)
	if b := blockOf(a.f.blocks, h); b != nil {
		a.f.layout.AddAtomic(b, h)
	}
}

// MayContain returns false only if no Add of key had returned.
func (a *Atomic) MayContain(key []byte) bool {
	h := a.f.hasher.Sum(key)
	b := blockOf(a.f.blocks, h)
	return b == nil || a.f.layout.MayContainAtomic(b, h)
}

// SizeBytes returns the size of the filter's bits.
func (a *Atomic) SizeBytes() int { return a.f.SizeBytes() }

// Snapshot returns a copy that holds every key whose Add had returned before
// the call.
func (a *Atomic) Snapshot() *Filter {
	blocks := bloom.Alloc(len(a.f.blocks))
	bloom.CopyAtomic(blocks, a.f.blocks)
	return &Filter{blocks: blocks, layout: a.f.layout}
}

func (a *Atomic) encoding() (frame.Header, frame.Body) {
	return blockedHeader(a.f.layout, len(a.f.blocks), bloom.Hasher{}), liveBody(a.f.blocks)
}

// MarshalBinary returns the encoding of a snapshot.
func (a *Atomic) MarshalBinary() ([]byte, error) { return frame.Marshal(a.encoding()) }

// UnmarshalBinary is [Filter.UnmarshalBinary] for an Atomic.
func (a *Atomic) UnmarshalBinary(data []byte) error { return a.f.UnmarshalBinary(data) }

// WriteTo writes the encoding of a snapshot, without holding one in memory.
func (a *Atomic) WriteTo(w io.Writer) (int64, error) {
	header, body := a.encoding()
	return frame.Write(w, header, body)
}

// ReadFrom is [Filter.ReadFrom] for an Atomic.
func (a *Atomic) ReadFrom(r io.Reader) (int64, error) { return a.f.ReadFrom(r) }

// liveBody writes blocks that may be changing. They pass through a buffer, so
// that the checksum covers exactly the bytes that were written.
func liveBody(runs ...[]bloom.Block) frame.Body {
	return func(w io.Writer) error {
		buf := bloom.Alloc(min(len(runs[0]), 64<<10/bloom.BlockSize))
		for _, run := range runs {
			for len(run) > 0 {
				n := min(len(run), len(buf))
				bloom.CopyAtomic(buf, run[:n])
				if _, err := w.Write(bloom.Bytes(buf[:n])); err != nil {
					return err
				}
				run = run[n:]
			}
		}
		return nil
	}
}
