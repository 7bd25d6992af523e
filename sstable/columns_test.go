package sstable

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
)

// texts returns entries whose values are different texts.
func texts(prefix string, n, size int) []base.Entry {
	entries := puts(prefix, n, 1, nil)
	for i := range entries {
		entries[i].Value = words(i, size)
	}
	return entries
}

// readAll checks a scan of r against entries.
func readAll(t *testing.T, r *Reader, entries []base.Entry) {
	t.Helper()
	var it Iterator
	it.InitScan(r, 1)
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		if e.Seq == base.MaxSeq {
			continue
		}
		if !same(e, &entries[0]) {
			t.Fatalf("got %v, want %v", e, entries[0])
		}
		entries = entries[1:]
	}
	if must(t, it.Err()); len(entries) > 0 {
		t.Fatalf("%d entries are missing", len(entries))
	}
}

func TestAColumnHoldsNumbersOfAnyWidth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spread := uint64(math.MaxUint64) >> rapid.IntRange(0, 64).Draw(t, "narrowing")
		least := rapid.Uint64Max(math.MaxUint64-spread).Draw(t, "least")
		want := rapid.SliceOfN(rapid.Uint64Range(least, least+spread), 1, 70).Draw(t, "numbers")
		zeros := make([]uint64, len(want))
		c := columnBuilder{shared: zeros, suffixEnds: zeros, valueEnds: zeros, tags: zeros, seqs: want, expiries: want}
		var b columnBlock
		if !b.init(slices.Grow(c.appendBlock(nil, 0), blockSlack)) {
			t.Fatal("the block is malformed")
		}
		for i, n := range want {
			if b.at(&b.seqs, i) != n || b.at(&b.expiries, i) != n {
				t.Fatalf("number %d is %d", i, b.at(&b.seqs, i))
			}
		}
	})
}

func TestFormat2IsSmallerOnTextAndNoLargerOnOtherData(t *testing.T) {
	random := noise(1 << 20)
	values := func(value func(i int) []byte) []base.Entry {
		entries := puts("k", 10_000, 1, nil)
		for i := range entries {
			entries[i].Value = value(i)
		}
		return entries
	}
	for name, c := range map[string]struct {
		entries []base.Entry
		most    float64
	}{
		"text":          {texts("k", 10_000, 200), 0.7},
		"empty":         {values(func(int) []byte { return nil }), 1},
		"random":        {values(func(i int) []byte { return random[100*i:][:100] }), 1},
		"self-repeated": {values(func(i int) []byte { return slices.Repeat(random[50*i:][:50], 2) }), 1.001},
		"neighbours":    {values(func(i int) []byte { return words(i/50, 200) }), 1.05},
		"mixed":         {values(func(i int) []byte { return [][]byte{words(i, 200), random[50*i:][:50]}[i%2] }), 0.85},
	} {
		before, after := write(t, WriterOptions{Compression: S2}, c.entries), write(t, WriterOptions{Compression: S2, Format: base.Format2}, c.entries)
		if share := float64(len(after)) / float64(len(before)); share > c.most {
			t.Errorf("%s: format 2 takes %.3f of the space", name, share)
		}
		r := open(t, after, ReaderOptions{})
		must(t, r.Verify(context.Background()))
		readAll(t, r, c.entries)
	}
}

func TestEachKindOfValueInATableGetsItsSymbols(t *testing.T) {
	entries := slices.Concat(texts("a", 1000, 700), texts("b", 1000, 700))
	for _, e := range entries[1000:] {
		for i := range e.Value {
			e.Value[i] ^= 0x40
		}
	}
	r := open(t, write(t, WriterOptions{Compression: S2, Format: base.Format2}, entries), ReaderOptions{})
	if readAll(t, r, entries); len(r.symbolTables) != 2 {
		t.Errorf("%d symbol tables", len(r.symbolTables))
	}
	if r.Size() > 4<<10 {
		t.Errorf("the reader keeps %d bytes that cannot be evicted", r.Size())
	}
}

func TestKeysAreReadWithoutTheSymbolTable(t *testing.T) {
	entries := texts("k", 50, 700)
	data := write(t, WriterOptions{Compression: columnar}, entries)
	data[newForger(t, data).find("symbols").Offset]++
	r := open(t, data, ReaderOptions{})
	it := Iterator{KeysOnly: true}
	it.Init(r, 1)
	keys := 0
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		keys++
	}
	if must(t, it.Err()); keys != len(entries) || it.Reads.Decoded > it.Reads.Bytes {
		t.Errorf("%d keys take %+v", keys, it.Reads)
	}
	if _, err := get(t, r, entries[7].Key, 1); !errors.Is(err, base.ErrCorrupt) {
		t.Errorf("a value gives %v", err)
	}
}

func TestALookupDecodesOneValue(t *testing.T) {
	entries := texts("k", 200, 100)
	var it Iterator
	it.Init(open(t, write(t, WriterOptions{Compression: columnar}, entries), ReaderOptions{}), 1)
	if got := it.Get(entries[77].Key); !same(got, &entries[77]) || it.Reads.Decoded > it.Reads.Bytes+100 {
		t.Errorf("%v takes %+v", got, it.Reads)
	}
}

func TestOfMappedBlocksOnlyThoseOfZstdAreCached(t *testing.T) {
	entries := texts("k", 300, 700)
	for _, compression := range []Compression{columnar, S2, None, Zstd} {
		r := open(t, write(t, WriterOptions{Compression: compression}, entries), ReaderOptions{})
		if r.mapped.Bytes() == nil {
			t.Skip("files are not mapped")
		}
		r.cache = cache.New(8 << 20)
		var it Iterator
		it.Init(r, 1)
		for _, e := range slices.Repeat(entries, 3) {
			if got := it.SeekGE(e.Key); got == nil || !same(got, &e) {
				t.Fatalf("got %v, want %v", got, e)
			}
		}
		if cached := r.cache.Bytes(); cached > r.props.RawBytes/4 != (compression == Zstd) {
			t.Errorf("method %d: of %d bytes, the cache has %d", compression, r.props.RawBytes, cached)
		}
	}
}
