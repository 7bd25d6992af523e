package sstable

import (
	"slices"

	"github.com/winnow/winnow/internal/base"
)

// load makes b the present block. It is scanning if it comes there from the block next to it.
// The caller holds a pin.
func (it *Iterator) load(b *blockRef, scanning bool) bool {
	x := b.index.block(b.block)
	it.tried = x.offset
	if !scanning || it.block.len() == 0 {
		it.fetcher.start = x.offset
	}
	if it.block.len() > 0 && it.offset == x.offset {
		it.pos = b.position
		return true
	}
	it.Reads.Blocks++
	it.Reads.Bytes += int64(x.size)
	if it.r.caches {
		if data := it.fetcher.cached(it.r, x); data != nil {
			return it.setBlock(b, data)
		}
	}
	data, err := it.fetcher.fetch(it.r, x, scanning, &it.Reads)
	if err != nil {
		return it.fail(err)
	}
	if it.r.caches && !scanning {
		it.r.cache.AddBlock(it.r.fileID, x.offset, data)
	}
	return it.setBlock(b, data)
}

// setBlock takes what a fetcher has returned for b.
func (it *Iterator) setBlock(b *blockRef, data []byte) bool {
	data, method := data[:len(data)-1], Compression(data[len(data)-1])
	it.Reads.Decoded += int64(len(data))
	it.pos, it.offset = b.position, b.index.block(b.block).offset
	if method == columnar {
		return it.setColumns(data, b) || it.malformed(it.offset)
	}
	return it.setRows(data) || it.malformed(it.offset)
}

func (it *Iterator) setRows(data []byte) bool {
	rows := &it.block.rows
	ok := rows.init(data)
	it.block.columnar, it.block.count = false, rows.len()
	it.entry.Key = append(slices.Grow(it.entry.Key[:0], len(rows.prefix)+shortSuffix), rows.prefix...)
	return ok
}

func (it *Iterator) setColumns(data []byte, b *blockRef) bool {
	columns := &it.block.columns
	columns.first = b.index.appendFence(columns.first[:0], b.block)
	ok := it.r.props.Format >= base.Format2 && columns.init(data)
	it.block.columnar, it.block.count = true, columns.count
	return ok
}
