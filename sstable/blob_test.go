package sstable

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/vfs"
)

// blobs returns entries whose references are the size that write gives them.
func blobs(prefix string, n int, size uint32) []base.Entry {
	entries := puts(prefix, n, 1, le.AppendUint32(nil, size))
	for i := range entries {
		entries[i].Kind = base.KindBlob
	}
	return entries
}

func newTestWriter(t *testing.T, opts WriterOptions) *Writer {
	file, err := vfs.NewMem().Create("table")
	must(t, err)
	return NewWriter(file, opts)
}

func TestATableSaysItsFormat(t *testing.T) {
	for asked, want := range []int64{1, 1, 2} {
		data := write(t, WriterOptions{Format: asked}, sample(10, 1))
		inFooter := le.Uint32(data[len(data)-footerSize+12:])
		if got := open(t, data, ReaderOptions{}).Properties().Format; got != want || int64(inFooter) != want {
			t.Errorf("format %d gives %d, and %d in the footer", asked, got, inFooter)
		}
	}
}

func TestWriterRefusesWhatTheFormatCannotHold(t *testing.T) {
	blob := &blobs("a", 1, 5000)[0]
	for i, c := range []struct {
		format int
		do     func(*Writer)
	}{
		{1, func(w *Writer) { _ = w.AddBlob(blob, 5000) }},
		{1, func(w *Writer) { w.SetBlobFiles([]byte{1}) }},
		{2, func(w *Writer) { _ = w.Add(blob) }},
		{3, func(*Writer) {}},
	} {
		w := newTestWriter(t, WriterOptions{Format: c.format})
		c.do(w)
		if _, _, err := w.Finish(nil); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("case %d gives %v", i, err)
		}
	}
}

func TestBlobsWeighWhatTheyReferTo(t *testing.T) {
	const size = 20 << 20 // of each of the two prefixes with blobs
	entries := slices.Concat(blobs("a/", 20, 1<<20), puts("b/", 20_000, 1, []byte("v")), blobs("c/", 5120, 4<<10))
	r := open(t, write(t, WriterOptions{Format: 2, Compression: S2}, entries), ReaderOptions{})
	must(t, r.Verify(context.Background()))
	for i := 0; i < len(entries); i += 19 {
		if got, err := get(t, r, entries[i].Key, 1); !same(got, &entries[i]) {
			t.Fatalf("entry %d is %v (error: %v)", i, got, err)
		}
	}
	for prefix, want := range map[string]int64{"a/": size, "b/": 0, "c/": size} {
		got, _, err := r.Estimate(prefixRange(prefix))
		if must(t, err); math.Abs(float64(got-want)) > size/50 {
			t.Errorf("%s has %d bytes, want about %d", prefix, got, want)
		}
	}
	checkKeys(t, r, prefixRange("a/"), 20, 0.1)
	checkKeys(t, r, prefixRange("b/"), 20_000, 0.05)
	checkKeys(t, r, prefixRange("c/"), 5120, 0.05)
	ranges, err := r.Sample(100)
	must(t, err)
	first := slices.IndexFunc(ranges, func(span base.Range) bool { return span.Start[0] != 'a' })
	if first < 48 || first > 51 || r.props.BlobBytes != 2*size {
		t.Errorf("%d of 100 samples are in the first half of %d bytes", first, r.props.BlobBytes)
	}
}

func TestAnExpiringBlobMakesATableStale(t *testing.T) {
	entries := append(blobs("a/", 1, 1<<20), puts("b/", 1000, 1, noise(100))...)
	entries[0].Expiry = 77
	if got := open(t, write(t, WriterOptions{Format: 2}, entries), ReaderOptions{}).props.StaleAt; got != 77 {
		t.Errorf("it is stale at %d", got)
	}
}

func TestBlobFilesSurviveEncoding(t *testing.T) {
	w := newTestWriter(t, WriterOptions{Format: 2})
	must(t, w.AddBlob(&blobs("a", 1, 9)[0], 9))
	w.SetBlobFiles([]byte("list"))
	p, _, err := w.Finish(nil)
	must(t, err)
	var e base.Encoder
	p.Encode(&e)
	var got Properties
	if got.Decode(&base.Decoder{Rest: e}); string(got.BlobFiles) != "list" || got.BlobBytes != 9 || !got.Equal(p) {
		t.Errorf("%+v comes back as %+v", p, got)
	}
	if got.BlobFiles = nil; got.Equal(p) {
		t.Error("a lost list goes unnoticed")
	}
}
