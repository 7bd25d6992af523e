package textio

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// ErrEncoding marks bytes that are not text in the file's encoding. A Reader
// delivers everything before them first, so its caller knows the line.
var ErrEncoding = errors.New("bad text encoding")

// An Encoding says how to read a file that has no byte-order mark; a mark
// always wins. The zero value is UTF-8, or Windows-1252 for text that is not.
type Encoding struct {
	name  string
	codec encoding.Encoding
}

// Bytes passes a file without a byte-order mark through unchanged.
var Bytes = Encoding{"bytes", encoding.Nop}

var (
	utf8Text    = Encoding{"utf-8", unicode.UTF8}
	windows1252 = Encoding{"windows-1252", charmap.Windows1252}
)

var byteOrderMarks = []struct {
	mark string
	enc  Encoding
}{
	{"\xEF\xBB\xBF", utf8Text},
	{"\xFF\xFE\x00\x00", Encoding{"utf-32le", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}}, // before UTF-16, whose mark it extends
	{"\x00\x00\xFE\xFF", Encoding{"utf-32be", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}},
	{"\xFF\xFE", Encoding{"utf-16le", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}},
	{"\xFE\xFF", Encoding{"utf-16be", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}},
}

// ParseEncoding returns the encoding with one of the labels that browsers
// accept, or with the name "auto" or "bytes".
func ParseEncoding(label string) (Encoding, error) {
	switch strings.ToLower(label) {
	case "", "auto":
		return Encoding{}, nil
	case Bytes.name:
		return Bytes, nil
	}
	if codec, err := htmlindex.Get(label); err == nil && codec != encoding.Replacement {
		name, err := htmlindex.Name(codec)
		return Encoding{name, codec}, err
	}
	return Encoding{}, fmt.Errorf("unknown encoding %q; use auto, bytes, or a name such as utf-8, utf-16le, windows-1252 or shift_jis", label)
}

// A strictDecoder fails where the library's would substitute U+FFFD.
type strictDecoder struct {
	transform.Transformer
	enc Encoding
}

func (e Encoding) decoder() strictDecoder { return strictDecoder{e.codec.NewDecoder(), e} }

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	if i := bytes.Index(dst[:nDst], []byte("\uFFFD")); i >= 0 {
		// A U+FFFD that the file itself holds encodes back to the same bytes.
		if again, err := d.enc.codec.NewEncoder().Bytes(dst[:nDst]); err != nil || !bytes.Equal(again, src[:nSrc]) {
			return i, nSrc, fmt.Errorf("%w: the text is not valid %s here", ErrEncoding, d.enc.name)
		}
	}
	return nDst, nSrc, err
}

// refuseUTF8 fails at UTF-8 in text that is assumed to be Windows-1252, which
// would decode it to other letters without an error.
type refuseUTF8 struct{ transform.Transformer }

func (d refuseUTF8) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	var stop error
	for i := 0; i < len(src) && stop == nil; i++ {
		switch {
		case src[i] < utf8.RuneSelf:
		case !atEOF && len(src)-i < 2*utf8.UTFMax:
			src = src[:i]
			stop = transform.ErrShortSrc
		case startsUTF8(src[i:]):
			src = src[:i]
			stop = fmt.Errorf("%w: the text is UTF-8 here, but earlier text was not", ErrEncoding)
		}
	}
	if nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF); err == nil {
		err = stop
	}
	return nDst, nSrc, err
}

// startsUTF8 reports whether b starts with UTF-8 beyond ASCII. A lone two-byte
// character past the Latin blocks does not count: in Windows-1252 a letter and
// a closing quotation mark, as in „Gruß“, make one.
func startsUTF8(b []byte) bool {
	c, size := utf8.DecodeRune(b)
	_, next := utf8.DecodeRune(b[size:])
	return size > 2 || size == 2 && (c < 0x180 || next > 1)
}
