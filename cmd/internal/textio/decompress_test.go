package textio

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func unpack(packed []byte) (string, error) {
	r, err := Decompress(bytes.NewReader(packed))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	_ = r.Close()
	return string(text), err
}

func TestCompressionIsDetectedAndCutsAreReported(t *testing.T) {
	text := strings.Repeat("key,value\n", 1000)
	var gz bytes.Buffer
	w := gzip.NewWriter(&gz)
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal("cannot write gzip")
	}
	for name, packed := range map[string][]byte{"gzip": gz.Bytes(), "zstd": zstd.EncodeTo(nil, []byte(text))} {
		if got, err := unpack(bytes.Repeat(packed, 2)); got != text+text || err != nil {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
		for n := 4; n < len(packed); n++ {
			if _, err := unpack(packed[:n]); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s cut at %d: got %v", name, n, err)
			}
		}
	}
	for _, plain := range []string{"", "a", text} {
		if got, err := unpack([]byte(plain)); got != plain || err != nil {
			t.Errorf("plain text of %d bytes: got %d, %v", len(plain), len(got), err)
		}
	}
}

func TestWorkbookIsRefusedByName(t *testing.T) {
	if _, err := unpack([]byte("PK\x03\x04rest")); err == nil || !strings.Contains(err.Error(), "as CSV") {
		t.Errorf("got %v", err)
	}
}
