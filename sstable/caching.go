package sstable

import (
	"sync"
)

// caching says which of a table's decoded blocks go in the cache.
type caching uint32

const (
	// cacheNone is for blocks that are decoded in about the time that it takes to find one there.
	cacheNone caching = iota
	// cacheSought keeps each block that a lookup or a seek reads. It is for those that need
	// a system call or Zstd.
	cacheSought
	// cacheRecurring keeps the blocks that are read again and again, by scans too.
	cacheRecurring
	// cacheUndecided becomes cacheNone or cacheRecurring with the first block of S2.
	cacheUndecided
)

// smallEntry is the average size of entries below which a lookup decodes its value sooner than it
// finds a cached block.
const smallEntry = 256

func (r *Reader) firstCaching() caching {
	switch c := Compression(r.props.Compression); {
	case r.mapped.Bytes() == nil || c == Zstd:
		return cacheSought
	case len(r.symbolTables) > 0:
		return cacheRecurring
	case c == S2:
		return cacheUndecided
	}
	return cacheNone
}

// caching returns how the block that the iterator is about to load is cached.
func (it *Iterator) caching(scanning bool) caching {
	c := caching(it.r.caching.Load())
	if c != cacheRecurring {
		return c
	}
	switch {
	case it.scan.on && !it.KeysOnly:
		return c
	case scanning: // for a compaction or a check, or over keys alone
		return cacheNone
	case it.r.smallValues || it.KeysOnly && len(it.r.symbolTables) > 0:
		return cacheNone
	}
	return c
}

// offer is called with the block that has just been read from the file.
func (it *Iterator) offer(c caching, data []byte, scanning bool) bool {
	r := it.r
	switch {
	case c == cacheUndecided:
		r.decideCaching(data)
	case c == cacheSought && !scanning:
		r.cache.AddBlock(r.fileID, it.offset, data)
	case c != cacheRecurring || !it.block.compressed(data) || !r.cache.Recurs(r.fileID, it.offset):
	case it.block.columnar:
		return it.cacheAsRows()
	default:
		r.cache.AddBlock(r.fileID, it.offset, data)
	}
	return true
}

// compressed reports whether b, which was made of data, took any decoding.
func (b *block) compressed(data []byte) bool {
	return b.columnar && b.columns.table > 0 || Compression(data[len(data)-1]) == S2
}

// decideCaching judges a table by one of its blocks. S2 takes its time for each copy and each run
// of literals, of which text has many. A block of text also has few distinct bytes.
func (r *Reader) decideCaching(data []byte) {
	const least, textBytes = minBlockSize / 2, 128
	if len(data) < least || Compression(data[len(data)-1]) != S2 {
		return
	}
	var seen [256]bool
	distinct := 0
	for _, b := range data[:least] {
		if !seen[b] {
			seen[b] = true
			distinct++
		}
	}
	c := cacheNone
	if distinct < textBytes {
		c = cacheRecurring
	}
	r.caching.Store(uint32(c))
}

var builderPool = sync.Pool{New: func() any { return new(blockBuilder) }}

// cacheAsRows decodes all values of the present block of columns, and caches and goes on with the result.
func (it *Iterator) cacheAsRows() bool {
	b := builderPool.Get().(*blockBuilder)
	defer builderPool.Put(b)
	b.reset()
	for i := range it.block.len() {
		encoded, ok := it.block.columns.read(i, &it.entry)
		if !ok {
			return it.malformed(it.offset)
		}
		if encoded && !it.decodeValue() {
			return false
		}
		if b.add(&it.entry); b.size() > maxCachedRows {
			return true
		}
	}
	f := &it.fetcher
	f.decoded = append(append(f.decoded[:0], b.rows()...), byte(None))
	it.r.cache.AddBlock(it.r.fileID, it.offset, f.decoded)
	return it.setRows(f.decoded[:len(f.decoded)-1])
}

// maxCachedRows keeps the offsets of a rowBlock within 16 bits.
const maxCachedRows = 32 << 10
