package textio

import (
	"strconv"
	"unicode"
	"unicode/utf8"
)

// AppendEscaped appends b as one line that cannot steer a terminal. Control
// characters, direction overrides and bytes that are not UTF-8 take Go's
// escapes, and a backslash is doubled, so different inputs stay different.
func AppendEscaped(dst, b []byte) []byte {
	return appendEscaped(dst, b, func(c rune) bool { return c == '\\' || steers(c) })
}

// Escape is AppendEscaped for a string.
func Escape(s string) string { return string(AppendEscaped(nil, []byte(s))) }

// Defuse is like Escape, but keeps line feeds, tabs and backslashes. It suits
// messages and whole documents, where legibility matters more than exactness.
func Defuse(s string) string {
	return string(appendEscaped(nil, []byte(s), func(c rune) bool { return c != '\n' && c != '\t' && steers(c) }))
}

func steers(c rune) bool {
	if c < utf8.RuneSelf {
		return c < ' ' || c == 0x7F
	}
	return unicode.In(c, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || c == '\uFEFF'
}

func appendEscaped(dst, b []byte, needsEscape func(rune) bool) []byte {
	const digits = "0123456789abcdef"
	for len(b) > 0 {
		c, size := utf8.DecodeRune(b)
		switch {
		case c == utf8.RuneError && size == 1:
			dst = append(dst, '\\', 'x', digits[b[0]>>4], digits[b[0]&15])
		case needsEscape(c):
			var buf [12]byte
			quoted := strconv.AppendQuoteRuneToASCII(buf[:0], c)
			dst = append(dst, quoted[1:len(quoted)-1]...)
		default:
			dst = append(dst, b[:size]...)
		}
		b = b[size:]
	}
	return dst
}
