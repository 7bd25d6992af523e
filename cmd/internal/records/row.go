package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxColumns is four times what a spreadsheet allows.
const maxColumns = 1 << 16

var (
	lineStops   = setOf("\r\n")
	quotedStops = setOf("\"\r\n")

	errOpenQuote = errors.New("a quoted cell is never closed; if quotation marks are ordinary text in this file, give --no-quotes")
)

// A rowScanner splits delimited text into cells, as RFC 4180 has it, with any
// delimiter and line end. A quotation mark is special only at a cell's start.
type rowScanner struct {
	*source
	delimiter byte
	stops     *byteSet
	quotes    bool
	spaced    bool // a space after a delimiter belongs to the delimiter

	// The cell in keyColumn may have keyLimit bytes, and a row rowLimit.
	keyColumn, keyLimit, rowLimit int

	// lineEnd is the file's line end, once a row has ended in other than "\n".
	// Inside cells it is read as "\n", since a tool that converted the file's
	// line ends converted those too.
	lineEnd string

	// The current row.
	start  int64  // its first line
	breaks int64  // how many line ends are inside its cells
	data   []byte // its cells, end to end
	ends   []int  // of each cell in data
	quoted int    // how many cells were in quotes
}

func newRowScanner(src *source, delimiter byte, o *ReadOptions) *rowScanner {
	return &rowScanner{
		source:    src,
		delimiter: delimiter,
		stops:     setOf("\r\n" + string(rune(delimiter))),
		quotes:    o.Quotes != QuotesOff,
		keyColumn: -1,
		keyLimit:  o.textLimit(o.MaxKey),
		rowLimit:  o.textLimit(o.MaxKey) + o.textLimit(o.MaxValue) + maxNameSize,
	}
}

func (r *rowScanner) cell(i int) []byte {
	if i == 0 {
		return r.data[:r.ends[0]]
	}
	return r.data[r.ends[i-1]:r.ends[i]]
}

// scan reads the next row that is not blank, or returns io.EOF.
func (r *rowScanner) scan() error {
	for {
		r.start = r.line
		if r.peek() == eof {
			return io.EOF
		}
		if err := r.scanRow(); err != nil {
			return err
		}
		// A row of empty cells is data if only some are quoted, as an exported empty key is.
		if len(bytes.TrimSpace(r.data)) > 0 || 0 < r.quoted && r.quoted < len(r.ends) {
			return nil
		}
	}
}

func (r *rowScanner) scanRow() error {
	r.data, r.ends = r.data[:0], r.ends[:0]
	r.quoted = 0
	for more := !r.plainRow(); more; {
		if err := r.scanCell(); err != nil {
			return err
		}
		r.ends = append(r.ends, len(r.data))
		if len(r.ends) > maxColumns {
			return fmt.Errorf("the row has more than %d cells", maxColumns)
		}
		more = r.accept(r.delimiter)
		if more && r.spaced {
			r.accept(' ')
		}
	}
	r.breaks = r.line - r.start
	if end := r.endLine(); strings.HasPrefix(end, "\r") {
		r.lineEnd = end
	}
	if r.breaks > 0 && r.lineEnd != "" {
		r.restoreLineFeeds()
	}
	return nil
}

// plainRow is a short cut for most rows: those without a quotation mark that
// lie whole in the window. It takes the cells and leaves the line end.
func (r *rowScanner) plainRow() bool {
	// The search is bounded, since a file with CR for line ends has no LF to find.
	const reach = 4 << 10
	rest := r.buf[r.pos:min(r.pos+reach, len(r.buf))]
	n := bytes.IndexByte(rest, '\n')
	if n < 0 || r.spaced {
		return false
	}
	row := bytes.TrimSuffix(rest[:n], []byte("\r"))
	if bytes.IndexByte(row, '"') >= 0 || bytes.IndexByte(row, '\r') >= 0 {
		return false
	}
	r.pos += len(row)
	for n = 0; n >= 0; row = row[n+1:] {
		cell := row
		if n = bytes.IndexByte(row, r.delimiter); n >= 0 {
			cell = row[:n]
		}
		r.data = append(r.data, cell...)
		r.ends = append(r.ends, len(r.data))
	}
	return true
}

func (r *rowScanner) scanCell() (err error) {
	limit := r.rowLimit
	if len(r.ends) == r.keyColumn {
		limit = len(r.data) + r.keyLimit
	}
	if r.quotes && r.accept('"') {
		r.quoted++
		return r.scanQuoted(limit)
	}
	r.data, _, err = r.until(r.data, r.stops, limit)
	return err
}

func (r *rowScanner) scanQuoted(limit int) error {
	for {
		var c int
		var err error
		switch r.data, c, err = r.until(r.data, quotedStops, limit); {
		case err != nil:
			return err
		case c == eof:
			return errOpenQuote
		case c != '"':
			r.data = append(r.data, r.endLine()...)
			continue
		}
		r.pos++
		if !r.accept('"') {
			return r.closeQuoted()
		}
		r.data = append(r.data, '"')
	}
}

func (r *rowScanner) closeQuoted() error {
	for r.delimiter != ' ' && r.peek() == ' ' {
		r.pos++
	}
	if c := r.peek(); c == eof || r.stops[c] {
		return nil
	}
	return fmt.Errorf("cell %d goes on after its closing quotation mark; double the marks inside a quoted cell, or give --no-quotes", len(r.ends)+1)
}

// restoreLineFeeds replaces the file's line end in the cells, in place.
func (r *rowScanner) restoreLineFeeds() {
	out := r.data[:0]
	start := 0
	for i, end := range r.ends {
		for rest, found := r.data[start:end], true; found; {
			var line []byte
			line, rest, found = bytes.Cut(rest, []byte(r.lineEnd))
			out = append(out, line...)
			if found {
				out = append(out, '\n')
			}
		}
		r.ends[i] = len(out)
		start = end
	}
	r.data = out
}
