package records

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// headerRows is how many rows are searched for the header.
const headerRows = 50

// A header is a row that may name the columns, as read with one delimiter.
type header struct {
	delimiter byte
	line      int64
	names     []string // without surrounding space, and without empty ones at the end
	filled    int      // how many names are not empty
	spaced    bool     // every delimiter has a space after it
}

// candidates returns the first rows of the input as read with the delimiter.
func candidates(src *source, delimiter byte, o *ReadOptions) []header {
	rows := newRowScanner(src.sample(), delimiter, o)
	var found []header
	for range headerRows {
		before := *rows.source
		err := rows.scan()
		if errors.Is(err, io.EOF) {
			break
		}
		spaced := err == nil && rows.allSpaced()
		if spaced { // scan it again, since a quotation mark after the space starts a quoted cell
			*rows.source = before
			rows.spaced = true
			err = rows.scan()
			rows.spaced = false
		}
		if err != nil { // a title need not be well formed
			*rows.source = before
			rows.skipTo(rows.start + 1)
			continue
		}
		found = append(found, rows.asHeader(spaced))
	}
	return found
}

func (r *rowScanner) allSpaced() bool {
	spaces := 0
	for i := 1; i < len(r.ends); i++ {
		if cell := r.cell(i); len(cell) > 0 && cell[0] != ' ' {
			return false
		} else if len(cell) > 0 {
			spaces++
		}
	}
	return spaces > 0 && r.delimiter != ' '
}

func (r *rowScanner) asHeader(spaced bool) header {
	h := header{delimiter: r.delimiter, line: r.start, spaced: spaced}
	width := 0
	for i := range r.ends {
		name := strings.TrimSpace(string(r.cell(i)))
		h.names = append(h.names, name)
		if name != "" {
			h.filled++
			width = i + 1
		}
	}
	h.names = h.names[:width]
	return h
}

func (o *ReadOptions) delimiters() string {
	switch {
	case o.Delimiter != 0:
		return string(rune(o.Delimiter))
	case o.Format == TSV:
		return "\t,;|"
	}
	return ",;\t|"
}

// findHeader returns the first row that names the key's column, with the
// delimiter that gives it the most columns. It returns io.EOF for an empty file.
func findHeader(src *source, o *ReadOptions) (header, error) {
	key := cmp.Or(o.Key, keyName)
	var best, widest header
	var above []header
	for _, delimiter := range []byte(o.delimiters()) {
		rows := candidates(src, delimiter, o)
		for i, h := range rows {
			if h.filled > widest.filled && i < 5 {
				widest = h
			}
			if slices.ContainsFunc(h.names, func(name string) bool { return sameName(name, key) }) {
				if h.filled > best.filled {
					best, above = h, rows[:i]
				}
				break
			}
		}
	}
	if best.filled == 0 {
		return header{}, missingHeader(src, widest, o)
	}
	for _, h := range above {
		if h.filled >= max(best.filled, 2) {
			return header{}, &LineError{h.line, fmt.Errorf("this looks like data, but the header seems to be on line %d; give --skip %d to start there", best.line, best.line-1)}
		}
	}
	return best, nil
}

func missingHeader(src *source, likeliest header, o *ReadOptions) error {
	rows := newRowScanner(src.sample(), o.delimiters()[0], o)
	err := rows.scan()
	switch {
	case src.err != nil && !errors.Is(src.err, io.EOF):
		rows.skipTo(rows.line + sampleSize)
		return &LineError{rows.line, src.err}
	case errors.Is(err, io.EOF):
		return io.EOF
	case src.err == nil && rows.line == rows.start && rows.peek() == eof:
		return &LineError{rows.start, fmt.Errorf("the line goes on past %d bytes, the limit for a header; if this is not CSV or TSV, give --format", sampleSize)}
	case err != nil:
		return &LineError{rows.start, err}
	case o.Key == "":
		return &LineError{likeliest.line, fmt.Errorf("name the key's column with --key, or give --no-header; the columns are %s", likeliest.list())}
	}
	return likeliest.noColumn(o.Key)
}

// numberColumns stands in for the header of a file that has none. Its
// delimiter is the one that splits all of the first rows.
func numberColumns(src *source, o *ReadOptions) (header, error) {
	var best header
	for _, delimiter := range []byte(o.delimiters()) {
		rows := newRowScanner(src.sample(), delimiter, o)
		if rows.scan() != nil {
			continue
		}
		h := header{delimiter: delimiter, line: rows.start, filled: len(rows.ends)}
		for i := range rows.ends {
			h.names = append(h.names, strconv.Itoa(i+1))
		}
		if rows.scan() == nil && len(rows.ends) == 1 {
			h.filled = 1
		}
		if h.filled > 1 && best.filled > 1 && o.Format != TSV {
			return header{}, &LineError{h.line, fmt.Errorf("both %q and %q could separate the cells; choose with --delimiter", best.delimiter, delimiter)}
		}
		if best.filled == 0 || best.filled == 1 && h.filled > 1 {
			best = h
		}
	}
	if best.filled == 0 {
		return header{}, missingHeader(src, best, o)
	}
	return best, nil
}

// sameName ignores letter case, and how accents and spaces are encoded.
func sameName(a, b string) bool {
	return strings.EqualFold(norm.NFKC.String(a), norm.NFKC.String(strings.TrimSpace(b)))
}

// column finds a name, preferring an exact match to one that differs in case.
func (h header) column(name string) (int, error) {
	var exact, loose []int
	for i, n := range h.names {
		if n == name {
			exact = append(exact, i)
		} else if sameName(n, name) {
			loose = append(loose, i)
		}
	}
	if len(exact) == 0 {
		exact = loose
	}
	switch len(exact) {
	case 0:
		return -1, h.noColumn(name)
	case 1:
		return exact[0], nil
	}
	return -1, h.twice(exact[0], exact[1])
}

func (h header) noColumn(name string) error {
	return &LineError{h.line, fmt.Errorf("no column is named %s; the columns are %s", excerpt(name), h.list())}
}

func (h header) twice(i, j int) error {
	return &LineError{h.line, fmt.Errorf("columns %d and %d are both named %s; rename one", i+1, j+1, excerpt(h.names[j]))}
}

func (h header) list() string {
	const most = 20
	var quoted []string
	for _, name := range h.names[:min(len(h.names), most)] {
		quoted = append(quoted, excerpt(name))
	}
	if len(h.names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(h.names)-most))
	}
	return strings.Join(quoted, ", ")
}
