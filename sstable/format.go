// Package sstable writes and reads one table: an immutable, sorted file of entries
// with a filter over its keys. It knows nothing of levels.
//
//	magic | data blocks | index pages | symbol tables | padding | filter pieces | filter header | metadata | [seed] | footer
//
// docs/formats.md gives the layout of each part, and docs/encryption.md that of a table with a seed.
//
// The package is a part of the store that is set out here to be read. Its
// signatures use internal types, so other modules have no use for it.
package sstable

import (
	"encoding/binary"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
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

func appendFooter(b []byte, metaLen int, s salt, version uint32) []byte {
	at := len(b)
	b = le.AppendUint32(le.AppendUint32(le.AppendUint64(b, uint64(metaLen)), uint32(s)), version)
	return append(le.AppendUint32(b, base.Checksum(0, b[at:])), Magic...)
}

type footer struct {
	metaLen int64
	salt    salt
	format  uint32
}

func decodeFooter(name string, offset int64, b []byte, secret *crypt.Secret) (f footer, err error) {
	if string(b[20:]) != Magic || le.Uint32(b[16:]) != base.Checksum(0, b[:16]) || le.Uint64(b) > uint64(offset) {
		return footer{}, base.Corrupt(name, offset, "bad footer")
	}
	f.metaLen, f.salt = int64(le.Uint64(b)), salt(le.Uint32(b[8:]))
	f.format, err = secret.Format(name, le.Uint32(b[12:]))
	return f, err
}

// extent is a part of the file, its trailer included.
type extent struct {
	offset int64
	size   int
}

func (x extent) end() int64 { return x.offset + int64(x.size) }
