package sstable

import (
	"slices"

	"github.com/winnow/winnow/internal/base"
)

// An indexBuilder collects the pages, which are written after the last data block.
type indexBuilder struct {
	format      int64
	trailerSize int
	pages       []byte // each followed by room for its trailer
	sizes       []int
	directory   base.Encoder

	fences   []byte // of the open page
	ends     []int
	offsets  []int64
	kinds    []blockKind
	blobSums []int64 // the blob bytes of the page, up to each block's end
	next     []byte  // the fence of the last block
}

func (b *indexBuilder) reset(format int64, trailerSize int) {
	b.format, b.trailerSize = format, trailerSize
	b.pages, b.sizes, b.directory = b.pages[:0], b.sizes[:0], b.directory[:0]
	b.resetPage()
}

func (b *indexBuilder) resetPage() {
	b.fences, b.ends, b.offsets, b.kinds, b.blobSums = b.fences[:0], b.ends[:0], b.offsets[:0], b.kinds[:0], b.blobSums[:0]
}

// add starts the block at offset, whose first key is next, after one that ended with last.
func (b *indexBuilder) add(last, next []byte, offset int64, large bool) {
	first := len(b.ends)+len(b.sizes) == 0
	kind := ordinary
	switch shared := base.SharedLen(last, next); {
	case !first && shared == len(next):
		b.next = append(append(b.next[:0], next...), 0)
		if large {
			kind = largeOlder
		}
	case large:
		b.next = append(b.next[:0], next...)
		kind = largeNewest
	case first:
		b.next = append(b.next[:0], next...)
	default:
		b.next = append(b.next[:0], next[:shared+1]...)
	}
	if !b.fits(b.next, offset) {
		b.finishPage(offset)
	}
	b.fences = append(b.fences, b.next...)
	b.ends = append(b.ends, len(b.fences))
	b.offsets = append(b.offsets, offset)
	b.kinds = append(b.kinds, kind)
	b.blobSums = append(b.blobSums, b.pageBlobBytes())
}

// addBlobBytes counts n bytes that the last block refers to.
func (b *indexBuilder) addBlobBytes(n int64) { b.blobSums[len(b.blobSums)-1] += n }

func (b *indexBuilder) pageBlobBytes() int64 {
	if len(b.blobSums) == 0 {
		return 0
	}
	return b.blobSums[len(b.blobSums)-1]
}

// fits reports whether the open page has room for the block at offset.
func (b *indexBuilder) fits(fence []byte, offset int64) bool {
	n := len(b.ends)
	if n == 0 {
		return true
	}
	suffixes := len(b.fences) - n*base.SharedLen(b.fence(0), fence)
	return n < maxPageBlocks && offset-b.offsets[0] <= maxPageSpan && len(b.fences) <= maxPageFences &&
		suffixes <= min(max(pageSuffixes, 16*len(fence)), maxPageSuffixes)
}

func (b *indexBuilder) fence(i int) []byte {
	if i == 0 {
		return b.fences[:b.ends[0]]
	}
	return b.fences[b.ends[i-1]:b.ends[i]]
}

// finishPage closes the open page, whose last block ends at dataEnd.
func (b *indexBuilder) finishPage(dataEnd int64) {
	blocks, start := len(b.ends), len(b.pages)
	if blocks == 0 {
		return
	}
	if cap(b.pages)-start < suffixesAt(blocks)+len(b.fences) { // append's own steps leave four times the garbage
		b.pages = slices.Grow(b.pages, start)
	}
	shared := base.SharedLen(b.fence(0), b.fence(blocks-1))
	for i, offset := range b.offsets {
		b.pages = le.AppendUint32(b.pages, uint32(base.Head(b.fence(i)[shared:])>>32))
		b.pages = le.AppendUint32(b.pages, uint32(offset-b.offsets[0]))
	}
	b.pages = le.AppendUint64(b.pages, uint64(dataEnd-b.offsets[0])<<32)
	if slices.Max(b.kinds) == ordinary {
		b.kinds = b.kinds[:0]
	}
	for i := range blocks {
		b.pages = le.AppendUint16(b.pages, uint16(len(b.kinds)+b.ends[i]-len(b.fence(i))-i*shared))
	}
	for _, kind := range b.kinds {
		b.pages = append(b.pages, byte(kind))
	}
	for i := range blocks {
		b.pages = append(b.pages, b.fence(i)[shared:]...)
	}
	if b.pageBlobBytes() > 0 {
		for _, sum := range b.blobSums {
			b.pages = le.AppendUint64(b.pages, uint64(sum))
		}
	}
	b.pages = append(b.pages, make([]byte, b.trailerSize)...)
	b.sizes = append(b.sizes, len(b.pages)-start)

	b.directory.Size(int64(len(b.pages) - start))
	b.directory.Size(int64(blocks))
	b.directory.Size(b.offsets[0])
	b.directory.Bytes(b.fence(0))
	b.directory.Size(int64(shared))
	if b.format >= base.Format2 {
		b.directory.Size(b.pageBlobBytes())
	}
	b.resetPage()
}

// finish returns the pages, to be stored at dataEnd.
func (b *indexBuilder) finish(s sealer, dataEnd int64) []byte {
	b.finishPage(dataEnd)
	return s.sealEach(b.pages, b.sizes, dataEnd)
}

func (b *indexBuilder) encodeDirectory(e *base.Encoder) {
	e.Size(int64(len(b.sizes)))
	*e = append(*e, b.directory...)
}
