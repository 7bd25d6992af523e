package records

import (
	"bytes"
	"strings"
	"testing"
)

func TestJSONIsReadAsTyped(t *testing.T) {
	byID, pair := ReadOptions{Key: "id"}, ReadOptions{Key: "id", Value: "v"}
	runReadCases(t, []readCase{
		{name: "lines", file: "{\"key\":\"a\",\"value\":\"1\"}\r\n \n{\"VALUE\":\"\",\"Key\":\"\"}", want: "a=1|="},
		{name: "array", file: "[\n {\n \"key\": \"a\",\n \"value\": \"1\"\n },\n]\n", want: "a=1"},
		{name: "escapes", file: `{"key":"\u00E9\ud83c\udf3e","value":"\"\\\/\n"}`, want: "é🌾=\"\\/\n"},
		{name: "base64", file: `{"key_base64":"/w==","value_base64":"AAE="}`, want: "\xff=\x00\x01"},
		{name: "expiry", file: `{"key":"a","value":"","expiry":"2030-01-02T03:04:05.5Z"} {"key":"b","value":"","expiry":null}`, want: "a=@2030-01-02T03:04:05.5Z|b="},
		{name: "unused expiry", file: `{"id":1,"v":2,"expiry":"x"}`, opts: pair, want: "1=2", note: "give --expiry expiry"},
		{name: "numbers", file: `{"id":1.50e3,"v":12345678901234567890123}`, opts: pair, want: "1.50e3=12345678901234567890123"},
		{name: "nested", file: `{"x":{"id":"}\"\\"},"id":"a","v":[1, {"b":"]"}]}`, opts: pair, want: `a=[1, {"b":"]"}]`},
		{name: "whole row", file: " {\"n\": 1.0, \"ID\":\"\\u0061\"} \n", opts: byID, want: `a={"n": 1.0, "ID":"\u0061"}`},
		{name: "an arrow is not a dump", file: `{"key":"a ==> b","value":""}`, want: "a ==> b="},
		{name: "empty", file: ""},
	})
}

func TestPlainSpanStopsWhereTheSetDoes(t *testing.T) {
	for filler := range 256 {
		for c := range 256 {
			b := bytes.Repeat([]byte{byte(filler)}, 19)
			b[(filler+c)%len(b)] = byte(c)
			if got, want := plainSpan(b), stringStops.span(b); got != want {
				t.Fatalf("%q: got %d, want %d", b, got, want)
			}
		}
	}
}

func TestBadJSONIsRefusedWithItsLine(t *testing.T) {
	const good = "{\"key\":\"a\",\"value\":[\n1]}\n"
	var cases []readCase
	for bad, fails := range map[string]string{
		`{"key":"a"}`:                        `the object has no field "value"`,
		`{"value":"a"}`:                      `the object has no field "key"`,
		`{"id":"a"}`:                         `the field "id" is not key, value or expiry`,
		`{"key":null,"value":""}`:            `the key is "null"`,
		`{"key":"a","key_base64":""}`:        `the object has more than one field "key"`,
		`{"key_base64":"a","value":""}`:      `the field "key_base64" is not`,
		`{"key":"a","value":"","expiry":12}`: `the expiry "12" is not a time`,
		`{"key":"a","value":"b`:              "the JSON ends in the middle",
		"{\"key\":\"a\n":                     "bad JSON: a string is not closed",
		`{"key":"\ud83c"}`:                   `the escape \ud83c is half`,
		`{"key":"C:\dir"}`:                   "bad JSON: expected an escape",
		`{"key":007}`:                        `bad JSON: "007" is not a value`,
		`{"key":"a","value":[1}}`:            `bad JSON: "[1}" is not a value`,
		`{'key':1}`:                          "bad JSON: expected a field's name",
		`{"key":"a" "value":1}`:              "bad JSON: expected a comma",
		`"text"`:                             "bad JSON: expected an object",
		`[`:                                  "the JSON array is not closed",
	} {
		cases = append(cases, readCase{name: bad, file: good + bad, fails: "line 3: " + fails})
	}
	runReadCases(t, append(cases,
		readCase{name: "misspelt expiry", file: good, opts: ReadOptions{Expiry: "ttl"}, fails: `line 3: no object has the field "ttl"`},
		readCase{name: "after plain lines", file: strings.Repeat(`{"key":"61","value":""}`+"\n", 2) + `{"key":"x","value":""}` + "\n", opts: ReadOptions{Hex: HexOn}, fails: "line 3: the key is not hex"},
		readCase{name: "table option", file: good, opts: ReadOptions{NoHeader: true}, fails: "--delimiter, --no-header"},
	))
}
