// Package backup writes and reads the stream in which a store is copied.
//
//	header  magic (8) | version (4) | checksum (4)
//	mode    permission bits (4) | checksum (4), from format 2 on
//	frame   length (4) | checksum (4) | payload | checksum (4)
//
// A payload is a batch of puts, in order of key, compressed with S2. A frame of length 0
// ends the stream. Each checksum continues the one before it, so frames cannot be lost,
// repeated or moved unnoticed, and a length is checked before it is believed.
package backup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
)

const (
	magic     = "winnowBK"
	name      = "the backup"
	frameSize = 256 << 10
	maxFrame  = frameSize + base.MaxValueSize + 2*base.MaxKeySize
)

var le = binary.LittleEndian

// Writer writes a backup.
type Writer struct {
	w            io.Writer
	sum          uint32
	pending, out []byte
}

// Origin is what a copy of a store inherits from it.
type Origin struct {
	Format int
	Mode   fs.FileMode // of its files, or 0 if that is unknown, as it is in a backup of format 1
}

// NewWriter returns a writer to w.
func NewWriter(w io.Writer, origin Origin) *Writer {
	b := &Writer{w: w, out: le.AppendUint32([]byte(magic), uint32(origin.Format))}
	b.seal(0)
	if at := len(b.out); origin.Format >= base.Format2 {
		b.out = le.AppendUint32(b.out, uint32(origin.Mode.Perm()))
		b.seal(at)
	}
	return b
}

// seal appends the checksum of out[from:].
func (w *Writer) seal(from int) {
	w.sum = base.Checksum(w.sum, w.out[from:])
	w.out = le.AppendUint32(w.out, w.sum)
}

// Add appends a put, whose key is above the last, and reports whether it wrote a frame.
func (w *Writer) Add(e *base.Entry) (wrote bool, err error) {
	if w.pending = batch.Append(w.pending, e); len(w.pending) < frameSize {
		return false, nil
	}
	return true, w.frame()
}

func (w *Writer) frame() error {
	start := len(w.out)
	w.out = slices.Grow(w.out, 12+s2.MaxEncodedLen(len(w.pending)))
	var payload []byte
	if len(w.pending) > 0 {
		payload = s2.Encode(w.out[start+8:cap(w.out)], w.pending)
	}
	w.out = le.AppendUint32(w.out, uint32(len(payload)))
	w.seal(start)
	w.out = append(w.out, payload...)
	w.seal(start + 8)
	n, err := w.w.Write(w.out)
	if err == nil && n < len(w.out) {
		err = io.ErrShortWrite
	}
	w.out, w.pending = w.out[:0], w.pending[:0]
	return err
}

// Finish ends the stream.
func (w *Writer) Finish() error {
	if len(w.pending) > 0 {
		if err := w.frame(); err != nil {
			return err
		}
	}
	return w.frame()
}

// Reader reads a backup, and nothing past its end. It is a compaction.Source.
type Reader struct {
	Origin Origin

	r       io.Reader
	offset  int64
	sum     uint32
	stored  bytes.Buffer
	decoded []byte
	ops     batch.Reader
	entry   base.Entry
	last    []byte // the least key that may come next
	err     error
}

// NewReader checks the header of the backup in r.
func NewReader(r io.Reader) (*Reader, error) {
	b := &Reader{r: r}
	header, err := b.read(12)
	if len(header) >= len(magic) && string(header[:len(magic)]) != magic {
		return nil, base.Corrupt(name, 0, "it does not begin as a Winnow backup does")
	} else if err != nil {
		return nil, err
	}
	format := le.Uint32(header[8:])
	if err := base.CheckVersion(name, format); err != nil {
		return nil, err
	}
	if b.Origin.Format = max(int(format), base.Format1); format >= base.Format2 {
		mode, err := b.read(4)
		if err != nil {
			return nil, err
		}
		b.Origin.Mode = fs.FileMode(le.Uint32(mode)).Perm()
	}
	return b, nil
}

// read returns n bytes, and checks the checksum that follows them.
func (r *Reader) read(n int) ([]byte, error) {
	r.stored.Reset()
	got, err := io.CopyN(&r.stored, r.r, int64(n)+4)
	b, at := r.stored.Bytes(), r.offset
	if r.offset += got; errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return b, base.Corrupt(name, r.offset, "it is cut short")
	} else if err != nil {
		return nil, err
	}
	if r.sum = base.Checksum(r.sum, b[:n]); r.sum != le.Uint32(b[n:]) {
		return b, base.Corrupt(name, at, "a checksum fails")
	}
	return b[:n], nil
}

// nextFrame returns false at the end of the stream, and after an error.
func (r *Reader) nextFrame() (bool, error) {
	b, err := r.read(4)
	if err != nil {
		return false, err
	}
	length := le.Uint32(b)
	if length > 2*maxFrame {
		return false, r.malformed()
	}
	if b, err = r.read(int(length)); err != nil || length == 0 {
		return false, err
	}
	if n, err := s2.DecodedLen(b); err != nil || n > maxFrame {
		return false, r.malformed()
	}
	if r.decoded, err = s2.Decode(r.decoded[:cap(r.decoded)], b); err != nil {
		return false, r.malformed()
	}
	if _, ok := batch.Parse(r.decoded); !ok {
		return false, r.malformed()
	}
	r.ops = batch.NewReader(r.decoded)
	return true, nil
}

func (r *Reader) malformed() error { return base.Corrupt(name, r.offset, "a frame is malformed") }

// SeekGE starts the stream, and ignores its argument.
func (r *Reader) SeekGE([]byte) *base.Entry { return r.Next() }

// Next returns the next put, or nil at the end or after an error.
func (r *Reader) Next() *base.Entry {
	for !r.ops.Next(&r.entry) {
		var more bool
		if more, r.err = r.nextFrame(); !more {
			return nil
		}
	}
	if e := &r.entry; e.Kind != base.KindPut || e.Expiry == base.KeepExpiry || bytes.Compare(e.Key, r.last) < 0 {
		r.err = r.malformed()
		return nil
	}
	r.last = append(append(r.last[:0], r.entry.Key...), 0)
	return &r.entry
}

// Err returns the error that ended the stream early.
func (r *Reader) Err() error { return r.err }
