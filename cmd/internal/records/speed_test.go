package records

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"
)

// standardParsers return a function that reads the next row.
var standardParsers = map[Format]func(io.Reader) func() error{
	JSONLines: func(r io.Reader) func() error {
		var row struct{ Key, Value string }
		d := json.NewDecoder(r)
		return func() error { return d.Decode(&row) }
	},
	CSV: func(r io.Reader) func() error {
		rows := csv.NewReader(r)
		rows.ReuseRecord = true
		return func() error {
			_, err := rows.Read()
			return err
		}
	},
}

// BenchmarkParsers reads an export of records of 16 and 100 bytes. The standard library's parsers
// only split it, where Read also checks the encoding, the limits and the shape of each row.
func BenchmarkParsers(b *testing.B) {
	const rows = 100_000
	for _, format := range []Format{JSONLines, CSV} {
		var file bytes.Buffer
		w := NewWriter(&file, WriteOptions{Format: format})
		for i := range rows {
			if err := w.Write(Record{Key: fmt.Appendf(nil, "key%013d", i), Value: fmt.Appendf(nil, "value%095d", i)}); err != nil {
				b.Fatal(err)
			}
		}
		if _, err := w.Finish(); err != nil {
			b.Fatal(err)
		}
		measure := func(name string, parse func(io.Reader) error) {
			b.Run(string(format)+"/"+name, func(b *testing.B) {
				for b.Loop() {
					if err := parse(bytes.NewReader(file.Bytes())); err != nil && !errors.Is(err, io.EOF) {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
		measure("own", func(r io.Reader) error {
			_, err := Read(b.Context(), r, ReadOptions{MaxKey: 1 << 16, MaxValue: 1 << 20}, func(Record) error { return nil })
			return err
		})
		measure("standard", func(r io.Reader) (err error) {
			for next := standardParsers[format](r); err == nil; {
				err = next()
			}
			return err
		})
	}
}
