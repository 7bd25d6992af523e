package backup

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/crypt"
)

// Reader reads a backup, and nothing past its end. It is a compaction.Source of one keyspace
// at a time.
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

	decrypter *crypt.Decrypter // nil for a plain stream
	frames    int64

	paused   bool   // at the end of the stream, or of a keyspace
	record   []byte // of the keyspace that follows
	lastSeq  uint64
	operands uint64 // that the last key has had, if it has had no put
}

// NewReader checks the header of the backup in r, which must be encrypted under key, or plain if that is nil.
func NewReader(r io.Reader, key *crypt.Key) (*Reader, error) {
	b := &Reader{r: r}
	header, err := b.read(12)
	if len(header) >= len(magic) && string(header[:len(magic)]) != magic {
		return nil, base.Corrupt(name, 0, "it does not begin as a Winnow backup does")
	} else if err != nil {
		return nil, err
	}
	version := le.Uint32(header[8:])
	if key != nil && version <= base.FormatVersion {
		return nil, crypt.NeedlessKey(name)
	}
	format, err := key.Stream().Format(name, version)
	if err != nil {
		return nil, err
	}
	header = bytes.Clone(b.stored.Bytes())
	if b.Origin.Format = max(int(format), base.Format1); format >= base.Format2 {
		mode, err := b.read(4)
		if err != nil {
			return nil, err
		}
		b.Origin.Mode = fs.FileMode(le.Uint32(mode)).Perm()
	}
	if key != nil {
		if err := b.unlock(key, append(header, b.stored.Bytes()...)); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// unlock reads the seed that follows header.
func (r *Reader) unlock(key *crypt.Key, header []byte) error {
	b, err := r.read(crypt.SeedSize + crypt.TagSize)
	if err != nil {
		return err
	}
	r.decrypter = key.Stream().Decrypter(crypt.Seed(b), header)
	if _, ok := r.decrypter.Decrypt(nil, b[crypt.SeedSize:], 0); !ok {
		return crypt.WrongKey(name)
	}
	return nil
}

// payload reads a frame, and returns what it holds.
func (r *Reader) payload() ([]byte, error) {
	at := r.offset
	b, err := r.read(4)
	if err != nil {
		return nil, err
	}
	length := le.Uint32(b)
	if length > 2*maxFrame {
		return nil, r.Malformed()
	}
	if b, err = r.read(int(length)); err != nil || r.decrypter == nil {
		return b, err
	}
	r.frames++
	b, ok := r.decrypter.Decrypt(b[:0], b, r.frames)
	if !ok {
		return nil, base.Corrupt(name, at, "a frame has its checksum, and does not decrypt")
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

// nextFrame returns false at the end of the stream or of a keyspace, and after an error.
func (r *Reader) nextFrame() (bool, error) {
	b, err := r.payload()
	if err != nil || len(b) == 0 {
		return false, err
	}
	if n, err := s2.DecodedLen(b); err != nil || n > maxFrame {
		return false, r.Malformed()
	}
	if r.decoded, err = s2.Decode(r.decoded[:cap(r.decoded)], b); err != nil {
		return false, r.Malformed()
	}
	if len(r.decoded) > 0 && r.decoded[0] == keyspaceTag && r.Origin.Format >= base.Format2 {
		d := base.Decoder{Rest: r.decoded[1:]}
		if r.lastSeq, r.record = d.Seq(), d.Rest; len(r.record) == 0 {
			return false, r.Malformed()
		}
		return false, nil
	}
	if _, ok := batch.Parse(r.decoded); !ok {
		return false, r.Malformed()
	}
	r.ops = batch.NewReader(r.decoded)
	return true, nil
}

// Malformed returns the error for a frame that has its checksum and yet makes no sense.
func (r *Reader) Malformed() error { return base.Corrupt(name, r.offset, "a frame is malformed") }

// SeekGE starts the keyspace, and ignores its argument.
func (r *Reader) SeekGE([]byte) *base.Entry { return r.Next() }

// Next returns the next put or operand, or nil at the end of the keyspace or after an error.
func (r *Reader) Next() *base.Entry {
	for !r.paused && !r.ops.Next(&r.entry) {
		r.advance()
	}
	if r.paused {
		return nil
	}
	e := &r.entry
	if r.operands > 0 && !bytes.Equal(e.Key, r.last[:len(r.last)-1]) {
		r.operands = 0
	}
	ordered := r.operands > 0 || bytes.Compare(e.Key, r.last) >= 0
	if e.Kind == base.KindMerge && r.operands < r.lastSeq {
		e.Seq = r.lastSeq - r.operands
		r.operands++
	} else if e.Seq, r.operands = 0, 0; e.Kind != base.KindPut {
		ordered = false
	}
	if !ordered || e.Expiry == base.KeepExpiry || e.Keyspace != 0 {
		r.err, r.paused = r.Malformed(), true
		return nil
	}
	r.last = append(append(r.last[:0], e.Key...), 0)
	return e
}

func (r *Reader) advance() {
	var more bool
	more, r.err = r.nextFrame()
	r.paused = !more
}

// Keyspace goes on to the keyspace that starts where the reader is, if one does. It returns its
// record, which holds until the next move, and a number at or above that of each of its operands.
func (r *Reader) Keyspace() (record []byte, lastSeq uint64, starts bool) {
	if !r.paused && r.ops.Left() == 0 {
		r.advance()
	}
	if record = r.record; record == nil || r.err != nil {
		return nil, 0, false
	}
	r.paused, r.record, r.last, r.operands = false, nil, r.last[:0], 0
	return record, r.lastSeq, true
}

// Err returns the error that ended the stream early.
func (r *Reader) Err() error { return r.err }
