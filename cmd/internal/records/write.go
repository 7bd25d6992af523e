package records

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"
)

// pieceSize is how much of a key or value is encoded at a time. It is a
// multiple of three, so that base64 pads only the last piece.
const pieceSize = 3 << 10

// WriteOptions say how to write a file.
type WriteOptions struct {
	Format        Format // default: JSONLines
	Hex           bool   // keys and values in hexadecimal, as an ldb dump always has them
	AllowFormulas bool   // leave cells alone that a spreadsheet would evaluate
}

// A Writer writes records in a form that Read accepts without options, other
// than HexOn for Hex. JSON Lines keeps every byte and expiry.
type Writer struct {
	out       *bufio.Writer // keeps the first error, so only a record's last write is checked
	opts      WriteOptions
	delimiter byte
	scratch   []byte

	records, guarded, expiring int64
}

// NewWriter returns a Writer to w. The output is complete after Finish.
func NewWriter(w io.Writer, opts WriteOptions) *Writer {
	opts.Format = cmp.Or(opts.Format, JSONLines)
	wr := &Writer{out: bufio.NewWriterSize(w, 64<<10), opts: opts, delimiter: ','}
	if opts.Format == TSV {
		wr.delimiter = '\t'
	}
	if opts.Format == CSV || opts.Format == TSV {
		wr.text(strings.Join(exportedColumns, string(rune(wr.delimiter))) + "\n")
	}
	return wr
}

// Write adds a record.
func (w *Writer) Write(rec Record) error {
	switch w.opts.Format {
	case JSONLines:
		w.object(rec)
	case CSV, TSV:
		if !w.opts.Hex && (!isText(rec.Key) || !isText(rec.Value)) {
			return fmt.Errorf("the record with the key %s is not text; give --hex, or use JSON Lines", excerpt(rec.Key))
		}
		w.row(rec)
	case LDB:
		w.pair(rec)
	}
	w.records++
	return w.out.WriteByte('\n')
}

// Finish ends the output and flushes it.
func (w *Writer) Finish() (Summary, error) {
	s := Summary{Format: w.opts.Format, Records: w.records}
	if w.opts.Format == LDB {
		w.text(fmt.Sprintf("%s%d\n", dumpTrailer, w.records))
	}
	if w.opts.Hex && w.opts.Format != LDB {
		s.Notes = append(s.Notes, "keys and values are hexadecimal, so import this with --hex")
	}
	if w.guarded > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("put ' before %s that a spreadsheet would take for a formula; --allow-formulas keeps cells exact", Count(w.guarded, "cell")))
	}
	if w.expiring > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("left out the expiry of %s, for which an ldb dump has no place", Count(w.expiring, "key")))
	}
	return s, w.out.Flush()
}

func (w *Writer) text(s string) { _, _ = w.out.WriteString(s) }
func (w *Writer) char(c byte)   { _ = w.out.WriteByte(c) }

func (w *Writer) encoded(b []byte, encode func(dst, src []byte) []byte) {
	for len(b) > 0 {
		n := min(len(b), pieceSize)
		w.scratch = encode(w.scratch[:0], b[:n])
		_, _ = w.out.Write(w.scratch)
		b = b[n:]
	}
}

func (w *Writer) timestamp(t time.Time) {
	w.scratch = t.UTC().AppendFormat(w.scratch[:0], time.RFC3339Nano)
	_, _ = w.out.Write(w.scratch)
}

func (w *Writer) object(rec Record) {
	w.member(`{"`+keyName, rec.Key)
	w.member(`,"`+valueName, rec.Value)
	w.endObject(rec.Expiry)
}

func (w *Writer) endObject(expiry time.Time) {
	if !expiry.IsZero() {
		w.text(`,"` + expiryName + `":"`)
		w.timestamp(expiry)
		w.char('"')
	}
	w.char('}')
}

func (w *Writer) member(start string, b []byte) {
	w.text(start)
	encode := appendEscaped
	if w.opts.Hex {
		encode = hex.AppendEncode
	} else if !isText(b) {
		w.text(base64Suffix)
		encode = appendBase64
	}
	w.text(`":"`)
	w.encoded(b, encode)
	w.char('"')
}

func appendBase64(dst, b []byte) []byte { return base64.StdEncoding.AppendEncode(dst, b) }

// isWrittenHex reports whether text is as a Writer spells bytes under Hex.
func isWrittenHex(text []byte, format Format) bool {
	digits, prefixed := bytes.CutPrefix(text, []byte("0x"))
	return prefixed == (format != JSONLines) && len(digits)%2 == 0 && len(bytes.TrimLeft(digits, "0123456789abcdef")) == 0
}

// isText rules out zero bytes too: they make a file look like UTF-16.
func isText(b []byte) bool { return utf8.Valid(b) && bytes.IndexByte(b, 0) < 0 }

func (w *Writer) row(rec Record) {
	// Quotes tell a blank key from a missing one, and its row from an empty row.
	w.cell(rec.Key, len(bytes.TrimSpace(rec.Key)) == 0)
	w.char(w.delimiter)
	w.cell(rec.Value, false)
	w.char(w.delimiter)
	if !rec.Expiry.IsZero() {
		w.timestamp(rec.Expiry)
	}
}

// needsQuotes has every delimiter that a spreadsheet may split at. Unquoted,
// "a;=1" would become a formula wherever semicolons are the custom.
var needsQuotes = setOf("\",;\t\r\n")

func (w *Writer) cell(b []byte, quote bool) {
	if w.opts.Hex {
		w.text("0x") // or a spreadsheet would read 0012 and 1e10 as numbers
		w.encoded(b, hex.AppendEncode)
		return
	}
	guard := !w.opts.AllowFormulas && looksLikeFormula(b)
	if !quote && !guard && needsQuotes.span(b) == len(b) {
		_, _ = w.out.Write(b)
		return
	}
	w.char('"')
	if guard {
		w.char('\'')
		w.guarded++
	}
	w.encoded(b, appendQuotesDoubled)
	w.char('"')
}

// looksLikeFormula looks past white space, which some spreadsheets trim, and
// knows the full-width signs that East Asian ones accept.
func looksLikeFormula(cell []byte) bool {
	c, _ := utf8.DecodeRune(bytes.TrimSpace(cell))
	return strings.ContainsRune("=+-@＝＋－＠", c) || len(cell) > 0 && (cell[0] == '\t' || cell[0] == '\r')
}

// isGuarded reports whether a cell is one that a Writer has marked as text.
func isGuarded(cell []byte) bool {
	return len(cell) > 1 && cell[0] == '\'' && looksLikeFormula(cell[1:])
}

func appendQuotesDoubled(dst, b []byte) []byte {
	for _, c := range b {
		dst = append(dst, c)
		if c == '"' {
			dst = append(dst, c)
		}
	}
	return dst
}

func (w *Writer) pair(rec Record) {
	w.text("0x")
	w.encoded(rec.Key, appendUpperHex)
	w.text(dumpArrow + "0x")
	w.encoded(rec.Value, appendUpperHex)
	if !rec.Expiry.IsZero() {
		w.expiring++
	}
}

func appendUpperHex(dst, b []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range b {
		dst = append(dst, digits[c>>4], digits[c&15])
	}
	return dst
}
