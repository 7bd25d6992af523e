package records

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func writeAll(t testing.TB, opts WriteOptions, all ...Record) (string, Summary) {
	t.Helper()
	var file strings.Builder
	w := NewWriter(&file, opts)
	for _, rec := range all {
		if err := w.Write(rec); err != nil {
			t.Fatal(err)
		}
	}
	summary, err := w.Finish()
	if err != nil {
		t.Fatal(err)
	}
	return file.String(), summary
}

// checkRoundTrip writes the records in each format that can hold them, and
// reads them back without naming it.
func checkRoundTrip(t *testing.T, all []Record) {
	t.Helper()
	for _, format := range []Format{JSONLines, CSV, TSV, LDB} {
		for _, hex := range []Hex{HexAuto, HexOn} {
			want := slices.Clone(all)
			if (format == CSV || format == TSV) && hex != HexOn {
				want = slices.DeleteFunc(want, func(r Record) bool { return !isText(r.Key) || !isText(r.Value) })
			}
			file, _ := writeAll(t, WriteOptions{Format: format, Hex: hex == HexOn, AllowFormulas: true}, want...)
			for i := 0; format == LDB && i < len(want); i++ {
				want[i].Expiry = time.Time{}
			}
			got, summary, err := readAll(strings.NewReader(file), ReadOptions{Hex: hex})
			if err != nil || spell(got) != spell(want) || summary.Format != format {
				t.Fatalf("%s, hex %d: got %d of %d records as %s, %v\n%.300q", format, hex, len(got), len(want), summary.Format, err, file)
			}
		}
	}
}

func TestAnyRecordsRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "key", "0x", "é", "🌾", `"`, `\`, ",", ";", "\t", " ", "\n", "\r", "\r\n", "=", " ==> ", "{", "\uFEFF", "\x1b", "\x00", "\xff"}
	text := func(most int) (b []byte) {
		for range rng.IntN(most) {
			b = append(b, pieces[rng.IntN(len(pieces))]...)
		}
		return b
	}
	all, n := []Record{{}}, 3*chunkRecords
	if testing.Short() {
		n = 1000
	}
	for i := range n {
		rec := Record{Key: text(5), Value: text(12)}
		if i%chunkRecords == 100 { // larger than a window and a chunk
			rec.Value = bytes.Repeat([]byte{'"', '\n', byte(i / chunkRecords * 100)}, chunkBytes/2)
		}
		if i%3 == 0 {
			rec.Expiry = time.UnixMilli(rng.Int64() >> rng.IntN(32))
		}
		all = append(all, rec)
	}
	checkRoundTrip(t, all)
}

func TestFormulasStayText(t *testing.T) {
	for _, cell := range []string{"=1+1", "+1", "-1", "@A1", "\tx", "\rx", "  =1", "＝1"} {
		file, summary := writeAll(t, WriteOptions{Format: CSV}, Record{Key: []byte(cell), Value: []byte(cell)})
		rows, err := csv.NewReader(strings.NewReader(file)).ReadAll()
		if err != nil || !slices.Equal(rows[1], []string{"'" + cell, "'" + cell, ""}) || !strings.Contains(summary.Notes[0], "2 cells") {
			t.Errorf("%q became %q, %v, with notes %q", cell, file, err, summary.Notes)
		}
	}
	if file, _ := writeAll(t, WriteOptions{Format: CSV}, Record{Key: []byte("a;=1")}); !strings.Contains(file, `"a;=1"`) {
		t.Errorf("a semicolon is not quoted in %q", file)
	}
}

func TestCSVRefusesBinary(t *testing.T) {
	err := NewWriter(&bytes.Buffer{}, WriteOptions{Format: CSV}).Write(Record{Key: []byte("k"), Value: []byte{0xFF}})
	if err == nil || !strings.Contains(err.Error(), "--hex") {
		t.Errorf("got %v", err)
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add([]byte("key"), []byte("a,\"b\"\r\n\xff"), int64(1))
	f.Fuzz(func(t *testing.T, key, value []byte, nanos int64) {
		if len(key) < 1<<16 {
			checkRoundTrip(t, []Record{{key, value, time.Unix(0, nanos)}})
		}
	})
}

func FuzzRead(f *testing.F) {
	for i, seed := range []string{"key,value\na,\"b\"\n", "T\nid; n\r\n1; \"2\"", `[{"id":1,"n":{"a":"\n"}}]`, "0x61 ==> b\nKeys in range: 1\n"} {
		f.Add(seed, byte(i))
	}
	f.Fuzz(func(t *testing.T, file string, flags byte) {
		opts := ReadOptions{
			Key: []string{"", "id", "id", "1"}[flags&3], Value: []string{"", "n"}[flags>>2&1],
			NoHeader: flags&8 != 0, Quotes: []Quotes{QuotesAuto, QuotesOff}[flags>>4&1], Hex: Hex(flags >> 5 % 3), MaxKey: 8, MaxValue: 64,
		}
		all, _, _ := readAll(strings.NewReader(file), opts)
		for _, rec := range all {
			if len(rec.Key) > opts.MaxKey || len(rec.Value) > opts.MaxValue || opts.wholeRow() && !json.Valid(rec.Value) {
				t.Fatalf("got %q", spell(all))
			}
		}
	})
}

// FuzzJSON holds the parser to encoding/json.
func FuzzJSON(f *testing.F) {
	f.Add(`"a\u00e9\ud83c\udf3e\n"`)
	f.Add(`[1, {"a":"]\""}]`)
	f.Fuzz(func(t *testing.T, value string) {
		file := `{"key":"k","value":` + value + "}\n"
		if !isText([]byte(file)) {
			return
		}
		all, _, err := readAll(strings.NewReader(file), ReadOptions{})
		if err != nil && json.Valid([]byte(value)) && !strings.Contains(err.Error(), "half of a character") {
			t.Fatalf("refused valid JSON: %v", err)
		}
		if err != nil || len(all) != 1 {
			return
		}
		var decoded struct{ Value json.RawMessage }
		if err := json.NewDecoder(strings.NewReader(file)).Decode(&decoded); err != nil {
			t.Fatalf("accepted invalid JSON: %v", err)
		}
		want := string(decoded.Value)
		if want[0] == '"' && json.Unmarshal(decoded.Value, &want) != nil || string(all[0].Value) != want {
			t.Fatalf("got %q, want %q", all[0].Value, want)
		}
	})
}

// FuzzRows holds the scanner to encoding/csv, on whatever that accepts.
func FuzzRows(f *testing.F) {
	f.Add("a,\"b\"\"\nc\",\n\nd,e,f")
	f.Fuzz(func(t *testing.T, file string) {
		want, err := csv.NewReader(strings.NewReader(file)).ReadAll()
		if err != nil || strings.Contains(file, "\r") {
			return
		}
		rows := newRowScanner(newSource(strings.NewReader(file)), ',', &ReadOptions{MaxValue: len(file)})
		var got [][]string
		for rows.scan() == nil {
			var row []string
			for i := range rows.ends {
				row = append(row, string(rows.cell(i)))
			}
			got = append(got, row)
		}
		blank := func(row []string) bool { return strings.TrimSpace(strings.Join(row, "")) == "" }
		got, want = slices.DeleteFunc(got, blank), slices.DeleteFunc(want, blank)
		if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
