package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
)

const (
	// Reads grow from firstChunk to readChunk.
	firstChunk = 4 << 10
	readChunk  = 256 << 10
	maxRecord  = 1<<31 - 1
)

// Reader reads a log from its start.
type Reader struct {
	header
	file vfs.File
	name string
	size int64

	buf    []byte // the file's bytes from bufAt on
	bufAt  int64
	record int64 // the offset of the record that Next last came to
	next   int64
	marked bool

	chunk     int64 // the size of the next read
	syncedTo  int64
	following bool // see Resume
}

// NewReader checks the header of the log in file. A file that is too short for one,
// or all zeros, is an empty log.
func NewReader(file vfs.File, name string) (*Reader, error) { return NewReaderWith(file, name, nil) }

// NewReaderWith is NewReader for a log that is encrypted under secret, unless that is nil.
func NewReaderWith(file vfs.File, name string, secret *crypt.Secret) (*Reader, error) {
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file, name: name, size: size, next: headerSize, chunk: firstChunk}
	if secret != nil {
		r.next = int64(encryptedHeaderSize)
	}
	blank, err := r.blank()
	if err != nil {
		return nil, err
	}
	if blank || size < r.next {
		r.size = 0
		return r, nil
	}
	b, err := r.peek(0, r.next)
	if err != nil {
		return nil, err
	}
	if r.header, err = decodeHeader(name, b, secret); err != nil {
		return nil, err
	}
	if r.fixedSize != 0 && r.fixedSize != size {
		return nil, base.Corrupt(name, min(size, max(r.fixedSize, 0)), "the file's length has changed")
	}
	return r, nil
}

func (r *Reader) blank() (bool, error) {
	for at, n := int64(0), int64(firstChunk); at < r.size; at, n = at+n, readChunk {
		b, err := r.peek(at, n)
		if err != nil || len(bytes.TrimLeft(b, "\x00")) > 0 {
			return false, err
		}
	}
	return true, nil
}

// Next returns the next record, valid until the next call. It returns io.EOF at the
// end of the log or at a torn tail, and ErrCorrupt for damage to what was synced.
func (r *Reader) Next() ([]byte, error) {
	for {
		r.record = r.next
		b, err := r.peek(r.record, markerSize)
		if err != nil {
			return nil, err
		}
		if synced, ok := r.marker(b, r.record); ok {
			if r.forged(b, r.record, synced) {
				return nil, base.Corrupt(r.name, r.record, "a marker has its checksum, and was not written with the key")
			}
			r.next, r.marked, r.syncedTo = r.record+markerSize, true, synced
			continue
		}
		if r.following && len(bytes.TrimLeft(b, "\x00")) == 0 {
			return nil, io.EOF
		}
		payload, err := r.readRecord(b)
		if payload == nil && err == nil {
			err = r.tornOrDamaged()
		}
		if err == nil && r.key != nil {
			return r.decrypt(payload)
		}
		return payload, err
	}
}

// Format returns the format in the log's header, or 0 if it has none.
func (r *Reader) Format() int { return int(r.format) }

// Offset returns where the record begins that Next last returned or failed to read.
func (r *Reader) Offset() int64 { return r.record }

// Synced reports whether Next has passed a marker, which shows that the log was synced.
func (r *Reader) Synced() bool { return r.marked }

// Skip moves past damage to the next record that is whole, so that what follows can
// be salvaged. It returns io.EOF if there is none.
func (r *Reader) Skip() error {
	damaged := r.record
	b, err := r.peek(damaged, markerSize)
	if err != nil {
		return err
	}
	// Trying every long length that the bytes suggest would take for ever. So a long record
	// is looked for only where the damaged one says that it ends.
	length, n := binary.Uvarint(b[min(4, len(b)):])
	end := damaged + 4 + int64(n) + int64(min(length, maxRecord))
	if length == 0 {
		end = damaged + markerSize
	}
	for at := damaged + 1; at < r.size; at++ {
		longest := uint64(longRecord)
		if at == end {
			longest = maxRecord
		}
		if found, err := r.resumeAt(at, longest); found || err != nil {
			return err
		}
	}
	r.next = r.size
	return io.EOF
}

// resumeAt moves to offset if a marker is there, or a whole record of at most longest bytes.
func (r *Reader) resumeAt(offset int64, longest uint64) (found bool, err error) {
	b, err := r.peek(offset, markerSize)
	if err != nil {
		return false, err
	}
	r.record = offset
	_, found = r.marker(b, offset)
	if length, _ := binary.Uvarint(b[min(4, len(b)):]); !found && length <= longest {
		var payload []byte
		payload, err = r.readRecord(b)
		found = payload != nil
	}
	if found {
		r.next = offset
	}
	return found, err
}

// readRecord returns the payload of the record that begins with b, or nil if it is not whole.
func (r *Reader) readRecord(b []byte) ([]byte, error) {
	length, n := binary.Uvarint(b[min(4, len(b)):])
	start := r.record + 4 + int64(n)
	if n <= 0 || length == 0 || length > uint64(min(r.size-start, maxRecord)) {
		return nil, nil
	}
	// The checksum is taken in pieces, so that a damaged length allocates nothing.
	want, sum, end := le.Uint32(b), r.seed(r.record, int(length)), start+int64(length)
	for at := start; at < end; at += readChunk {
		piece, err := r.peek(at, min(end-at, readChunk))
		if err != nil {
			return nil, err
		}
		sum = base.Checksum(sum, piece)
	}
	if sum != want {
		return nil, nil
	}
	r.next = end
	return r.peek(start, int64(length))
}

// tornOrDamaged looks past a bad record for a marker which says that it was synced.
func (r *Reader) tornOrDamaged() error {
	start := r.markerStart()
	for at := r.record; at+markerSize <= r.size; at += readChunk - markerSize {
		chunk, err := r.peek(at, readChunk)
		if err != nil {
			return err
		}
		for i := 0; i+markerSize <= len(chunk); i++ {
			skip := bytes.Index(chunk[i+5:], start)
			if skip < 0 {
				break
			}
			i += skip
			synced, ok := r.marker(chunk[i:], at+int64(i))
			if r.marked = r.marked || ok; ok && synced > r.record {
				return base.Corrupt(r.name, r.record, "a synced record fails its checksum")
			}
		}
	}
	return io.EOF
}

// peek returns n bytes from offset at, or as many as the file has.
func (r *Reader) peek(at, n int64) ([]byte, error) {
	if n = min(n, r.size-at); n <= 0 {
		return nil, nil
	}
	if at < r.bufAt || at+n > r.bufAt+int64(len(r.buf)) {
		fill := min(max(n, r.chunk), r.size-at)
		r.chunk = min(4*r.chunk, readChunk)
		if int64(cap(r.buf)) < fill {
			r.buf = make([]byte, fill)
		}
		r.buf, r.bufAt = r.buf[:fill], at
		if got, err := r.file.ReadAt(r.buf, at); got < len(r.buf) {
			if r.buf = r.buf[:0]; !errors.Is(err, io.EOF) {
				return nil, err
			}
			if r.fixedSize != 0 || at+int64(got) < r.next {
				return nil, base.Corrupt(r.name, at+int64(got), "the file shrank while it was read")
			}
			r.size = at + int64(got) // its writer has sealed it, which takes only zeros
			return r.peek(at, n)
		}
	}
	return r.buf[at-r.bufAt:][:n], nil
}
