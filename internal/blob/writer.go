package blob

import (
	"errors"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

const (
	// Whole, aligned writes let the kernel cache the file in large pages.
	writeSize = 256 << 10
	// Writeback starts in steps of this size, so that the final sync is short.
	writebackSize = 2 << 20
	// A value is stored as it is unless its first piece shrinks by one part in so many.
	leastSaving = 8
)

// Writer writes a blob file. One of Finish and Abandon must end its use.
type Writer struct {
	file      vfs.File
	number    uint64
	method    sstable.Compression
	encrypter *crypt.Encrypter // nil for a plain file
	*writeBuffers
	ref                Ref // of the value that is being added
	written, writeback int64
	err                error
}

type writeBuffers struct {
	out       []byte // follows what has been written
	piece     []byte
	encrypted []byte
}

var writeBufferPool = sync.Pool{New: func() any { return &writeBuffers{out: make([]byte, 0, writeSize)} }}

// NewWriter returns a writer to the empty file, which it will close. Its references carry number.
// It encrypts unless secret is nil.
func NewWriter(file vfs.File, number uint64, method sstable.Compression, secret *crypt.Secret) *Writer {
	b := writeBufferPool.Get().(*writeBuffers)
	b.out = appendHeader(b.out[:0], secret.Version(base.Format2))
	w := &Writer{file: file, number: number, method: method, writeBuffers: b}
	if secret != nil {
		w.encrypter = secret.NewEncrypter(nil)
		w.append(encodeSeed(w.encrypter.Seed))
	}
	return w
}

// Size returns the length of the file so far.
func (w *Writer) Size() int64 { return w.written + int64(len(w.out)) }

// Add appends a value.
func (w *Writer) Add(value []byte) (Ref, error) {
	w.begin()
	for len(value) > 0 && w.err == nil {
		n := min(len(value), pieceSize)
		w.addPiece(value[:n])
		value = value[n:]
	}
	return w.ref, w.err
}

// Copy appends the value that ref has in r. An error in reading it leaves the writer usable,
// with some bytes that nothing refers to, and Err nil.
func (w *Writer) Copy(r *Reader, ref Ref) (Ref, error) {
	w.begin()
	err := r.pieces(ref, func(piece []byte) error {
		w.addPiece(piece)
		return w.err
	})
	return w.ref, err
}

// Err returns the failure of a write, after which the file is of no use.
func (w *Writer) Err() error { return w.err }

func (w *Writer) begin() {
	w.ref = Ref{File: w.number, Offset: w.Size(), Method: sstable.None}
	if w.encrypter != nil {
		w.ref.FileID = fileID(w.encrypter.Seed)
	}
}

func (w *Writer) addPiece(piece []byte) {
	stored := piece
	if first := w.ref.Size == 0; w.method != sstable.None && (first || w.ref.Method != sstable.None) {
		w.piece = appendPiece(w.piece[:0], piece, w.method)
		if !first || saves(w.piece, piece) {
			stored = w.piece
			w.ref.Method = w.method
		}
	}
	if w.encrypter != nil {
		stored = w.encrypt(stored)
	} else {
		w.ref.Sum = base.Checksum(w.ref.Sum, stored)
	}
	w.ref.Size += int64(len(piece))
	w.ref.Stored += int64(len(stored))
	w.append(stored)
}

// encrypt returns what an encrypted file has in place of the next piece. Its length stays readable.
func (w *Writer) encrypt(stored []byte) []byte {
	b := w.encrypted[:0]
	if w.ref.Method != sstable.None {
		stored = stored[lengthSize:]
		b = le.AppendUint32(b, uint32(len(stored)))
	}
	w.encrypted = w.encrypter.Encrypt(b, stored, w.Size()+int64(len(b)))
	return w.encrypted
}

func (w *Writer) append(stored []byte) {
	for len(stored) > 0 {
		n := min(len(stored), writeSize-len(w.out))
		w.out = append(w.out, stored[:n]...)
		if stored = stored[n:]; len(w.out) == writeSize {
			w.flush()
		}
	}
}

func saves(stored, piece []byte) bool { return len(stored) <= len(piece)-len(piece)/leastSaving }

// Compresses reports whether a Writer with the given method would compress value.
func Compresses(value []byte, method sstable.Compression) bool {
	if method == sstable.None {
		return false
	}
	b := writeBufferPool.Get().(*writeBuffers)
	defer writeBufferPool.Put(b)
	piece := value[:min(len(value), pieceSize)]
	b.piece = appendPiece(b.piece[:0], piece, method)
	return saves(b.piece, piece)
}

func (w *Writer) flush() {
	if w.err == nil {
		_, w.err = w.file.WriteAt(w.out, w.written)
	}
	w.written += int64(len(w.out))
	w.out = w.out[:0]
	if w.err == nil && w.written-w.writeback >= writebackSize {
		w.file.StartSync(w.writeback, w.written-w.writeback)
		w.writeback = w.written
	}
}

// Finish completes the file, syncs and closes it, and returns its size.
func (w *Writer) Finish() (int64, error) {
	if w.encrypter != nil {
		w.append(encodeSeed(w.encrypter.Seed))
	}
	if w.flush(); w.err == nil {
		w.err = w.file.Sync()
	}
	return w.written, errors.Join(w.err, w.Abandon())
}

// Abandon closes the file as it is. The caller removes it.
func (w *Writer) Abandon() error {
	writeBufferPool.Put(w.writeBuffers)
	w.writeBuffers = nil
	return w.file.Close()
}
