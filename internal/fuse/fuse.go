// Package fuse is the kernel of the binary fuse filter (Graf and Lemire, 2022), for a set of
// hashes that is known in advance. It does no I/O, and keeps a filter in a plain byte slice.
//
// The slice is an array of slots, cut into segments. A hash owns one slot in each of three
// consecutive segments, and the builder fills the array so that the three XOR to the hash's
// fingerprint. Any other hash finds its fingerprint there once in 2^Width.
//
// How a hash is mixed and placed is a file format. It must never change.
package fuse

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	// MaxWidth is the most bits that a fingerprint has.
	MaxWidth = 32
	// MaxHashes is the most hashes that a Builder takes, repeated ones included.
	MaxHashes = math.MaxInt32

	maxSegmentBits = 18
	// padding follows the last slot, so that any slot can be read as a word.
	padding = 7
	golden  = 0x9E3779B97F4A7C15 // 2^64 divided by the golden ratio
)

// A Shape is all that a probe needs beside the slots. Whoever stores a filter stores its Shape.
type Shape struct {
	Width       uint8  // bits in a fingerprint, and so in a slot
	SegmentBits uint8  // a segment has 2^SegmentBits slots
	Segments    uint32 // in which a hash's first slot can lie; two more follow them
	Seed        uint32
}

// WidthFor returns the least width whose false-positive rate is at most rate, up to MaxWidth.
func WidthFor(rate float64) uint8 {
	width := uint8(1)
	for width < MaxWidth && (Shape{Width: width}).Rate() > rate {
		width++
	}
	return width
}

// Rate returns the chance that an absent hash passes.
func (s Shape) Rate() float64 { return math.Ldexp(1, -int(s.Width)) }

// Valid reports whether s is within the limits. Check a Shape that was read from a file.
func (s Shape) Valid() bool {
	return s.Width >= 1 && s.Width <= MaxWidth && s.SegmentBits <= maxSegmentBits &&
		s.Segments >= 1 && s.slots() <= math.MaxUint32
}

func (s Shape) slots() uint64 { return (uint64(s.Segments) + 2) << s.SegmentBits }

// Size returns the number of bytes that a filter of this shape has.
func (s Shape) Size() int64 { return int64((s.slots()*uint64(s.Width)+7)/8 + padding) }

// Mix gives each seed its own placement of the hashes. No two hashes mix alike.
func Mix(h uint64, seed uint32) uint64 {
	x := (h ^ uint64(seed)*golden) * golden
	return x ^ x>>32
}

// Place returns the slots of a mixed hash. The first rises with x.
func (s Shape) Place(x uint64) (a, b, c uint64) {
	length := uint64(1) << (s.SegmentBits % 64)
	a, _ = bits.Mul64(x, uint64(s.Segments)*length)
	b = (a + length) ^ x&(length-1)
	c = (a + 2*length) ^ x>>maxSegmentBits&(length-1)
	return a, b, c
}

// fingerprint returns 32 bits, of which the low Width count.
func fingerprint(x uint64) uint64 { return x * golden >> 32 }

// slot returns slot i in its low Width bits, and the slots that follow it in the others.
func (s Shape) slot(data []byte, i uint64) uint64 {
	at := i * uint64(s.Width)
	return binary.LittleEndian.Uint64(data[at/8:]) >> (at % 8)
}

// Match8 reports whether slots of 8 bits have the fingerprint of a mixed hash. With Mix and Place
// it makes up MayContain, for a caller that wants it inlined.
func Match8(data []byte, a, b, c, x uint64) bool {
	return data[a]^data[b]^data[c] == byte(fingerprint(x))
}

// MayContain returns false only if h was not among the hashes that data was built from. The
// shape must be valid, and data at least Size bytes long.
func (s Shape) MayContain(data []byte, h uint64) bool {
	x := Mix(h, s.Seed)
	a, b, c := s.Place(x)
	if s.Width == 8 {
		return Match8(data, a, b, c, x)
	}
	return (s.slot(data, a)^s.slot(data, b)^s.slot(data, c)^fingerprint(x))<<(64-s.Width) == 0
}
