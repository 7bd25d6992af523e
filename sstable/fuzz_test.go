package sstable

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/symbols"
)

// FuzzTable changes a table behind its checksums. No call may panic or fail without naming
// damage, and in a table that Verify passes, a lookup finds what a scan does.
func FuzzTable(f *testing.F) {
	var forgers []forger
	for c := range columnar + 1 {
		forgers = append(forgers, newForger(f, write(f, sampleOptions(c), sample(60, 70), sampleSpans)))
		for i := range forgers[c].regions {
			f.Add(uint8(c), uint8(i), uint16(0), []byte{0xFF, 0xFF, 0xFF, 0x07})
			f.Add(uint8(c), uint8(i), uint16(5), []byte{0})
		}
	}
	// The fence, and the head, of a block that goes on with a key's versions.
	f.Add(uint8(S2), uint8(4), uint16(43), []byte("8"))
	f.Add(uint8(S2), uint8(4), uint16(16), []byte{1})
	f.Fuzz(func(t *testing.T, table, region uint8, at uint16, patch []byte) {
		forger := forgers[int(table)%len(forgers)]
		in := forger.regions[int(region)%len(forger.regions)]
		check := func(err error) {
			if err != nil && !errors.Is(err, base.ErrCorrupt) && !errors.Is(err, base.ErrVersion) {
				t.Fatal(err)
			}
		}
		r, err := tryOpen(t, forger.patched(in.Offset+int64(at)%in.Size, patch), ReaderOptions{})
		if check(err); err != nil {
			return
		}
		_, layoutErr := r.Layout()
		_, sizeErr := r.BytesIn(base.Range{Start: []byte("0/0001"), End: []byte("0/0005")})
		_, _, estimateErr := r.Estimate(base.Range{Start: []byte("0/0001"), End: []byte("0/0005")})
		_, sampleErr := r.Sample(3)
		verdict := r.Verify(context.Background())
		var it Iterator
		it.Init(r, base.MaxSeq)
		for e := it.Last(); e != nil; e = it.Prev() {
			r.Tombstones().Find(e.Key, e.Seq)
			got, err := get(t, r, e.Key, e.Seq)
			if check(err); verdict == nil && !same(got, e) {
				t.Fatalf("a scan finds %v, and a lookup %v", e, got)
			}
		}
		for _, err := range []error{layoutErr, sizeErr, estimateErr, sampleErr, verdict, it.Err()} {
			check(err)
		}
		it.InitScan(r, 30)
		for _, move := range [][2]func() *base.Entry{{func() *base.Entry { return it.SeekGE(nil) }, it.Next}, {it.Last, it.Prev}} {
			for e, steps := move[0](), 0; e != nil && steps < 500; e, steps = move[1](), steps+1 {
				if e.Seq == base.MaxSeq || verdict != nil {
					continue
				}
				if got, _ := get(t, r, e.Key, 30); !same(got, e) {
					t.Fatalf("a scan of keys finds %v, and a lookup %v", e, got)
				}
			}
			check(it.Err())
		}
	})
}

// FuzzBlock checks that entries which decode are built into a block that gives them back.
func FuzzBlock(f *testing.F) {
	var builder blockBuilder
	for _, e := range sample(8, 3) {
		builder.add(&e)
	}
	f.Add(builder.rows(), []byte("0/00004"))
	f.Add([]byte{0, 0, 0, 1, 0}, []byte{})
	f.Add([]byte{0x80, 0x80, 0xFF, 0xFF}, []byte{})
	f.Fuzz(func(t *testing.T, data, key []byte) {
		var b, again rowBlock
		if !b.init(data) {
			return
		}
		if at := b.search(key); at < 0 || at > b.len() {
			t.Fatalf("a search ends at %d of %d", at, b.len())
		}
		for i := range b.len() {
			e := base.Entry{Key: bytes.Clone(b.prefix)}
			if !b.read(i, &e) {
				continue
			}
			var builder blockBuilder
			builder.add(&e)
			got := base.Entry{Key: bytes.Clone(e.Key)}
			if !again.init(builder.rows()) || !again.read(0, &got) || !same(&got, &e) {
				t.Fatalf("%v comes back as %v", e, got)
			}
		}
	})
}

