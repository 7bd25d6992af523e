package base

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// allKeys is every key of up to three letters, in order. Generated ranges end at keys of up
// to two, so wherever two sets of them differ, one of these keys shows it.
var allKeys = func() (keys [][]byte) {
	keys = [][]byte{{}}
	for i := 0; len(keys[i]) < 3; i++ {
		for _, letter := range []byte{0, 1, '/', 0xFE, 0xFF} {
			keys = append(keys, append(bytes.Clone(keys[i]), letter))
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return keys
}()

var (
	shortKeys = rapid.SampledFrom(slices.DeleteFunc(slices.Clone(allKeys), func(k []byte) bool { return len(k) > 2 }))
	ranges    = rapid.Custom(func(t *rapid.T) Range {
		r := Range{shortKeys.Draw(t, "start"), shortKeys.Draw(t, "end")}
		if c := bytes.Compare(r.Start, r.End); c > 0 {
			r.Start, r.End = r.End, r.Start
		} else if c == 0 {
			r.End = nil
		}
		return r
	})
)

func anyKey(is func([]byte) bool) bool { return slices.ContainsFunc(allKeys, is) }

// newest returns the highest sequence number up to seq among the spans over key, or 0.
func newest(spans []RangeTombstone, key []byte, seq uint64) (best uint64) {
	for _, s := range spans {
		if s.Contains(key) && s.Seq <= seq {
			best = max(best, s.Seq)
		}
	}
	return best
}

func seqOf(s *RangeTombstone) uint64 {
	if s == nil {
		return 0
	}
	return s.Seq
}

func TestRangesAgreeWithTheirKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := ranges.Draw(t, "a"), ranges.Draw(t, "b")
		if a.Overlaps(b) != anyKey(func(k []byte) bool { return a.Contains(k) && b.Contains(k) }) ||
			a.Covers(b) == anyKey(func(k []byte) bool { return !a.Contains(k) && b.Contains(k) }) ||
			anyKey(func(k []byte) bool { return a.Intersect(b).Contains(k) != (a.Contains(k) && b.Contains(k)) }) ||
			!a.Union(b).Covers(a) || !a.Union(b).Covers(b) {
			t.Fatal("a relation between the ranges is not that between their keys")
		}
		prefix := Range{a.Start, PrefixEnd(a.Start)}
		if anyKey(func(k []byte) bool { return prefix.Contains(k) != bytes.HasPrefix(k, a.Start) }) {
			t.Fatalf("the prefix %q ends at %q", a.Start, prefix.End)
		}
	})
}

func TestFlattenedSpansKeepEachKeysNewestDeletion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var spans []RangeTombstone
		for _, r := range rapid.SliceOfN(ranges, 0, 12).Draw(t, "ranges") {
			spans = append(spans, RangeTombstone{r, rapid.Uint64Range(1, 5).Draw(t, "seq")})
		}
		flat, window := Flatten(spans), ranges.Draw(t, "window")
		for i, s := range flat {
			if s.Empty() || i > 0 && Below(s.Start, flat[i-1].End) {
				t.Fatalf("%v is not sorted and apart", flat)
			}
		}
		clipped := flat.Clip(window)
		for _, key := range allKeys {
			want := newest(spans, key, MaxSeq)
			if got := seqOf(flat.Find(key)); got != want {
				t.Fatalf("%q is deleted at %d, want %d", key, got, want)
			}
			if got := seqOf(clipped.Find(key)); window.Contains(key) && got != want || !window.Contains(key) && got != 0 {
				t.Fatalf("after clipping, %q is deleted at %d", key, got)
			}
		}
		if flat.Overlaps(window) != (len(clipped) > 0) {
			t.Fatal("Overlaps and Clip disagree")
		}
	})
}

func TestTombstonesShowEachReaderItsOwnPast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set *Tombstones
		var spans []RangeTombstone
		for i, r := range rapid.SliceOfN(ranges, 0, 20).Draw(t, "ranges") {
			spans = append(spans, RangeTombstone{r, uint64(i + 1)})
			set = set.With(spans[i])
		}
		seq, window := rapid.IntRange(0, len(spans)).Draw(t, "seq"), ranges.Draw(t, "window")
		stacked, all := Stack([]Fragments{Flatten(spans[seq:]), Flatten(spans[:seq])}), slices.Collect(set.All())
		for _, key := range allKeys {
			for _, at := range []uint64{uint64(seq), MaxSeq} {
				want := newest(spans, key, at)
				if seqOf(set.Find(key, at)) != want || seqOf(stacked.Find(key, at)) != want || newest(all, key, at) != want {
					t.Fatalf("at %d, %q should be deleted by %d", at, key, want)
				}
			}
		}
		want := slices.ContainsFunc(spans[seq:], func(s RangeTombstone) bool { return s.Overlaps(window) })
		if set.NewerIn(window, uint64(seq)) != want {
			t.Fatalf("NewerIn should be %v", want)
		}
	})
}

func TestFencesCountTheKeysAtOrBelow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The stem is stripped, and the filler makes heads tie.
		stem := bytes.Repeat([]byte{'/'}, rapid.IntRange(0, 9).Draw(t, "stem"))
		filler := make([]byte, rapid.IntRange(0, 9).Draw(t, "filler"))
		long := func(k []byte) []byte { return slices.Concat(stem, k[:len(k)/2], filler, k[len(k)/2:]) }
		keys := rapid.SliceOfN(rapid.Map(shortKeys, long), 0, 30).Draw(t, "keys")
		slices.SortFunc(keys, bytes.Compare)
		fences := NewFences(keys)
		for _, k := range allKeys {
			for _, key := range [][]byte{k, slices.Concat(stem, k), long(k)} {
				want := 0
				for want < len(keys) && bytes.Compare(keys[want], key) <= 0 {
					want++
				}
				if got := fences.Part(key); got != want {
					t.Fatalf("%q is in part %d, want %d", key, got, want)
				}
			}
		}
	})
}

func TestARangeHasAPrefixOnlyIfAllItsKeysDo(t *testing.T) {
	ends := append(slices.DeleteFunc(slices.Clone(allKeys), func(k []byte) bool { return len(k) > 2 }), nil, []byte("\x02"), []byte("0"))
	for _, rule := range []PrefixRule{{}, {Count: 1}, {Count: 2}, {1, '/', true}, {2, 0xFF, true}} {
		for _, start := range allKeys {
			own := rule.Of(start)
			if whole := (Range{own, PrefixEnd(own)}); whole.End != nil && !bytes.Equal(rule.OfRange(whole), own) {
				t.Fatalf("%+v gives no prefix to the range of %q", rule, own)
			}
			for _, end := range ends {
				r := Range{start, end}
				prefix := rule.OfRange(r)
				if prefix != nil && anyKey(func(k []byte) bool { return r.Contains(k) && !bytes.Equal(rule.Of(k), prefix) }) {
					t.Fatalf("%+v gives %q the prefix %q, which not all its keys have", rule, r, prefix)
				}
			}
		}
	}
}
