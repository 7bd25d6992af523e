// Package textio turns text files into a stream of UTF-8, and makes arbitrary
// bytes safe to show on a terminal.
package textio

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

const (
	window     = 64 << 10 // how much text must be valid for a file to be read as UTF-8
	sampleSize = 30       // bytes on each side of the first character of a Sample
)

// A Sample is the text on both sides of a place in a file.
type Sample struct{ Before, After string }

// A Reader decodes text to UTF-8 in bounded memory. It never substitutes a
// replacement character: what it cannot decode is an ErrEncoding.
type Reader struct {
	src     *bufio.Reader
	named   Encoding
	started bool
	text    io.Reader // nil until the encoding is known
	recent  []byte    // the last of the ASCII that was read meanwhile
	assumed *Sample
}

// NewReader returns a Reader of r without its byte-order mark. Line ends are
// left as they are.
func NewReader(r io.Reader, enc Encoding) *Reader {
	return &Reader{src: bufio.NewReaderSize(r, window), named: enc}
}

// Assumed1252 returns the text around the first byte beyond ASCII, if the file
// was read as Windows-1252 only because it is not UTF-8, and otherwise nil.
func (r *Reader) Assumed1252() *Sample { return r.assumed }

// Read implements io.Reader.
func (r *Reader) Read(p []byte) (int, error) {
	if !r.started {
		if err := r.start(); err != nil {
			return 0, err
		}
		r.started = true
	}
	if r.text == nil {
		// UTF-8 and Windows-1252 agree on ASCII, so the choice waits for another byte.
		if n, err := r.readASCII(p); n > 0 || len(p) == 0 || err != nil {
			return n, err
		}
		if err := r.choose(); err != nil {
			return 0, err
		}
	}
	return r.text.Read(p)
}

// peek returns a full window unless the input ends first, so that no outcome
// depends on how a pipe cuts the input up.
func (r *Reader) peek() ([]byte, error) {
	head, err := r.src.Peek(window)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, err
}

// start applies the byte-order mark or the named encoding, if there is one.
func (r *Reader) start() error {
	head, err := r.peek()
	if err != nil {
		return err
	}
	for _, m := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(m.mark)) {
			r.text = transform.NewReader(r.src, m.enc.decoder())
			_, err := r.src.Discard(len(m.mark))
			return err
		}
	}
	firstLine, _, _ := bytes.Cut(bytes.TrimLeft(head, "\r\n"), []byte("\n"))
	switch {
	case r.named == Bytes:
		r.text = r.src
	case r.named != Encoding{}:
		r.text = transform.NewReader(r.src, r.named.decoder())
	case bytes.IndexByte(firstLine, 0) >= 0:
		return fmt.Errorf("%w: the first line has zero bytes, as in UTF-16 without a byte-order mark", ErrEncoding)
	}
	return nil
}

func (r *Reader) readASCII(p []byte) (int, error) {
	if _, err := r.src.Peek(1); err != nil {
		return 0, err
	}
	buffered, _ := r.src.Peek(min(len(p), r.src.Buffered())) // cannot fail
	ascii := buffered[:asciiPrefix(buffered)]
	r.recent = append(tail(r.recent), tail(ascii)...)
	return r.src.Discard(copy(p, ascii))
}

func tail(b []byte) []byte { return b[max(len(b)-sampleSize, 0):] }

func asciiPrefix(b []byte) int {
	const highBits = 0x8080808080808080
	n := 0
	for n+8 <= len(b) && binary.LittleEndian.Uint64(b[n:n+8])&highBits == 0 {
		n += 8
	}
	for n < len(b) && b[n] < utf8.RuneSelf {
		n++
	}
	return n
}

// choose settles on UTF-8 or Windows-1252, at the first byte beyond ASCII.
func (r *Reader) choose() error {
	head, err := r.peek()
	if err != nil {
		return err
	}
	_, _, err = encoding.UTF8Validator.Transform(make([]byte, len(head)), head, len(head) < window)
	if !errors.Is(err, encoding.ErrInvalidUTF8) || startsUTF8(head) {
		r.text = transform.NewReader(r.src, utf8Text.decoder())
		return nil
	}
	after, err := windows1252.codec.NewDecoder().Bytes(head[:min(len(head), sampleSize)])
	r.assumed = &Sample{Before: string(tail(r.recent)), After: string(after)}
	r.text = transform.NewReader(r.src, refuseUTF8{windows1252.decoder()})
	return err
}
