package records

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/winnow/winnow/cmd/internal/textio"
)

// A parser reads one format.
type parser interface {
	// next fills in the following record, whose bytes hold until the next
	// call, or returns io.EOF. It also returns the line of the record or error.
	next(rec *Record) (line int64, err error)
	// notes returns what the user should know, after the last record.
	notes() []string
}

// A reader wraps the parser of a format with decoding, limits and counts.
type reader struct {
	opts   ReadOptions
	text   *textio.Reader
	src    *source
	parser parser
	count  int64

	// Whether every key and value so far is as Writer spells it under Hex, and one is not empty.
	allHex, someHex bool
}

func newReader(r io.Reader, opts ReadOptions) (*reader, error) {
	raw := bufio.NewReaderSize(r, 64<<10)
	head, err := raw.Peek(raw.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// A plain dump holds the stored bytes as they are, in no encoding.
	if opts.Encoding == (textio.Encoding{}) && cmp.Or(opts.Format, LDB) == LDB && looksLikeDump(head) {
		opts.Encoding = textio.Bytes
	}
	rd := &reader{opts: opts, text: textio.NewReader(raw, opts.Encoding)}
	rd.src = newSource(rd.text)
	rd.src.skipTo(int64(opts.SkipLines) + 1)
	if opts.Format == "" {
		rd.opts.Format = detect(rd.src.sample().buf)
	}
	if rd.parser, err = newParser(rd.src, &rd.opts); err != nil {
		return nil, rd.explain(err)
	}
	rd.allHex = opts.Hex == HexAuto && opts.exported() && rd.opts.Format != LDB
	return rd, nil
}

func detect(head []byte) Format {
	const space = " \t\r\n"
	text := bytes.TrimLeft(head, space)
	element := bytes.TrimLeft(bytes.TrimPrefix(text, []byte("[")), space)
	switch {
	case looksLikeDump(head):
		return LDB
	case len(element) == 0 || element[0] == '{' || element[0] == ']':
		return JSONLines
	}
	return CSV
}

func newParser(src *source, o *ReadOptions) (parser, error) {
	switch {
	case o.Format == CSV || o.Format == TSV:
		return newTableParser(src, o)
	case o.Delimiter != 0 || o.NoHeader || o.Quotes == QuotesOff:
		return nil, fmt.Errorf("--delimiter, --no-header and --no-quotes are for CSV and TSV, and this is read as %s; choose another with --format", o.Format)
	case o.Format == JSONLines:
		return newJSONParser(src, o), nil
	case !o.exported() || o.Expiry != "":
		return nil, errors.New("an ldb dump has no columns; leave out --key, --value and --expiry, or choose another --format")
	}
	return newDumpParser(src, o), nil
}

// next reads a record and returns its line, or io.EOF after the last.
func (r *reader) next(rec *Record) (int64, error) {
	*rec = Record{}
	line, err := r.parser.next(rec)
	switch cut := r.src.failure(); {
	case errors.Is(cut, errTooLong):
		err = r.opts.valueTooLong()
	case cut != nil:
		line, err = r.src.line, cut
	case errors.Is(err, io.EOF):
		return line, io.EOF
	case err != nil:
	case len(rec.Key) > r.opts.MaxKey:
		err = r.opts.keyTooLong()
	case len(rec.Value) > r.opts.MaxValue:
		err = r.opts.valueTooLong()
	default:
		r.count++
		if r.allHex {
			r.allHex = isWrittenHex(rec.Key, r.opts.Format) && isWrittenHex(rec.Value, r.opts.Format)
			r.someHex = r.someHex || len(rec.Key)+len(rec.Value) > 0
		}
		return line, nil
	}
	return line, r.explain(&LineError{line, err})
}

func (r *reader) explain(err error) error {
	if errors.Is(err, textio.ErrEncoding) {
		return fmt.Errorf("%w; save the file as UTF-8, or name its encoding with --encoding", err)
	}
	if r.text.Assumed1252() != nil && r.parser == nil { // the header may be garbled
		return fmt.Errorf("%w; the text is not UTF-8 and was read as Windows-1252, and --encoding names another", err)
	}
	return err
}

func (r *reader) summary() Summary {
	s := Summary{Format: r.opts.Format, Records: r.count}
	if sample := r.text.Assumed1252(); sample != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("the text is not UTF-8 and was read as Windows-1252, which gave %q; if that is garbled, name the encoding with --encoding", r.cellAt(sample)))
	}
	if r.allHex && r.someHex {
		s.Notes = append(s.Notes, "every key and value looks hexadecimal, and was stored as text; if the file was exported with --hex, import it with --hex")
	}
	s.Notes = append(s.Notes, r.parser.notes()...)
	return s
}

// cellAt trims a sample to the cell or JSON string in its middle.
func (r *reader) cellAt(s *textio.Sample) string {
	borders := "\"\r\n" + string(rune(r.opts.Delimiter))
	cell := s.Before[strings.LastIndexAny(s.Before, borders)+1:] + s.After
	if end := strings.IndexAny(cell, borders); end >= 0 {
		return cell[:end]
	}
	return cell
}
