package base

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"
	"sort"
)

// Tombstones is an immutable set of range deletions. The nil set is empty.
//
// A set is a list of layers from newest to oldest, and a value of this type is its first layer.
// Layers of equal height merge, like carries in a binary counter, so their number is logarithmic.
type Tombstones struct {
	spans pieces
	rest  *Tombstones
	// before is the whole set as it was before the last addition to this layer, for reads too
	// old to see that. It is nil if no span in the layer hides a part of another, since then
	// a span that is too new for a read has nothing under it.
	before *Tombstones

	lowest, highest uint64 // the sequence numbers in the layer
	lastAdded       uint64 // the lowest sequence number of the last addition
	height          int
	size            int64 // of the whole set
}

// pieces are sorted spans that do not overlap. Layers share the spans that merging leaves whole.
type pieces []*RangeTombstone

// What the allocator gives for each part of a set, at most.
const (
	layerSize   = 80
	spanSize    = 8 * pointerSize
	pointerSize = bits.UintSize / 8
)

// allocated bounds the heap that an array of n bytes takes. Size classes and pages
// round it up by less than a quarter.
func allocated(n int) int64 { return int64(n + n/4 + 16) }

// Stack returns the set of the given layers, newest first, which it keeps. A read must see
// all or none of what was flattened into one layer.
func Stack(layers []Fragments) *Tombstones {
	var t *Tombstones
	for _, layer := range slices.Backward(layers) {
		if len(layer) == 0 {
			continue
		}
		spans := make(pieces, len(layer))
		size := allocated(cap(layer) * spanSize)
		for i := range layer {
			spans[i] = &layer[i]
			size += allocated(len(layer[i].Start)) + allocated(len(layer[i].End))
		}
		t = t.add(spans, size)
	}
	return t
}

// With returns the set with a copy of span, which must be newer than all in it.
func (t *Tombstones) With(span RangeTombstone) *Tombstones {
	if span.Empty() {
		return t
	}
	keys, n := slices.Concat(span.Start, span.End), len(span.Start)
	own := &RangeTombstone{Range{Start: keys[:n:n]}, span.Seq}
	if span.End != nil {
		own.End = slices.Clip(keys[n:])
	}
	return t.add(pieces{own}, spanSize+allocated(len(keys)))
}

// add returns the set with newer spans, which take size bytes with their keys.
func (t *Tombstones) add(spans pieces, size int64) *Tombstones {
	top := &Tombstones{spans: spans, rest: t, lowest: spans[0].Seq, size: t.Size() + size}
	for _, span := range spans {
		top.lowest = min(top.lowest, span.Seq)
		top.highest = max(top.highest, span.Seq)
	}
	top.lastAdded = top.lowest
	var merged int64
	for older := t; older != nil && older.height == top.height; older = older.rest {
		var cuts int
		var hides bool
		top.spans, cuts, hides = top.spans.over(older.spans)
		if hides || older.before != nil {
			top.before = t
		}
		top.rest = older.rest
		top.lowest = min(top.lowest, older.lowest)
		top.highest = max(top.highest, older.highest)
		top.height++
		top.size += int64(cuts) * spanSize
		merged += older.overhead()
	}
	if top.before == nil {
		top.size -= merged
	}
	top.size += top.overhead()
	return top
}

// overhead returns the size of the first layer without its spans.
func (t *Tombstones) overhead() int64 { return layerSize + allocated(cap(t.spans)*pointerSize) }

// over returns s with the parts of older that it leaves uncovered. It also returns how many
// spans it had to make for those, and whether it covered anything.
func (s pieces) over(older pieces) (out pieces, cuts int, hides bool) {
	out = make(pieces, 0, len(s)+len(older))
	keep := func(r Range, seq uint64) {
		out = append(out, &RangeTombstone{r, seq})
		cuts++
	}
	for _, old := range older {
		for len(s) > 0 && !Below(old.Start, s[0].End) {
			out = append(out, s[0])
			s = s[1:]
		}
		if len(s) == 0 || !Below(s[0].Start, old.End) {
			out = append(out, old)
			continue
		}
		hides = true
		for left := old.Range; ; s = s[1:] {
			if len(s) == 0 || !Below(s[0].Start, left.End) {
				keep(left, old.Seq)
				break
			}
			if bytes.Compare(left.Start, s[0].Start) < 0 {
				keep(Range{left.Start, s[0].Start}, old.Seq)
			}
			if !EndBelow(s[0].End, left.End) {
				break
			}
			out = append(out, s[0])
			left.Start = s[0].End
		}
	}
	if out = append(out, s...); len(out) < cap(out)*3/4 {
		out = slices.Clone(out)
	}
	return out, cuts, hides
}

