package ribbon

import (
	"math/bits"
	"slices"
)

// A Builder fills pieces, and keeps its buffers from one to the next. Its zero value is ready.
type Builder struct {
	// The equation whose first row is i, or zeros.
	picks        []uint64
	fingerprints []uint32
}

// Build fills piece, which is from one word to MaxSize long, from hashes, which may repeat. If
// they are too many for it, the result is the zero Shape.
func (b *Builder) Build(piece []byte, hashes []uint64) Shape {
	clear(piece)
	// A few attempts in a hundred fail. The next has more room, and other equations.
	rows := len(hashes) + len(hashes)/spareRow + blockRows/2
	for blocks, step := max(rows/blockRows+1, 2), 1; ; blocks, step = blocks+step, step+1 {
		s := NewShape(len(piece), blocks)
		if s.blocks == 0 {
			return s
		}
		if b.eliminate(s, hashes) {
			b.substitute(s, piece)
			return s
		}
	}
}

// eliminate gives each hash's equation a first row of its own. Where another has that row, the XOR
// of the two begins at a later one. It returns false if the equations contradict each other.
func (b *Builder) eliminate(s Shape, hashes []uint64) bool {
	rows := int(s.blocks) * blockRows
	b.picks = slices.Grow(b.picks[:0], rows)[:rows]
	b.fingerprints = slices.Grow(b.fingerprints[:0], rows)[:rows]
	allPicks := b.picks
	fingerprints := b.fingerprints[:len(allPicks)]
	clear(allPicks)
	clear(fingerprints)
	for _, x := range hashes {
		row := s.firstRow(x)
		picks, fingerprint := s.equation(x)
		for picks != 0 && allPicks[row] != 0 {
			picks ^= allPicks[row]
			fingerprint ^= fingerprints[row]
			skip := uint(bits.TrailingZeros64(picks)) % 64
			picks >>= skip
			row += skip
		}
		if picks != 0 {
			allPicks[row] = picks
			fingerprints[row] = fingerprint
		} else if fingerprint != 0 {
			return false
		}
	}
	return true
}

// substitute solves the rows from last to first, since each equation picks only later rows besides
// its own. It solves four columns at a time, which keeps the processor busy and fits its registers.
func (b *Builder) substitute(s Shape, piece []byte) {
	var words [maxColumns]uint64 // for each column, the last 64 rows that were solved
	for block := uint(s.blocks); block > 0; {
		block--
		picks := (*[blockRows]uint64)(b.picks[block*blockRows:])
		fingerprints := (*[blockRows]uint32)(b.fingerprints[block*blockRows:])
		offset, size := s.block(block)
		for column := uint(0); column < size/WordSize; column += 4 {
			solveFour((*[4]uint64)(words[column:]), picks, fingerprints, column)
		}
		for column, word := range words[:size/WordSize] {
			le.PutUint64(piece[int(offset)+column*WordSize:], word)
		}
	}
}

func solveFour(words *[4]uint64, picks *[blockRows]uint64, fingerprints *[blockRows]uint32, column uint) {
	a, b, c, d := words[0], words[1], words[2], words[3]
	for row := blockRows - 1; row >= 0; row-- {
		later := picks[row] >> 1
		want := uint64(fingerprints[row] >> (column % maxColumns))
		a = a<<1 + (uint64(bits.OnesCount64(a&later))^want)&1
		b = b<<1 + (uint64(bits.OnesCount64(b&later))^want>>1)&1
		c = c<<1 + (uint64(bits.OnesCount64(c&later))^want>>2)&1
		d = d<<1 + (uint64(bits.OnesCount64(d&later))^want>>3)&1
	}
	*words = [4]uint64{a, b, c, d}
}
