package sstable

import (
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/crypt"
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
	// Secret is that of an encrypted store, in which a plain table is damage.
	Secret *crypt.Secret
}

// Reader reads a table. It is safe for concurrent use. It keeps the table's directory
// and range deletions in memory, and loads the rest in pieces when they are needed.
type Reader struct {
	filter     filter
	tombstones *base.Tombstones

	directory
	pageSlots    []cache.Slot
	symbolTables []extent
	symbolSlots  []cache.Slot
	mapped       cache.Resident
	unsealer     unsealer
	// caches says that the blocks which lookups and seeks read go in the cache, since they need a system
	// call or Zstd. Any other is decoded from its mapping as fast as it would be found there.
	caches bool
	// hasLarge is false if every block is ordinary, which spares a lookup the cache line with the kinds.
	hasLarge bool
	kinds    uint8 // a bit for each base.Kind that the format allows

	fileID       uint64
	cache        *cache.Cache
	charge       int64
	file         *cache.File
	dataEnd      int64
	filterHeader extent
	meta         extent
	opts         ReaderOptions
	props        Properties
	profile      []byte // encoded, and empty in a table of an older release
}

// Open reads the table's metadata. The file stays the caller's to close, after the reader.
func Open(file *cache.File, c *cache.Cache, opts ReaderOptions) (*Reader, error) {
	r := &Reader{fileID: file.ID, file: file, cache: c, opts: opts}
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
		r.mapped.Init(file)
	}
	if r.mapped.Bytes() != nil { // scans then read ahead for themselves
		file.AdviseRandom()
	}
	r.caches = r.mapped.Bytes() == nil || Compression(r.props.Compression) == Zstd
	r.hasLarge = r.props.LargestEntry > largeValue
	r.kinds = 1<<base.KindDelete | 1<<base.KindPut
	if r.props.Format >= base.Format2 {
		r.kinds |= 1<<base.KindBlob | 1<<base.KindMerge
	}
	r.pageSlots = make([]cache.Slot, len(r.pages))
	r.symbolSlots = make([]cache.Slot, len(r.symbolTables))
	r.charge = r.heapSize()
	c.Charge(r.charge)
	return r, nil
}

// heapSize adds an eighth to the arrays, for what the allocator rounds them up by.
func (r *Reader) heapSize() int64 {
	const readerSize, pageRowSize = 1024, 72 // a row is a pageInfo and a fence
	const extentSize = 16
	arrays := r.meta.size + len(r.props.BlobFiles) + len(r.props.KeyspaceRecord) + r.filterHeader.size + r.mapped.Size() +
		len(r.pages)*(pageRowSize+cache.SlotSize) + len(r.filter.pieces)*cache.SlotSize + r.filter.heapSize() +
		len(r.symbolTables)*(extentSize+cache.SlotSize)
	if r.unsealer.decrypter != nil {
		arrays += crypt.DecrypterSize
	}
	return readerSize + int64(arrays+arrays/8) + r.tombstones.Size()
}

// Size returns the bytes of memory that the reader keeps, and has charged to the cache.
func (r *Reader) Size() int64 { return r.charge }

func (r *Reader) readMetadata() error {
	footerAt := r.file.Size - footerSize
	if footerAt < 0 {
		return r.corrupt(0, "too short for a table")
	}
	encoded := make([]byte, footerSize)
	if err := r.file.ReadAt(encoded, footerAt); err != nil {
		return err
	}
	footer, err := decodeFooter(r.file.Name, footerAt, encoded, r.opts.Secret)
	if err != nil {
		return err
	}
	metaEnd, id, err := r.setUnsealer(footer, footerAt)
	if err != nil {
		return err
	}
	r.meta = extent{metaEnd - footer.metaLen, int(min(footer.metaLen, 1<<31-1))}
	meta, err := r.readSealed(r.meta, "the metadata")
	if err != nil {
		return err
	}
	d := base.Decoder{Rest: meta}
	r.props.Decode(&d)
	r.dataEnd = d.UpTo(r.meta.offset)
	headerSize := d.UpTo(min(r.meta.offset-r.dataEnd, 1<<30))
	r.filterHeader = extent{r.meta.offset - headerSize, int(headerSize)}
	r.directory = decodeDirectory(&d, r.dataEnd, r.filterHeader.offset, r.props.Format, r.unsealer.trailerSize())
	if r.props.Format >= base.Format2 {
		r.symbolTables = decodeSymbolTables(&d, r.end().offset, r.filterHeader.offset, r.trailerSize)
	}
	r.tombstones = base.Stack(decodeSpans(&d, r.opts.BaseSeq))
	r.profile = d.Rest
	// No block can have the ID, since the seed is written last. So none passes for the metadata of a file that was cut.
	if d.Failed || id != 0 && r.props.Salt != id || r.props.Format != int64(footer.format) || r.props.BlobBytes != r.end().blobBytes {
		return r.corrupt(r.meta.offset, "the metadata is malformed")
	}
	return nil
}

// setUnsealer reads the seed of an encrypted table, and returns where the metadata ends, and the ID
// that follows from the seed, or 0.
func (r *Reader) setUnsealer(f footer, footerAt int64) (metaEnd, id int64, err error) {
	secret := r.opts.Secret
	if r.unsealer.salt = f.salt; secret == nil {
		return footerAt, 0, nil
	}
	if metaEnd = footerAt - crypt.SeedSize; f.salt != 0 || f.metaLen > metaEnd {
		return 0, 0, r.corrupt(footerAt, "bad footer")
	}
	var seed crypt.Seed
	err = r.file.ReadAt(seed[:], metaEnd)
	r.unsealer.decrypter = secret.Decrypter(seed, le.AppendUint32(nil, secret.Version(f.format)))
	return metaEnd, idOf(seed), err
}

// Close gives the reader's memory back to the cache. Those who still use the reader may
// go on for as long as its file is open, though what they load is no longer cached.
func (r *Reader) Close() {
	r.cache.Drop(r.filter.pieces)
	r.cache.Drop(r.pageSlots)
	r.cache.Drop(r.symbolSlots)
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
	if b = r.unsealer.unseal(b, x.offset); b == nil {
		return nil, r.corrupt(x.offset, what+" fails its checksum")
	}
	return b, nil
}

// read fills p from the mapping if that is resident, and otherwise from the file. The caller
// holds a pin.
func (r *Reader) read(p []byte, offset int64) error {
	if r.mapped.Holds(offset, int64(len(p))) && vfs.Guard(func() { copy(p, r.mapped.Bytes()[offset:]) }) == nil {
		return nil
	}
	return r.file.ReadAt(p, offset)
}

// page returns index page n, which is good while the caller holds its pin.
func (r *Reader) page(n int) (page indexPage, err error) {
	data := r.cachedPage(n)
	if data == nil {
		data, err = r.loadPage(n, nil)
	}
	r.setPage(&page, n, data)
	return page, err
}

func (r *Reader) cachedPage(n int) []byte { return r.pageSlots[n].Page(int(r.pages[n].size)) }

// loadPage reads index page n into the cache, or else into scratch, which may be nil.
func (r *Reader) loadPage(n int, scratch *[]byte) ([]byte, error) {
	x := r.pages[n].extent()
	return r.cache.Load(&r.pageSlots[n], x.size, scratch, func(data []byte) error {
		if err := r.read(data, x.offset); err != nil {
			return err
		}
		var page indexPage
		if r.setPage(&page, n, data); r.unsealer.unseal(data, x.offset) == nil || !page.valid(r.dataEnd) {
			return r.corrupt(x.offset, "an index page fails its checks")
		}
		return nil
	})
}
