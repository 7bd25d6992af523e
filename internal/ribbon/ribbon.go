// Package ribbon is the kernel of the Ribbon filter (Dillinger and Walzer, 2021), for a set of
// hashes that is known in advance. It does no I/O. Unlike a fuse filter, it stays near the least
// possible size with only a few thousand hashes, so each piece of a table's filter can be one.
//
// A piece is a matrix of bits. A hash picks about half of 64 consecutive rows, and the builder
// fills the matrix so that those XOR to the hash's fingerprint. Any other hash finds its
// fingerprint there once in 2^columns.
//
// The rows are stored in blocks of 64, as one word for each column. The first blocks have one
// column fewer than the others, so that a piece uses all its words, however many hashes it has.
//
// How a hash is mixed and placed is a file format. It must never change.
package ribbon

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	// WordSize is the number of bytes in a word. A piece is a whole number of words.
	WordSize = 8
	// MaxSize is the most bytes that a piece has.
	MaxSize = 4 << 10
	// SpareRows is about how many more rows than hashes a small piece has.
	SpareRows = 3 * blockRows / 2

	blockRows  = 64
	maxColumns = 32
	spareRow   = 22                 // a piece has one for so many hashes, and about a block more
	golden     = 0x9E3779B97F4A7C15 // 2^64 divided by the golden ratio
)

var le = binary.LittleEndian

// Split returns the piece, of so many, that hash h belongs to, and its hash within that piece.
func Split(h uint64, pieces int) (piece int, x uint64) {
	n, x := bits.Mul64(h, uint64(pieces))
	return int(n), x
}

// A Shape says how a piece is cut into blocks. The zero value passes every hash.
type Shape struct {
	blocks  uint16
	narrow  uint16 // how many of the blocks have no more than columns
	columns uint16
}

// NewShape returns the shape of a piece of size bytes, up to MaxSize, with so many blocks. It is
// the zero Shape if there are too few or too many.
func NewShape(size, blocks int) Shape {
	words := min(size/WordSize, blocks*maxColumns)
	if blocks < 2 || blocks > words {
		return Shape{}
	}
	return Shape{blocks: uint16(blocks), narrow: uint16(blocks - words%blocks), columns: uint16(words / blocks)}
}

// Blocks returns the number of blocks, which is all that has to be stored of s.
func (s Shape) Blocks() int { return int(s.blocks) }

// firstRow returns the first of the 64 rows of x. It is never in the last block.
func (s Shape) firstRow(x uint64) uint {
	row, _ := bits.Mul64(x, (uint64(s.blocks)-1)*blockRows)
	return uint(row)
}

// equation returns which of its rows x picks, always the first among them, and its fingerprint.
// The number of blocks is the seed.
func (s Shape) equation(x uint64) (picks uint64, fingerprint uint32) {
	high, low := bits.Mul64(x^uint64(s.blocks)*golden, golden)
	picks = high ^ low
	return picks | 1, uint32(picks * golden >> 32)
}

// block returns where block b begins, and how many bytes it has.
func (s Shape) block(b uint) (offset, size uint) {
	wider := max(b+1, uint(s.narrow)) - uint(s.narrow) // among the blocks up to and including b
	size = uint(s.columns) + min(wider, 1)
	return ((b+1)*uint(s.columns) + wider - size) * WordSize, size * WordSize
}

// Offset returns where the bytes that MayContain reads for x begin. It reads two blocks.
func (s Shape) Offset(x uint64) int {
	if s.blocks == 0 {
		return 0
	}
	offset, _ := s.block(s.firstRow(x) / blockRows)
	return int(offset)
}

// MayContain returns false only if x was not among the hashes that piece was built from.
func (s Shape) MayContain(piece []byte, x uint64) bool {
	if s.blocks == 0 {
		return true
	}
	row := s.firstRow(x)
	offset, size := s.block(row / blockRows)
	first := piece[offset:][:size]
	second := piece[offset+size:][:size]
	picks, fingerprint := s.equation(x)
	inFirst := picks << (row % blockRows)
	inSecond := picks >> 1 >> (^row % blockRows)

	// No branch depends on the piece until all but one in 16 absent hashes have failed.
	var wrong uint32
	for at := uint(0); at+WordSize <= size; at += WordSize {
		picked := le.Uint64(first[at:at+WordSize])&inFirst ^ le.Uint64(second[at:at+WordSize])&inSecond
		wrong |= uint32(bits.OnesCount64(picked)) ^ fingerprint
		fingerprint >>= 1
		if at == 3*WordSize && wrong&1 != 0 {
			return false
		}
	}
	return wrong&1 == 0
}

// Rate returns the false-positive rate of so many hashes in the fewest pieces that give each so many bits.
func Rate(hashes, bitsPerKey float64) float64 {
	const uneven = 1.04                                 // a mix of two widths passes more than their mean would
	pieces := max(hashes*bitsPerKey/(8*MaxSize)+0.5, 1) // rounded up on average, which keeps the curve smooth
	rowsPerKey := 1 + 1.0/spareRow + blockRows*pieces/hashes
	return min(uneven*math.Exp2(-min(bitsPerKey/rowsPerKey, maxColumns)), 1)
}
