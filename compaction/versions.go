package compaction

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// A decision is what becomes of an entry in a compaction.
type decision uint8

const (
	dropped decision = iota
	current          // the key's state for new readers
	hidden           // seen only by snapshots
)

// A versionFilter decides which entries some reader may still see.
//
// Snapshots cut the sequence numbers into stripes, numbered from the oldest. Every
// reader sees all of a stripe or none of it, so only the last thing that happened to
// a key in each stripe matters.
type versionFilter struct {
	Readers
	spans []base.Fragments // by stripe; nil if there are no range deletions
	older base.Fragments   // where tables beneath the output may have entries

	key       []byte // of the last entry
	stripe    int    // of the last entry; -1 before the first
	olderLeft base.Fragments
}

func newVersionFilter(plan *Plan, readers Readers, spans []base.RangeTombstone) *versionFilter {
	s := &versionFilter{Readers: readers, stripe: -1}
	if len(spans) > 0 {
		byStripe := make([][]base.RangeTombstone, len(readers.Snapshots)+1)
		for _, span := range spans {
			i := s.stripeOf(span.Seq)
			byStripe[i] = append(byStripe[i], span)
		}
		for _, stripe := range byStripe {
			s.spans = append(s.spans, base.Flatten(stripe))
		}
	}
	var older []base.RangeTombstone
	for _, run := range plan.older {
		for _, t := range run.Overlapping(plan.bounds) {
			older = append(older, base.RangeTombstone{Range: t.Bounds})
		}
	}
	s.older = base.Flatten(older)
	s.olderLeft = s.older
	return s
}

func (s *versionFilter) stripeOf(seq uint64) int {
	if seq <= s.oldest() {
		return 0
	}
	i, _ := slices.BinarySearch(s.Snapshots, seq)
	return i
}

// decide decides on e, the next entry in order, and sets kept to what should be written.
func (s *versionFilter) decide(e, kept *base.Entry) decision {
	f, stripe := current, s.stripeOf(e.Seq)
	if s.stripe >= 0 && bytes.Equal(e.Key, s.key) {
		if f = hidden; stripe == s.stripe {
			return dropped
		}
	} else {
		s.key = append(s.key[:0], e.Key...)
	}
	s.stripe = stripe
	for i := stripe; i < len(s.spans); i++ {
		if span := s.spans[i].Find(e.Key); span != nil && span.Seq > e.Seq {
			if f = hidden; i == stripe {
				return dropped
			}
			break
		}
	}
	// An expired entry becomes a deletion, or it would uncover an older value.
	if *kept = *e; e.Expiry <= s.Time {
		kept.Kind, kept.Value, kept.Expiry = base.KindDelete, nil, base.Never
	}
	if stripe == 0 {
		if kept.Kind == base.KindDelete && !s.mayBeOlder(e.Key) {
			return dropped
		}
		if len(s.older) == 0 {
			kept.Seq = 0 // nothing older is left to compare it with, and 0 is the shortest varint
		}
	}
	return f
}

// mayBeOlder takes keys in ascending order.
func (s *versionFilter) mayBeOlder(key []byte) bool {
	for len(s.olderLeft) > 0 && !base.Below(key, s.olderLeft[0].End) {
		s.olderLeft = s.olderLeft[1:]
	}
	return len(s.olderLeft) > 0 && s.olderLeft[0].Contains(key)
}

// erases reports whether one range deletion, which every reader sees, deletes all of
// t, so that it need not be read.
func (s *versionFilter) erases(t *manifest.Table) bool {
	if s.spans == nil {
		return false
	}
	span := s.spans[0].Find(t.Bounds.Start)
	return span != nil && span.Covers(t.Bounds) && span.Seq > t.LastSeq()
}

// keptSpans returns the range deletions that still delete something, newest stripe first.
func (s *versionFilter) keptSpans() (layers []base.Fragments) {
	for stripe, spans := range slices.Backward(s.spans) {
		if stripe == 0 {
			spans = slices.DeleteFunc(slices.Clone(spans), func(span base.RangeTombstone) bool { return !s.older.Overlaps(span.Range) })
		}
		if len(spans) > 0 {
			layers = append(layers, spans)
		}
	}
	return layers
}
