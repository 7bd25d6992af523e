package wal

import (
	"crypto/hmac"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
)

// In an encrypted log each payload is encrypted with its record's offset as the nonce, and
//
//	header  the plain header (32) | envelope or zeros (88) | seed (32) | checksum (4)
//	marker  checksum (4) | 0 | the start of the nonce (2) | sum (8) | synced offset (6)
//
// Checksums are outside the encryption, so they still tell a torn tail. A marker has a keyed sum instead of
// being encrypted, since one that could not be written leaves its offset to the next record.
const (
	seedAt              = headerSize + len(crypt.Envelope{})
	encryptedHeaderSize = seedAt + crypt.SeedSize + 4

	markerSumAt    = 7
	markerSyncedAt = 15
)

// EncryptionOverhead is what encryption adds to SizeFor.
const EncryptionOverhead = int64(encryptedHeaderSize - headerSize + crypt.TagSize)

// encrypt gives w a key of its own, and returns the header that follows from the plain one.
func (w *Writer) encrypt(plain []byte, opts Options) []byte {
	b := append(plain, make([]byte, seedAt-headerSize)...)
	if opts.Envelope != nil {
		copy(b[headerSize:], opts.Envelope[:])
	}
	w.encrypter = opts.Secret.NewEncrypter(b)
	w.key = w.encrypter.Decrypter
	b = append(b, w.encrypter.Seed[:]...)
	return le.AppendUint32(b, base.Checksum(0, b))
}

func checkEncryptedHeader(name string, b []byte) error {
	if n := encryptedHeaderSize - 4; len(b) < encryptedHeaderSize || le.Uint32(b[n:]) != base.Checksum(0, b[:n]) {
		return base.Corrupt(name, 0, "bad header")
	}
	return nil
}

// ReadEnvelope returns the envelope in the header of a log, or nil if that is not encrypted.
func ReadEnvelope(file vfs.File, name string) (*crypt.Envelope, error) {
	b := make([]byte, encryptedHeaderSize)
	n, err := file.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := CheckHeader(name, b[:n]); !errors.Is(err, crypt.ErrKey) {
		return nil, err
	}
	if err := checkEncryptedHeader(name, b[:n]); err != nil {
		return nil, err
	}
	return (*crypt.Envelope)(b[headerSize:]), nil
}

// longPayloads keeps a writer from holding on to the memory of its longest record.
var longPayloads = sync.Pool{New: func() any { return new([]byte) }}

// writeEncrypted needs mu.
func (w *Writer) writeEncrypted(head, rest []byte) error {
	buf, length := &w.encrypted, len(head)+len(rest)
	if length >= longRecord {
		buf = longPayloads.Get().(*[]byte)
		defer longPayloads.Put(buf)
	}
	b := slices.Grow((*buf)[:0], length+crypt.TagSize)
	if len(head) > 0 {
		rest = append(append(b, head...), rest...)
	}
	*buf = w.encrypter.Encrypt(b, rest, w.out.end)
	return w.write(nil, *buf)
}

// decrypt works in place, since the reader does not go back in its buffer after a success.
func (r *Reader) decrypt(stored []byte) ([]byte, error) {
	payload, ok := r.key.Decrypt(stored[:0], stored, r.record)
	if !ok {
		r.buf, r.next = r.buf[:0], r.record
		return nil, base.Corrupt(r.name, r.record, "a record has its checksum, and does not decrypt")
	}
	return payload, nil
}

func (h header) markerSum(offset, synced int64) []byte {
	return h.key.Sum(le.AppendUint64(le.AppendUint64(nil, uint64(offset)), uint64(synced)))[:markerSyncedAt-markerSumAt]
}

// forged reports whether the marker in b, which has its checksum, was written without the key.
func (h header) forged(b []byte, offset, synced int64) bool {
	return h.key != nil && !hmac.Equal(b[markerSumAt:markerSyncedAt], h.markerSum(offset, synced))
}
