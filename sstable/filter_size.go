package sstable

import (
	"math"

	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/ribbon"
)

// With fewer keys or bits, a Ribbon filter gains little on a Bloom filter.
const (
	minDenseKeys = 512
	minDenseBits = 2
)

func (o FilterOptions) denseFor(keys float64) bool {
	return o.Dense && keys >= minDenseKeys && o.BitsPerKey >= minDenseBits
}

// keyFilter returns a header with the kind and size of the filter for so many keys.
func (o FilterOptions) keyFilter(keys int64) filterHeader {
	bits := float64(keys) * o.BitsPerKey
	if o.denseFor(float64(keys)) {
		return filterHeader{keys: keys, dense: ribbonsOf(bits)}
	}
	blocks := max(1, math.Ceil(bits/bloom.BlockBits))
	return filterHeader{keys: keys, blocks: int64(blocks), k: int64(bloom.BestK(blocks * bloom.BlockBits / float64(max(keys, 1))))}
}

// ribbonsOf returns the fewest pieces that have, to within a word each, so many bits.
func ribbonsOf(bits float64) ribbons {
	pieces := math.Ceil(bits / (8 * ribbon.MaxSize))
	return ribbons{shapes: make([]ribbon.Shape, int(pieces)), size: int(bits/pieces/8) / ribbon.WordSize * ribbon.WordSize}
}

func (p *Properties) setKeyFilter(h *filterHeader) {
	p.FilterKeys = h.keys
	p.FilterK = h.k
	p.FilterBytes = h.keyBytes()
	if h.blocks == 0 {
		p.FilterDense = 1
	}
}

// Predict returns the properties that give the kind and size of the filter for so many keys, in format 2.
func (o FilterOptions) Predict(keys int64) (p Properties) {
	h := o.keyFilter(keys)
	p.setKeyFilter(&h)
	return p
}

// Rate returns the model's false-positive rate for a table of so many keys, before its size is rounded.
func (o FilterOptions) Rate(keys float64) float64 {
	return filterRate(keys, o.BitsPerKey, o.denseFor(keys))
}

// FilterRate returns the model's false-positive rate for the table's filter of keys.
func (p *Properties) FilterRate() float64 {
	keys := float64(max(p.FilterKeys, 1))
	return filterRate(keys, 8*float64(p.FilterBytes)/keys, p.FilterDense != 0)
}

func filterRate(keys, bitsPerKey float64, dense bool) float64 {
	if dense {
		return ribbon.Rate(keys, bitsPerKey)
	}
	return bloom.BestRate(min(bitsPerKey, 64))
}
