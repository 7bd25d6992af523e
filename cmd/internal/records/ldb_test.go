package records

import (
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestDumpsOfRocksDB(t *testing.T) {
	const (
		plain  = " ==> none\na ==> \xE9\r\ne ==> \nKeys in range: 3\n"
		lossy  = "drops what follows a zero byte"
		oneKey = "Keys in range: 1\n"
	)
	powerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a ==> é\r\nKeys in range: 1\r\n")
	runReadCases(t, []readCase{
		{name: "plain keeps bytes", file: plain, want: "=none|a=\xE9\r|e=", note: lossy},
		{name: "mixed line ends", file: plain, want: "=none|a=\xE9\r|e=", note: "carriage return at the end of 1 value"},
		{name: "hex", file: "0x ==> 0x00\n0x00FF ==> 0x610A62\n0x65 ==> 0x\nKeys in range: 3\n\n", want: "=\x00|\x00\xff=a\nb|e="},
		{name: "hex with spaces at line ends", file: "0x61 ==> 0x62 \n0x63 ==> 0x\t \r\nKeys in range: 2 \n", want: "a=b|c="},
		{name: "plain keeps spaces at line ends", file: "a ==> b \n" + oneKey, want: "a=b ", note: lossy},
		{name: "CR for line ends", file: "0x61 ==> 0x62\rKeys in range: 1\r", fails: "line 1: the dump's lines end in CR"},
		{name: "key_hex", file: "0x61 ==> x ==> y\n" + oneKey, want: "a=x ==> y", note: "only the keys"},
		{name: "value_hex", file: "a ==> 0x62\n" + oneKey, want: "a=b", note: "only the values"},
		{name: "plain that looks like hex", file: "0x61 ==> 0x62\n" + oneKey, opts: ReadOptions{Hex: HexOff}, want: "0x61=0x62"},
		{name: "redirected by PowerShell", file: powerShell, want: "a=é", note: lossy},
		{name: "two dumps", file: "0x61 ==> 0x\n" + oneKey + "0x62 ==> 0x\n" + oneKey, want: "a=|b="},
		{name: "empty", file: "Keys in range: 0\n"},
		{name: "no trailer", file: "0x61 ==> 0x\n", want: "a=", note: "may be incomplete"},
		{name: "cut", file: "0x61 ==> 0x62\n0x62 ==> 0x63", fails: "line 2: the dump stops"},
		{name: "wrong count", file: "a ==> 1\nb ==> 2\n" + oneKey, fails: "line 3: the dump counts 1 key but holds 2"},
		{name: "line break in a value", file: "a ==> 1\n2\n" + oneKey, fails: `line 2: expected KEY ==> VALUE, found "2"`},
		{name: "line break ends a value", file: "a ==> 1\n\n" + oneKey, fails: "line 2: expected KEY"},
		{name: "two arrows", file: "a ==> x ==> y\n", fails: `line 1: " ==> " comes twice`},
		{name: "odd digits", file: "0x6 ==> 0x\n", fails: "line 1: the key has an odd number"},
		{name: "not hex", file: "a ==> b\n", opts: ReadOptions{Hex: HexOn}, fails: `line 1: the key "a" does not start with 0x`},
		{name: "columns", file: plain, opts: ReadOptions{Key: "id"}, fails: "an ldb dump has no columns"},
	})
}
