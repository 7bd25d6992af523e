package wal

import (
	"bytes"
	"crypto/hmac"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
)

// In an encrypted log each payload is padded, and encrypted with its record's offset as the nonce:
//
//	header  the plain header (32) | envelope or zeros (88) | seed (32) | sum (16) | checksum (4)
//	padding 1 (1) | zeros
//	marker  checksum (4) | 0 | the start of the nonce (2) | sum (8) | synced offset (6)
//
// Checksums are outside the encryption, so they still tell a torn tail. A marker has a keyed sum instead of
// being encrypted, since one that could not be written leaves its offset to the next record.
const (
	seedAt              = headerSize + len(crypt.Envelope{})
	headerSumAt         = seedAt + crypt.SeedSize
	headerSumSize       = 16
	encryptedHeaderSize = headerSumAt + headerSumSize + 4

	markerSumAt    = 7
	markerSyncedAt = 15
)

// The cipher takes whole strides about as fast as it takes a single block of what is left over. So a
// payload that nearly fills its last stride is padded, which can halve the time for a short one.
const (
	cipherStride = 128
	maxPadding   = cipherStride / 4
)

// EncryptionOverhead is the most that encryption adds to SizeFor.
const EncryptionOverhead = int64(encryptedHeaderSize - headerSize + maxPadding + crypt.TagSize)

// padding returns how many bytes follow a payload of n, at least 1.
func padding(n int) int {
	if left := cipherStride - n%cipherStride; left <= maxPadding {
		return left
	}
	return 1
}

var paddingBytes = [maxPadding]byte{1}

// encrypt gives w a key of its own, and returns the header that follows from the plain one.
func (w *Writer) encrypt(plain []byte, opts Options) []byte {
	b := make([]byte, seedAt, encryptedHeaderSize)
	copy(b, plain)
	if opts.Envelope != nil {
		copy(b[headerSize:], opts.Envelope[:])
	}
	w.encrypter = opts.Secret.NewEncrypter(b)
	w.key = w.encrypter.Decrypter
	b = append(append(b, w.encrypter.Seed[:]...), w.headerSum()...)
	return le.AppendUint32(b, base.Checksum(0, b))
}

// headerSum vouches for the header, since that is part of the key. Without it, a changed nonce would make
// all the records look like a torn tail.
func (h header) headerSum() []byte { return h.key.Sum(nil)[:headerSumSize] }

// unlock sets the key of the log whose encrypted header is b.
func (h *header) unlock(name string, b []byte, secret *crypt.Secret) error {
	if err := checkEncryptedHeader(name, b); err != nil {
		return err
	}
	h.key = secret.Decrypter(crypt.Seed(b[seedAt:]), b[:seedAt])
	if !hmac.Equal(b[headerSumAt:][:headerSumSize], h.headerSum()) {
		return base.Corrupt(name, 0, "its header was changed, or is that of another file")
	}
	return nil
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
	b := slices.Grow((*buf)[:0], w.stored(length))
	b = append(append(append(b, head...), rest...), paddingBytes[:padding(length)]...)
	*buf = w.encrypter.Encrypt(b[:0], b, w.out.end)
	return w.write(nil, *buf)
}

// decrypt works in place, since the reader does not go back in its buffer after a success.
func (r *Reader) decrypt(stored []byte) ([]byte, error) {
	padded, ok := r.key.Decrypt(stored[:0], stored, r.record)
	end := bytes.LastIndexByte(padded, 1)
	if !ok || end <= 0 {
		r.buf, r.next = r.buf[:0], r.record
		return nil, base.Corrupt(r.name, r.record, "a record has its checksum, and does not decrypt")
	}
	return padded[:end], nil
}

func (h header) markerSum(offset, synced int64) []byte {
	return h.key.Sum(le.AppendUint64(le.AppendUint64(nil, uint64(offset)), uint64(synced)))[:markerSyncedAt-markerSumAt]
}

// forged reports whether the marker in b, which has its checksum, was written without the key.
func (h header) forged(b []byte, offset, synced int64) bool {
	return h.key != nil && !hmac.Equal(b[markerSumAt:markerSyncedAt], h.markerSum(offset, synced))
}
