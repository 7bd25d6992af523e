// Package backup writes and reads the stream in which a store is copied.
//
//	header  magic (8) | version (4) | checksum (4)
//	mode    permission bits (4) | checksum (4), from format 2 on
//	frame   length (4) | checksum (4) | payload | checksum (4)
//
// A payload is compressed with S2. It is a batch of puts in order of key, where from format 2 on a
// key's operands go before its put, from newest to oldest. Or else it starts a keyspace:
//
//	keyspace  0xFF | last sequence number | record
//
// A frame of length 0 ends the stream. Each checksum continues the one before it, so frames cannot
// be lost, repeated or moved unnoticed, and a length is checked before it is believed.
//
// In an encrypted stream the mode is followed by
//
//	key  seed (32) | the tag of nothing, which tells a wrong key (16) | checksum (4)
//
// and each payload is encrypted under its frame's number, as is the empty one that ends the stream.
package backup

import (
	"encoding/binary"
	"io"
	"io/fs"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/crypt"
)

const (
	magic     = "winnowBK"
	name      = "the backup"
	frameSize = 256 << 10
	maxFrame  = frameSize + base.MaxValueSize + 2*base.MaxKeySize

	keyspaceTag = 0xFF // no operation has it
)

var le = binary.LittleEndian

// Writer writes a backup.
type Writer struct {
	w            io.Writer
	sum          uint32
	pending, out []byte
	encrypter    *crypt.Encrypter // nil for a plain stream
	frames       int64
}

// Origin is what a copy of a store inherits from it.
type Origin struct {
	Format int
	Mode   fs.FileMode // of its files, or 0 if that is unknown, as it is in a backup of format 1
}

// NewWriter returns a writer to w. It encrypts unless key is nil, which needs format 2.
func NewWriter(w io.Writer, origin Origin, key *crypt.Key) *Writer {
	secret := key.Stream()
	b := &Writer{w: w, out: le.AppendUint32([]byte(magic), secret.Version(uint32(origin.Format)))}
	b.seal(0)
	if at := len(b.out); origin.Format >= base.Format2 {
		b.out = le.AppendUint32(b.out, uint32(origin.Mode.Perm()))
		b.seal(at)
	}
	if at := len(b.out); secret != nil {
		b.encrypter = secret.NewEncrypter(b.out)
		b.out = b.encrypter.Encrypt(append(b.out, b.encrypter.Seed[:]...), nil, 0)
		b.seal(at)
	}
	return b
}

// seal appends the checksum of out[from:].
func (w *Writer) seal(from int) {
	w.sum = base.Checksum(w.sum, w.out[from:])
	w.out = le.AppendUint32(w.out, w.sum)
}

// Keyspace starts the keyspace that has the given record, unless that is nil. No key in it has more
// operands than lastSeq.
func (w *Writer) Keyspace(record []byte, lastSeq uint64) error {
	if record == nil {
		return nil
	}
	if err := w.flush(); err != nil {
		return err
	}
	w.pending = append(binary.AppendUvarint(append(w.pending, keyspaceTag), lastSeq), record...)
	return w.frame()
}

// Add appends the next put or operand, and reports whether it wrote a frame.
func (w *Writer) Add(e *base.Entry) (wrote bool, err error) {
	if w.pending = batch.Append(w.pending, e); len(w.pending) < frameSize {
		return false, nil
	}
	return true, w.frame()
}

func (w *Writer) frame() error {
	start := len(w.out)
	w.out = slices.Grow(w.out, 12+s2.MaxEncodedLen(len(w.pending))+crypt.TagSize)
	payload := w.out[start+8 : start+8]
	if len(w.pending) > 0 {
		payload = s2.Encode(w.out[start+8:cap(w.out)], w.pending)
	}
	if w.frames++; w.encrypter != nil {
		payload = w.encrypter.Encrypt(payload[:0], payload, w.frames)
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
	if err := w.flush(); err != nil {
		return err
	}
	return w.frame()
}

func (w *Writer) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	return w.frame()
}
