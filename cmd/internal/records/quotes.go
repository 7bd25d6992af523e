package records

import (
	"bytes"
	"fmt"
	"slices"
)

// checkQuotes looks for rows that were taken into a cell, because one cell
// starts with a quotation mark and a later one ends with it. TSV is often
// written without quoting and its cells seldom hold tabs, so there it is an
// error. Elsewhere, and in what Writer made, a quoted cell is likelier.
func (p *tableParser) checkQuotes() error {
	r := p.rows
	if p.opts.Quotes != QuotesAuto || r.breaks == 0 {
		return nil
	}
	width := len(p.header.names)
	delimited := bytes.IndexByte(r.data, r.delimiter) >= 0
	rows := delimited && r.linesAreRows(width)
	maybeUnquoted := r.delimiter == '\t' && !slices.Equal(p.header.names, exportedColumns)
	if rows && maybeUnquoted {
		return fmt.Errorf("a quotation mark opens a cell that ends on line %d, but each of these lines could be a row; "+
			"give --no-quotes if the marks are ordinary text, or --no-quotes=false if this is one row", r.start+r.breaks)
	}
	// Rows of uneven width, or of one column, can be joined too, but the evidence is weaker.
	if p.joinedLine == 0 && (rows || maybeUnquoted && delimited || width == 1) {
		p.joinedLine = r.start
	}
	return nil
}

// linesAreRows reports whether the current row, read without regard to
// quotation marks, would be several rows of the given width.
func (r *rowScanner) linesAreRows(width int) bool {
	rows := 0
	column, lastFilled := 1, 0 // on the current line
	endLine := func() bool {
		fits := lastFilled == 0 || lastFilled <= width && width <= column
		if lastFilled > 0 {
			rows++
		}
		column, lastFilled = 1, 0
		return fits
	}
	for i := range r.ends {
		if i > 0 {
			column++
		}
		for _, c := range r.cell(i) {
			switch c {
			case r.delimiter:
				column++
			case '\r', '\n':
				if !endLine() {
					return false
				}
			case ' ':
			default:
				lastFilled = column
			}
		}
	}
	return endLine() && rows > 1
}
