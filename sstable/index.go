package sstable

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/prefetch"
)

// The index gives each data block a fence: a short key above all in the block before,
// and at or below its own first key. A key is in the last block whose fence is at or
// below it. If a key's versions run on into another block, that block's fence is the
// key's successor, so that a search still arrives at the newest.
//
// Fences are grouped in pages, which load one at a time and are searched in place.
// A page leaves out the prefix that its fences share:
//
//	(head (4) | block offset (4)) for each block, and once more for the last one's end
//	suffix offset (2) for each block
//	[kind (1) for each block] | suffixes | checksum
//
// A head is a suffix's first four bytes as an integer, and settles most comparisons.
// The kinds are there only if a block is not ordinary. Suffix offsets count them, so a
// reader that does not know of them passes over them.
const (
	maxPageBlocks = 128
	maxPageKeys   = 4 << 10 // bytes of whole fences before the last
	maxPageSpan   = 1 << 30 // bytes of blocks before the last
)

// A blockKind lets a search pass over a large value without decoding it.
type blockKind uint8

// The values are stored in files.
const (
	ordinary    blockKind = iota
	largeNewest           // one entry, the newest version of the key that is the fence
	largeOlder            // one entry, an older version of the key whose successor is the fence
)

// pageInfo is a page's row in the directory, which stays in memory.
type pageInfo struct {
	extent
	blocks     int
	before     int   // blocks in the pages before it
	firstBlock int64 // the offset from which the page's block offsets count
	prefix     []byte
}

// indexPage is a loaded page.
type indexPage struct {
	*pageInfo
	data []byte
}

func suffixesAt(blocks int) int { return 8*(blocks+1) + 2*blocks }

func (p indexPage) head(i int) uint32 { return le.Uint32(p.data[8*i:]) }

func (p indexPage) block(i int) extent {
	start, end := le.Uint32(p.data[8*i+4:]), le.Uint32(p.data[8*i+12:])
	return extent{p.firstBlock + int64(start), int(end - start)}
}

func (p indexPage) suffixOffset(i int) int {
	if i == p.blocks {
		return len(p.data) - checksumSize - suffixesAt(p.blocks)
	}
	return int(le.Uint16(p.data[8*(p.blocks+1)+2*i:]))
}

func (p indexPage) suffix(i int) []byte {
	return p.data[suffixesAt(p.blocks):][p.suffixOffset(i):p.suffixOffset(i+1)]
}

func (p indexPage) kind(i int) blockKind {
	if p.suffixOffset(0) < p.blocks {
		return ordinary
	}
	return blockKind(p.data[suffixesAt(p.blocks)+i])
}

func (p indexPage) appendFence(dst []byte, i int) []byte {
	return append(append(dst, p.prefix...), p.suffix(i)...)
}

// compareFence compares block i's fence with key.
func (p indexPage) compareFence(i int, key []byte) int {
	rest, side := base.CutPrefix(key, p.prefix)
	if side != 0 {
		return -side
	}
	return bytes.Compare(p.suffix(i), rest)
}

// valid reports whether the accessors stay in bounds, and the blocks below dataEnd.
func (p indexPage) valid(dataEnd int64) bool {
	for i := range p.blocks {
		if b := p.block(i); b.size <= checksumSize || b.size > 2*maxDecoded || b.end() > dataEnd ||
			p.suffixOffset(i) > p.suffixOffset(i+1) {
			return false
		}
	}
	return true
}

// search returns the last block whose fence is at or below key, or else the first.
func (p indexPage) search(key []byte) int {
	prefetch.Lines(&p.data[0], p.blocks/8+1)
	rest, side := base.CutPrefix(key, p.prefix)
	if side != 0 {
		return max(side, 0) * (p.blocks - 1)
	}
	head, at := uint32(base.Head(rest)>>32), 0
	for n := p.blocks; n > 1; n -= n / 2 {
		_, above := bits.Sub64(uint64(head), uint64(p.head(at+n/2)), 0)
		at += n / 2 & (int(above) - 1)
	}
	if p.head(at) != head {
		return at
	}
	for low := 0; low < at; {
		if mid := (low + at + 1) / 2; p.head(mid) < head || bytes.Compare(p.suffix(mid), rest) <= 0 {
			low = mid
		} else {
			at = mid - 1
		}
	}
	return at
}

