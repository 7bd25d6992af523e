package sstable

import (
	"slices"

	"github.com/winnow/winnow/internal/prefetch"
	"github.com/winnow/winnow/internal/vfs"
)

// A scan that has to use pread reads up to this much at a time.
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
// points into a mapping or the cache. What it returns is valid until its next call, and
// is a block followed by its method. The caller holds a pin.
type fetcher struct {
	decoded   []byte
	decrypted []byte
	stored    []byte // the last pread, from storedAt
	storedAt  int64
	start     int64 // the offset of the block at which the present scan began
}

// cached returns block x if it is in the cache, or else nil.
func (f *fetcher) cached(r *Reader, x extent) []byte {
	block := r.cache.Block(r.fileID, x.offset)
	if block == nil {
		return nil
	}
	f.decoded = append(slices.Grow(f.decoded[:0], len(block)+blockSlack), block...)
	return f.decoded
}

// fetch returns block x from the file.
func (f *fetcher) fetch(r *Reader, x extent, scanning bool, reads *Reads) ([]byte, error) {
	var block []byte
	stored := f.held(x)
	if stored == nil && r.mapped.Holds(x.offset, int64(x.size)) {
		if block = f.fromMapping(r, x, scanning); block != nil {
			return block, nil
		}
	}
	reads.Misses++
	if stored == nil { // after a fault too, since pread can name its cause
		if err := f.pread(r, x, scanning); err != nil {
			return nil, err
		}
		stored = f.held(x)
	}
	if block = f.decode(r, stored, x.offset); block == nil {
		return nil, r.corrupt(x.offset, "a data block fails its checksum")
	}
	f.decoded = block
	return block, nil
}

func (f *fetcher) fromMapping(r *Reader, x extent, scanning bool) (block []byte) {
	stored := r.mapped.Bytes()[x.offset:x.end()]
	ahead := &stored[0]
	if scanning { // this block was prefetched as the last one was read
		ahead = &stored[len(stored)-1]
	}
	prefetch.Lines(ahead, min(len(stored)/64+2, 32))
	if vfs.Guard(func() { block = f.decode(r, stored, x.offset) }) != nil {
		r.mapped.Forget(x.offset)
	}
	if block != nil {
		f.decoded = block
	}
	return block
}

// decode returns the block that is stored at offset, or nil. It leaves stored as it is.
func (f *fetcher) decode(r *Reader, stored []byte, offset int64) []byte {
	if r.unsealer.decrypter == nil {
		return decompress(f.decoded, r.unsealer.unseal(stored, offset))
	}
	// The cipher gets a copy, since a mapping can change between its check and its use of a byte.
	f.decrypted = append(slices.Grow(f.decrypted[:0], len(stored)+blockSlack), stored...)
	content := r.unsealer.unseal(f.decrypted, offset)
	if n := len(content); n > 0 && Compression(content[n-1]).isVerbatim() {
		f.decrypted, f.decoded = f.decoded, content
		return content
	}
	return decompress(f.decoded, content)
}

// held returns x if the last pread has it, or else nil.
func (f *fetcher) held(x extent) []byte {
	if at := x.offset - f.storedAt; at >= 0 && at+int64(x.size) <= int64(len(f.stored)) {
		return f.stored[at:][:x.size]
	}
	return nil
}

// pread reads x. A scan also reads as much as it has passed, and on to the edge of the disk's page.
func (f *fetcher) pread(r *Reader, x extent, scanning bool) error {
	from, to := x.offset, x.end()
	if passed := x.offset - f.start; scanning && passed > 0 {
		to = max(to, min((from+min(passed, maxReadAhead))|(vfs.RegionSize-1)+1, r.dataEnd))
		r.mapped.ReadAhead(x.offset, passed)
	} else if scanning {
		from = min(from, max(to-min(-passed, maxReadAhead), 0)&^(vfs.RegionSize-1))
		r.mapped.ReadAhead(x.offset, passed)
	}
	err := f.readAt(r, extent{from, int(to - from)})
	if err != nil && to-from > int64(x.size) { // what lies ahead must not fail this block
		err = f.readAt(r, x)
	}
	return err
}

func (f *fetcher) readAt(r *Reader, x extent) error {
	f.stored, f.storedAt = slices.Grow(f.stored[:0], x.size)[:x.size], x.offset
	err := r.file.ReadAt(f.stored, x.offset)
	if err != nil {
		f.stored = f.stored[:0]
	}
	return err
}

// reset forgets the table that was being read, and any buffer that is too large to keep.
func (f *fetcher) reset() {
	if f.stored = f.stored[:0]; cap(f.decoded)+cap(f.decrypted)+cap(f.stored) > maxKeptBuffer {
		*f = fetcher{}
	}
}
