package sstable

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
)

// keys draws from few letters, so that keys are often each other's prefixes and their heads tie.
// With the long stem, a few blocks fill an index page.
func keys(stem []byte) *rapid.Generator[[]byte] {
	return rapid.Custom(func(t *rapid.T) []byte {
		tail := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0, 'a', 0xFF}), 0, 7).Draw(t, "tail")
		if rapid.IntRange(0, 9).Draw(t, "bare") == 9 {
			return tail
		}
		return slices.Concat(stem, tail)
	})
}

func drawEntries(t *rapid.T, keys *rapid.Generator[[]byte]) (entries []base.Entry) {
	sorted := rapid.SliceOfN(keys, rapid.SampledFrom([]int{1, 40}).Draw(t, "least"), 80).Draw(t, "keys")
	slices.SortFunc(sorted, bytes.Compare)
	for _, key := range slices.CompactFunc(sorted, bytes.Equal) {
		for seq := rapid.SampledFrom([]int{0, 0, 1, 8}).Draw(t, "versions"); seq >= 0; seq-- {
			e := base.Entry{Key: key, Seq: uint64(seq), Expiry: base.Never}
			if size := rapid.SampledFrom([]int{-1, 0, 9, 700, 2500, 9000}).Draw(t, "size"); size >= 0 {
				e.Kind, e.Value = base.KindPut, bytes.Repeat([]byte{byte(len(entries))}, size)
				if len(entries)%2 == 0 {
					e.Value = words(len(entries), size)
				}
				e.Expiry = []int64{base.Never, -5, 1 << 41}[len(entries)%3]
			}
			entries = append(entries, e)
		}
	}
	return entries
}

func TestEverySearchAgreesWithASortedList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := keys(bytes.Repeat([]byte("k"), rapid.SampledFrom([]int{0, 3, 900}).Draw(t, "stem")))
		entries := drawEntries(t, keys)
		opts := WriterOptions{Compression: Compression(rapid.IntRange(0, 4).Draw(t, "compression")), Filter: FilterOptions{
			BitsPerKey: rapid.SampledFrom([]float64{0, 1, 10}).Draw(t, "bits"), Prefix: base.PrefixRule{Count: 2},
		}}
		opts.Compression = min(opts.Compression, columnar)
		opts.Format = rapid.IntRange(1, 2).Draw(t, "format")
		baseSeq, seq := rapid.SampledFrom([]uint64{0, 3}).Draw(t, "base"), rapid.Uint64Range(0, 12).Draw(t, "seq")
		r := open(t, write(t, opts, entries), ReaderOptions{BaseSeq: baseSeq})
		must(t, r.Verify(context.Background()))

		var visible []*base.Entry
		for _, e := range entries {
			if e.Seq += baseSeq; e.Seq <= seq {
				visible = append(visible, &e)
			}
		}
		var it Iterator
		it.Init(r, seq)
		walk := func(got *base.Entry, at, step, steps int, move func() *base.Entry) {
			for ; at >= 0 && at < len(visible) && steps > 0; got, at, steps = move(), at+step, steps-1 {
				if !same(got, visible[at]) {
					t.Fatalf("entry %d is %v, want %v", at, got, visible[at])
				}
			}
			if must(t, it.Err()); steps > 0 && got != nil {
				t.Fatalf("%v is past the end", got)
			}
		}
		walk(it.SeekGE(nil), 0, +1, len(visible)+1, it.Next)
		walk(it.Last(), len(visible)-1, -1, len(visible)+1, it.Prev)
		targets := rapid.SliceOfN(keys, 10, 10).Draw(t, "targets")
		for _, e := range entries {
			targets = append(targets, e.Key, base.Successor(e.Key))
		}
		for _, key := range targets {
			at, found := slices.BinarySearchFunc(visible, key, func(e *base.Entry, key []byte) int { return bytes.Compare(e.Key, key) })
			walk(it.SeekGE(key), at, +1, 2, it.Next)
			walk(it.SeekLT(key), at-1, -1, 2, it.Prev)
			got, err := get(t, r, key, seq)
			if must(t, err); found != (got != nil) || found && !same(got, visible[at]) {
				t.Fatalf("Get(%q) is %v", key, got)
			}
		}
	})
}

func TestAFilterRejectsOnlyUnderItsOwnSecretAndRule(t *testing.T) {
	secret, entries := bloom.Keyed([16]byte{1}), sample(3000, 1)
	opts := sampleOptions(S2)
	opts.Filter.Hasher = secret
	data := write(t, opts, entries)
	prefix := func(p string) base.Range { return base.Range{Start: []byte(p), End: base.PrefixEnd([]byte(p))} }

	r := open(t, data, ReaderOptions{Keyed: secret})
	rejected := 0
	for _, p := range []string{"a/", "b/", "c/", "d/"} {
		if r.AskRange(prefix(p)) == Absent {
			rejected++
		}
	}
	if rejected == 0 || r.AskRange(prefix("1/")) != Maybe || r.AskRange(prefix("a")) != Unfiltered {
		t.Error("the filter does not answer for its prefixes, and for those alone")
	}
	for _, other := range []bloom.Hasher{{}, bloom.Keyed([16]byte{2})} {
		r := open(t, data, ReaderOptions{Keyed: other})
		if must(t, r.Verify(context.Background())); r.AskRange(prefix("a/")) != Unfiltered {
			t.Error("a filter was used under another secret")
		}
	}
}

func TestATableOfRangeDeletionsAlone(t *testing.T) {
	r := open(t, write(t, sampleOptions(S2), nil, sampleSpans), ReaderOptions{BaseSeq: 10})
	must(t, r.Verify(context.Background()))
	var it Iterator
	it.Init(r, base.MaxSeq)
	if it.SeekGE(nil) != nil || it.Last() != nil || it.SeekLT([]byte("z")) != nil || it.Err() != nil {
		t.Errorf("it has an entry, or an error: %v", it.Err())
	}
	if span := r.Tombstones().Find([]byte("z"), 12); span == nil || r.Tombstones().Find([]byte("z"), 11) != nil {
		t.Errorf("the deletion over z is %v, want one with sequence number 12", span)
	}
}
