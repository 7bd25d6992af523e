package records

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// A tableParser turns the rows of CSV or TSV into records.
type tableParser struct {
	rows   *rowScanner
	opts   *ReadOptions
	header header

	key, value, expiry int      // columns, or -1
	members            [][]byte // for a whole row: each column's `"name":"`
	built              []byte   // the value, when it is not simply a cell

	titleLines int64
	paddedKeys int64
	guarded    int64 // cells that start as an export marks a formula
	joinedLine int64 // of the first row whose lines could each be a row
	totalLine  int64 // of the latest row, if it looks like a sum of the others
}

func newTableParser(src *source, o *ReadOptions) (parser, error) {
	find := findHeader
	if o.NoHeader {
		find = numberColumns
	}
	h, err := find(src, o)
	if errors.Is(err, io.EOF) {
		return blankFile(src, o), nil
	} else if err != nil {
		return nil, err
	}
	p := &tableParser{rows: newRowScanner(src, h.delimiter, o), opts: o, header: h, titleLines: h.line - src.line}
	if err := p.chooseColumns(); err != nil {
		return nil, err
	}
	o.Delimiter = h.delimiter
	o.Format = CSV
	if h.delimiter == '\t' {
		o.Format = TSV
	}
	src.skipTo(h.line)
	p.rows.spaced = h.spaced
	if !o.NoHeader {
		if err := p.rows.scan(); err != nil {
			return nil, &LineError{h.line, err}
		}
	}
	p.rows.keyColumn = p.key
	return p, nil
}

// blankFile parses a file whose sample has no row, so any later one is an error.
func blankFile(src *source, o *ReadOptions) parser {
	return &tableParser{rows: newRowScanner(src, o.delimiters()[0], o), opts: o}
}

func (p *tableParser) chooseColumns() (err error) {
	o := p.opts
	key, value, expiry := cmp.Or(o.Key, keyName), o.Value, o.Expiry
	if o.NoHeader {
		key = cmp.Or(o.Key, "1")
	}
	if o.exported() {
		if value, expiry, err = p.exportedNames(); err != nil {
			return err
		}
	}
	for _, c := range []struct {
		name   string
		column *int
	}{{key, &p.key}, {value, &p.value}, {expiry, &p.expiry}} {
		*c.column = -1
		if c.name == "" {
			continue
		}
		if *c.column, err = p.header.column(c.name); err != nil {
			return err
		}
	}
	if o.wholeRow() {
		return p.nameMembers()
	}
	return nil
}

// exportedNames returns the names of the value and expiry columns where no
// option gives them, provided that this would drop no column.
func (p *tableParser) exportedNames() (value, expiry string, err error) {
	h := p.header
	want := 2 // columns
	value, expiry = valueName, p.opts.Expiry
	if p.opts.NoHeader {
		value = "2"
	}
	if _, err := h.column(expiryName); err == nil {
		expiry = cmp.Or(expiry, expiryName)
	}
	if expiry != "" {
		want++
	}
	if _, err := h.column(value); err != nil || len(h.names) != want {
		return "", "", &LineError{h.line, fmt.Errorf("give --key to store whole rows, and --value too to store one column; the columns are %s", h.list())}
	}
	return value, expiry, nil
}

func (p *tableParser) nameMembers() error {
	seen := make(map[string]int)
	for i, name := range p.header.names {
		name = cmp.Or(name, strconv.Itoa(i+1))
		if j, ok := seen[name]; ok {
			return p.header.twice(j, i)
		}
		seen[name] = i
		p.members = append(p.members, append(appendEscaped([]byte(`"`), []byte(name)), `":"`...))
	}
	return nil
}

func (p *tableParser) next(rec *Record) (int64, error) {
	err := p.read(rec)
	return p.rows.start, err
}

func (p *tableParser) read(rec *Record) error {
	if err := p.rows.scan(); errors.Is(err, errTooLong) {
		return p.tooLong()
	} else if err != nil {
		return err
	}
	if err := p.checkQuotes(); err != nil {
		return err
	}
	if err := p.checkShape(); err != nil {
		return err
	}
	return p.fill(rec)
}

func (p *tableParser) tooLong() error {
	err := p.opts.valueTooLong()
	if len(p.rows.ends) == p.key {
		err = p.opts.keyTooLong()
	}
	if p.rows.line > p.rows.start {
		return fmt.Errorf("%w; a quoted cell may not be closed", err)
	}
	return err
}

