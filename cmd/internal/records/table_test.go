package records

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const (
		clean = "id,name,note\n007,Zoë,\"two\nlines\"\n1e3,\"5\"\" disk\",\n"
		want  = `007={"id":"007","name":"Zoë","note":"two\nlines"}|1e3={"id":"1e3","name":"5\" disk","note":""}`
	)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(swap(",", "\t", "\n", "\r\n"))
	windows, _ := charmap.Windows1252.NewEncoder().String(clean)
	cases := []readCase{
		{name: "clean", file: clean},
		{name: "byte-order mark", file: "\uFEFF" + clean},
		{name: "Excel's Unicode text", file: utf16},
		{name: "Windows-1252", file: windows, note: "Windows-1252"},
		{name: "CRLF", file: swap("\n", "\r\n")},
		{name: "CR", file: swap("\n", "\r")},
		{name: "CRLF between rows only", file: swap("o\nl", "o\nl", "\n", "\r\n")},
		{name: "no last line end", file: strings.TrimSuffix(clean, "\n")},
		{name: "semicolons", file: swap(",", ";")},
		{name: "bars", file: swap(",", "|")},
		{name: "space after commas", file: swap(",", ", ")},
		{name: "space around names", file: swap("id,name,", " id ,name ,")},
		{name: "bare quotation mark", file: swap(`"5"" disk"`, `5" disk`)},
		{name: "empty rows", file: swap("\n1e3", "\n\n  \n,,\n\"\",\"\",\"\"\n1e3") + ",,\n\n"},
		{name: "empty last column", file: swap("o\nl", "o\nl", "\n", ",\n")},
		{name: "title", file: "Staff list,,\n,,\n" + clean, note: "skipped 2 lines"},
		{name: "ill-formed title", file: "\"Staff\" list, May\n\"draft\n" + clean, note: "skipped 2 lines"},
		{name: "separator line", file: "sep=;\n" + swap(",", ";"), note: "skipped 1 line "},
	}
	for i := range cases {
		cases[i].opts, cases[i].want = ReadOptions{Key: "ID"}, want
	}
	runReadCases(t, cases)
}

func TestColumnsAreChosen(t *testing.T) {
	byID := ReadOptions{Key: "id"}
	runReadCases(t, []readCase{
		{name: "exported form", file: "Value,KEY\n1,a\n", want: "a=1"},
		{name: "exported expiry", file: "key,value,expiry\na,1,2030-01-02 05:04:05+0200\nb,2,\n", want: "a=1@2030-01-02T03:04:05Z|b=2"},
		{name: "named", file: "a,b,c\n1,2,2030-01-02T03:04:05Z\n", opts: ReadOptions{Key: "B", Value: "A", Expiry: "C"}, want: "2=1@2030-01-02T03:04:05Z"},
		{name: "unused expiry", file: "key,value,expiry\na,1,x\n", opts: ReadOptions{Value: "value"}, want: "a=1", note: "give --expiry expiry"},
		{name: "exact case wins", file: "id,ID\n1,2\n", opts: ReadOptions{Key: "ID", Value: "id"}, want: "2=1"},
		{name: "decomposed accent", file: "cle\u0301,v\n1,2\n", opts: ReadOptions{Key: "CLÉ", Value: "v"}, want: "1=2"},
		{name: "one column", file: "id\na;b\n", opts: byID, want: `a;b={"id":"a;b"}`},
		{name: "unnamed column", file: ",id\n0,a\n,b\n", opts: byID, want: `a={"1":"0","id":"a"}|b={"id":"b"}`},
		{name: "no header", file: "a;1\nb;2\n", opts: ReadOptions{NoHeader: true}, want: "a=1|b=2"},
		{name: "no header, numbered", file: "a,b,c\n", opts: ReadOptions{NoHeader: true, Key: "3", Value: "1"}, want: "c=a"},
		{name: "no quotes", file: "key\tvalue\na\t\"x\" y\n", opts: ReadOptions{Quotes: QuotesOff}, want: `a="x" y`},
		{name: "delimiter", file: "key:value\na:1,2\n", opts: ReadOptions{Delimiter: ':'}, want: "a=1,2"},
		{name: "skip", file: "a,b\nkey,value\nc,d\n", opts: ReadOptions{SkipLines: 1}, want: "c=d"},
		{name: "hexadecimal", file: "id\n0x6162\n", opts: ReadOptions{Key: "id", Value: "id", Hex: HexOn}, want: "ab=ab"},
		{name: "CRLF in a cell of an LF file", file: "key,value\na,\"1\r\n2\"\n", want: "a=1\r\n2"},
		{name: "padded key", file: "key,value\n a,1 \n", want: " a=1 ", note: "around 1 key"},
		{name: "totals", file: "key,value\na,1\nTotal,1\n", want: "a=1|Total=1", note: "line 3 looks like"},
		{name: "header only", file: "id,name\n", opts: byID},
		{name: "empty", file: "\n", opts: ReadOptions{Format: CSV}},
	})
}

