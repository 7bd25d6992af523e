package sstable

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
)

const (
	usualWriteSize = 256 << 10
	// Writeback starts in steps of this size, so that the final sync is short and the
	// log's syncs do not queue behind a whole table.
	writebackSize = 2 << 20
	// maxKeptBuffer is the largest buffer that is kept for the next table or read.
	maxKeptBuffer = 1 << 20
)

// WriterOptions say how a table is built.
type WriterOptions struct {
	Compression Compression
	Filter      FilterOptions
	Format      int // 1 or 2; 0 means 1
	// Secret, if not nil, encrypts the table. That needs format 2.
	Secret *crypt.Secret
	// WriteSize is how many bytes of blocks are gathered for one write; 0 means 256 KiB. Linux
	// caches a file in pieces as large as its writes, and maps one of 2 MiB as a single page.
	WriteSize int
}

// FilterOptions say how a table's filter is built.
type FilterOptions struct {
	BitsPerKey float64 // 0 for no filter
	Budget     int64   // recorded only: the store's average at the time, in thousandths of a bit
	Hasher     bloom.Hasher
	Prefix     base.PrefixRule

	// Format 1 ignores what follows.

	Dense      bool    // a Ribbon filter, unless the table is small
	PrefixBits float64 // without Prefix, the most bits per key for the prefixes that the table chooses
}

// Writer writes a table. One of Finish and Abandon must end its use.
type Writer struct {
	file   vfs.File
	opts   WriterOptions
	sealer sealer
	props  Properties
	*buffers
	blockKeys          int64 // live keys in the open block
	blockBlobBytes     int64 // that the open block refers to
	written, writeback int64
	err                error
}

// buffers pass from one writer to the next, so that compactions make little garbage.
type buffers struct {
	block   blockBuilder
	encoder blockEncoder
	index   indexBuilder
	filter  filterBuilder
	expiry  expirySample
	profile profile
	lastKey []byte // of the last finished block
	out     []byte // follows what has been written
}

var bufferPool = sync.Pool{New: func() any { return &buffers{out: make([]byte, 0, usualWriteSize+2*zstdBlockSize)} }}

// NewWriter returns a writer to the empty file, which it will close.
func NewWriter(file vfs.File, opts WriterOptions) *Writer {
	opts.WriteSize = max(opts.WriteSize, usualWriteSize)
	b := bufferPool.Get().(*buffers)
	b.block.reset()
	b.encoder.reset(&opts)
	b.lastKey = b.lastKey[:0]
	b.out = append(b.out[:0], Magic...)
	b.profile = b.profile[:0]
	b.filter.reset(opts.Filter, opts.Format)
	b.expiry = expirySample{expiries: b.expiry.expiries[:0]}
	w := &Writer{file: file, opts: opts, buffers: b}
	w.props.Format = int64(max(opts.Format, base.Format1))
	w.sealer = newSealer(opts.Secret, w.props.Format)
	b.index.reset(w.props.Format, b.encoder.trailerSize)
	if opts.Format < 0 || opts.Format > base.FormatVersion {
		w.err = fmt.Errorf("winnow: a table of format %d: %w", opts.Format, errors.ErrUnsupported)
	}
	if opts.Secret != nil {
		w.needFormat2("encryption")
	}
	return w
}

// HintPrefixes gives the table, before its first entry, the [Reader.PrefixRules] of older tables.
func (w *Writer) HintPrefixes(rules func(key []byte) []base.PrefixRule) { w.filter.finder.Hint = rules }

// Size returns how many bytes of data blocks the table has so far.
func (w *Writer) Size() int64 { return w.written + int64(len(w.out)) }

// Entries returns how many entries the table has so far.
func (w *Writer) Entries() int64 { return w.props.Entries }

// LastKey returns the key of the last entry, valid until the next Add.
func (w *Writer) LastKey() []byte {
	if n := len(w.block.entries); n > 0 {
		return w.block.key(n - 1)
	}
	return w.lastKey
}

// Add appends a put, a deletion or, in format 2, an operand. Entries come in the order of base.Iterator.
func (w *Writer) Add(e *base.Entry) error {
	if e.Kind == base.KindMerge {
		w.needFormat2("an operand")
		w.props.Operands++
	} else if e.Kind > base.KindPut {
		w.err = cmp.Or(w.err, fmt.Errorf("winnow: Add of an entry of kind %d: %w", e.Kind, errors.ErrUnsupported))
	}
	return w.add(e, 0)
}

