// Package blob writes and reads blob files, which hold large values apart from the tables, so
// that compactions move only references.
//
//	file        magic (8) | version (4) | checksum (4) | values
//	value       its bytes, or else pieces
//	piece       length (4) | up to 256 KiB of the value, compressed
//	reference   file | offset | stored size | size | method | checksum (4)
//
// A value's checksum is in its reference, and the file has no index. So damage costs only the
// values that it touches, and bytes from another place or another file never pass for the value.
// That also lets a finished log serve as a blob file, for the values in its records.
//
// An encrypted file has its seed after the header and again at the end. Each piece is encrypted, and a
// reference has the start of the seed in place of a checksum.
package blob

import (
	"bytes"
	"encoding/binary"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// Magic is how a blob file begins.
const Magic = "winnowBL"

// HeaderSize is the size of the magic, the version and their checksum.
const HeaderSize = 16

const (
	// pieceSize bounds the memory that it takes to write, copy or check a value.
	pieceSize = 256 << 10
	// maxStoredPiece is more than any method makes of a piece.
	maxStoredPiece = pieceSize + pieceSize/64
	lengthSize     = 4
)

var le = binary.LittleEndian

func appendHeader(b []byte, version uint32) []byte {
	at := len(b)
	b = le.AppendUint32(append(b, Magic...), version)
	return le.AppendUint32(b, base.Checksum(0, b[at:]))
}

func checkHeader(name string, b []byte, secret *crypt.Secret) error {
	if secret == nil && bytes.HasPrefix(b, []byte(wal.Magic)) {
		return wal.CheckHeader(name, b)
	}
	if len(b) < HeaderSize || string(b[:8]) != Magic || le.Uint32(b[12:]) != base.Checksum(0, b[:12]) {
		return base.Corrupt(name, 0, "bad header")
	}
	_, err := secret.Format(name, le.Uint32(b[8:]))
	return err
}

// Ref says where a value is. Encoded, it is the Value of an entry of base.KindBlob.
type Ref struct {
	File   uint64
	Offset int64
	Stored int64 // bytes in the file
	Size   int64 // of the value
	Method sstable.Compression
	Sum    uint32 // of the stored bytes, in a plain file
	FileID uint64 // tells an encrypted file from any other with its number; 0 for a plain one
}

// RefAt returns the reference to a value that a file holds as it is.
func RefAt(file uint64, offset int64, value []byte) Ref {
	size := int64(len(value))
	return Ref{File: file, Offset: offset, Stored: size, Size: size, Method: sstable.None, Sum: base.Checksum(0, value)}
}

// Append appends the encoded reference to dst.
func (r Ref) Append(dst []byte) []byte {
	e := base.Encoder(dst)
	e.Uint(r.File)
	e.Size(r.Offset)
	e.Size(r.Stored)
	e.Size(r.Size)
	e.Uint(uint64(r.Method))
	if r.FileID != 0 {
		return le.AppendUint64(e, r.FileID)
	}
	return le.AppendUint32(e, r.Sum)
}

// ParseRef undoes Append.
func ParseRef(b []byte) (r Ref, ok bool) {
	d := base.Decoder{Rest: b}
	r.File = d.Uint()
	r.Offset = d.Size()
	r.Stored = d.UpTo(2 * base.MaxValueSize)
	r.Size = d.UpTo(base.MaxValueSize)
	r.Method = sstable.Compression(d.UpTo(int64(sstable.Zstd)))
	switch {
	case r.Offset < HeaderSize:
	case len(d.Rest) == 4 && (r.Method != sstable.None || r.Stored == r.Size):
		r.Sum = le.Uint32(d.Rest)
		return r, true
	case len(d.Rest) == 8 && d.Rest[0]&1 != 0:
		r.FileID = le.Uint64(d.Rest)
		return r, true
	}
	return Ref{}, false
}
