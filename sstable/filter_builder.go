package sstable

import (
	"bytes"
	"iter"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/prefetch"
	"github.com/winnow/winnow/internal/prefixes"
	"github.com/winnow/winnow/internal/ribbon"
)

// prefixHash keeps a prefix from passing for a key with the same bytes.
func prefixHash(hasher bloom.Hasher, prefix []byte) uint64 { return ^hasher.Sum(prefix) }

const chunkHashes = 2 << 10

// A hashList is kept in chunks, so that growing makes no garbage.
type hashList struct {
	chunks []*[chunkHashes]uint64
	count  int
}

func (l *hashList) add(hash uint64) {
	if l.count == len(l.chunks)*chunkHashes {
		l.chunks = append(l.chunks, new([chunkHashes]uint64))
	}
	l.chunks[l.count/chunkHashes][l.count%chunkHashes] = hash
	l.count++
}

// all yields the hashes n at a time, where n divides chunkHashes.
func (l *hashList) all(n int) iter.Seq[[]uint64] {
	return func(yield func([]uint64) bool) {
		for at := 0; at < l.count; at += n {
			if !yield(l.chunks[at/chunkHashes][at%chunkHashes:][:min(n, l.count-at)]) {
				return
			}
		}
	}
}

// A filterBuilder collects hashes, since a filter's size follows from their number.
type filterBuilder struct {
	opts       FilterOptions
	keys       hashList
	lastPrefix []byte // under the user's rule
	finder     prefixes.Finder
	prefixes   hashList // that the finder has chosen
	ribbons    ribbonsBuilder
	blocks     []bloom.Block
}

func (b *filterBuilder) reset(opts FilterOptions, format int) {
	if format < base.Format2 {
		opts.Dense = false
	}
	if format < base.Format2 || opts.Prefix.Count > 0 {
		opts.PrefixBits = 0
	}
	b.opts = opts
	b.keys.count, b.prefixes.count = 0, 0
	b.lastPrefix = b.lastPrefix[:0]
	b.finder.Reset(opts.PrefixBits, func(prefix []byte) { b.prefixes.add(prefixHash(b.opts.Hasher, prefix)) })
}

// add takes each key once, in order, with the one before it.
func (b *filterBuilder) add(last, key []byte) {
	b.keys.add(b.opts.Hasher.Sum(key))
	if b.opts.PrefixBits > 0 {
		b.finder.Add(last, key)
	} else if prefix := b.opts.Prefix.Of(key); prefix != nil && !bytes.Equal(prefix, b.lastPrefix) {
		b.keys.add(prefixHash(b.opts.Hasher, prefix))
		b.lastPrefix = append(b.lastPrefix[:0], prefix...)
	}
}

// finish returns the pieces, to be stored at offset, and their header. It fills in the filter's properties.
func (b *filterBuilder) finish(s sealer, offset int64, p *Properties) ([]byte, filterHeader) {
	h := b.plan()
	size := h.keyBytes() + h.prefixes.bytes()
	if blocks := int(size/bloom.BlockSize + 1); len(b.blocks) < blocks {
		b.blocks = bloom.Alloc(blocks + blocks/4)
	}
	blocks := b.blocks[:size/bloom.BlockSize+1]
	clear(blocks)
	data := bloom.Bytes(blocks)[:size]
	if h.blocks > 0 {
		fillBloom(blocks[:h.blocks], bloom.LayoutFor(int(h.k)), &b.keys)
	} else {
		b.ribbons.fill(&h.dense, data, &b.keys)
	}
	p.FilterSetBits = int64(bloom.Ones(blocks))
	if h.prefixes.shapes != nil {
		b.ribbons.fill(&h.prefixes, data[h.keyBytes():], &b.prefixes)
	}
	for n := range int(h.pieceCount()) {
		x := h.piece(offset, n)
		h.trailers = s.sealPiece(h.trailers, data[x.offset-offset:][:x.size], x.offset)
	}
	p.setKeyFilter(&h)
	p.FilterBudget = b.opts.Budget
	p.PrefixBytes = h.prefixes.bytes()
	return data, h
}

// plan returns the header of the filter, all but its shapes and trailers.
func (b *filterBuilder) plan() filterHeader {
	h := b.opts.keyFilter(int64(b.keys.count))
	h.rule = b.opts.Prefix
	if h.fingerprint = b.opts.Hasher.Fingerprint(); h.fingerprint != 0 {
		h.hash = hashSipHash
	}

	regions := b.finder.Finish()
	var encoded base.Encoder
	regions.Encode(&encoded)
	rows := float64(b.prefixes.count + ribbon.SpareRows)
	room := float64(h.keys)*b.opts.PrefixBits - 8*float64(len(encoded))
	bits := min(rows*prefixes.Bits, room)
	if 2*b.keys.count >= 5*b.prefixes.count {
		// It has whole groups of keys, so its last bits are worth more to the runs above, which borrow them.
		bits = min(bits, max(rows*prefixes.LenderBits, 0.75*room))
	}
	// The finder has kept to the bits on average, so this fails only in a small table.
	if b.prefixes.count > 0 && bits >= rows {
		h.prefixes = ribbonsOf(bits)
		h.regions = regions
	}
	return h
}

func fillBloom(blocks []bloom.Block, layout *bloom.Layout, hashes *hashList) {
	n := uint64(len(blocks))
	for burst := range hashes.all(32) {
		for _, hash := range burst {
			prefetch.Lines(&blocks[bloom.BlockIndex(hash, n)][0], 1)
		}
		for _, hash := range burst {
			layout.Add(&blocks[bloom.BlockIndex(hash, n)], hash)
		}
	}
}

// A ribbonsBuilder sorts hashes by their pieces, and builds each.
type ribbonsBuilder struct {
	ribbon.Builder
	counts []int
	places []place
	sorted []uint64
}

// A place is where in sorted a piece's next hash goes. The pieces whose turn it is not have the
// zero place, so their hashes overwrite one another at 0, and no branch is needed.
type place struct{ at, step uint32 }

// fill builds the pieces of r into data. It sorts a quarter of many hashes at a time, and so takes
// 2 bytes for each.
func (b *ribbonsBuilder) fill(r *ribbons, data []byte, hashes *hashList) {
	pieces := len(r.shapes)
	b.counts = append(b.counts[:0], make([]int, pieces)...)
	for chunk := range hashes.all(chunkHashes) {
		for _, hash := range chunk {
			n, _ := ribbon.Split(hash, pieces)
			b.counts[n]++
		}
	}
	turn := max((pieces+3)/4, 8)
	for from := 0; from < pieces; from += turn {
		to := min(from+turn, pieces)
		sorted := b.sort(hashes, from, to)
		for n := from; n < to; n++ {
			r.shapes[n] = b.Build(data[n*r.size:][:r.size], sorted[:b.counts[n]])
			sorted = sorted[b.counts[n]:]
		}
	}
}

// sort returns the hashes within the pieces [from, to), in the order of those.
func (b *ribbonsBuilder) sort(hashes *hashList, from, to int) []uint64 {
	b.places = append(b.places[:0], make([]place, len(b.counts))...)
	end := 1
	for n := from; n < to; n++ {
		b.places[n] = place{uint32(end), 1}
		end += b.counts[n]
	}
	b.sorted = slices.Grow(b.sorted[:0], end)[:end]
	places, sorted := b.places, b.sorted
	for chunk := range hashes.all(chunkHashes) {
		for _, hash := range chunk {
			n, x := ribbon.Split(hash, len(places))
			p := &places[n]
			sorted[p.at] = x
			p.at += p.step
		}
	}
	return sorted[1:]
}
