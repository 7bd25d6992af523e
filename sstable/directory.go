package sstable

import (
	"math"

	"github.com/winnow/winnow/internal/base"
)

// pageInfo is a page's row in the directory.
type pageInfo struct {
	offset     int64
	firstBlock int64 // the offset from which the page's block offsets count
	blobBytes  int64 // that the blocks before it refer to
	size       int32
	before     int32  // blocks in the pages before it
	fenceAt    uint32 // where its first fence is in the directory
	prefixLen  int32  // of that fence, which all in the page share
}

// A directory finds index pages. It is most of what a reader keeps in memory, so its rows are
// small and leave their keys in the encoded form.
type directory struct {
	fences      base.Fences // of each page but the first
	pages       []pageInfo  // a last row, beyond the length, has the table's totals
	encoded     []byte
	trailerSize int // of each page
}

// blocksIn returns the number of blocks in page n.
func (d *directory) blocksIn(n int) int {
	rows := d.pages[n : n+2]
	return int(rows[1].before - rows[0].before)
}

// bytesUnder returns the size of page n's blocks.
func (d *directory) bytesUnder(n int) int64 {
	rows := d.pages[n : n+2]
	return rows[1].firstBlock - rows[0].firstBlock
}

// blobBytesUnder returns the size of the blobs that page n's blocks refer to.
func (d *directory) blobBytesUnder(n int) int64 {
	rows := d.pages[n : n+2]
	return rows[1].blobBytes - rows[0].blobBytes
}

// end returns the row after the last page's.
func (d *directory) end() *pageInfo { return &d.pages[:len(d.pages)+1][len(d.pages)] }

// setPage makes p page n, whose bytes are data, or nil if it is not in memory.
func (d *directory) setPage(p *indexPage, n int, data []byte) {
	p.pageInfo, p.data = &d.pages[n], data[:max(len(data)-d.trailerSize, 0)]
	p.blocks = d.blocksIn(n)
	p.suffixesEnd = len(p.data) - blobSumsSize(p.blocks, d.blobBytesUnder(n))
	p.prefix = d.encoded[p.fenceAt:][:p.prefixLen]
}

func (p *pageInfo) extent() extent { return extent{p.offset, int(p.size)} }

// decodeDirectory reads the rows of the pages, which lie from dataEnd to at most limit.
func decodeDirectory(d *base.Decoder, dataEnd, limit, format int64, trailerSize int) directory {
	encoded := d.Rest
	count := d.Count()
	pages := make([]pageInfo, count+1)
	fences := make([][]byte, count)
	offset := dataEnd
	var before, blobBytes int64
	for i := range count {
		size := d.UpTo(min(limit-offset, 1<<20))
		blocks := d.UpTo(min(maxPageBlocks, math.MaxInt32-before))
		firstBlock := d.UpTo(offset)
		fences[i] = d.Bytes()
		fenceAt := len(encoded) - len(d.Rest) - len(fences[i])
		prefixLen := d.UpTo(int64(len(fences[i])))
		var blobs int64
		if format >= base.Format2 {
			blobs = d.UpTo(math.MaxInt64/2 - blobBytes)
		}
		if blocks == 0 || int(size) < suffixesAt(int(blocks))+blobSumsSize(int(blocks), blobs)+trailerSize {
			d.Fail()
		}
		pages[i] = pageInfo{offset, firstBlock, blobBytes, int32(size), int32(before), uint32(fenceAt), int32(prefixLen)}
		offset += size
		before += blocks
		blobBytes += blobs
	}
	pages[count] = pageInfo{offset: offset, firstBlock: dataEnd, blobBytes: blobBytes, before: int32(before)}
	return directory{base.NewFences(fences[min(1, count):]), pages[:count], encoded, trailerSize}
}
