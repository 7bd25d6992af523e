// Package records reads and writes key-value pairs as JSON Lines, CSV, TSV and
// RocksDB's ldb dumps. It streams, holds little more than one record, allocates
// nothing per record, and knows nothing of the store.
//
// The parsers are its own, since the standard library's would change data or
// slow an import down too much. BenchmarkParsers compares them.
//
//   - encoding/csv is faster, but turns CRLF inside a cell into LF, so an export
//     would not import as it was. It also does not take CR for a line end, and
//     cannot leave quotation marks alone.
//   - encoding/json takes about ten times as long, which is at least three
//     times as long as a whole import. It also replaces bytes that are not
//     UTF-8.
package records

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/winnow/winnow/cmd/internal/textio"
)

// A Record is one pair. A zero Expiry means never.
type Record struct {
	Key, Value []byte
	Expiry     time.Time
}

// A Format is a way to spell records in a file.
type Format string

// The formats. When reading, the zero Format is detected from the content.
const (
	JSONLines Format = "jsonl"
	CSV       Format = "csv"
	TSV       Format = "tsv"
	LDB       Format = "ldb"
)

// ParseFormat returns the format with the given name, or the zero Format for "".
func ParseFormat(name string) (Format, error) {
	switch f := Format(strings.ToLower(name)); f {
	case "", JSONLines, CSV, TSV, LDB:
		return f, nil
	case "json", "ndjson":
		return JSONLines, nil
	}
	return "", fmt.Errorf("unknown format %q; use jsonl, csv, tsv or ldb", name)
}

// FormatOf returns the format that a file's name suggests, or the zero Format.
func FormatOf(path string) Format {
	path = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".zst")
	f, _ := ParseFormat(strings.TrimPrefix(filepath.Ext(path), ".")) // any other name suggests nothing
	return f
}

// Hex says whether the keys and values of a file are in hexadecimal.
type Hex uint8

// HexAuto detects hexadecimal in an ldb dump, and means HexOff elsewhere.
const (
	HexAuto Hex = iota
	HexOn
	HexOff
)

// Quotes says whether a quotation mark at the start of a cell quotes it.
type Quotes uint8

// QuotesAuto is QuotesOn, but objects to a quoted cell that seems to hold rows.
const (
	QuotesAuto Quotes = iota
	QuotesOn
	QuotesOff
)

// ReadOptions say how to read a file. Errors name the command's flag for each.
type ReadOptions struct {
	Format   Format
	Encoding textio.Encoding
	Hex      Hex

	// Key, Value and Expiry name columns or JSON fields, in any letter case.
	// With neither Key nor Value, the file must have the form that Writer gives
	// it. With Key alone, the value is the whole row as a JSON object.
	Key, Value, Expiry string

	SkipLines int
	Delimiter byte // 0: detect
	NoHeader  bool // columns are named 1, 2, ...
	Quotes    Quotes

	MaxKey, MaxValue int // in bytes, after decoding
}

// The names in a file that Writer made.
const (
	keyName      = "key"
	valueName    = "value"
	expiryName   = "expiry"
	base64Suffix = "_base64"
)

var exportedColumns = []string{keyName, valueName, expiryName}

// exported reports whether the file must have the form that Writer gives it.
func (o *ReadOptions) exported() bool { return o.Key == "" && o.Value == "" }

// wholeRow reports whether a row is its own value.
func (o *ReadOptions) wholeRow() bool { return o.Key != "" && o.Value == "" }

// unusedExpiry is the note for a file whose expiry times no option asks for.
const unusedExpiry = `the file's "expiry" was not applied; give --expiry expiry for that`

// A Summary describes a file that was read or written to its end.
type Summary struct {
	Format  Format
	Records int64
	Notes   []string // what was assumed or changed, for the user to check
}

// A LineError is a fault in the input, on the line where its record starts.
type LineError struct {
	Line int64
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// Count spells a number of things, such as "1 line" or "2 lines".
func Count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// excerpt quotes the start of some input for a message.
func excerpt[T string | []byte](text T) string {
	const most = 40
	if len(text) > most {
		return fmt.Sprintf("%q...", text[:most])
	}
	return fmt.Sprintf("%q", text)
}