// FuzzIndexPage checks that a page which passes for valid leads only to bytes in the file.
func FuzzIndexPage(f *testing.F) {
	const dataEnd = 1000
	builder := indexBuilder{trailerSize: checksumSize}
	builder.add(nil, []byte("apple"), 8, false)
	builder.add([]byte("applet"), []byte("applets"), 100, true)
	builder.add([]byte("apply"), []byte("apply"), 500, false)
	f.Add(builder.finish(sealer{}, dataEnd), uint8(3), []byte("appl"), []byte("applet"))
	f.Add(make([]byte, 22), uint8(1), []byte{}, []byte{})
	f.Fuzz(func(t *testing.T, data []byte, blocks uint8, prefix, key []byte) {
		data = data[:max(len(data)-checksumSize, 0)]
		page := indexPage{&pageInfo{firstBlock: 8}, int(blocks), prefix, data, len(data)}
		// The directory's decoder refuses the first two.
		if blocks == 0 || len(data) < suffixesAt(page.blocks) || !page.valid(dataEnd) {
			return
		}
		i := page.search(key)
		if x := page.block(i); i >= page.blocks || x.offset < 8 || x.end() > dataEnd || len(page.suffix(i)) > len(data) ||
			page.kind(i) != ordinary && page.suffixOffset(0) == 0 {
			t.Fatalf("a search ends at block %d of %d, %v", i, blocks, x)
		}
	})
}

// FuzzColumns checks that a block of columns gives the same keys in any order of reads, and that
// a search stays within it.
func FuzzColumns(f *testing.F) {
	var builder blockBuilder
	for _, e := range sample(30, 3) {
		builder.add(&e)
	}
	var columns columnBuilder
	columns.fill(&builder, []byte("0/"), new(symbols.Compressor))
	f.Add(columns.appendBlock(nil, 0), []byte("0/"), []byte("0/00004"))
	f.Add([]byte{2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, []byte{}, []byte{})
	f.Fuzz(func(t *testing.T, data, fence, key []byte) {
		b := columnBlock{first: bytes.Clone(fence)}
		if !b.init(slices.Grow(data, blockSlack)) || b.count > 500 {
			return
		}
		var e base.Entry
		var keys []string
		for i := range b.count {
			if _, ok := b.read(i, &e); !ok {
				break
			}
			keys = append(keys, string(e.Key))
		}
		for _, stride := range []int{1, 3} {
			for i := b.count - 1; i >= 0; i -= stride {
				if _, ok := b.read(i, &e); i < len(keys) && (!ok || string(e.Key) != keys[i]) {
					t.Fatalf("key %d is %q forward, and %q backward", i, keys[i], e.Key)
				}
			}
		}
		if at := b.search(key); at < 0 || at > b.count {
			t.Fatalf("a search ends at %d of %d", at, b.count)
		} else if at < b.count {
			b.read(at, &e)
		}
	})
}

// FuzzFilterHeader changes the header of a dense filter with automatic prefixes, behind its checksum.
// In a table that Verify then passes, the filter turns away no key and no prefix.
func FuzzFilterHeader(f *testing.F) {
	var entries []base.Entry
	for i := range 800 {
		entries = append(entries, base.Entry{Key: fmt.Appendf(nil, "user/%03d/%d", i/8*2, i%8), Kind: base.KindPut, Seq: 1, Expiry: base.Never})
	}
	data := write(f, WriterOptions{Format: base.Format2, Filter: FilterOptions{BitsPerKey: 10, Dense: true, PrefixBits: 4}}, entries)
	whole := newForger(f, data)
	header := whole.find("filter header")
	if r := open(f, data, ReaderOptions{}); r.filter.dense.shapes == nil || r.filter.regions.Len() == 0 {
		f.Fatalf("the filter is %s", r.filter.describe())
	}
	for at := range uint8(header.Size) {
		f.Add(at, []byte{at % 5})
	}
	f.Fuzz(func(t *testing.T, at uint8, patch []byte) {
		changed := bytes.Clone(data)
		part := changed[header.Offset:][:header.Size-checksumSize]
		copy(part[int(at)%len(part):], patch)
		whole.sealer.seal(part, 0, header.Offset)
		r, err := tryOpen(t, changed, ReaderOptions{})
		if err == nil {
			err = r.Verify(t.Context())
		}
		if err != nil && !errors.Is(err, base.ErrCorrupt) {
			t.Fatal(err)
		}
		for i := 0; r != nil && i < len(entries); i += 7 {
			key := entries[i].Key
			got, _ := get(t, r, key, 1)
			verdict := r.AskRange(base.Range{Start: key[:len(key)-1], End: key[:len(key):len(key)]})
			if err == nil && (got == nil || i%8 > 0 && verdict == Absent) {
				t.Fatalf("%s is lost to the filter %s", key, r.filter.describe())
			}
		}
	})
}
