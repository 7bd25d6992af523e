package blob

import (
	"errors"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/prefetch"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

const (
	// readSize is the most that one pread asks for.
	readSize = 2 * maxStoredPiece
	// prefetchedLines cover 4 KiB at any alignment. Later lines are left to the processor's own prefetcher.
	prefetchedLines = 66
)

// Reader reads a blob file, until that is closed. It is safe for concurrent use.
type Reader struct {
	file   *cache.File
	key    *Key
	mapped cache.Resident
}

// NewReader returns a reader that uses pread alone, and does not look at the header.
func NewReader(file *cache.File, key *Key) *Reader { return &Reader{file: file, key: key} }

// Open returns a reader that maps file. A damaged header is no obstacle, since each value vouches for itself.
func Open(file *cache.File, key *Key) (*Reader, error) {
	if err := file.Open(); err != nil {
		return nil, err
	}
	if err := checkStart(file, key.Secret()); errors.Is(err, base.ErrVersion) {
		return nil, err
	}
	r := NewReader(file, key)
	r.mapped.Init(file)
	return r, nil
}

// CheckHeader returns an error unless file begins as a blob file of a known format does. In an
// encrypted one it also checks both copies of the seed.
func CheckHeader(file *cache.File, secret *crypt.Secret) error {
	if err := checkStart(file, secret); err != nil || secret == nil {
		return err
	}
	return checkSeeds(file)
}

func checkStart(file *cache.File, secret *crypt.Secret) error {
	header := make([]byte, min(file.Size, 4*HeaderSize)) // a log's is longer
	if err := file.ReadAt(header, 0); err != nil {
		return err
	}
	return checkHeader(file.Name, header, secret)
}

// Read appends a value to dst. After an error it returns dst as it was, though it may have
// written beyond its length. The caller holds a pin.
func (r *Reader) Read(dst []byte, ref Ref) ([]byte, error) {
	c, err := r.cursor(ref)
	if err != nil {
		return dst, err
	}
	var out []byte
	if mapped := c; ref.Stored > 0 && r.mapped.Holds(ref.Offset, ref.Stored) {
		mapped.window = r.mapped.Bytes()[ref.Offset:][:ref.Stored]
		prefetch.Lines(&mapped.window[0], int(min(ref.Stored/64+2, prefetchedLines)))
		fault := vfs.Guard(func() { out, err = mapped.all(dst) })
		if mapped.release(); fault == nil && err == nil {
			return out, nil
		}
		r.mapped.Forget(ref.Offset) // and let pread name the cause
	}
	defer c.release()
	if out, err = c.all(dst); err != nil {
		return dst, err
	}
	return out, nil
}

// Verify reads a value from the file, and returns an ErrCorrupt if it is damaged.
func (r *Reader) Verify(ref Ref) error { return r.pieces(ref, func([]byte) error { return nil }) }

// pieces gives use each piece of a value. Only the nil that it returns vouches for them.
func (r *Reader) pieces(ref Ref, use func([]byte) error) error {
	c, err := r.cursor(ref)
	if err != nil {
		return err
	}
	defer c.release()
	b := c.borrow()
	for c.left > 0 {
		var piece []byte
		if ref.Method == sstable.None {
			piece, err = c.content(c.nextSize())
		} else {
			piece, err = c.next(b.piece[:0])
		}
		if err == nil {
			err = use(piece)
		}
		if err != nil {
			return err
		}
	}
	return c.check()
}

// A cursor goes through the stored bytes of one value.
type cursor struct {
	file      *cache.File
	ref       Ref
	at, end   int64  // the stored bytes that have not been taken
	window    []byte // those from at on that are in memory
	left      int64  // bytes of the value that have not been given
	sum       uint32
	decrypter *crypt.Decrypter // nil for a plain file
	buffers   *readBuffers     // nil until they are needed
}

type readBuffers struct {
	stored    [readSize]byte
	piece     [pieceSize]byte
	decrypted []byte
}

var readBufferPool = sync.Pool{New: func() any { return new(readBuffers) }}

func (r *Reader) cursor(ref Ref) (cursor, error) {
	c := cursor{file: r.file, ref: ref, at: ref.Offset, end: ref.Offset + ref.Stored, left: ref.Size}
	if c.end > r.file.Size {
		return c, c.corrupt("a value goes past the end of the file")
	}
	var err error
	c.decrypter, err = r.key.decrypterFor(r.file, ref)
	return c, err
}

func (c *cursor) corrupt(what string) error { return base.Corrupt(c.file.Name, c.ref.Offset, what) }

func (c *cursor) borrow() *readBuffers {
	if c.buffers == nil {
		c.buffers = readBufferPool.Get().(*readBuffers)
	}
	return c.buffers
}

func (c *cursor) release() {
	if c.buffers != nil {
		readBufferPool.Put(c.buffers)
	}
}

// all appends the value to dst.
func (c *cursor) all(dst []byte) (_ []byte, err error) {
	if c.left > pieceSize { // a single append need not clear the memory first
		dst = slices.Grow(dst, int(c.left))
	}
	for c.left > 0 {
		if dst, err = c.next(dst); err != nil {
			return nil, err
		}
	}
	return dst, c.check()
}

// nextSize counts the next piece of the value as given, and returns its size.
func (c *cursor) nextSize() int {
	size := min(c.left, pieceSize)
	c.left -= size
	return int(size)
}

// next appends the next piece of the value to dst.
func (c *cursor) next(dst []byte) ([]byte, error) {
	size := c.nextSize()
	if c.ref.Method == sstable.None {
		piece, err := c.content(size)
		return append(dst, piece...), err
	}
	length, err := c.take(lengthSize)
	if err != nil {
		return nil, err
	}
	stored, err := c.content(int(min(le.Uint32(length), maxStoredPiece)))
	if err != nil {
		return nil, err
	}
	at := len(dst)
	dst = slices.Grow(dst, size)[:at+size]
	if !decodePiece(dst[at:], stored, c.ref.Method) {
		return nil, c.corrupt("a value cannot be decoded")
	}
	return dst, nil
}

// content is take for a piece, which has n bytes once it is decrypted.
func (c *cursor) content(n int) ([]byte, error) {
	if c.decrypter == nil {
		return c.take(n)
	}
	offset := c.at
	stored, err := c.take(n + crypt.TagSize)
	if err != nil {
		return nil, err
	}
	// The cipher gets a copy, since a mapping can change between its check and its use of a byte.
	b := c.borrow()
	b.decrypted = append(b.decrypted[:0], stored...)
	content, ok := c.decrypter.Decrypt(b.decrypted[:0], b.decrypted, offset)
	if !ok {
		return nil, c.corrupt("a value fails its checksum")
	}
	return content, nil
}

// take returns the next n stored bytes, valid until it is called again.
func (c *cursor) take(n int) ([]byte, error) {
	if int64(n) > c.end-c.at {
		return nil, c.corrupt("a value is longer than its reference says")
	}
	if len(c.window) < n {
		buf := c.borrow().stored[:min(c.end-c.at, readSize)]
		had := copy(buf, c.window)
		if err := c.file.ReadAt(buf[had:], c.at+int64(had)); err != nil {
			return nil, err
		}
		c.window = buf
	}
	b := c.window[:n]
	c.window = c.window[n:]
	c.at += int64(n)
	if c.decrypter == nil {
		c.sum = base.Checksum(c.sum, b)
	}
	return b, nil
}

func (c *cursor) check() error {
	if c.at != c.end || c.sum != c.ref.Sum {
		return c.corrupt("a value fails its checksum")
	}
	return nil
}
