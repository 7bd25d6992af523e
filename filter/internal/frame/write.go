package frame

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/winnow/winnow/filter/internal/sizing"
)

// A Body writes the Header.Size bytes of a frame's body.
type Body func(io.Writer) error

// Raw returns the Body that consists of p.
func Raw(p []byte) Body {
	return func(w io.Writer) error {
		_, err := w.Write(p)
		return err
	}
}

var errZero = fmt.Errorf("%w: the zero value has no encoding; make the filter with its constructor", sizing.ErrInvalid)

// Write writes one frame, and returns the number of bytes written.
func Write(w io.Writer, h Header, body Body) (int64, error) {
	if h.Size == 0 {
		return 0, errZero
	}
	head := h.encode()
	out := &summingWriter{w: w}
	if _, err := out.Write(head); err != nil {
		return out.n, err
	}
	out.sum = binary.LittleEndian.Uint32(head[summedSize:])
	if err := body(out); err != nil {
		return out.n, err
	}
	_, err := out.Write(binary.LittleEndian.AppendUint32(nil, out.sum))
	return out.n, err
}

// Marshal returns one frame.
func Marshal(h Header, body Body) ([]byte, error) {
	if h.Size > math.MaxInt-Overhead {
		return nil, fmt.Errorf("%w: an encoding of %d bytes does not fit in memory", sizing.ErrInvalid, h.Size)
	}
	buf := bytes.NewBuffer(make([]byte, 0, h.Size+Overhead))
	if _, err := Write(buf, h, body); err != nil {
		return nil, err
	}
	return buf.Bytes(), nil
}

func (h Header) encode() []byte {
	le := binary.LittleEndian
	b := append(make([]byte, 0, headerSize), magic...)
	b = le.AppendUint16(b, version)
	b = le.AppendUint16(b, uint16(h.Kind))
	b = le.AppendUint64(b, h.Fingerprint)
	b = le.AppendUint64(b, uint64(h.Size))
	for _, p := range h.Params {
		b = le.AppendUint64(b, p)
	}
	b = le.AppendUint32(b, 0)
	return le.AppendUint32(b, checksum(0, b))
}

type summingWriter struct {
	w   io.Writer
	n   int64
	sum uint32
}

func (s *summingWriter) Write(p []byte) (int, error) {
	n, err := s.w.Write(p)
	s.n += int64(n)
	s.sum = checksum(s.sum, p[:n])
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return n, err
}
