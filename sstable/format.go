// Package sstable writes and reads one table: an immutable, sorted file of entries
// with a filter over its keys. It knows nothing of levels.
//
//	magic | data blocks | index pages | symbol tables | padding | filter pieces | filter header | metadata | footer
//
// docs/formats.md gives the layout of each part.
//
// The package is a part of the store that is set out here to be read. Its
// signatures use internal types, so other modules have no use for it.
package sstable

import (
	"encoding/binary"

	"github.com/winnow/winnow/internal/base"
)

// Magic is how a table begins and ends.
const Magic = "winnowTB"

// The footer is
//
//	metadata length (8) | salt (4) | version (4) | checksum (4) | magic (8)
const (
	footerSize   = 28
	checksumSize = 4
)

var le = binary.LittleEndian

// A salt is a table's random number. With the offset it seeds every checksum, so that
// bytes from another place or another table fail.
type salt uint32

func (s salt) sum(offset int64, b []byte) uint32 { return base.Checksum(uint32(s)^uint32(offset), b) }

// seal appends the checksum of b[from:], which will be stored at offset.
func (s salt) seal(b []byte, from int, offset int64) []byte {
	return le.AppendUint32(b, s.sum(offset, b[from:]))
}

// sealEach fills in the checksums of parts of the given sizes, which will be stored from offset on.
func (s salt) sealEach(parts []byte, sizes []int, offset int64) []byte {
	at := 0
	for _, size := range sizes {
		s.seal(parts[:at+size-checksumSize], at, offset+int64(at))
		at += size
	}
	return parts
}

// unseal returns b without its checksum, or nil if that is wrong.
func (s salt) unseal(b []byte, offset int64) []byte {
	n := len(b) - checksumSize
	if n < 0 || le.Uint32(b[n:]) != s.sum(offset, b[:n]) {
		return nil
	}
	return b[:n]
}

func appendFooter(b []byte, metaLen int, s salt, format int64) []byte {
	at := len(b)
	b = le.AppendUint32(le.AppendUint32(le.AppendUint64(b, uint64(metaLen)), uint32(s)), uint32(format))
	return append(le.AppendUint32(b, base.Checksum(0, b[at:])), Magic...)
}

type footer struct {
	metaLen int64
	salt    salt
	format  uint32
}

func decodeFooter(name string, offset int64, b []byte) (footer, error) {
	if string(b[20:]) != Magic || le.Uint32(b[16:]) != base.Checksum(0, b[:16]) || le.Uint64(b) > uint64(offset) {
		return footer{}, base.Corrupt(name, offset, "bad footer")
	}
	f := footer{int64(le.Uint64(b)), salt(le.Uint32(b[8:])), le.Uint32(b[12:])}
	return f, base.CheckVersion(name, f.format)
}

// extent is a part of the file, its checksum included.
type extent struct {
	offset int64
	size   int
}

func (x extent) end() int64 { return x.offset + int64(x.size) }
