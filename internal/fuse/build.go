package fuse

import (
	"encoding/binary"
	"math"
	"slices"
)

// A Builder collects hashes, which must mix all their 64 bits, and builds their filter. Its zero
// value is ready. It holds 8 bytes for each hash, and Build takes about 23 more while it runs.
type Builder struct {
	// Hashes are kept in chunks, so that none is copied as their number grows.
	full [][]uint64
	last []uint64
	n    int
}

// Add adds a hash, which may be a repeated one. The caller keeps Len within MaxHashes.
func (b *Builder) Add(h uint64) {
	if len(b.last) == cap(b.last) {
		b.full = append(b.full, b.last)
		b.last = make([]uint64, 0, min(b.n+64, 1<<16))
	}
	b.last = append(b.last, h)
	b.n++
}

// Len returns the number of calls to Add.
func (b *Builder) Len() int { return b.n }

// Build returns a filter whose fingerprints have from 1 to MaxWidth bits. The result depends on
// the set of hashes and on the order in which they first came.
func (b *Builder) Build(width uint8) (Shape, []byte) {
	chunks := slices.Concat(b.full, [][]uint64{b.last})
	mixed := make([]uint64, b.n)
	for seed := uint32(0); ; seed++ {
		distinct := mixAndGroup(mixed, chunks, seed)
		// Most seeds work. Where several have not, more slots make the next one likelier to.
		s := shapeFor(len(distinct), seed/3)
		s.Width = width
		s.Seed = seed
		g := newGraph(s)
		if !g.add(distinct) {
			continue
		}
		if order := g.peel(distinct); len(order) == len(distinct) {
			return s, s.assign(order, distinct)
		}
	}
}

// shapeFor sizes the array for n hashes by the paper's rules, and adds spare segments.
func shapeFor(n int, spare uint32) Shape {
	logN := math.Log(float64(max(n, 2)))
	segmentBits := min(uint8(logN/math.Log(3.33)+2.25), maxSegmentBits)
	slots := float64(n) * max(1.125, 0.875+0.25*math.Log(1e6)/logN)
	segments := math.Ceil(math.Ldexp(slots, -int(segmentBits)))
	return Shape{SegmentBits: segmentBits, Segments: uint32(max(segments-2, 1)) + spare}
}

// A graph knows, for each slot, how many mixed hashes own it and their XOR. When one owner is
// left, the XOR is that owner.
type graph struct {
	Shape
	owners []uint8
	xors   []uint64
}

func newGraph(s Shape) *graph {
	return &graph{Shape: s, owners: make([]uint8, s.slots()), xors: make([]uint64, s.slots())}
}

// add returns false if a slot has too many owners to count, which takes chosen hashes.
func (g *graph) add(mixed []uint64) bool {
	s := g.Shape
	owners := g.owners
	xors := g.xors[:len(owners)]
	var counts uint8
	for _, x := range mixed {
		a, b, c := s.Place(x)
		owners[a]++
		owners[b]++
		owners[c]++
		xors[a] ^= x
		xors[b] ^= x
		xors[c] ^= x
		counts |= owners[a] | owners[b] | owners[c]
	}
	return counts < 128
}

// peel removes a hash that is the only owner of some slot, and so on while there is one. It
// returns those slots in order, and writes their hashes to the start of peeled.
//
// It takes in one stretch of slots at a time, so that its work stays in the processor's cache.
// A slot that it has taken in joins the queue on coming down to one owner, which happens at most
// once. The slot is always written, and the queue's end moves or not: a branch would be
// mispredicted.
func (g *graph) peel(peeled []uint64) []uint32 {
	const stretch = 4096
	s := g.Shape
	owners := g.owners
	xors := g.xors[:len(owners)]
	queue := make([]uint32, len(owners)+1)
	var done, next, end int // queue[:done] is the result so far, and queue[next:end] is waiting
	for taken := uint64(0); taken < uint64(len(owners)); {
		for limit := min(taken+stretch, uint64(len(owners))); taken < limit; taken++ {
			queue[end] = uint32(taken)
			end += oneIf(owners[taken] == 1)
		}
		for ; next < end; next++ {
			own := queue[next]
			if owners[own] == 0 {
				continue // its hash was peeled from another slot
			}
			x := xors[own]
			queue[done] = own
			peeled[done] = x
			done++
			remove := func(i uint64) {
				owners[i]--
				xors[i] ^= x
				queue[end] = uint32(i)
				end += oneIf(owners[i] == 1) & oneIf(i < taken)
			}
			a, b, c := s.Place(x)
			remove(a)
			remove(b)
			remove(c)
		}
	}
	return queue[:done]
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// assign fills the slots in the reverse of the order of peeling. No hash that has had its turn
// owns the slot that is being set, so each stays satisfied. That slot is still 0, so it can be
// read with the other two.
func (s Shape) assign(order []uint32, peeled []uint64) []byte {
	data := make([]byte, s.Size())
	for i := len(order) - 1; i >= 0; i-- {
		own := uint64(order[i])
		x := peeled[i]
		a, b, c := s.Place(x)
		if s.Width == 8 {
			data[own] = data[a] ^ data[b] ^ data[c] ^ byte(fingerprint(x))
			continue
		}
		value := (s.slot(data, a) ^ s.slot(data, b) ^ s.slot(data, c) ^ fingerprint(x)) & (1<<s.Width - 1)
		at := own * uint64(s.Width)
		word := data[at/8:]
		binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|value<<(at%8))
	}
	return data
}
