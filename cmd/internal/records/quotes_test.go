package records

import "testing"

func TestStrayQuotationMarksDoNotSwallowRows(t *testing.T) {
	const (
		stray = "id\tname\n1\t\"open quote\n2\tBob\n3\tsize 12\"\n4\tZed\n"
		fails = "line 2: a quotation mark opens a cell that ends on line "
	)
	names := func(q Quotes) ReadOptions { return ReadOptions{Key: "id", Value: "name", Quotes: q} }
	auto := names(QuotesAuto)
	runReadCases(t, []readCase{
		{name: "TSV", file: stray, opts: auto, fails: fails + "4, but each of these lines could be a row; give --no-quotes"},
		{name: "marks are text", file: stray, opts: names(QuotesOff), want: `1="open quote|2=Bob|3=size 12"|4=Zed`},
		{name: "marks quote", file: stray, opts: names(QuotesOn), want: "1=open quote\n2\tBob\n3\tsize 12|4=Zed"},
		{name: "ditto marks", file: "id\tname\tn\r\n1\t\"\tx\r\n\r\n2\t\"\ty\r\n", opts: auto, fails: fails + "4"},
		{name: "other columns", file: "id\tname\tn\n1\t\"a\tx\n2\tb\t12\"\n", opts: auto, fails: fails + "3"},
		{name: "empty last column", file: "id\tname\t\n1\t\"a\t\n2\tb\"\t\n", opts: auto, fails: fails + "3"},
		{name: "no header", file: "0\tz\n1\t\"a\n2\tb\"\n", opts: ReadOptions{NoHeader: true}, fails: fails + "3"},
		{name: "CSV", file: "id,name\n1,\"a\n2,b\"\n", opts: auto, want: "1=a\n2,b", note: "line 2 has a quoted cell whose lines may be rows"},
		{name: "a short row between", file: "id\tname\tn\n1\t\"a\tx\n2\tb\n3\tc\"\ty\n", opts: auto, want: "1=a\tx\n2\tb\n3\tc", note: "give --no-quotes"},
		{name: "one column", file: "id\n\"a\nb\"\n", opts: ReadOptions{Key: "id", Value: "id"}, want: "a\nb=a\nb", note: "give --no-quotes"},
		{name: "export", file: "key\tvalue\texpiry\n1\t\"a\tb\nc\td\"\t\n", want: "1=a\tb\nc\td", note: "give --no-quotes"},
		{
			name: "spreadsheet", file: "id\tname\t\n1\t\"two\nlines\"\t\n2\t\"a\ttab\"\t\n3\t\"5\"\" and more\nlines\"\t\n", opts: auto,
			want: "1=two\nlines|2=a\ttab|3=5\" and more\nlines",
		},
		{
			name: "spreadsheet with a tab and a line break", file: "id\tname\t\n3\t\"5\"\" and\tmore\nlines\"\t\n", opts: auto,
			want: "3=5\" and\tmore\nlines", note: "give --no-quotes",
		},
	})
}
