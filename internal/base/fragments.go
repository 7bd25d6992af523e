package base

import (
	"bytes"
	"slices"
	"sort"
)

// RangeTombstone is a range deletion, or a piece of one. It deletes the entries in its range
// whose sequence numbers are below its own.
type RangeTombstone struct {
	Range
	Seq uint64
}

// Fragments is a sorted list of spans that do not overlap.
type Fragments []RangeTombstone

// From returns the spans that end above key.
func (s Fragments) From(key []byte) Fragments {
	return s[sort.Search(len(s), func(i int) bool { return Below(key, s[i].End) }):]
}

// Find returns the span that holds key, or nil.
func (s Fragments) Find(key []byte) *RangeTombstone {
	if s = s.From(key); len(s) > 0 && bytes.Compare(s[0].Start, key) <= 0 {
		return &s[0]
	}
	return nil
}

// Overlaps reports whether any span shares a key with r.
func (s Fragments) Overlaps(r Range) bool {
	s = s.From(r.Start)
	return len(s) > 0 && Below(s[0].Start, r.End)
}

// Clip returns the parts of the spans that lie in r.
func (s Fragments) Clip(r Range) Fragments {
	var clipped Fragments
	for _, span := range s.From(r.Start) {
		if span.Range = span.Intersect(r); span.Empty() {
			break
		}
		clipped = append(clipped, span)
	}
	return clipped
}

// Flatten turns spans that may overlap into Fragments, in which each key has the
// highest sequence number that any of them gave it.
func Flatten(spans []RangeTombstone) Fragments {
	if apart(spans) {
		return slices.Clone(spans)
	}
	return overlay(Flatten(spans[:len(spans)/2]), Flatten(spans[len(spans)/2:]))
}

// apart reports whether spans ascend with gaps between them.
func apart(spans []RangeTombstone) bool {
	for i := 1; i < len(spans); i++ {
		if end := spans[i-1].End; end == nil || bytes.Compare(end, spans[i].Start) >= 0 {
			return false
		}
	}
	return true
}

// overlay flattens two lists. Each round emits the piece from done to the next
// place where the winning span may change.
func overlay(a, b Fragments) Fragments {
	out := make(Fragments, 0, len(a)+len(b))
	var done []byte
	for len(a)+len(b) > 0 {
		rest := Range{Start: done}
		if len(a) == 0 || len(b) > 0 && leads(b[0], a[0], rest) {
			a, b = b, a
		}
		piece := RangeTombstone{a[0].Intersect(rest), a[0].Seq}
		if len(b) > 0 {
			if next := b[0].Intersect(rest); bytes.Equal(next.Start, piece.Start) {
				piece.Range = piece.Intersect(next)
			} else if Below(next.Start, piece.End) {
				piece.End = next.Start
			}
		}
		if n := len(out) - 1; n >= 0 && out[n].Seq == piece.Seq && bytes.Equal(out[n].End, piece.Start) {
			out[n].End = piece.End
		} else {
			out = append(out, piece)
		}
		if done = piece.End; done == nil {
			break
		}
		a, b = a.skip(done), b.skip(done)
	}
	return out
}

// leads reports whether, within rest, a starts before b, or with it and is newer.
func leads(a, b RangeTombstone, rest Range) bool {
	c := bytes.Compare(a.Intersect(rest).Start, b.Intersect(rest).Start)
	return c < 0 || c == 0 && a.Seq > b.Seq
}

func (s Fragments) skip(done []byte) Fragments {
	for len(s) > 0 && !Below(done, s[0].End) {
		s = s[1:]
	}
	return s
}

// Span is the name by which the API of packages sstable and compaction knows a RangeTombstone.
type Span = RangeTombstone

// Spans is the name by which that API knows Fragments.
type Spans = Fragments