// An indexBuilder collects the pages, which are written after the last data block.
type indexBuilder struct {
	pages     []byte // each followed by room for its checksum
	sizes     []int
	directory base.Encoder

	fences  []byte // of the open page
	ends    []int
	offsets []int64
	kinds   []blockKind
}

func (b *indexBuilder) reset() {
	*b = indexBuilder{b.pages[:0], b.sizes[:0], b.directory[:0], b.fences[:0], b.ends[:0], b.offsets[:0], b.kinds[:0]}
}

// add starts the block at offset, whose first key is next, after one that ended with last.
func (b *indexBuilder) add(last, next []byte, offset int64, large bool) {
	first := len(b.ends)+len(b.sizes) == 0
	if n := len(b.ends); n == maxPageBlocks || n > 0 && (len(b.fences) > maxPageKeys || offset-b.offsets[0] > maxPageSpan) {
		b.finishPage(offset)
	}
	kind := ordinary
	switch shared := base.SharedLen(last, next); {
	case !first && shared == len(next):
		b.fences = append(append(b.fences, next...), 0)
		if large {
			kind = largeOlder
		}
	case large:
		b.fences = append(b.fences, next...)
		kind = largeNewest
	case first:
		b.fences = append(b.fences, next...)
	default:
		b.fences = append(b.fences, next[:shared+1]...)
	}
	b.ends = append(b.ends, len(b.fences))
	b.offsets = append(b.offsets, offset)
	b.kinds = append(b.kinds, kind)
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
	b.pages = le.AppendUint32(b.pages, 0)
	b.sizes = append(b.sizes, len(b.pages)-start)

	b.directory.Size(int64(len(b.pages) - start))
	b.directory.Size(int64(blocks))
	b.directory.Size(b.offsets[0])
	b.directory.Bytes(b.fence(0))
	b.directory.Size(int64(shared))
	b.fences, b.ends, b.offsets, b.kinds = b.fences[:0], b.ends[:0], b.offsets[:0], b.kinds[:0]
}

// finish returns the pages, to be stored at dataEnd.
func (b *indexBuilder) finish(s salt, dataEnd int64) []byte {
	b.finishPage(dataEnd)
	at := 0
	for _, size := range b.sizes {
		s.seal(b.pages[:at+size-checksumSize], at, dataEnd+int64(at))
		at += size
	}
	return b.pages
}

func (b *indexBuilder) encodeDirectory(e *base.Encoder) {
	e.Size(int64(len(b.sizes)))
	*e = append(*e, b.directory...)
}

// decodeDirectory reads the rows of the pages, which lie from offset to at most limit.
func decodeDirectory(d *base.Decoder, offset, limit int64) ([]pageInfo, base.Fences) {
	pages := make([]pageInfo, d.Count())
	fences := make([][]byte, len(pages))
	blocks := 0
	for i := range pages {
		p := &pages[i]
		p.extent = extent{offset, int(d.UpTo(min(limit-offset, 1<<20)))}
		p.blocks, p.firstBlock, fences[i] = int(d.UpTo(maxPageBlocks)), d.UpTo(offset), d.Bytes()
		p.prefix = fences[i][:d.UpTo(int64(len(fences[i])))]
		if p.blocks == 0 || p.size < suffixesAt(p.blocks)+checksumSize {
			d.Fail()
		}
		p.before = blocks
		blocks += p.blocks
		offset = p.end()
	}
	return pages, base.NewFences(fences[min(1, len(fences)):])
}