// AddBlob is Add for an entry of base.KindBlob, which needs format 2. Estimates, samples and
// StaleAt weigh the entry by blobSize, the bytes that its value takes in the blob file.
func (w *Writer) AddBlob(e *base.Entry, blobSize int64) error {
	w.needFormat2("a blob")
	return w.add(e, blobSize)
}

// SetBlobFiles sets the property BlobFiles, which needs format 2 unless it is empty. The table
// does not look into it.
func (w *Writer) SetBlobFiles(list []byte) {
	if len(list) > 0 {
		w.needFormat2("a blob")
		w.props.BlobFiles = bytes.Clone(list)
	}
}

// SetKeyspace sets the properties Keyspace and KeyspaceRecord, which need format 2. The table does
// not look into them.
func (w *Writer) SetKeyspace(id uint32, record []byte) {
	w.needFormat2("a keyspace")
	w.props.Keyspace, w.props.KeyspaceRecord = int64(id), record
}

func (w *Writer) needFormat2(what string) {
	if w.props.Format < base.Format2 {
		w.err = cmp.Or(w.err, fmt.Errorf("winnow: %s in a table of format 1: %w", what, errors.ErrUnsupported))
	}
}

func (w *Writer) add(e *base.Entry, blobSize int64) error {
	size := len(e.Key) + len(e.Value)
	if !w.encoder.fits(&w.block, e) || w.blockBlobBytes+blobSize > maxBlockBlobBytes {
		w.finishBlock()
	}
	p, last := &w.props, w.LastKey()
	if len(w.block.entries) == 0 {
		w.index.add(last, e.Key, w.Size(), isLarge(e) || blobSize > maxBlockBlobBytes)
	}
	if p.Entries == 0 {
		p.Bounds.Start = bytes.Clone(e.Key)
	}
	if p.Entries > 0 && bytes.Equal(last, e.Key) {
		p.OldVersions++
	} else {
		w.addKey(last, e)
	}
	if e.Kind == base.KindDelete {
		p.Deletions++
	} else if e.Expiry != base.Never {
		w.expiry.add(e.Expiry, int64(size)+blobSize+1)
	}
	p.Entries++
	p.RawBytes += int64(size)
	p.BlobBytes += blobSize
	p.MaxSeq = max(p.MaxSeq, int64(e.Seq))
	p.LargestEntry = max(p.LargestEntry, int64(size))
	w.block.add(e)
	w.encoder.observe(e)
	w.blockBlobBytes += blobSize
	return w.err
}

// addKey takes the newest version of each key, and the key before it.
func (w *Writer) addKey(last []byte, e *base.Entry) {
	if w.opts.Filter.BitsPerKey > 0 {
		w.filter.add(last, e.Key) // deletions too, or an older table would answer
	}
	if e.Kind != base.KindDelete {
		w.blockKeys++
	}
}

func (w *Writer) finishBlock() {
	if len(w.block.entries) == 0 {
		return
	}
	w.lastKey = append(w.lastKey[:0], w.LastKey()...)
	at, offset := len(w.out), w.Size()
	w.out = w.sealer.seal(w.encoder.encode(w.out, &w.block, w.index.next), at, offset)
	w.block.reset()
	w.profile.add(segment{blocks: 1, keys: w.blockKeys, bytes: w.Size() - offset + w.blockBlobBytes})
	w.index.addBlobBytes(w.blockBlobBytes)
	w.blockKeys, w.blockBlobBytes = 0, 0
	if size := w.opts.WriteSize; len(w.out) >= size {
		whole := len(w.out) / size * size // so that the next write is aligned too
		w.write(w.out[:whole])
		w.out = w.out[:copy(w.out, w.out[whole:])]
	} else if len(w.out) >= usualWriteSize {
		w.out = slices.Grow(w.out, size+2*zstdBlockSize-len(w.out))
	}
}

func (w *Writer) write(b []byte) {
	if w.err == nil {
		_, w.err = w.file.WriteAt(b, w.written)
	}
	if w.written += int64(len(b)); w.err == nil && w.written-w.writeback >= writebackSize {
		w.file.StartSync(w.writeback, w.written-w.writeback)
		w.writeback = w.written
	}
}

