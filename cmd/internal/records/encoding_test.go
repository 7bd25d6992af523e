package records

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/winnow/winnow/cmd/internal/textio"
)

func TestAssumedEncodingShowsItsFirstCell(t *testing.T) {
	var cases []readCase
	for _, c := range []struct {
		label       string
		enc         encoding.Encoding
		cell, shown string
	}{
		{"windows-1252", charmap.Windows1252, "Zoë Gruß", "Zoë Gruß"},
		{"windows-1250", charmap.Windows1250, "Wałęsa", "Wa³êsa"},
		{"gbk", simplifiedchinese.GBK, "北京", "±±¾©"},
		{"shift_jis", japanese.ShiftJIS, "東京", "“Œ‹ž"},
	} {
		saved, err := c.enc.NewEncoder().String(c.cell)
		if err != nil {
			t.Fatal(err)
		}
		named, err := textio.ParseEncoding(c.label)
		if err != nil {
			t.Fatal(err)
		}
		note := `which gave "` + c.shown + `"; if that is garbled, name the encoding with --encoding`
		table := "key;value;expiry\r\na;" + saved + ";\r\n"
		cases = append(cases,
			readCase{name: c.label + " table", file: table, want: "a=" + c.shown, note: note},
			readCase{name: c.label + " JSON", file: `{"key":"a","value":"` + saved + `"}`, want: "a=" + c.shown, note: note},
			readCase{name: c.label + " named", file: table, opts: ReadOptions{Encoding: named}, want: "a=" + c.cell},
		)
	}
	far := strings.Repeat("x", 2*sampleSize)
	runReadCases(t, append(cases,
		readCase{name: "far into the file", file: "key,value\na," + far + "\nb,Zo\xEB\nc,\xE9\n", want: "a=" + far + "|b=Zoë|c=é", note: `"Zoë"`},
		readCase{
			name: "in the header", file: "\xCF\xF0\xE8,a\n", opts: ReadOptions{Key: "при"},
			fails: `line 1: no column is named "при"; the columns are "Ïðè", "a"; the text is not UTF-8 and was read as Windows-1252, and --encoding`,
		},
	))
}

func TestUnmarkedUTF16IsRefusedByName(t *testing.T) {
	const fails = "line 1: bad text encoding: the first line has zero bytes, as in UTF-16"
	runReadCases(t, []readCase{
		{name: "no format", file: "\x00a\x00,\x00b\x00\n", fails: fails},
		{name: "CSV", file: "\x00a\x00,\x00b\x00\n", opts: ReadOptions{Format: CSV, NoHeader: true}, fails: fails},
	})
}
