package sstable

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/vfs"
)

// tester is what the helpers need of testing.T, testing.F and rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func must(t tester, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("unexpected error: %v", err)
	}
}

// words returns text of the given size, which the seed selects.
func words(seed, size int) []byte {
	vocabulary := strings.Fields("the of and a to in is that it was for on are as with his they at be this from " +
		"table block value symbol column index filter compaction memory sequence checksum directory")
	rng := rand.New(rand.NewPCG(uint64(seed), 0))
	var text []byte
	for len(text) < size {
		text = append(append(text, vocabulary[rng.IntN(len(vocabulary))]...), ' ')
	}
	return text[:size]
}

// newWriter takes the compression columnar to mean that every block should be of columns, with a
// symbol table, which otherwise takes a large table.
func newWriter(file vfs.File, opts WriterOptions) *Writer {
	if opts.Compression != columnar {
		return NewWriter(file, opts)
	}
	opts.Compression, opts.Format = S2, base.Format2
	w := NewWriter(file, opts)
	for text := words(0, 2000); !w.encoder.compressor.Review(); {
		w.encoder.compressor.Observe(nil, text)
	}
	w.encoder.columnar, w.encoder.untilTrial = true, math.MaxInt
	return w
}

func write(t tester, opts WriterOptions, entries []base.Entry, deletions ...base.Fragments) []byte {
	fsys := vfs.NewMem()
	file, err := fsys.Create("table")
	must(t, err)
	w := newWriter(file, opts)
	for i := range entries {
		if e := &entries[i]; e.Kind == base.KindBlob {
			must(t, w.AddBlob(e, int64(le.Uint32(e.Value))))
		} else {
			must(t, w.Add(e))
		}
	}
	_, size, err := w.Finish(deletions)
	must(t, err)
	data := make([]byte, size)
	file, err = fsys.Open("table")
	must(t, err)
	_, err = file.ReadAt(data, 0)
	must(t, errors.Join(err, file.Close()))
	return data
}

func tryOpen(t tester, data []byte, opts ReaderOptions) (*Reader, error) {
	fsys := vfs.NewMem()
	file, err := fsys.Create("table")
	must(t, err)
	_, err = file.WriteAt(data, 0)
	must(t, errors.Join(err, file.Close()))
	c, f := cache.New(256<<10), cache.NewFiles(fsys, 1).File("table", int64(len(data)))
	t.Cleanup(func() {
		c.Close()
		f.Close()
	})
	return Open(f, c, opts)
}

func open(t tester, data []byte, opts ReaderOptions) *Reader {
	t.Helper()
	r, err := tryOpen(t, data, opts)
	must(t, err)
	return r
}

// get looks a key up as the store does: the filter first.
func get(t tester, r *Reader, key []byte, seq uint64) (*base.Entry, error) {
	pin, err := r.cache.Enter()
	must(t, err)
	defer pin.Leave()
	if r.Ask(r.Locate(key, new(Hashes))) == Absent {
		return nil, nil
	}
	var it Iterator
	it.Init(r, seq)
	return it.Get(key), it.Err()
}

func same(a, b *base.Entry) bool {
	if a == nil || b == nil {
		return a == b
	}
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Seq == b.Seq && a.Kind == b.Kind && a.Expiry == b.Expiry
}

// sample returns entries of every kind, with two versions of some keys.
func sample(n, valueSize int) (entries []base.Entry) {
	for i := range n {
		e := base.Entry{Key: fmt.Appendf(nil, "%d/%05d", i/1000, i-i%7/6), Seq: uint64(n - i), Expiry: base.Never}
		if i%5 > 0 {
			e.Kind, e.Value = base.KindPut, bytes.Repeat([]byte{byte(i)}, valueSize)
		}
		if i%5 == 1 {
			e.Expiry = int64(i) << 30
		}
		entries = append(entries, e)
	}
	return entries
}

var sampleSpans = base.Fragments{
	{Range: base.Range{End: []byte("0/00003")}, Seq: 4},
	{Range: base.Range{Start: []byte("9")}, Seq: 2},
}

func sampleOptions(c Compression) WriterOptions {
	return WriterOptions{Compression: c, Filter: FilterOptions{BitsPerKey: 10, Prefix: base.PrefixRule{Count: 1, Separator: '/', Delimited: true}}}
}
