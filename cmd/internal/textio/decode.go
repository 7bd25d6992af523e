package textio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

func passBytes(src []byte, _ bool) ([]byte, int, error) { return src, len(src), nil }

func passUTF8(src []byte, last bool) ([]byte, int, error) {
	src = wholeRunes(src, last)
	if utf8.Valid(src) {
		return src, len(src), nil
	}
	n := 0
	for {
		c, size := utf8.DecodeRune(src[n:])
		if c == utf8.RuneError && size == 1 {
			return src[:n], n, fmt.Errorf("%w: byte 0x%02X is not UTF-8, as the rest of the file is", ErrEncoding, src[n])
		}
		n += size
	}
}

// wholeRunes drops a final character that the next window will complete.
func wholeRunes(src []byte, last bool) []byte {
	for i := len(src) - 1; !last && i >= 0 && i > len(src)-utf8.UTFMax; i-- {
		if utf8.RuneStart(src[i]) && !utf8.FullRune(src[i:]) {
			return src[:i]
		}
	}
	return src
}

// passDecoded passes on the output of a legacy decoder, which marks the bytes
// that it does not know with a replacement character.
func (r *Reader) passDecoded(src []byte, last bool) ([]byte, int, error) {
	src = wholeRunes(src, last)
	if i := bytes.Index(src, []byte("\uFFFD")); i >= 0 {
		return src[:i], i, r.invalid()
	}
	return src, len(src), nil
}

func (r *Reader) invalid() error {
	return fmt.Errorf("%w: the text is not valid %s here", ErrEncoding, r.enc.name)
}

// decodeWide decodes UTF-16 and UTF-32.
func (r *Reader) decodeWide(src []byte, last bool) ([]byte, int, error) {
	var order binary.ByteOrder = binary.LittleEndian
	if r.enc.name == nameUTF16BE || r.enc.name == nameUTF32BE {
		order = binary.BigEndian
	}
	next := nextUTF16
	if r.enc.name == nameUTF32LE || r.enc.name == nameUTF32BE {
		next = nextUTF32
	}
	r.scratch = r.scratch[:0]
	n := 0
	for n < len(src) && (last || n+4 <= len(src)) {
		c, size := next(src[n:], order)
		if size == 0 {
			return r.scratch, n, r.invalid()
		}
		r.scratch = utf8.AppendRune(r.scratch, c)
		n += size
	}
	return r.scratch, n, nil
}

// nextUTF16 returns the first character of src, with size 0 if it is invalid.
func nextUTF16(src []byte, order binary.ByteOrder) (c rune, size int) {
	if len(src) < 2 {
		return 0, 0
	}
	if c = rune(order.Uint16(src)); !utf16.IsSurrogate(c) {
		return c, 2
	}
	if len(src) >= 4 {
		if c = utf16.DecodeRune(c, rune(order.Uint16(src[2:]))); c != utf8.RuneError {
			return c, 4
		}
	}
	return 0, 0
}

// nextUTF32 returns the first character of src, with size 0 if it is invalid.
func nextUTF32(src []byte, order binary.ByteOrder) (c rune, size int) {
	if len(src) < 4 || !utf8.ValidRune(rune(order.Uint32(src))) {
		return 0, 0
	}
	return rune(order.Uint32(src)), 4
}

// decodeGuessed1252 decodes Windows-1252 for as long as that guess stays
// believable. Nearly any bytes decode, so a wrong guess would be silent.
func (r *Reader) decodeGuessed1252(src []byte, last bool) ([]byte, int, error) {
	end := len(src)
	if !last {
		end -= foreignRun // leave the checks something to look ahead at
	}
	r.scratch = r.scratch[:0]
	for i, b := range src[:end] {
		c := rune(b)
		if b >= utf8.RuneSelf {
			c = charmap.Windows1252.DecodeByte(b)
			switch {
			case surelyUTF8(src[i:]):
				return r.scratch, i, fmt.Errorf("%w: the text is UTF-8 here, but earlier text was not", ErrEncoding)
			case c == utf8.RuneError || startsForeignWord(src[i:]):
				return r.scratch, i, fmt.Errorf("%w: the text is not UTF-8, and does not look like Windows-1252", ErrEncoding)
			}
		}
		r.scratch = utf8.AppendRune(r.scratch, c)
	}
	return r.scratch, end, nil
}
