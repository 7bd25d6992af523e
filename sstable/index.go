package sstable

import (
	"bytes"
	"math/bits"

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
//	[kind (1) for each block] | suffixes | [blob bytes so far (8) for each block] | trailer
//
// A head is a suffix's first four bytes as an integer, and settles most comparisons.
// The kinds are there only if a block is not ordinary. Suffix offsets count them, so a
// reader that does not know of them passes over them. The blob bytes are there only
// if the directory has any for the page.
const (
	maxPageBlocks = 128
	// A page has up to pageSuffixes bytes of suffixes before its last. It has more if that
	// keeps a long fence out of the directory, as far as its offsets reach.
	pageSuffixes    = 4 << 10
	maxPageSuffixes = 60 << 10
	maxPageFences   = 1 << 20 // bytes of whole fences that a builder holds
	maxPageSpan     = 1 << 30 // bytes of blocks before the last
)

// A blockKind lets a search pass over a large value without decoding it.
type blockKind uint8

// The values are stored in files.
const (
	ordinary    blockKind = iota
	largeNewest           // one entry, the newest version of the key that is the fence
	largeOlder            // one entry, an older version of the key whose successor is the fence
)

// indexPage is a loaded page.
type indexPage struct {
	*pageInfo
	blocks      int
	prefix      []byte
	data        []byte // without its trailer
	suffixesEnd int
}

func suffixesAt(blocks int) int { return 8*(blocks+1) + 2*blocks }

func blobSumsSize(blocks int, blobBytes int64) int { return 8 * blocks * int(min(blobBytes, 1)) }

// blobBytesBefore returns the size of the blobs that the page's first n blocks refer to.
func (p *indexPage) blobBytesBefore(n int) int64 {
	if sums := p.data[p.suffixesEnd:]; n > 0 && len(sums) > 0 {
		return int64(le.Uint64(sums[8*(n-1):]))
	}
	return 0
}

func (p *indexPage) head(i int) uint32 { return le.Uint32(p.data[8*i:]) }

func (p *indexPage) block(i int) extent {
	start, end := le.Uint32(p.data[8*i+4:]), le.Uint32(p.data[8*i+12:])
	return extent{p.firstBlock + int64(start), int(end - start)}
}

func (p *indexPage) suffixOffset(i int) int {
	if i == p.blocks {
		return p.suffixesEnd - suffixesAt(p.blocks)
	}
	return int(le.Uint16(p.data[8*(p.blocks+1)+2*i:]))
}

func (p *indexPage) suffix(i int) []byte {
	return p.data[suffixesAt(p.blocks):][p.suffixOffset(i):p.suffixOffset(i+1)]
}

func (p *indexPage) kind(i int) blockKind {
	if p.suffixOffset(0) < p.blocks {
		return ordinary
	}
	return blockKind(p.data[suffixesAt(p.blocks)+i])
}

func (p *indexPage) appendFence(dst []byte, i int) []byte {
	return append(append(dst, p.prefix...), p.suffix(i)...)
}

// compareFence compares block i's fence with key.
func (p *indexPage) compareFence(i int, key []byte) int {
	rest, side := base.CutPrefix(key, p.prefix)
	if side != 0 {
		return -side
	}
	return bytes.Compare(p.suffix(i), rest)
}

// valid reports whether the accessors stay in bounds, and the blocks below dataEnd.
func (p *indexPage) valid(dataEnd int64) bool {
	for i := range p.blocks {
		if b := p.block(i); b.size <= checksumSize || b.size > 2*maxDecoded || b.end() > dataEnd ||
			p.suffixOffset(i) > p.suffixOffset(i+1) || p.blobBytesBefore(i) > p.blobBytesBefore(i+1) {
			return false
		}
	}
	return true
}

// search returns the last block whose fence is at or below key, or else the first.
func (p *indexPage) search(key []byte) int {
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
