package sstable

import (
	"slices"

	"github.com/winnow/winnow/internal/prefetch"
	"github.com/winnow/winnow/internal/vfs"
)

// A scan that has to use pread doubles its reads up to this size.
const maxReadAhead = 64 << 10

// Reads counts the data blocks that an iterator has read.
type Reads struct {
	Blocks  int64
	Bytes   int64 // as stored
	Misses  int64 // blocks that were in neither the cache nor a resident mapping
	Decoded int64 // bytes of those blocks, without compression
	Entries int64 // read from them, whether returned or passed over
}

// A fetcher brings data blocks into memory of its own, so that nothing it returns
// points into a mapping or the cache.
type fetcher struct {
	decoded  []byte
	stored   []byte // the last pread, from storedAt
	storedAt int64
}

// fetch returns the decoded block x, valid until the next call. The caller holds a pin.
func (f *fetcher) fetch(r *Reader, x extent, scanning bool, reads *Reads) ([]byte, error) {
	reads.Blocks++
	reads.Bytes += int64(x.size)
	if r.cacheBlocks {
		if block := r.cache.Block(r.fileID, x.offset); block != nil {
			f.decoded = append(f.decoded[:0], block...)
			return f.decoded, nil
		}
	}
	var block []byte
	if stored := r.mapped.bytes(x); stored != nil {
		ahead := &stored[0]
		if scanning { // this block was prefetched as the last one was read
			ahead = &stored[len(stored)-1]
		}
		prefetch.Lines(ahead, min(len(stored)/64+2, 32))
		if err := vfs.Guard(func() { block = decompress(f.decoded, r.salt.unseal(stored, x.offset)) }); err != nil {
			r.mapped.resident[x.offset/(64*vfs.RegionSize)].Store(0)
		}
	}
	if block == nil { // after a fault too, since pread can name its cause
		reads.Misses++
		stored, err := f.pread(r, x, scanning)
		if err != nil {
			return nil, err
		}
		if block = decompress(f.decoded, r.salt.unseal(stored, x.offset)); block == nil {
			return nil, r.corrupt(x.offset, "a data block fails its checksum")
		}
	}
	if f.decoded = block; r.cacheBlocks && !scanning {
		r.cache.AddBlock(r.fileID, x.offset, block)
	}
	return block, nil
}

func (f *fetcher) pread(r *Reader, x extent, scanning bool) ([]byte, error) {
	if at := x.offset - f.storedAt; at >= 0 && at+int64(x.size) <= int64(len(f.stored)) {
		return f.stored[at:][:x.size], nil
	}
	n := x.size
	if scanning && x.offset > f.storedAt {
		n = max(n, int(min(int64(min(2*len(f.stored), maxReadAhead)), r.dataEnd-x.offset)))
	}
	f.stored, f.storedAt = slices.Grow(f.stored[:0], n)[:n], x.offset
	err := r.file.ReadAt(f.stored, x.offset)
	if err != nil && n > x.size { // what lies ahead must not fail this block
		f.stored = f.stored[:x.size]
		err = r.file.ReadAt(f.stored, x.offset)
	}
	if err != nil {
		f.stored = f.stored[:0]
		return nil, err
	}
	return f.stored[:x.size], nil
}

// reset forgets the table that was being read, and any buffer that is too large to keep.
func (f *fetcher) reset() {
	if f.stored = f.stored[:0]; cap(f.decoded)+cap(f.stored) > maxKeptBuffer {
		*f = fetcher{}
	}
}
