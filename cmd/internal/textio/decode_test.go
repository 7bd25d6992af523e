package textio

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func encode(t *testing.T, enc encoding.Encoding, text string) string {
	t.Helper()
	saved, err := enc.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func decode(t *testing.T, label, saved string) (string, error) {
	t.Helper()
	enc, err := ParseEncoding(label)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(NewReader(iotest.HalfReader(strings.NewReader(saved)), enc))
	return string(text), err
}

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	const world, west = "id,名前\r\n1,Zoë 🌾 \uFFFD\n", "id;Name\r\n1;„Gruß“ Zoë 5 € ———————\n"
	for _, c := range []struct {
		name, label, text string
		enc               encoding.Encoding
	}{
		{"UTF-8", "", world, unicode.UTF8},
		{"UTF-8 marked", "", world, unicode.UTF8BOM},
		{"mark beats label", "latin1", world, unicode.UTF8BOM},
		{"UTF-16LE marked", "", world, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"UTF-16BE marked", "bytes", world, unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		{"UTF-16LE", "utf-16le", world, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
		{"UTF-16BE", "utf-16be", world, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
		{"UTF-32LE marked", "", world, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)},
		{"UTF-32BE marked", "", world, utf32.UTF32(utf32.BigEndian, utf32.UseBOM)},
		{"Windows-1252", "", west, charmap.Windows1252},
		{"Shift JIS", "Shift_JIS", "名前,住所\n", japanese.ShiftJIS},
	} {
		t.Run(c.name, func(t *testing.T) {
			texts := []string{c.text}
			// Move every character across the edge of a window.
			for pad := window - len(c.text); pad <= window && !testing.Short(); pad++ {
				texts = append(texts, c.text+strings.Repeat("x", pad-len(c.text))+c.text)
			}
			texts = append(texts, strings.Repeat("x", 3*window)+c.text, strings.Repeat(c.text, 9000))
			for _, text := range texts {
				if got, err := decode(t, c.label, encode(t, c.enc, text)); err != nil || got != text {
					t.Fatalf("%d bytes: got %d, ending %q, %v", len(text), len(got), got[max(0, len(got)-40):], err)
				}
			}
		})
	}
}

func TestDoubtfulTextStopsWhereTheDoubtIs(t *testing.T) {
	for _, c := range []struct{ name, label, saved, before string }{
		{"UTF-8 then Windows-1252", "", "Zoë\nZo\xEB\n", "Zoë\nZo"},
		{"Windows-1252 then UTF-8", "", "Zo\xEB\nZoë\n", "Zoë\nZo"},
		{"UTF-16LE with no mark", "", "a\x00,\x00b\x00", ""},
		{"UTF-16BE with no mark", "", "\x00a\x00,\x00b", ""},
		{"unassigned byte", "", "a\x81", "a"},
		{"cut UTF-8", "utf-8", "a\xE2\x82", "a"},
		{"cut UTF-16", "", "\xFF\xFEa\x00b", "a"},
		{"lone surrogate", "", "\xFF\xFEa\x00\x00\xD8b\x00", "a"},
		{"bad Shift JIS", "shift_jis", "a\x81", "a"},
	} {
		if got, err := decode(t, c.label, c.saved); got != c.before || !errors.Is(err, ErrEncoding) {
			t.Errorf("%s: got %q, %v; want %q and ErrEncoding", c.name, got, err, c.before)
		}
	}
}

func TestBytesAreLeftAlone(t *testing.T) {
	const saved = "a\x00b\x00\xEB\xFF"
	if got, err := decode(t, "bytes", saved); got != saved || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUnknownEncodingIsRefused(t *testing.T) {
	if _, err := ParseEncoding("klingon"); err == nil || !strings.Contains(err.Error(), "windows-1252") {
		t.Errorf("got %v, want the choices", err)
	}
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{"", "Zoë", "Zo\xEB", "\xFF\xFEa\x00", "a\x00b\x00", "\xEF\xBB\xBF"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, saved string) {
		got, err := decode(t, "", saved)
		if !utf8.ValidString(got) || err != nil && !errors.Is(err, ErrEncoding) {
			t.Fatalf("got %q, %v", got, err)
		}
		plain := utf8.ValidString(saved) && !strings.Contains(saved, "\x00")
		if plain && (err != nil || got != strings.TrimPrefix(saved, "\uFEFF")) {
			t.Fatalf("UTF-8 became %q, %v", got, err)
		}
	})
}
