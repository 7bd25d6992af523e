// Package wal writes and reads logs of opaque records. The store uses it for its
// write-ahead logs and for its manifest.
//
//	header  magic (8) | version (4) | nonce (8) | fixed size or 0 (8) | checksum (4)
//	record  checksum (4) | length, a varint above 0 | payload
//	marker  checksum (4) | 0 | nonce (8) | synced offset (8)
//
// A marker follows each sync and says how much of the log was then durable. A bad
// record below that offset is damage; any other is a tail torn by a crash. Checksums
// are seeded with the nonce and the offset, so a payload that holds the records of
// another log cannot pass for them.
//
// The package is a part of the store that is set out here to be read. Its
// signatures use internal types, so other modules have no use for it.
package wal

import (
	"bytes"
	"encoding/binary"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
)

// Magic is how a log begins.
const Magic = "winnowLG"

const (
	headerSize = 32
	markerSize = 21
	maxFraming = 4 + binary.MaxVarintLen32
)

var le = binary.LittleEndian

type header struct {
	nonce     uint64 // never 0, so that zeros are no marker
	fixedSize int64
	format    uint32
	key       *crypt.Decrypter // nil in a plain log
}

// start returns where the first record begins.
func (h header) start() int64 {
	if h.key != nil {
		return int64(encryptedHeaderSize)
	}
	return headerSize
}

func (h header) encode(secret *crypt.Secret) []byte {
	b := le.AppendUint32([]byte(Magic), secret.Version(h.format))
	b = le.AppendUint64(le.AppendUint64(b, h.nonce), uint64(h.fixedSize))
	return le.AppendUint32(b, base.Checksum(0, b))
}

func decodeHeader(name string, b []byte, secret *crypt.Secret) (h header, err error) {
	if string(b[:8]) != Magic || le.Uint32(b[28:]) != base.Checksum(0, b[:28]) {
		return header{}, base.Corrupt(name, 0, "bad header")
	}
	h = header{nonce: le.Uint64(b[12:]), fixedSize: int64(le.Uint64(b[20:]))}
	if h.format, err = secret.Format(name, le.Uint32(b[8:])); err != nil || secret == nil {
		return h, err
	}
	err = h.unlock(name, b, secret)
	return h, err
}

// CheckHeader returns an error unless start, the beginning of a file, is a plain log's header of a known format.
func CheckHeader(name string, start []byte) error {
	if len(start) < headerSize {
		return base.Corrupt(name, 0, "bad header")
	}
	_, err := decodeHeader(name, start, nil)
	return err
}

// seed starts the checksum of the record with the given offset and payload length.
func (h header) seed(offset int64, length int) uint32 {
	return uint32((h.nonce + uint64(offset) + uint64(length)<<34) * 0x9E3779B97F4A7C15 >> 32)
}

// appendFraming adds what precedes rest in a record at offset, whose payload is head and then rest.
func (h header) appendFraming(dst []byte, offset int64, head, rest []byte) []byte {
	length := len(head) + len(rest)
	sum := h.seed(offset, length)
	if len(head) > 0 {
		sum = base.Checksum(sum, head)
	}
	dst = le.AppendUint32(dst, base.Checksum(sum, rest))
	return append(binary.AppendUvarint(dst, uint64(length)), head...)
}

// markerStart returns what every marker has after its 0.
func (h header) markerStart() []byte {
	b := le.AppendUint64(make([]byte, 0, 8), h.nonce)
	if h.key != nil {
		return b[:markerSumAt-5]
	}
	return b
}

func (h header) appendMarker(dst []byte, offset, synced int64) []byte {
	at := len(dst)
	dst = append(append(dst, 0, 0, 0, 0, 0), h.markerStart()...)
	if h.key != nil {
		dst = append(dst, h.markerSum(offset, synced)...)
	}
	dst = le.AppendUint64(dst, uint64(synced))[:at+markerSize]
	le.PutUint32(dst[at:], base.Checksum(h.seed(offset, 0), dst[at+4:]))
	return dst
}

// marker returns the synced offset, if b begins with the marker that belongs at offset.
func (h header) marker(b []byte, offset int64) (synced int64, ok bool) {
	if len(b) < markerSize || b[4] != 0 || !bytes.HasPrefix(b[5:], h.markerStart()) ||
		le.Uint32(b) != base.Checksum(h.seed(offset, 0), b[4:markerSize]) {
		return 0, false
	}
	if h.key != nil {
		return int64(le.Uint64(b[13:]) >> 16), true
	}
	return int64(le.Uint64(b[13:])), true
}