func TestBadTablesAreRefusedWithTheirLine(t *testing.T) {
	byID := ReadOptions{Key: "id"}
	runReadCases(t, []readCase{
		{name: "no key named", file: "Title\nid;name\n1;a\n", fails: `line 2: name the key's column with --key, or give --no-header; the columns are "id", "name"`},
		{name: "extra column", file: "key,value,x\n", fails: "line 1: give --key"},
		{name: "unknown key", file: "a,b\n", opts: byID, fails: `line 1: no column is named "id"; the columns are "a", "b"`},
		{name: "unknown value", file: "id,b\n", opts: ReadOptions{Key: "id", Value: "c"}, fails: `line 1: no column is named "c"`},
		{name: "two keys", file: "Id,ID\n", opts: byID, fails: "line 1: columns 1 and 2 are both named"},
		{name: "two names", file: "id,a,a\n", opts: byID, fails: "line 1: columns 2 and 3 are both named"},
		{name: "data above header", file: "1,a\n2,b\nid,c\n", opts: byID, fails: "line 1: this looks like data, but the header seems to be on line 3; give --skip 2"},
		{name: "header out of reach", file: strings.Repeat("\n", sampleSize) + "id\n1\n", opts: ReadOptions{Key: "id", Format: CSV}, fails: "line 262145: the header must be within"},
		{name: "short row", file: "id,a\n1,\"x\ny\"\n2\n", opts: byID, fails: `line 4: the row that starts "2" has 1 cell, but line 1 has 2`},
		{name: "long row", file: "id,a\r\n1,2,5\r\n", opts: byID, fails: "line 2: the row has 3 cells"},
		{name: "missing key", file: "id,a\n,kg\n", opts: byID, fails: "line 2: the key is missing"},
		{name: "joined files", file: "id,a\n1,2\n\uFEFFid,a\n", opts: byID, fails: "line 3: the row repeats the header"},
		{name: "open quote", file: "id,a\n1,\"x\n2,y\n", opts: byID, fails: "line 2: a quoted cell is never closed"},
		{name: "stray quote", file: "id,a\n1,\"x\"y\n", opts: byID, fails: "line 2: cell 2 goes on after"},
		{name: "two delimiters", file: "a,b;c\n", opts: ReadOptions{NoHeader: true}, fails: "line 1: both ',' and ';'"},
		{name: "expiry without zone", file: "key,value,expiry\na,1,2030-01-02 03:04:05\n", fails: "line 2: the expiry"},
		{name: "bad hexadecimal", file: "key,value\n61,6g\n", opts: ReadOptions{Hex: HexOn}, fails: "line 2: the value is not hexadecimal"},
		{name: "mixed encodings", file: "id,a\n1,é\n2,\xE9\n", opts: byID, fails: "line 3: bad text encoding"},
	})
}
