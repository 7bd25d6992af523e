package sstable

import (
	"bytes"

	"github.com/winnow/winnow/internal/base"
)

// Iterator is a base.Iterator over a table's entries at or below a sequence number.
// It holds no pin between calls. The zero value is ready for Init or InitScan.
type Iterator struct {
	// Reads accumulates until the caller clears it.
	Reads Reads
	// KeysOnly lets the iterator leave out values, where that saves decoding them. It lasts
	// until the caller clears it.
	KeysOnly bool
	// LateValues, likewise, leaves an entry's value unusable until a call of Value.
	LateValues bool

	r         *Reader
	seq       uint64
	baseSeq   uint64
	pos       position // of block
	offset    int64    // of block
	block     block    // empty if none is loaded
	at        int
	entry     base.Entry
	scan      scanState
	fetcher   fetcher
	values    valueDecoder
	late      bool      // the value of entry is still encoded
	scratch   []byte    // for an index page that the cache has no room for
	inScratch *pageInfo // that page, or nil
	key       []byte    // whose versions are being searched
	err       error
	tried     int64 // the offset of the last block, or first under an index page, that it went to read
}

// Init points the iterator at r, keeping its buffers.
func (it *Iterator) Init(r *Reader, seq uint64) {
	it.Release()
	it.r = r
	it.seq, it.baseSeq = seq, r.opts.BaseSeq
	it.scan.on, it.scan.versions = false, false
}

// Release drops the iterator's hold on its table.
func (it *Iterator) Release() {
	it.r, it.inScratch = nil, nil
	it.block.release()
	it.entry.Value = nil
	it.values.table, it.values.number = nil, 0
	it.err = nil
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
	it.err = nil
	var b blockRef
	if !it.locate(&b, key) || it.r.hasLarge && b.excludes(key) || !it.load(&b, false) {
		return nil
	}
	// The newest version is in this block or nowhere. Older ones may run on into the next.
	it.at = it.block.search(key)
	if it.at == it.block.len() || !it.read() || !bytes.Equal(it.entry.Key, key) {
		return nil
	}
	if it.entry.Seq <= it.seq {
		return &it.entry
	}
	if it.r.props.OldVersions == 0 {
		return nil
	}
	it.key = append(it.key[:0], key...)
	if e, settled := it.versionInBlock(); settled {
		return e
	}
	return it.versionInLaterBlocks()
}

// SeekGE implements base.Iterator.
func (it *Iterator) SeekGE(key []byte) *base.Entry {
	if it.scan.on {
		return it.scanSeek(func() *base.Entry { return it.scanGE(key) })
	}
	if !it.seekBlock(key) {
		return nil
	}
	it.at = it.block.search(key) - 1
	return it.Next()
}

// SeekLT implements base.Iterator.
func (it *Iterator) SeekLT(key []byte) *base.Entry {
	if it.scan.on {
		return it.scanSeek(func() *base.Entry { return it.scanLT(key) })
	}
	if !it.seekBlock(key) {
		return nil
	}
	it.at = it.block.search(key)
	return it.Prev()
}

// Last implements base.Iterator.
func (it *Iterator) Last() *base.Entry {
	if it.scan.on {
		return it.scanSeek(it.scanLast)
	}
	it.err = nil
	it.pos = position{page: len(it.r.pages)}
	it.block.release()
	it.at = 0
	return it.Prev()
}

// Next implements base.Iterator.
func (it *Iterator) Next() *base.Entry {
	if it.scan.versions {
		return it.nextKey()
	}
	for {
		if it.at++; it.at >= it.block.len() {
			if it.scan.on {
				return it.crossForward()
			}
			if !it.stepBlock(+1) {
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
		if it.scan.on {
			return it.hide()
		}
	}
}

// Prev implements base.Iterator.
func (it *Iterator) Prev() *base.Entry {
	if it.scan.versions {
		return it.prevKey()
	}
	for {
		if it.at--; it.at < 0 {
			if it.scan.on {
				return it.crossBackward()
			}
			if !it.stepBlock(-1) {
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
		if it.scan.on {
			return it.hide()
		}
	}
}

func (it *Iterator) read() bool {
	var encoded, ok bool
	if it.block.columnar {
		encoded, ok = it.block.columns.read(it.at, &it.entry)
	} else {
		ok = it.block.rows.read(it.at, &it.entry)
	}
	if !ok || it.r.kinds>>(it.entry.Kind&base.TagKind)&1 == 0 {
		return it.malformed(it.offset)
	}
	it.entry.Seq += it.baseSeq
	it.Reads.Entries++
	switch it.late = false; {
	case !encoded:
		return true
	case it.KeysOnly || it.entry.Seq > it.seq:
		it.entry.Value = nil
		return true
	}
	it.late = it.LateValues
	return it.findSymbols() && (it.late || it.decodeValue())
}

// Value completes the value of the present entry under LateValues, and reports whether it could.
// It reads no file, and needs no pin.
func (it *Iterator) Value() bool { return !it.late || it.decodeValue() }

func (it *Iterator) malformed(offset int64) bool {
	return it.fail(it.r.corrupt(offset, "a data block is malformed"))
}

func (it *Iterator) fail(err error) bool {
	it.err = err
	it.block.release()
	return false
}

// pinned calls do under a pin, and returns what it does.
func (it *Iterator) pinned(do func() bool) bool {
	pin, err := it.r.cache.Enter()
	if err != nil {
		return it.fail(err)
	}
	ok := do()
	pin.Leave()
	return ok
}

// seekBlock loads the block in which key would be.
func (it *Iterator) seekBlock(key []byte) bool {
	it.err = nil
	return it.pinned(func() bool {
		var b blockRef
		return it.locate(&b, key) && it.load(&b, false)
	})
}

// stepBlock loads the next block in a direction, if there is one.
func (it *Iterator) stepBlock(direction int) bool {
	return it.pinned(func() bool {
		var b blockRef
		return it.step(&b, it.pos, direction) && it.load(&b, true)
	})
}
