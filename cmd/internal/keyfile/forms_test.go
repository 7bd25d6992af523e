package keyfile

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// The key begins as a byte-order mark does, ends in a line feed, and needs both alphabets of base64.
var key = []byte("\xFF\xFE\xFB\xEF\xBE 0123456789abcdefghijklmno\n")

func TestEveryFormGivesTheSameKey(t *testing.T) {
	digits := hex.EncodeToString(key)
	files := []string{string(key)}
	for _, text := range []string{
		digits, strings.ToUpper(digits), digits[:60] + "\n" + digits[60:], base64.StdEncoding.EncodeToString(key), base64.URLEncoding.EncodeToString(key),
	} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text + "\r\n")
		files = append(files, text, text+"\n", text+"\r\n", "\uFEFF"+text+"\r\n\r\n", "  "+text+"\t", wide)
	}
	for _, file := range files {
		if got, err := parseFile([]byte(file)); !bytes.Equal(got, key) {
			t.Errorf("%q gives %q and %v", file, got, err)
		}
	}
}

func TestAnyOtherFileIsRefusedWithItsCauseAndNoneOfItsContent(t *testing.T) {
	digits := strings.Repeat("c0ffee77", 8)
	for file, cause := range map[string]string{
		"\r\n":                     "is empty",
		digits[:32] + "\n":         "has 32 characters",
		digits + "\n" + digits:     "has 128 characters",
		"WINNOW_KEY=" + digits:     "has 75 characters",
		digits[:63] + "g":          "not all of them hexadecimal",
		digits[:44]:                "not the base64 of 32 bytes",
		string(key) + "\n":         "more than ASCII",
		strings.Repeat(digits, 65): "too long",
	} {
		if _, err := parseFile([]byte(file)); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "c0ffee") {
			t.Errorf("%q gives %v, want %q", file, err, cause)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(key)
	f.Add([]byte("\uFEFF" + hex.EncodeToString(key)))
	f.Add([]byte(base64.StdEncoding.EncodeToString(key[:31])))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := parseFile(data); (err == nil) != (len(got) == len(key)) {
			t.Fatalf("got %q and %v", got, err)
		}
	})
}
