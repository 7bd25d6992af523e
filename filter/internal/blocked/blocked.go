// Package blocked is the blocked filter as goroutines share it: a set of hashes whose bits are
// only ever accessed atomically. Atomic is one such set, and scalable and rotating chain them.
package blocked

import (
	"io"

	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

// A Set refers to its bits, so its copies share them. The zero value has none, and may contain
// every hash.
type Set struct {
	Blocks []bloom.Block
	Layout *bloom.Layout
}

// New returns an empty set that meets rate with keys in it.
func New(keys int, rate float64) (Set, error) {
	layout, blocks, err := sizing.Blocked(keys, rate)
	return Set{bloom.Alloc(blocks), layout}, err
}

// BlockOf returns the block of hash h, or nil if there are none.
func BlockOf(blocks []bloom.Block, h uint64) *bloom.Block {
	n := uint64(len(blocks))
	if i := bloom.BlockIndex(h, n); i < n {
		return &blocks[i]
	}
	return nil
}

// Add adds hash h.
func (s Set) Add(h uint64) {
	if b := BlockOf(s.Blocks, h); b != nil {
		s.Layout.AddAtomic(b, h)
	}
}

// MayContain returns false only if no Add of h had returned.
func (s Set) MayContain(h uint64) bool {
	b := BlockOf(s.Blocks, h)
	return b == nil || s.Layout.MayContainAtomic(b, h)
}

// SizeBytes returns the size of the bits.
func (s Set) SizeBytes() int { return len(s.Blocks) * bloom.BlockSize }

// Clone returns a set with its own copy of the bits.
func (s Set) Clone() Set {
	clone := Set{bloom.Alloc(len(s.Blocks)), s.Layout}
	bloom.CopyAtomic(clone.Blocks, s.Blocks)
	return clone
}

// Occupancy returns the share of the bits that are set, in blocks that may be changing.
func Occupancy(runs ...[]bloom.Block) float64 { return bloom.Occupancy(bloom.Copies(runs...)) }

// Rate returns the chance that an absent key passes blocks that may be changing.
func Rate(layout *bloom.Layout, runs ...[]bloom.Block) float64 {
	return layout.MeanRate(bloom.Copies(runs...))
}

// AnyRate returns the chance that an absent key passes any of the sets, or 1 if there are none.
func AnyRate(sets []Set) float64 {
	if len(sets) == 0 {
		return 1
	}
	rate := 0.0
	for _, s := range sets {
		rate += (1 - rate) * Rate(s.Layout, s.Blocks)
	}
	return rate
}

// Header returns the header of a blocked filter, whose one parameter is k.
func Header(layout *bloom.Layout, blocks int, hasher bloom.Hasher) frame.Header {
	h := frame.Header{Kind: frame.Blocked, Fingerprint: hasher.Fingerprint(), Size: int64(blocks) * bloom.BlockSize}
	if layout != nil {
		h.Params[0] = uint64(layout.K())
	}
	return h
}

// Body writes blocks that may be changing. They pass through a buffer, so that the checksum
// covers exactly the bytes that were written.
func Body(runs ...[]bloom.Block) frame.Body {
	return func(w io.Writer) error {
		for piece := range bloom.Copies(runs...) {
			if _, err := w.Write(bloom.Bytes(piece)); err != nil {
				return err
			}
		}
		return nil
	}
}

// Encode writes the set as one frame.
func (s Set) Encode(w io.Writer, hasher bloom.Hasher) error {
	_, err := frame.Write(w, Header(s.Layout, len(s.Blocks), hasher), Body(s.Blocks))
	return err
}

// Format says how to read a set whose hashes come from hasher.
func Format(hasher bloom.Hasher) frame.Format[Set] {
	return frame.Format[Set]{Kind: frame.Blocked, Fingerprint: hasher.Fingerprint(), Params: 1, Decode: Decode}
}

// Decode reads the body of a blocked filter.
func Decode(r *frame.Reader) (Set, error) {
	layout, err := r.Layout()
	if err != nil {
		return Set{}, err
	}
	blocks, err := r.AllBlocks(1)
	return Set{blocks, layout}, err
}
