package records

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The characters that JSON escapes with one letter, and those letters.
const (
	escapedChars  = "\"\\/\b\f\n\r\t"
	escapeLetters = `"\/bfnrt`
)

// maxDepth is how deep encoding/json, which validates values, lets them nest.
const maxDepth = 10000

var (
	// stringStops holds the bytes that cannot stand for themselves in a string.
	stringStops = func() *byteSet {
		s := setOf(`"\`)
		for c := range ' ' {
			s[c] = true
		}
		return s
	}()
	scalarStops = setOf(",]} \t\r\n")
	nestedStops = setOf("\"\\[]{}\r\n")

	errJSONCut = errors.New("the JSON ends in the middle of an object; the file may be cut short")
)

// plainSpan is stringStops.span, eight bytes at a time.
func plainSpan(b []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(b); n += 8 {
		// A subtraction sets the high bit of a byte that is below the subtrahend.
		// Borrows spoil only later bytes, and w's own high bits are masked out.
		w := binary.LittleEndian.Uint64(b[n:])
		if hits := ((w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) &^ w & highs; hits != 0 {
			return n + bits.TrailingZeros64(hits)/8
		}
	}
	return n + stringStops.span(b[n:])
}

// appendEscaped appends b as the inside of a JSON string.
func appendEscaped(dst, b []byte) []byte {
	for {
		n := plainSpan(b)
		dst = append(dst, b[:n]...)
		if n == len(b) {
			return dst
		}
		if i := strings.IndexByte(escapedChars, b[n]); i >= 0 {
			dst = append(dst, '\\', escapeLetters[i])
		} else {
			dst = hex.AppendEncode(append(dst, `\u00`...), b[n:n+1])
		}
		b = b[n+1:]
	}
}

// escapedLen returns how much appendEscaped would append, or any number above
// limit once it is past that.
func escapedLen(b []byte, limit int) int {
	size := len(b)
	for i := plainSpan(b); i < len(b) && size <= limit; i += 1 + plainSpan(b[i+1:]) {
		if strings.IndexByte(escapedChars, b[i]) >= 0 {
			size += len(`\n`) - 1
		} else {
			size += len(`\u0000`) - 1
		}
	}
	return size
}

// jsonText reads the tokens of JSON.
type jsonText struct{ *source }

// skipSpace returns the next byte that is not white space, unconsumed.
func (j jsonText) skipSpace() int {
	for {
		switch c := j.peek(); c {
		case ' ', '\t':
			j.pos++
		case '\r', '\n':
			j.endLine()
		default:
			return c
		}
	}
}

func (j jsonText) expect(c byte, what string) error {
	if j.skipSpace() != int(c) {
		return j.unexpected(what)
	}
	j.pos++
	return nil
}

func (j jsonText) unexpected(want string) error {
	if j.peek() == eof {
		return errJSONCut
	}
	rest := j.buf[j.pos:]
	return fmt.Errorf("bad JSON: expected %s, found %s", want, excerpt(rest[:lineStops.span(rest)]))
}

// unquote appends the content of a string whose opening quote is consumed.
func (j jsonText) unquote(dst []byte, limit int) ([]byte, error) {
	rest := j.buf[j.pos:]
	if n := plainSpan(rest); n < len(rest) && n <= limit && rest[n] == '"' {
		j.pos += n + 1
		return append(dst, rest[:n]...), nil
	}
	for {
		var c int
		var err error
		switch dst, c, err = j.until(dst, stringStops, limit); {
		case err != nil:
			return dst, err
		case c == eof:
			return dst, errJSONCut
		case c < ' ':
			return dst, fmt.Errorf("bad JSON: a string is not closed, or holds %q unescaped", rune(c))
		}
		j.pos++
		if c == '"' {
			return dst, nil
		}
		r, err := j.escape()
		if err != nil {
			return dst, err
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// escape reads what follows a backslash.
func (j jsonText) escape() (rune, error) {
	if i := strings.IndexByte(escapeLetters, byte(j.peek())); i >= 0 {
		j.pos++
		return rune(escapedChars[i]), nil
	}
	r, ok := j.codeUnit()
	if !ok {
		return 0, j.unexpected(`an escape such as \\ or \u00e9`)
	}
	if !utf16.IsSurrogate(r) {
		return r, nil
	}
	if j.accept('\\') {
		if low, ok := j.codeUnit(); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
			return utf16.DecodeRune(r, low), nil
		}
	}
	return 0, fmt.Errorf(`the escape \u%04x is half of a character, which UTF-8 cannot hold`, r)
}

// codeUnit reads a u and four hexadecimal digits.
func (j jsonText) codeUnit() (r rune, ok bool) {
	if !j.accept('u') {
		return 0, false
	}
	for range 4 {
		i := strings.IndexByte("0123456789abcdefABCDEF", byte(j.peek()))
		if i < 0 {
			return 0, false
		}
		j.pos++
		if i > 15 { // upper case
			i -= 6
		}
		r = r<<4 | rune(i)
	}
	return r, true
}

// literal returns, in buf, the text of a value that is not a string.
func (j jsonText) literal(buf []byte, limit int) (text []byte, err error) {
	if c := j.peek(); c == '{' || c == '[' {
		text, err = j.nested(buf[:0], limit)
	} else if text, _, err = j.until(buf[:0], scalarStops, limit); err == nil && len(text) == 0 {
		err = j.unexpected("a value")
	}
	if err == nil && !json.Valid(text) {
		err = fmt.Errorf("bad JSON: %s is not a value", excerpt(text))
	}
	return text, err
}

// nested appends an array or object, checking only that its brackets balance.
func (j jsonText) nested(dst []byte, limit int) ([]byte, error) {
	depth := 0
	quoted := false
	for {
		var c int
		var err error
		switch dst, c, err = j.until(dst, nestedStops, limit); {
		case err != nil:
			return dst, err
		case c == eof:
			return dst, errJSONCut
		case c == '\r' || c == '\n':
			if quoted {
				return dst, errors.New("bad JSON: a string is not closed")
			}
			dst = append(dst, j.endLine()...)
			continue
		}
		j.pos++
		dst = append(dst, byte(c))
		switch {
		case c == '\\':
			if next := j.peek(); next == '"' || next == '\\' {
				j.pos++
				dst = append(dst, byte(next))
			}
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return dst, fmt.Errorf("the JSON is nested deeper than the limit of %d levels", maxDepth)
			}
		default:
			if depth--; depth == 0 {
				return dst, nil
			}
		}
	}
}
