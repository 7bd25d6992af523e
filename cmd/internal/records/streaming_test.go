package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// endless repeats its text for ever, and counts what it has given.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestOversizedRecordIsNotReadWhole(t *testing.T) {
	const keyLimit, valueLimit = "the key is longer", "the value is longer"
	for _, c := range []struct{ start, rest, key, want string }{
		{`{"key":"`, "a", "", keyLimit},
		{`{"key":"`, `\n`, "", keyLimit},
		{`{"key":"a","value_base64":"`, "a", "", valueLimit},
		{`{"key":"a","value":[`, "1,", "", valueLimit},
		{`{"key":"a","value":`, "[", "", "limit of 10000 levels"},
		{"", "[", "", "the limit for a header"},
		{`"`, "a", "id", "the limit for a header"},
		{`{"id":1,"a":`, `{"a":`, "id", "limit of 10000 levels"},
		{`{"id":1`, `,"a":1`, "id", valueLimit},
		{`{"id":1`, " ", "id", valueLimit},
		{`{"`, "a", "", "name of a field"},
		{"key,value\n", "a", "", keyLimit},
		{"key,value\na,", "a", "", valueLimit},
		{"key,value\na,\"", "\n", "", "may not be closed"},
		{"key,value\na", ",", "", "more than 65536 cells"},
		{"a ==> b\n", "a", "", keyLimit},
		{"a ==> ", "a", "", valueLimit},
	} {
		opts, rest := ReadOptions{Key: c.key, MaxKey: 1 << 10, MaxValue: 1 << 20}, &endless{text: c.rest}
		_, _, err := readAll(io.MultiReader(strings.NewReader(c.start), rest), opts)
		most := 2 * opts.MaxValue
		if c.want == keyLimit {
			most = opts.MaxValue
		}
		if err == nil || !strings.Contains(err.Error(), c.want) || rest.read > most {
			t.Errorf("%q then %q: got %v after %d bytes", c.start, c.rest, err, rest.read)
		}
	}
}

func TestLimitsAreExact(t *testing.T) {
	for _, format := range []Format{JSONLines, CSV, LDB} {
		for _, hex := range []Hex{HexAuto, HexOn} {
			for _, size := range [][2]int{{4, 10}, {5, 10}, {4, 11}} {
				rec := Record{Key: []byte(strings.Repeat("k", size[0])), Value: []byte(strings.Repeat(`"`, size[1]))}
				file, _ := writeAll(t, WriteOptions{Format: format, Hex: hex == HexOn}, rec)
				_, _, err := readAll(strings.NewReader(file), ReadOptions{Hex: hex, MaxKey: 4, MaxValue: 10})
				if (err == nil) != (size == [2]int{4, 10}) {
					t.Errorf("%q: got %v", file, err)
				}
			}
		}
	}
}

func TestReadErrorIsNotAnEnd(t *testing.T) {
	broken := errors.New("broken disk")
	for _, format := range []Format{JSONLines, CSV, LDB} {
		file := manyRows(t, format, 5000)
		for _, n := range []int{0, 100, len(file) / 2, len(file)} {
			_, _, err := readAll(io.MultiReader(strings.NewReader(file[:n]), iotest.ErrReader(broken)), ReadOptions{})
			if !errors.Is(err, broken) {
				t.Errorf("%s broken at %d: got %v", format, n, err)
			}
		}
	}
}

func TestCallersErrorGetsItsLine(t *testing.T) {
	full, n := errors.New("full"), 0
	file := io.MultiReader(strings.NewReader("key,value\n"), &endless{text: "a,b\n"})
	_, err := Read(t.Context(), file, ReadOptions{MaxKey: 9, MaxValue: 9}, func(Record) error {
		if n++; n == 20000 {
			return full
		}
		return nil
	})
	if !errors.Is(err, full) || err.Error() != "line 20001: full" {
		t.Errorf("got %v", err)
	}
}

func TestCancellationDoesNotWaitForInput(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Read(ctx, r, ReadOptions{}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func manyRows(t testing.TB, format Format, n int) string {
	all, value := make([]Record, n), []byte(strings.Repeat("0123456789", 10))
	for i := range all {
		all[i] = Record{Key: fmt.Appendf(nil, "%016d", i), Value: value}
	}
	file, _ := writeAll(t, WriteOptions{Format: format}, all...)
	return file
}

func forEachParser(t testing.TB, rows int, run func(name string, read func())) {
	for _, c := range []ReadOptions{{Format: JSONLines}, {Format: JSONLines, Key: "key"}, {Format: CSV}, {Format: CSV, Key: "key"}, {Format: LDB}} {
		file, name := manyRows(t, c.Format, rows), string(c.Format)
		if c.MaxKey, c.MaxValue = 1<<10, 1<<10; c.wholeRow() {
			name += "-rows"
		}
		run(name, func() {
			if _, err := Read(t.Context(), strings.NewReader(file), c, func(Record) error { return nil }); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("needs many rows to drown the fixed costs")
	}
	const rows = 40000
	forEachParser(t, rows, func(name string, read func()) {
		if n := testing.AllocsPerRun(1, read); n > rows/20 {
			t.Errorf("%s: %.0f allocations for %d rows", name, n, rows)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	const rows = 200000
	forEachParser(b, rows, func(name string, read func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	})
}
