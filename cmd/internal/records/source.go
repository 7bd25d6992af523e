package records

import (
	"errors"
	"io"
)

// sampleSize is the size of a source's window, and so how much of a file
// detection sees.
const sampleSize = 256 << 10

// eof is what a source returns in place of a byte once it has no more, whether
// the input ended or failed.
const eof = -1

// errTooLong stops a parser at a limit. Its caller knows which limit that was.
var errTooLong = errors.New("too long")

// A byteSet holds the bytes at which a run of text stops.
type byteSet [256]bool

func setOf(members string) *byteSet {
	var s byteSet
	for i := range len(members) {
		s[members[i]] = true
	}
	return &s
}

// span returns the length of the prefix of b that has no member of s.
func (s *byteSet) span(b []byte) int {
	n := 0
	for ; len(b)-n >= 4; n += 4 {
		if q := b[n : n+4 : n+4]; s[q[0]] || s[q[1]] || s[q[2]] || s[q[3]] {
			break
		}
	}
	for n < len(b) && !s[b[n]] {
		n++
	}
	return n
}

// A source is a window that slides over the input. A parser copies out what it
// wants as it goes, so a record may be far larger than the window.
type source struct {
	r    io.Reader
	buf  []byte
	pos  int
	err  error // why nothing follows buf
	line int64 // of the byte at pos; parsers keep it with endLine

	// While capturing, every byte that is consumed is also kept.
	capturing    bool
	captured     []byte
	captureFrom  int // where in buf the bytes that are not yet captured start
	captureLimit int
}

func newSource(r io.Reader) *source {
	return &source{r: r, buf: make([]byte, 0, sampleSize), line: 1}
}

// sample returns a source over a full window of what comes next, for a trial
// parse. It consumes nothing, and is valid until s moves.
func (s *source) sample() *source {
	s.buf = s.buf[:copy(s.buf, s.buf[s.pos:])]
	s.pos = 0
	for s.err == nil && len(s.buf) < cap(s.buf) {
		var n int
		n, s.err = s.r.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf = s.buf[:len(s.buf)+n]
	}
	return &source{buf: s.buf, err: io.EOF, line: s.line}
}

// peek returns the next byte, or eof.
func (s *source) peek() int {
	if s.pos < len(s.buf) {
		return int(s.buf[s.pos])
	}
	return s.refill()
}

func (s *source) refill() int {
	if s.capturing {
		s.extendCapture()
		if len(s.captured) > s.captureLimit {
			s.err = errTooLong
		}
	}
	for s.err == nil {
		var n int
		n, s.err = s.r.Read(s.buf[:cap(s.buf)])
		s.buf = s.buf[:n]
		s.pos, s.captureFrom = 0, 0
		if n > 0 {
			return int(s.buf[0])
		}
	}
	return eof
}

// failure returns the read error that ended the input, once all before it is
// consumed. Report it in place of the parser's error, which it caused.
func (s *source) failure() error {
	if s.err == nil || s.pos < len(s.buf) || errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}

// accept consumes the next byte if it is c.
func (s *source) accept(c byte) bool {
	if s.peek() != int(c) {
		return false
	}
	s.pos++
	return true
}

// until appends input to dst up to a member of stop, and returns that member,
// unconsumed, or eof. It gives up as soon as dst would outgrow limit.
func (s *source) until(dst []byte, stop *byteSet, limit int) ([]byte, int, error) {
	for {
		rest := s.buf[s.pos:]
		n := stop.span(rest)
		if len(dst)+n > limit {
			return dst, eof, errTooLong
		}
		dst = appendWithin(dst, rest[:n], limit)
		s.pos += n
		if n < len(rest) {
			return dst, int(rest[n]), nil
		}
		if s.refill() == eof {
			return dst, eof, nil
		}
	}
}

// appendWithin appends to a buffer that will not be filled far past limit. It
// doubles while small and then takes all that it may need, so a huge record
// leaves little garbage. Memory that is never filled is never touched.
func appendWithin(dst, b []byte, limit int) []byte {
	if need := len(dst) + len(b); need > cap(dst) {
		size := 2 * need
		if need > max(limit/16, sampleSize) {
			size = max(limit, need) + sampleSize
		}
		dst = append(make([]byte, 0, size), dst...)
	}
	return append(dst, b...)
}

// endLine consumes one line end of any kind and returns it, or "" if there is none.
func (s *source) endLine() string {
	cr := s.accept('\r')
	lf := s.accept('\n')
	if !cr && !lf {
		return ""
	}
	s.line++
	switch {
	case !cr:
		return "\n"
	case lf:
		return "\r\n"
	}
	return "\r"
}

// skipTo consumes input until the given line starts.
func (s *source) skipTo(line int64) {
	for s.line < line && s.peek() != eof {
		if s.endLine() == "" {
			s.pos++
		}
	}
}

func (s *source) startCapture(limit int) {
	s.capturing = true
	s.captured = s.captured[:0]
	s.captureFrom = s.pos
	s.captureLimit = limit
}

func (s *source) extendCapture() {
	s.captured = appendWithin(s.captured, s.buf[s.captureFrom:s.pos], s.captureLimit)
	s.captureFrom = s.pos
}

func (s *source) stopCapture() []byte {
	s.extendCapture()
	s.capturing = false
	return s.captured
}
