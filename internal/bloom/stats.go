package bloom

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
)

// Ones returns the number of set bits in blocks.
func Ones(blocks []Block) uint64 {
	var n uint64
	for i := range blocks {
		n += blocks[i].ones(0, BlockBits)
	}
	return n
}

// ones returns the number of set bits in [from, to).
func (b *Block) ones(from, to uint64) uint64 {
	n := 0
	for from < to {
		width := min(64-from%64, to-from)
		word := binary.LittleEndian.Uint64(b[from/64*8:]) >> (from % 64)
		n += bits.OnesCount64(word << (64 - width))
		from += width
	}
	return uint64(n)
}

// CurrentRate returns the chance that a random hash passes blocks as they are
// now: over the blocks, the mean product of the segments' occupancies.
func (l *Layout) CurrentRate(blocks []Block) float64 {
	sum := 0.0
	for i := range blocks {
		pass := 1.0
		for _, s := range l.segments {
			pass *= float64(blocks[i].ones(s.start, s.start+s.size)) / float64(s.size)
		}
		sum += pass
	}
	return sum / float64(len(blocks))
}

// Occupancy returns the share of the bits that are set, in a filter that comes in pieces.
func Occupancy(pieces iter.Seq[[]Block]) float64 {
	var ones, all uint64
	for piece := range pieces {
		ones += Ones(piece)
		all += uint64(len(piece)) * BlockBits
	}
	return float64(ones) / float64(max(all, 1))
}

// MeanRate is CurrentRate for a filter that comes in pieces. With no piece it is 1.
func (l *Layout) MeanRate(pieces iter.Seq[[]Block]) float64 {
	var sum, blocks float64
	for piece := range pieces {
		sum += l.CurrentRate(piece) * float64(len(piece))
		blocks += float64(len(piece))
	}
	if blocks == 0 {
		return 1
	}
	return sum / blocks
}

// EstimateKeys returns the number of distinct keys that are expected to set as
// many bits as blocks has set. With no bit left clear it is a lower bound.
func (l *Layout) EstimateKeys(blocks []Block) float64 {
	ones := float64(Ones(blocks))
	n := float64(len(blocks))
	if ones == 0 {
		return 0
	}
	last := l.segments[len(l.segments)-1]
	ones = min(ones, n*float64(last.start+last.size)-0.5)
	reaches := func(keys float64) bool {
		expected := 0.0
		for _, s := range l.segments {
			size := n * float64(s.size)
			expected -= size * math.Expm1(keys*math.Log1p(-1/size))
		}
		return expected >= ones
	}
	return least(reaches)
}
