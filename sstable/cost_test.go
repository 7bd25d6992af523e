package sstable

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func put(key string, seq int, value []byte) base.Entry {
	return base.Entry{Key: []byte(key), Value: value, Seq: uint64(seq), Kind: base.KindPut, Expiry: base.Never}
}

// puts returns n keys that begin with prefix.
func puts(prefix string, n, seq int, value []byte) (entries []base.Entry) {
	for i := range n {
		entries = append(entries, put(fmt.Sprintf("%s%06d", prefix, i), seq, value))
	}
	return entries
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
}

func prefixRange(prefix string) base.Range {
	return base.Range{Start: []byte(prefix), End: base.PrefixEnd([]byte(prefix))}
}

// scan returns the sequence numbers of the entries in span, and what it took to read them.
func scan(t *testing.T, r *Reader, span base.Range, seq uint64, reverse bool) (seqs []uint64, reads Reads) {
	var it Iterator
	it.InitScan(r, seq)
	seek, from, move := it.SeekGE, span.Start, it.Next
	if reverse {
		seek, from, move = it.SeekLT, span.End, it.Prev
	}
	for e := seek(from); e != nil && span.Contains(e.Key); e = move() {
		if e.Seq != base.MaxSeq {
			seqs = append(seqs, e.Seq)
		}
	}
	must(t, it.Err())
	return seqs, it.Reads
}

func lookUp(t *testing.T, r *Reader, key string, seq uint64) (*base.Entry, Reads) {
	pin, err := r.cache.Enter()
	must(t, err)
	defer pin.Leave()
	var it Iterator
	it.Init(r, seq)
	e := it.Get([]byte(key))
	must(t, it.Err())
	return e, it.Reads
}

func TestReadsDecodeNoLargeValueOutsideTheirRange(t *testing.T) {
	small := []byte("small")
	for _, large := range [][]byte{make([]byte, 1<<20), noise(1 << 20)} {
		// The versions of each neighbour, whose keys share all that they can with those in the range.
		for i, values := range [][][]byte{{large}, {large, large, large}, {small, large}, {large, small}} {
			neighbour := func(key string) (entries []base.Entry) {
				for age, value := range values {
					entries = append(entries, put(key, len(values)-age, value))
				}
				return entries
			}
			for _, keys := range []int{0, 10} {
				entries := slices.Concat(neighbour("key/l"), puts("key/m/", keys, 1, small), neighbour("key/m0"))
				r := open(t, write(t, WriterOptions{Compression: Compression(i % 3)}, entries), ReaderOptions{})
				for _, seq := range []uint64{1, 9} {
					for _, reverse := range []bool{false, true} {
						if got, reads := scan(t, r, prefixRange("key/m/"), seq, reverse); len(got) != keys || reads.Decoded > 1<<10 {
							t.Errorf("case %d at %d, reverse %v: %d of %d keys for %+v", i, seq, reverse, len(got), keys, reads)
						}
					}
					if e, reads := lookUp(t, r, "key/l+", seq); e != nil || reads.Decoded > 1<<10 {
						t.Errorf("case %d: an absent key costs %+v", i, reads)
					}
				}
			}
		}
	}
}

func TestScanPassesNoInvisibleEntryOutsideItsRange(t *testing.T) {
	entries := slices.Concat(puts("a", 10_000, 2, nil), puts("m", 10, 1, nil), puts("z", 10_000, 2, nil))
	r := open(t, write(t, WriterOptions{}, entries), ReaderOptions{})
	for _, reverse := range []bool{false, true} {
		if got, reads := scan(t, r, prefixRange("m"), 1, reverse); len(got) != 10 || reads.Entries > 11 || reads.Blocks > 2 {
			t.Errorf("reverse %v: %d keys for %+v", reverse, len(got), reads)
		}
	}
}

func TestVersionsOfOneKeyCostTheirLogarithm(t *testing.T) {
	for _, versions := range []int{500, 5000, 50_000} {
		entries := puts("a", 1, 0, nil)
		for seq := versions; seq > 0; seq-- {
			entries = append(entries, put("hot", seq, bytes.Repeat([]byte("v"), 50)))
		}
		r := open(t, write(t, WriterOptions{}, append(entries, puts("z", 1, 0, nil)...)), ReaderOptions{})
		limit := int64(bits.Len(uint(versions)))
		for seq := uint64(1); seq <= uint64(versions); seq += uint64(versions/100) - 1 {
			if e, reads := lookUp(t, r, "hot", seq); e == nil || e.Seq != seq || reads.Blocks > limit || reads.Entries > 2*limit {
				t.Fatalf("Get at %d of %d gives %v for %+v", seq, versions, e, reads)
			}
			for _, reverse := range []bool{false, true} {
				got, reads := scan(t, r, base.Range{End: []byte("zz")}, seq, reverse)
				if !slices.Equal(got, []uint64{0, seq, 0}) || reads.Blocks > limit+2 || reads.Entries > 2*limit+5 {
					t.Fatalf("a scan at %d of %d, reverse %v, gives %v for %+v", seq, versions, reverse, got, reads)
				}
			}
		}
	}
}

func TestScanOfAClosedReaderReadsEachIndexPageOnce(t *testing.T) {
	data, fsys := write(t, WriterOptions{}, puts("a", 5000, 1, noise(100))), faultfs.Inject(vfs.NewMem(), nil)
	file, err := fsys.Create("table")
	must(t, err)
	_, err = file.WriteAt(data, 0)
	must(t, errors.Join(err, file.Close()))
	r, err := Open(cache.NewFiles(fsys, 1).File("table", int64(len(data))), cache.New(1<<20), ReaderOptions{Unmapped: true})
	must(t, err)
	defer r.file.Close()
	r.Close()
	fsys.ResetReads()
	got, _ := scan(t, r, base.Range{}, 1, false)
	if read := fsys.Reads()["table"].Bytes; len(got) != 5000 || read > int64(len(data))*11/10 {
		t.Errorf("%d keys for %d bytes of a table of %d", len(got), read, len(data))
	}
}

// writeLog notes where each write to a file ends.
type writeLog struct {
	vfs.File
	ends []int64
}

func (f *writeLog) WriteAt(b []byte, offset int64) (int, error) {
	f.ends = append(f.ends, offset+int64(len(b)))
	return f.File.WriteAt(b, offset)
}

func TestBlocksAreWrittenInAlignedPieces(t *testing.T) {
	for option, size := range map[int]int64{0: 256 << 10, 2 << 20: 2 << 20} {
		file, err := vfs.NewMem().Create("table")
		must(t, err)
		log := &writeLog{File: file}
		w := NewWriter(log, WriterOptions{WriteSize: option})
		for _, e := range puts("key", 5000, 1, noise(1000)) {
			must(t, w.Add(&e))
		}
		var want []int64
		for end := size; end <= w.Size(); end += size {
			want = append(want, end)
		}
		if !slices.Equal(log.ends, want) {
			t.Errorf("with a size of %d the writes end at %d, want %d", option, log.ends, want)
		}
		must(t, w.Abandon())
	}
}
