package textio

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// byteOrderMark returns the encoding that head's mark announces and its size.
func byteOrderMark(head []byte) (name string, size int) {
	for _, m := range []struct{ mark, name string }{
		{"\xEF\xBB\xBF", nameUTF8},
		{"\xFF\xFE\x00\x00", nameUTF32LE}, // before UTF-16, whose mark it extends
		{"\x00\x00\xFE\xFF", nameUTF32BE},
		{"\xFF\xFE", nameUTF16LE},
		{"\xFE\xFF", nameUTF16BE},
	} {
		if bytes.HasPrefix(head, []byte(m.mark)) {
			return m.name, len(m.mark)
		}
	}
	return "", 0
}

// guessUTF16 recognises UTF-16 by its ASCII characters, which put a zero in
// the same half of their unit. Even Chinese data has them, as separators and
// line ends; text in other encodings has next to no zeros.
func guessUTF16(head []byte) string {
	head = head[:min(len(head), 4096)]
	var little, big int
	for i := 0; i+1 < len(head); i += 2 {
		if head[i] != 0 && head[i+1] == 0 {
			little++
		} else if head[i] == 0 && head[i+1] != 0 {
			big++
		}
	}
	switch enough := max(len(head)/32, 2); {
	case len(head)%2 != 0:
		return ""
	case little >= enough && little > 4*big:
		return nameUTF16LE
	case big >= enough && big > 4*little:
		return nameUTF16BE
	}
	return ""
}

// undecided passes ASCII, on which UTF-8 and Windows-1252 agree, and chooses
// between them at the first other byte, however far into the file that is.
func (r *Reader) undecided(src []byte, last bool) ([]byte, int, error) {
	if n := asciiPrefix(src); n > 0 {
		return src[:n], n, nil
	}
	if utf8.Valid(wholeRunes(src, last)) || surelyUTF8(src) {
		r.enc.name, r.step = nameUTF8, passUTF8
	} else {
		r.enc.name, r.step = name1252, r.decodeGuessed1252
	}
	return r.step(src, last)
}

func asciiPrefix(b []byte) int {
	n := 0
	for le := binary.LittleEndian; n+32 <= len(b); n += 32 {
		if q := b[n : n+32 : n+32]; (le.Uint64(q)|le.Uint64(q[8:])|le.Uint64(q[16:])|le.Uint64(q[24:]))&0x8080808080808080 != 0 {
			break
		}
	}
	for n < len(b) && b[n] < utf8.RuneSelf {
		n++
	}
	return n
}

// surelyUTF8 reports whether b starts with UTF-8 that Windows-1252 text would
// not form by accident. A lone pair beyond the Latin blocks is not enough: a
// letter before a closing quote, as in „Gruß“, makes one.
func surelyUTF8(b []byte) bool {
	c, size := utf8.DecodeRune(b)
	if size != 2 {
		return size > 2
	}
	_, next := utf8.DecodeRune(b[size:])
	return c < 0x180 || next > 1
}

// foreignRun is a number of consecutive non-ASCII bytes that Western European
// words do not reach, while Cyrillic, Greek and East Asian ones soon do.
const foreignRun = 6

func startsForeignWord(b []byte) bool {
	if len(b) < foreignRun {
		return false
	}
	b = b[:foreignRun]
	for _, c := range b {
		if c < utf8.RuneSelf {
			return false
		}
	}
	return bytes.Count(b, b[:1]) < foreignRun // a rule of dashes is not a word
}
