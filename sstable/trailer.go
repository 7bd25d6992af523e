package sstable

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
)

// Each part of a table has a trailer, which ties it to its table and its offset: a checksum or, if the table
// is encrypted, the tag of its encryption. The pieces of a filter have theirs in its header.

// A salt is a plain table's random number. With the offset it seeds every checksum.
type salt uint32

func (s salt) sum(offset int64, b []byte) uint32 { return base.Checksum(uint32(s)^uint32(offset), b) }

// A sealer gives the parts of a new table their trailers, in order of offset.
type sealer struct {
	salt      salt
	encrypter *crypt.Encrypter // nil for a plain table
}

func newSealer(secret *crypt.Secret, format int64) sealer {
	if secret != nil {
		return sealer{encrypter: secret.NewEncrypter(le.AppendUint32(nil, secret.Version(uint32(format))))}
	}
	return sealer{salt: salt(rand.Uint32() | 1<<31)}
}

// id returns the property Salt. Its top bit is set, so that the length of a table does not depend on chance.
func (s sealer) id() int64 {
	if s.encrypter != nil {
		return idOf(s.encrypter.Seed)
	}
	return int64(s.salt)
}

func idOf(seed crypt.Seed) int64 { return int64(le.Uint64(seed[:])>>2 | 1<<62) }

func trailerSize(encrypted bool) int {
	if encrypted {
		return crypt.TagSize
	}
	return checksumSize
}

// seal makes a part of b[from:], which will be stored at offset.
func (s sealer) seal(b []byte, from int, offset int64) []byte {
	if s.encrypter == nil {
		return le.AppendUint32(b, s.salt.sum(offset, b[from:]))
	}
	b = slices.Grow(b, crypt.TagSize)
	return s.encrypter.Encrypt(b[:from], b[from:], offset)
}

// sealEach seals parts of the given sizes, which include room for their trailers, to be stored from offset on.
func (s sealer) sealEach(parts []byte, sizes []int, offset int64) []byte {
	at := 0
	for _, size := range sizes {
		s.seal(parts[:at+size-trailerSize(s.encrypter != nil)], at, offset+int64(at))
		at += size
	}
	return parts
}

// joinedPieces are for a piece of a filter and its tag, which the cipher wants side by side.
var joinedPieces = sync.Pool{New: func() any { return new([pieceSize + crypt.TagSize]byte) }}

// sealPiece is seal for a piece of a filter, and appends its trailer to trailers.
func (s sealer) sealPiece(trailers, piece []byte, offset int64) []byte {
	if s.encrypter == nil {
		return le.AppendUint32(trailers, s.salt.sum(offset, piece))
	}
	buf := joinedPieces.Get().(*[pieceSize + crypt.TagSize]byte)
	defer joinedPieces.Put(buf)
	joined := s.encrypter.Encrypt(buf[:0], piece, offset)
	return append(trailers, joined[copy(piece, joined):]...)
}

// An unsealer checks the parts of a table.
type unsealer struct {
	salt      salt
	decrypter *crypt.Decrypter // nil for a plain table
}

func (u unsealer) trailerSize() int { return trailerSize(u.decrypter != nil) }

// unseal returns the content of part b, or nil if its trailer is wrong. It decrypts in place.
func (u unsealer) unseal(b []byte, offset int64) []byte {
	if u.decrypter != nil {
		content, _ := u.decrypter.Decrypt(b[:0], b, offset)
		return content
	}
	n := len(b) - checksumSize
	if n < 0 || le.Uint32(b[n:]) != u.salt.sum(offset, b[:n]) {
		return nil
	}
	return b[:n]
}

// unsealPiece is unseal for a piece of a filter.
func (u unsealer) unsealPiece(piece, trailer []byte, offset int64) bool {
	if u.decrypter == nil {
		return u.salt.sum(offset, piece) == le.Uint32(trailer)
	}
	buf := joinedPieces.Get().(*[pieceSize + crypt.TagSize]byte)
	defer joinedPieces.Put(buf)
	_, ok := u.decrypter.Decrypt(piece[:0], append(append(buf[:0], piece...), trailer...), offset)
	return ok
}
