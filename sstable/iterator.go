package sstable

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

// Iterator is a base.Iterator over a table's entries at or below a sequence number.
// It holds no pin between calls. The zero value is ready for Init.
type Iterator struct {
	// Reads accumulates until the caller clears it.
	Reads Reads

	r       *Reader
	seq     uint64
	baseSeq uint64
	pos     position // of block
	block   block    // empty if none is loaded
	at      int
	entry   base.Entry
	fetcher fetcher
	scratch []byte // for an index page that the cache has no room for
	err     error
	tried   int64 // the offset of the last block, or first under an index page, that it went to read
}

// position is a data block's place in the index.
type position struct {
	page, block int
	offset      int64
}

// Init points the iterator at r, keeping its buffers.
func (it *Iterator) Init(r *Reader, seq uint64) {
	it.Release()
	it.r, it.seq, it.baseSeq = r, seq, r.opts.BaseSeq
}

// Release drops the iterator's hold on its table.
func (it *Iterator) Release() {
	it.r, it.block, it.entry.Value, it.err = nil, block{}, nil, nil
	it.fetcher.reset()
}

// Reader returns the table that the iterator points at, or nil.
func (it *Iterator) Reader() *Reader { return it.r }

// Err implements base.Iterator.
func (it *Iterator) Err() error { return it.err }

// FailedAt returns, after an error, the offset of the first data block that it affects.
func (it *Iterator) FailedAt() int64 { return it.tried }

// Get returns the newest visible version of key, or nil. Range deletions are not
// applied. The caller holds a pin. Successive keys in one block read it once.
func (it *Iterator) Get(key []byte) *base.Entry {
	if !it.seekBlock(key) {
		return nil
	}
	// The newest version is in this block or nowhere. Older ones may run on into the next.
	for it.at = it.block.search(key); it.at < it.block.len() && it.read() && bytes.Equal(it.entry.Key, key); {
		if it.entry.Seq <= it.seq {
			return &it.entry
		}
		if it.at++; it.at == it.block.len() && it.stepBlock(+1) {
			it.at = 0
		}
	}
	return nil
}

// SeekGE implements base.Iterator.
func (it *Iterator) SeekGE(key []byte) *base.Entry {
	if !it.pinned(func() bool { return it.seekBlock(key) }) {
		return nil
	}
	it.at = it.block.search(key) - 1
	return it.Next()
}

// SeekLT implements base.Iterator.
func (it *Iterator) SeekLT(key []byte) *base.Entry {
	if !it.pinned(func() bool { return it.seekBlock(key) }) {
		return nil
	}
	it.at = it.block.search(key)
	return it.Prev()
}

// Last implements base.Iterator.
func (it *Iterator) Last() *base.Entry {
	it.pos, it.block, it.at = position{page: len(it.r.pages)}, block{}, 0
	return it.Prev()
}

// Next implements base.Iterator.
func (it *Iterator) Next() *base.Entry {
	for {
		if it.at++; it.at >= it.block.len() {
			if !it.pinned(func() bool { return it.stepBlock(+1) }) {
				return nil
			}
			it.at = 0
		}
		if !it.read() {
			return nil
		}
		if it.entry.Seq <= it.seq {
			return &it.entry
		}
	}
}

// Prev implements base.Iterator.
func (it *Iterator) Prev() *base.Entry {
	for {
		if it.at--; it.at < 0 {
			if !it.pinned(func() bool { return it.stepBlock(-1) }) {
				return nil
			}
			it.at = it.block.len() - 1
		}
		if !it.read() {
			return nil
		}
		if it.entry.Seq <= it.seq {
			return &it.entry
		}
	}
}

func (it *Iterator) read() bool {
	if !it.block.read(it.at, &it.entry) {
		return it.fail(it.r.corrupt(it.pos.offset, "a data block is malformed"))
	}
	it.entry.Seq += it.baseSeq
	return true
}

func (it *Iterator) fail(err error) bool {
	it.err, it.block = err, block{}
	return false
}

func (it *Iterator) pinned(load func() bool) bool {
	pin, err := it.r.cache.Enter()
	if err != nil {
		return it.fail(err)
	}
	ok := load()
	pin.Leave()
	return ok
}

// seekBlock loads the block in which key would be.
func (it *Iterator) seekBlock(key []byte) bool {
	if it.err = nil; len(it.r.pages) == 0 {
		return false
	}
	n := it.r.fences.Part(key)
	page, err := it.r.page(n, &it.scratch)
	if err != nil {
		it.tried = page.firstBlock
		return it.fail(err)
	}
	return it.load(page, n, page.search(key), false)
}

// stepBlock loads the next block in a direction, if there is one.
func (it *Iterator) stepBlock(direction int) bool {
	pages, n, i := it.r.pages, it.pos.page, it.pos.block+direction
	switch {
	case i < 0 && n > 0:
		n, i = n-1, pages[n-1].blocks-1
	case i >= 0 && i < pages[n].blocks:
	case i >= 0 && n+1 < len(pages):
		n, i = n+1, 0
	default:
		return false
	}
	page, err := it.r.page(n, &it.scratch)
	if err != nil {
		it.tried = page.firstBlock
		return it.fail(err)
	}
	return it.load(page, n, i, true)
}

func (it *Iterator) load(page indexPage, n, i int, scanning bool) bool {
	x := page.block(i)
	it.tried = x.offset
	if it.block.len() > 0 && it.pos.offset == x.offset {
		it.pos.page, it.pos.block = n, i
		return true
	}
	data, err := it.fetcher.fetch(it.r, x, scanning, &it.Reads)
	if err != nil {
		return it.fail(err)
	}
	if !it.block.init(data) {
		return it.fail(it.r.corrupt(x.offset, "a data block is malformed"))
	}
	it.pos = position{n, i, x.offset}
	it.entry.Key = append(slices.Grow(it.entry.Key[:0], len(it.block.prefix)+shortSuffix), it.block.prefix...)
	return true
}
