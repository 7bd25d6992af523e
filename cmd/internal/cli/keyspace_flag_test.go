package cli

import (
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/textio"
)

func TestEveryListedNameCanBeGivenBack(t *testing.T) {
	names := []string{`"it's"`, "é\u202e\u0085\ufeff\ufffd", `\x00`, strings.Repeat("\xff", winnow.MaxNameSize)}
	for c := range 256 {
		names = append(names, string([]byte{'a', byte(c), '0'}))
	}
	for _, name := range names {
		if got, err := parseName(textio.Escape(name)); got != name || err != nil {
			t.Errorf("%q came back as %q, %v", name, got, err)
		}
	}
	if _, err := parseName(strings.Repeat("a", winnow.MaxNameSize+1)); err == nil {
		t.Error("a name past the limit was taken")
	}
}
