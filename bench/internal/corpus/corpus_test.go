package corpus

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"slices"
	"testing"
)

const testSize = 200 << 10

func build(t *testing.T, name string) *Corpus {
	t.Helper()
	kind, err := Find(name)
	if err != nil {
		t.Fatal(err)
	}
	c, err := kind.Build(testSize)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func checkRecords(t *testing.T, c *Corpus) {
	t.Helper()
	var (
		size   int64
		absent = []byte{}
		values = map[string]bool{}
	)
	for i := range c.Len() {
		key, value := c.Key(i), c.Value(i)
		switch {
		case bytes.Compare(key, absent) <= 0:
			t.Fatalf("key %q does not follow %q", key, absent)
		case len(value) == 0 || values[string(value)]:
			t.Fatalf("key %q has the empty or repeated value %q", key, value)
		case !c.Check(i, value) || c.Check(i, value[1:]):
			t.Fatalf("key %q: Check is wrong", key)
		}
		absent = append(slices.Clone(key), 0)
		values[string(value)] = true
		size += int64(len(key) + len(value))
	}
	if size != c.Size() || size < testSize {
		t.Errorf("records of %d bytes, Size %d, want at least %d", size, c.Size(), testSize)
	}
}

func TestRecordsAreSortedDistinctAndRepeatable(t *testing.T) {
	for _, kind := range slices.DeleteFunc(Kinds(), func(k Kind) bool { return k.random > 1<<20 }) {
		t.Run(kind.Name, func(t *testing.T) {
			c := build(t, kind.Name)
			checkRecords(t, c)
			if !bytes.Equal(c.Image(), build(t, kind.Name).Image()) {
				t.Error("a second build differs")
			}
		})
	}
}

func TestDocumentsAreJSON(t *testing.T) {
	c := build(t, "json")
	for i := range c.Len() {
		if !json.Valid(c.Value(i)) {
			t.Fatalf("%s: %s", c.Key(i), c.Value(i))
		}
	}
}

func deflatedShare(t *testing.T, records []record) float64 {
	t.Helper()
	var plain, packed bytes.Buffer
	for _, r := range records {
		plain.Write(r.value)
	}
	w, err := flate.NewWriter(&packed, flate.DefaultCompression)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(plain.Bytes()); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return float64(packed.Len()) / float64(plain.Len())
}

func TestCopiesCompressNoBetterThanTheSource(t *testing.T) {
	const sourceSize = 8 << 10 // several copies fit in the compressor's window
	for _, kind := range slices.DeleteFunc(Kinds(), func(k Kind) bool { return k.random > 0 }) {
		t.Run(kind.Name, func(t *testing.T) {
			source, err := kind.read(sourceSize)
			if err != nil {
				t.Fatal(err)
			}
			source = kind.extend(source, sourceSize)
			copies := kind.extend(source, testSize)
			if one, many := deflatedShare(t, source), deflatedShare(t, copies); many < 0.9*one {
				t.Errorf("the source compresses to %.2f, and its copies to %.2f", one, many)
			}
			checkRecords(t, pack(copies))
		})
	}
}

func TestImageIsTakenWholeOrNotAtAll(t *testing.T) {
	c := build(t, "text")
	image := c.Image()
	again, err := FromImage(image)
	if err != nil || again.Len() != c.Len() {
		t.Fatalf("got %v, %v", again, err)
	}
	for _, n := range []int{0, headerSize, 100, len(image) - 1} {
		if _, err := FromImage(image[:n]); err == nil {
			t.Errorf("%d of %d bytes were accepted", n, len(image))
		}
	}
}
