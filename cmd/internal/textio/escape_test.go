package textio

import (
	"strconv"
	"strings"
	"testing"
	"unicode"
)

func TestControlBytesAreEscaped(t *testing.T) {
	for _, c := range []struct{ in, escaped, defused string }{
		{`Zoë's "名前"`, `Zoë's "名前"`, `Zoë's "名前"`},
		{"\x1b[2J\x00\x7f\r", `\x1b[2J\x00\x7f\r`, `\x1b[2J\x00\x7f\r`},
		{"a\tb\nC:\\", `a\tb\nC:\\`, "a\tb\nC:\\"},
		{"\xff\u009b\u202e", `\xff\u009b\u202e`, `\xff\u009b\u202e`},
	} {
		if got := Escape(c.in); got != c.escaped {
			t.Errorf("Escape(%q) = %s, want %s", c.in, got, c.escaped)
		}
		if got := Defuse(c.in); got != c.defused {
			t.Errorf("Defuse(%q) = %s, want %s", c.in, got, c.defused)
		}
	}
}

func FuzzEscape(f *testing.F) {
	f.Add("a\\x00\x00\"\xff\u2028")
	f.Fuzz(func(t *testing.T, in string) {
		escaped := Escape(in)
		back, err := strconv.Unquote(`"` + strings.ReplaceAll(escaped, `"`, `\"`) + `"`)
		if back != in || err != nil || strings.ContainsFunc(escaped, unicode.IsControl) {
			t.Fatalf("%q became %s, which reads back as %q, %v", in, escaped, back, err)
		}
	})
}