func (p *tableParser) checkShape() error {
	r := p.rows
	width := len(p.header.names)
	switch {
	case width == 0:
		return fmt.Errorf("the header must be within the first %d bytes; give --skip %d", sampleSize, r.start-1)
	case len(r.ends) < width:
		return fmt.Errorf("the row that starts %s has %s, but line %d has %d", excerpt(r.cell(0)), Count(len(r.ends), "cell"), p.header.line, width)
	case len(bytes.TrimSpace(r.data[r.ends[width-1]:])) > 0:
		return fmt.Errorf("the row has %d cells, but line %d has %d; a cell that holds %q must be in double quotes", len(r.ends), p.header.line, width, r.delimiter)
	case len(r.cell(p.key)) == 0 && (r.quoted == 0 || !p.opts.exported()):
		return fmt.Errorf("the key is missing: column %s is empty", excerpt(p.header.names[p.key]))
	case !p.opts.NoHeader && p.repeatsHeader():
		return errors.New("the row repeats the header, as when files are joined; remove it")
	}
	return nil
}

func (p *tableParser) repeatsHeader() bool {
	for i, name := range p.header.names {
		if string(bytes.TrimPrefix(p.rows.cell(i), []byte("\uFEFF"))) != name {
			return false
		}
	}
	return true
}

func (p *tableParser) fill(rec *Record) error {
	rec.Key = p.rows.cell(p.key)
	p.watch(rec.Key)
	switch p.value {
	case -1:
		if !p.buildObject() {
			return fmt.Errorf("as a JSON object, %w", p.opts.valueTooLong())
		}
		rec.Value = p.built
	case p.key: // copied, because hexadecimal is decoded in place
		p.built = append(p.built[:0], rec.Key...)
		rec.Value = p.built
	default:
		rec.Value = p.rows.cell(p.value)
	}
	if p.expiry < 0 {
		return p.opts.decode(rec, nil)
	}
	return p.opts.decode(rec, p.rows.cell(p.expiry))
}

// buildObject spells the row in p.built as a JSON object of strings, unless
// that would be far past the limit.
func (p *tableParser) buildObject() bool {
	b := p.built[:0]
	b = append(b, '{')
	if len(p.rows.data) > pieceSize { // escapes can make it six times as long
		size := escapedLen(p.rows.data, p.opts.MaxValue)
		if size > p.opts.MaxValue {
			return false
		}
		b = slices.Grow(b, size+pieceSize)
	}
	for i, member := range p.members {
		if cell := p.rows.cell(i); len(cell) > 0 || p.header.names[i] != "" {
			b = append(appendEscaped(append(b, member...), cell), '"', ',')
		}
	}
	b[len(b)-1] = '}'
	p.built = b
	return true
}

// totalLabels start the row of sums that spreadsheets put below the data.
var totalLabels = [][]byte{[]byte("total"), []byte("totals"), []byte("grand total"), []byte("sum")}

// watch counts the cells that deserve a note.
func (p *tableParser) watch(key []byte) {
	if len(bytes.TrimSpace(key)) < len(key) {
		p.paddedKeys++
	}
	if isGuarded(key) {
		p.guarded++
	}
	if p.value >= 0 && p.value != p.key && isGuarded(p.rows.cell(p.value)) {
		p.guarded++
	}
	first := p.rows.cell(0)
	p.totalLine = 0
	if slices.ContainsFunc(totalLabels, func(label []byte) bool { return len(label) == len(first) && bytes.EqualFold(label, first) }) {
		p.totalLine = p.rows.start
	}
}

func (p *tableParser) notes() (notes []string) {
	if p.titleLines > 0 && !p.opts.NoHeader {
		notes = append(notes, fmt.Sprintf("skipped %s above the header", Count(p.titleLines, "line")))
	}
	if _, err := p.header.column(expiryName); err == nil && p.expiry < 0 && p.value >= 0 {
		notes = append(notes, unusedExpiry)
	}
	if p.paddedKeys > 0 {
		notes = append(notes, fmt.Sprintf("kept the white space around %s", Count(p.paddedKeys, "key")))
	}
	if p.guarded > 0 {
		notes = append(notes, fmt.Sprintf("kept the ' before %s, which may be an export's guard against formulas; export with --allow-formulas for exact cells", Count(p.guarded, "cell")))
	}
	if p.joinedLine > 0 {
		notes = append(notes, fmt.Sprintf("line %d has a quoted cell whose lines may be rows; if quotation marks are ordinary text in this file, give --no-quotes", p.joinedLine))
	}
	if p.totalLine > 0 {
		notes = append(notes, fmt.Sprintf("line %d looks like a row of totals, and was stored like the others", p.totalLine))
	}
	return notes
}
