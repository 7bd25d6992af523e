package sstable

import (
	"bytes"
	"math"
	"math/rand/v2"
	"sort"

	"github.com/winnow/winnow/internal/base"
)

// A boundary is the place before a data block, or after the last.
type boundary struct {
	blocks    int64 // before it
	offset    int64
	blobBytes int64 // that those blocks refer to
}

func (p *pageInfo) start() boundary { return boundary{int64(p.before), p.firstBlock, p.blobBytes} }

// boundary returns the place before block i, which may be p.blocks.
func (p *indexPage) boundary(i int) boundary {
	return boundary{int64(p.before) + int64(i), p.firstBlock + int64(le.Uint32(p.data[8*i+4:])), p.blobBytes + p.blobBytesBefore(i)}
}

// weight returns the bytes that the entries before b take on disk, with their blobs. Estimates and
// samples go by it alone.
func (b boundary) weight() int64 { return b.offset - int64(len(Magic)) + b.blobBytes }

// nextFence returns, in new memory, the key at which block i of page n ends. It is nil for no bound.
func (r *Reader) nextFence(page *indexPage, n, i int) []byte {
	switch {
	case i+1 < page.blocks:
		return page.appendFence([]byte{}, i+1)
	case n+1 < len(r.pages):
		return bytes.Clone(r.pageFence(n + 1))
	}
	return bytes.Clone(r.props.Bounds.End)
}

// nearest returns the boundary that best divides the keys below key from the rest. The caller holds a pin.
func (r *Reader) nearest(key []byte) (boundary, error) {
	if len(r.pages) == 0 || !base.Below(key, r.props.Bounds.End) {
		return r.end().start(), nil
	}
	n := r.fences.Part(key)
	page, err := r.page(n)
	if err != nil {
		return boundary{}, err
	}
	i := page.search(key)
	fence := page.appendFence(nil, i)
	var past bool
	switch page.kind(i) {
	case largeOlder:
		past = true
	case largeNewest:
		past = bytes.Compare(fence, key) < 0
	default:
		// A key that parts from the fence as early as the next fence does, or earlier than the one
		// before, is taken to be past the block. That is exact where a prefix ends with the block.
		shared := base.SharedLen(fence, r.nextFence(&page, n, i))
		if i > 0 {
			shared = max(shared, base.SharedLen(fence, page.appendFence(nil, i-1))-1)
		}
		past = shared < len(fence) && base.SharedLen(fence, key) <= shared && bytes.Compare(fence, key) < 0
	}
	if past {
		i++
	}
	return page.boundary(i), nil
}

// boundaries returns those nearest to the ends of span. The caller holds a pin.
func (r *Reader) boundaries(span base.Range) (from, to boundary, err error) {
	if from, err = r.nearest(span.Start); err != nil || span.End == nil {
		return from, r.end().start(), err
	}
	to, err = r.nearest(span.End)
	return from, to, err
}

// BytesIn estimates how many bytes of data blocks, and of the blobs that they refer to, lie in span.
func (r *Reader) BytesIn(span base.Range) (int64, error) {
	pin, err := r.cache.Enter()
	if err != nil {
		return 0, err
	}
	defer pin.Leave()
	from, to, err := r.boundaries(span)
	if err != nil {
		return 0, err
	}
	return to.weight() - from.weight(), nil
}

// Estimate returns about how many bytes of the file and its blobs, and how many live keys, lie in span.
// Each block counts whole or not at all, with an equal share of the index and the filter. No block is read.
func (r *Reader) Estimate(span base.Range) (size, keys int64, err error) {
	pin, err := r.cache.Enter()
	if err != nil {
		return 0, 0, err
	}
	defer pin.Leave()
	from, to, err := r.boundaries(span)
	if err != nil || to.blocks <= from.blocks {
		return 0, 0, err
	}
	get := r.decodeProfile
	if len(r.profile) == 0 {
		get = r.deriveProfile
	}
	p, err := get()
	if err != nil {
		return 0, 0, err
	}
	overhead := float64(r.file.Size - r.dataEnd + int64(len(Magic)))
	share := float64(to.blocks-from.blocks) / float64(r.end().before)
	size = to.weight() - from.weight() + int64(overhead*share)
	return size, int64(math.Round(p.keysBefore(to.blocks) - p.keysBefore(from.blocks))), nil
}

// Sample returns the key ranges of n data blocks, in order, each of which stands for an equal
// share of the table's weight. So a large block may repeat. A range holds every key that has a
// version in its block. Each pick lies at random within its share, so that periodic data cannot
// mislead it, and yet a table always gives the same sample. A table without entries gives none.
func (r *Reader) Sample(n int) ([]base.Range, error) {
	if n <= 0 || len(r.pages) == 0 {
		return nil, nil
	}
	total := r.end().start().weight()
	rng := rand.New(rand.NewPCG(uint64(total), uint64(r.props.Entries)))
	ranges := make([]base.Range, n)
	for i := range ranges {
		var err error
		if ranges[i], err = r.rangeAt(int64((float64(i) + rng.Float64()) / float64(n) * float64(total))); err != nil {
			return nil, err
		}
	}
	return ranges, nil
}

// rangeAt returns the keys of the last block that has at most the given weight before it.
func (r *Reader) rangeAt(weight int64) (base.Range, error) {
	pin, err := r.cache.Enter()
	if err != nil {
		return base.Range{}, err
	}
	defer pin.Leave()
	n := sort.Search(len(r.pages)-1, func(n int) bool { return r.pages[n+1].start().weight() > weight })
	page, err := r.page(n)
	if err != nil {
		return base.Range{}, err
	}
	i := sort.Search(page.blocks-1, func(i int) bool { return page.boundary(i+1).weight() > weight })
	fence := page.appendFence([]byte{}, i)
	start, _ := cutZero(fence) // the block may go on with that key's versions
	switch kind := page.kind(i); {
	case kind == largeNewest:
		return base.Range{Start: fence, End: base.Successor(fence)}, nil
	case kind == largeOlder:
		return base.Range{Start: start, End: bytes.Clone(fence)}, nil
	case n == 0 && i == 0:
		start = fence
	}
	return base.Range{Start: start, End: r.nextFence(&page, n, i)}, nil
}