// search returns the index of the first span that ends above key, and whether that holds key.
func (s pieces) search(key []byte) (at int, holds bool) {
	at = sort.Search(len(s), func(i int) bool { return Below(key, s[i].End) })
	return at, at < len(s) && bytes.Compare(s[at].Start, key) <= 0
}

// Size returns an upper bound of the heap that the set retains, keys included. If the keys
// given to Stack lie in a larger buffer, the rest of that is not counted.
func (t *Tombstones) Size() int64 {
	if t == nil {
		return 0
	}
	return t.size
}

// seenAt returns a set that looks like t to a read at seq, and whose first layer that read
// has to search. It also returns how many layers it passed over.
func (t *Tombstones) seenAt(seq uint64) (_ *Tombstones, passed int) {
	for ; t != nil; passed++ {
		switch {
		case seq < t.lowest:
			t = t.rest
		case seq < t.lastAdded && t.before != nil:
			t = t.before
		default:
			return t, passed
		}
	}
	return nil, passed
}

// under returns the set to go on in, for a key whose span in the first layer is too new.
func (t *Tombstones) under() *Tombstones {
	if t.before != nil {
		return t.before
	}
	return t.rest
}

// Find returns the newest span over key that a read at seq sees, or nil. At any seq it
// searches a logarithmic number of layers.
func (t *Tombstones) Find(key []byte, seq uint64) *RangeTombstone {
	for t != nil {
		if t, _ = t.seenAt(seq); t == nil {
			break
		}
		switch at, holds := t.spans.search(key); {
		case !holds:
			t = t.rest
		case t.spans[at].Seq > seq:
			t = t.under()
		default:
			return t.spans[at]
		}
	}
	return nil
}

// Gap returns a range around key in which a read at seq sees no span, or false if that read
// sees one over key. Spans that are too new for the read may narrow the range.
func (t *Tombstones) Gap(key []byte, seq uint64) (gap Range, ok bool) {
	for t != nil {
		if t, _ = t.seenAt(seq); t == nil {
			break
		}
		switch at, holds := t.spans.search(key); {
		case !holds:
			gap = gap.Intersect(t.spans.gapBefore(at))
			t = t.rest
		case t.spans[at].Seq > seq:
			gap = gap.Intersect(t.spans[at].Range)
			t = t.under()
		default:
			return Range{}, false
		}
	}
	return gap, true
}

func (s pieces) gapBefore(at int) (gap Range) {
	if at > 0 {
		gap.Start = s[at-1].End
	}
	if at < len(s) {
		gap.End = s[at].Start
	}
	return gap
}

// NewerIn reports whether a span with a sequence number above seq overlaps r.
func (t *Tombstones) NewerIn(r Range, seq uint64) bool {
	for ; t != nil; t = t.rest {
		if t.highest <= seq {
			continue
		}
		at, _ := t.spans.search(r.Start)
		for ; at < len(t.spans) && Below(t.spans[at].Start, r.End); at++ {
			if t.spans[at].Seq > seq {
				return true
			}
		}
	}
	return false
}

// All yields every span that was added, in no particular order.
func (t *Tombstones) All() iter.Seq[RangeTombstone] {
	return func(yield func(RangeTombstone) bool) {
		for layer := t; layer != nil; layer = layer.under() {
			for _, span := range layer.spans {
				if (layer.before == nil || span.Seq >= layer.lastAdded) && !yield(*span) {
					return
				}
			}
		}
	}
}
