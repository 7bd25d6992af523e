// Package textio is the border between people's text and the commands. It
// turns files, however they were saved, into a stream of UTF-8, and it makes
// arbitrary bytes safe to show on a terminal.
package textio

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"
)

// ErrEncoding marks bytes that are not text in the encoding that was named or
// detected. A Reader delivers everything before them first, so its caller
// knows the line.
var ErrEncoding = errors.New("bad text encoding")

// window is how much input one step decodes, and how far detection looks ahead.
const window = 64 << 10

// An Encoding says how to read a file that has no byte-order mark; a mark
// always wins. The zero value detects UTF-8, UTF-16 and Windows-1252.
type Encoding struct {
	name   string
	legacy encoding.Encoding // nil for the encodings decoded in this package
}

// Bytes passes a file without a byte-order mark through unchanged.
var Bytes = Encoding{name: nameBytes}

const (
	nameBytes   = "bytes"
	nameUTF8    = "utf-8"
	nameUTF16LE = "utf-16le"
	nameUTF16BE = "utf-16be"
	nameUTF32LE = "utf-32le"
	nameUTF32BE = "utf-32be"
	name1252    = "windows-1252"
)

// ParseEncoding returns the encoding with one of the labels that browsers
// accept, or with the name "auto" or "bytes".
func ParseEncoding(label string) (Encoding, error) {
	switch strings.ToLower(label) {
	case "", "auto":
		return Encoding{}, nil
	case nameBytes:
		return Bytes, nil
	}
	if enc, err := htmlindex.Get(label); err == nil && enc != encoding.Replacement {
		name, err := htmlindex.Name(enc)
		if name == nameUTF8 || name == nameUTF16LE || name == nameUTF16BE {
			enc = nil
		}
		return Encoding{name: name, legacy: enc}, err
	}
	return Encoding{}, fmt.Errorf("unknown encoding %q; use auto, bytes, or a name such as utf-8, utf-16le, windows-1252 or shift_jis", label)
}

// A step decodes a prefix of src, which is the rest of the input if last is
// set. Unless it fails it consumes at least one byte. The output may alias src.
type step func(src []byte, last bool) (out []byte, consumed int, err error)

// A Reader decodes text to UTF-8 in bounded memory. It never substitutes a
// replacement character: what it cannot decode is an ErrEncoding.
type Reader struct {
	src     *bufio.Reader
	enc     Encoding
	step    step   // nil before the first Read
	pending []byte // decoded and not yet returned
	scratch []byte
	err     error
}

// NewReader returns a Reader of r without its byte-order mark. Line ends are
// left as they are.
func NewReader(r io.Reader, enc Encoding) *Reader {
	return &Reader{src: bufio.NewReaderSize(r, window), enc: enc}
}

// Encoding names the encoding in use. It is empty while the text has been
// plain ASCII and nothing needed deciding.
func (r *Reader) Encoding() string { return r.enc.name }

// Read implements io.Reader.
func (r *Reader) Read(p []byte) (int, error) {
	for len(r.pending) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.err = r.advance()
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// advance decodes the next window. Windows are always full until the input
// ends, so the outcome does not depend on how a pipe cuts it up.
func (r *Reader) advance() error {
	src, err := r.src.Peek(window)
	last := errors.Is(err, io.EOF)
	if len(src) == 0 || err != nil && !last {
		return err
	}
	if r.step == nil {
		return r.start(src)
	}
	out, n, err := r.step(src, last)
	r.pending = out
	_, _ = r.src.Discard(n) // cannot fail: the bytes are buffered
	return err
}

// start chooses the first step from the head of the input.
func (r *Reader) start(head []byte) error {
	if name, size := byteOrderMark(head); size > 0 {
		r.enc = Encoding{name: name}
		_, _ = r.src.Discard(size) // cannot fail: the bytes are buffered
	} else if r.enc.name == "" {
		r.enc.name = guessUTF16(head)
	}
	switch r.enc.name {
	case "":
		r.step = r.undecided
	case nameBytes:
		r.step = passBytes
	case nameUTF8:
		r.step = passUTF8
	case nameUTF16LE, nameUTF16BE, nameUTF32LE, nameUTF32BE:
		r.step = r.decodeWide
	default:
		r.src = bufio.NewReaderSize(transform.NewReader(r.src, r.enc.legacy.NewDecoder()), window)
		r.step = r.passDecoded
	}
	return nil
}
