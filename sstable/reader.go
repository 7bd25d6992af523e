package sstable

import (
	"errors"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/vfs"
)

// ReaderOptions say how a table is read.
type ReaderOptions struct {
	// BaseSeq is added to every sequence number. A bulk load writes its tables before
	// it knows its place among the writes.
	BaseSeq uint64
	// Keyed is the store's secret hasher. A filter made under another is ignored.
	Keyed bloom.Hasher
	// Unmapped reads with pread alone, and leaves the file as it was found.
	Unmapped bool
	// FilterDamaged, if not nil, is called once if the filter turns out to be damaged.
	FilterDamaged func(error)
}

// Reader reads a table. It is safe for concurrent use. It keeps the table's directory
// and range deletions in memory, and loads the rest in pieces when they are needed.
type Reader struct {
	filter     filter
	tombstones *base.Tombstones

	fences    base.Fences
	pages     []pageInfo
	pageSlots []cache.Slot
	mapped    mappedFile
	salt      salt
	// cacheBlocks is false where decoding a block again costs no more than finding it in the cache.
	cacheBlocks bool
	// hasLarge is false if every block is ordinary, which spares a lookup the cache line with the kinds.
	hasLarge bool

	id           uint64 // names the table in the cache
	cache        *cache.Cache
	charge       int64
	file         *cache.File
	dataEnd      int64
	filterHeader extent
	meta         extent
	opts         ReaderOptions
	props        Properties
}

var readerIDs atomic.Uint64

// Open reads the table's metadata. The file stays the caller's to close, after the reader.
func Open(file *cache.File, c *cache.Cache, opts ReaderOptions) (*Reader, error) {
	r := &Reader{id: readerIDs.Add(1), file: file, cache: c, opts: opts}
	if err := r.readMetadata(); err != nil {
		return nil, err
	}
	if r.filterHeader.size > 0 {
		if err := r.openFilter(r.filterHeader); errors.Is(err, base.ErrCorrupt) {
			r.filterFailed(err)
		} else if err != nil {
			return nil, err
		}
	}
	if !opts.Unmapped {
		r.mapped.init(file)
	}
	r.cacheBlocks = r.mapped.data == nil || Compression(r.props.Compression) == Zstd
	r.hasLarge = r.props.LargestEntry > largeValue
	r.pageSlots = make([]cache.Slot, len(r.pages))

	const readerSize, pageRowSize, spanSize = 1024, 88, 56
	r.charge = readerSize + int64(r.meta.size+r.filterHeader.size) + int64(len(r.pages))*(pageRowSize+cache.SlotSize) +
		int64(len(r.filter.pieces))*cache.SlotSize + min(r.props.RangeDeletions, int64(r.meta.size))*spanSize
	c.Charge(r.charge)
	return r, nil
}

func (r *Reader) readMetadata() error {
	footerAt := r.file.Size - footerSize
	if footerAt < 0 {
		return r.corrupt(0, "too short for a table")
	}
	footer := make([]byte, footerSize)
	if err := r.file.ReadAt(footer, footerAt); err != nil {
		return err
	}
	size, salt, err := decodeFooter(r.file.Name, footerAt, footer)
	if err != nil {
		return err
	}
	r.salt, r.meta = salt, extent{footerAt - size, int(min(size, 1<<31-1))}
	meta, err := r.readSealed(r.meta, "the metadata")
	if err != nil {
		return err
	}
	d := base.Decoder{Rest: meta}
	r.props.Decode(&d)
	r.dataEnd = d.UpTo(r.meta.offset)
	headerSize := d.UpTo(min(r.meta.offset-r.dataEnd, 1<<30))
	r.filterHeader = extent{r.meta.offset - headerSize, int(headerSize)}
	r.pages, r.fences = decodeDirectory(&d, r.dataEnd, r.filterHeader.offset)
	r.tombstones = base.Stack(decodeSpans(&d, r.opts.BaseSeq))
	if d.Failed {
		return r.corrupt(r.meta.offset, "the metadata is malformed")
	}
	return nil
}

// Close gives the reader's memory back to the cache. Nobody may still be reading.
func (r *Reader) Close() {
	r.cache.Drop(r.filter.pieces)
	r.cache.Drop(r.pageSlots)
	r.cache.Charge(-r.charge)
}

// Properties returns the table's properties.
func (r *Reader) Properties() Properties { return r.props }

// Tombstones returns the table's range deletions, which apply whatever the filter says.
func (r *Reader) Tombstones() *base.Tombstones { return r.tombstones }

func (r *Reader) corrupt(offset int64, what string) error {
	return base.Corrupt(r.file.Name, offset, what)
}

func (r *Reader) readSealed(x extent, what string) ([]byte, error) {
	b := make([]byte, x.size)
	if err := r.file.ReadAt(b, x.offset); err != nil {
		return nil, err
	}
	if b = r.salt.unseal(b, x.offset); b == nil {
		return nil, r.corrupt(x.offset, what+" fails its checksum")
	}
	return b, nil
}

// read fills p from the mapping if that is resident, and otherwise from the file. The caller
// holds a pin.
func (r *Reader) read(p []byte, offset int64) error {
	if stored := r.mapped.bytes(extent{offset, len(p)}); stored != nil && vfs.Guard(func() { copy(p, stored) }) == nil {
		return nil
	}
	return r.file.ReadAt(p, offset)
}

// page returns index page n, which is good while the caller holds its pin and leaves scratch,
// which may be nil, alone.
func (r *Reader) page(n int, scratch *[]byte) (indexPage, error) {
	info := &r.pages[n]
	if data := r.pageSlots[n].Page(info.size); data != nil {
		return indexPage{info, data}, nil
	}
	data, err := r.cache.Load(&r.pageSlots[n], info.size, scratch, func(data []byte) error {
		if err := r.read(data, info.offset); err != nil {
			return err
		}
		if r.salt.unseal(data, info.offset) == nil || !(indexPage{info, data}).valid(r.dataEnd) {
			return r.corrupt(info.offset, "an index page fails its checks")
		}
		return nil
	})
	return indexPage{info, data}, err
}

// BytesIn estimates how many bytes of data blocks lie in span.
func (r *Reader) BytesIn(span base.Range) (int64, error) {
	pin, err := r.cache.Enter()
	if err != nil {
		return 0, err
	}
	defer pin.Leave()
	from, err := r.offsetOf(span.Start)
	if err != nil || span.End == nil {
		return r.dataEnd - from, err
	}
	to, err := r.offsetOf(span.End)
	return to - from, err
}

// offsetOf returns the offset of the block in which key would be.
func (r *Reader) offsetOf(key []byte) (int64, error) {
	if len(r.pages) == 0 || !base.Below(key, r.props.Bounds.End) {
		return r.dataEnd, nil
	}
	page, err := r.page(r.fences.Part(key), nil)
	if err != nil {
		return 0, err
	}
	return page.block(page.search(key)).offset, nil
}