// append adds b to the file, and copies it only if it is short.
func (w *Writer) append(b []byte) {
	if len(w.out)+len(b) <= usualWriteSize {
		w.out = append(w.out, b...)
		return
	}
	w.write(w.out)
	w.write(b)
	w.out = w.out[:0]
}

// Finish adds the range deletions, newest layer first, completes the file, syncs and
// closes it, and returns its properties and size. The table must not be empty.
func (w *Writer) Finish(deletions []base.Spans) (Properties, int64, error) {
	w.finishBlock()
	w.finishProperties(deletions)
	dataEnd := w.Size()
	w.append(w.index.finish(w.sealer, dataEnd))
	w.append(w.sealer.sealEach(w.encoder.tables, w.encoder.tableSizes, w.Size()))
	filterHeaderSize := w.finishFilter()

	var meta base.Encoder
	w.props.Encode(&meta)
	meta.Size(dataEnd)
	meta.Size(int64(filterHeaderSize))
	w.index.encodeDirectory(&meta)
	if w.props.Format >= base.Format2 {
		meta.Size(int64(len(w.encoder.tableSizes)))
		for _, size := range w.encoder.tableSizes {
			meta.Size(int64(size))
		}
	}
	encodeSpans(&meta, deletions)
	w.profile.encode(&meta)
	sealed := w.sealer.seal(meta, 0, w.Size())
	metaLen := len(sealed)
	if e := w.sealer.encrypter; e != nil {
		sealed = append(sealed, e.Seed[:]...)
	}
	w.append(appendFooter(sealed, metaLen, w.sealer.salt, w.opts.Secret.Version(uint32(w.props.Format))))
	w.write(w.out)
	if w.err == nil {
		w.err = w.file.Sync()
	}
	return w.props, w.written, errors.Join(w.err, w.Abandon())
}

func (w *Writer) finishProperties(deletions []base.Fragments) {
	p := &w.props
	p.Salt = w.sealer.id()
	p.Compression = int64(w.opts.Compression)
	p.StaleAt = w.expiry.staleAt(p.RawBytes, p.BlobBytes)
	p.Bounds.End = base.Successor(w.lastKey)
	for _, layer := range deletions {
		for _, span := range layer {
			if p.Entries+p.RangeDeletions == 0 {
				p.Bounds = span.Range
			}
			p.Bounds = p.Bounds.Union(span.Range)
			p.MaxSeq = max(p.MaxSeq, int64(span.Seq))
			p.RangeDeletions++
		}
	}
	p.Bounds = p.Bounds.Clone()
}

func (w *Writer) finishFilter() (headerSize int) {
	if w.opts.Filter.BitsPerKey <= 0 {
		return 0
	}
	var padding [bloom.BlockSize]byte
	w.out = append(w.out, padding[:-w.Size()&(bloom.BlockSize-1)]...)
	data, header := w.filter.finish(w.sealer, w.Size(), &w.props)
	w.append(data)
	var e base.Encoder
	header.encode(&e)
	sealed := w.sealer.seal(e, 0, w.Size())
	w.append(sealed)
	return len(sealed)
}

// Abandon closes the file as it is. The caller removes it.
func (w *Writer) Abandon() error {
	w.filter.finder.Hint = nil // the pool must not keep older tables alive
	if max(cap(w.out)-w.opts.WriteSize, cap(w.block.raw), cap(w.index.fences), cap(w.encoder.tables)) <= maxKeptBuffer {
		bufferPool.Put(w.buffers)
	}
	w.buffers = nil
	return w.file.Close()
}

func encodeSpans(e *base.Encoder, layers []base.Fragments) {
	e.Size(int64(len(layers)))
	for _, layer := range layers {
		e.Size(int64(len(layer)))
		for _, span := range layer {
			e.Range(span.Range)
			e.Uint(span.Seq)
		}
	}
}

func decodeSpans(d *base.Decoder, baseSeq uint64) []base.Fragments {
	layers := make([]base.Fragments, d.Count())
	for i := range layers {
		count := d.Count()
		layers[i] = make(base.Fragments, 0, count)
		for range count {
			span := base.RangeTombstone{Range: d.Range(), Seq: baseSeq + d.Uint()}
			if n := len(layers[i]); d.Failed || n > 0 && base.Below(span.Start, layers[i][n-1].End) {
				d.Fail()
				return nil
			}
			layers[i] = append(layers[i], span)
		}
	}
	return layers
}
