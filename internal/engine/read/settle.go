package read

import (
	"bytes"
	"cmp"

	"github.com/winnow/winnow/internal/base"
)

const (
	// A scan looks for an empty range after this many dead keys in a row, and each time that doubles.
	firstSkipAt = 8
	// It records one if that would have spared it so many steps, or looks at later writes.
	worthRecording = 24
)

// A deadStretch is the dead keys that a move has met so far.
type deadStretch struct {
	first     []byte
	stepped   int         // one by one
	inMemory  int         // those of them that are in memtables
	skipped   int         // in empty ranges
	rechecked int         // writes since those ranges were found empty
	skipAt    int         // the value of stepped at which to look for an empty range
	known     *emptyRange // the last empty range that it found to be in
	own       bool        // the transaction has deleted some of them
}

// settle moves from e, in the direction of travel, to the first live key. A key's first entry is
// its newest.
func (it *Iterator) settle(e *base.Entry) bool {
	s := &it.sources
	it.dead.stepped = 0
	for e != nil && it.inSpan(e.Key) {
		if e.Seq == base.MaxSeq { // a placeholder
			e = it.move()
			continue
		}
		if !it.cover.known || !it.beforeLimit(e.Key) {
			c, err := s.coverAt(e.Key)
			if err != nil {
				return it.fail(err)
			}
			it.setCover(c)
		}
		if it.live(e) && !it.cover.deletes(e, s.Source()) {
			it.endStretch(e)
			return it.arrive(e)
		}
		e = it.passDead(e)
	}
	if err := s.Err(); err != nil {
		return it.fail(err)
	}
	it.endStretch(nil)
	return it.arrive(nil)
}

func (it *Iterator) fail(err error) bool {
	it.err = err
	return it.arrive(nil)
}

func (it *Iterator) inSpan(key []byte) bool {
	if it.reverse {
		return bytes.Compare(key, it.span.Start) >= 0
	}
	return base.Below(key, it.span.End)
}

func (it *Iterator) beforeLimit(key []byte) bool {
	if it.reverse {
		return bytes.Compare(key, it.limit) >= 0
	}
	return base.Below(key, it.limit)
}

// move moves the source that gave the current entry.
func (it *Iterator) move() *base.Entry {
	if it.reverse {
		return it.sources.Prev()
	}
	return it.sources.Next()
}

func (it *Iterator) setCover(c cover) {
	it.cover = c
	within := c.extent.Intersect(it.span)
	if it.limit = within.End; it.reverse {
		it.limit = within.Start
	}
	switch {
	case !c.known:
		it.floor = base.MaxSeq
	case c.tombstone != nil:
		it.floor = c.tombstone.Seq
	default:
		it.floor = 0
	}
}

// passDead moves past e, which is dead, and past as many more as it can without looking at them.
func (it *Iterator) passDead(e *base.Entry) *base.Entry {
	s, d, source := &it.sources, &it.dead, it.sources.Source()
	if d.stepped == 0 {
		*d = deadStretch{first: append(d.first[:0], e.Key...), skipAt: firstSkipAt}
	}
	d.stepped++
	deletedBy := source
	if it.cover.deletes(e, source) {
		deletedBy = it.cover.source
	}
	d.own = d.own || deletedBy < s.firstMem
	if source >= s.firstMem && source < s.firstRun {
		d.inMemory++
	}
	if d.stepped == d.skipAt {
		if d.skipAt *= 2; it.skipEmpty(e.Key) {
			return s.Resume()
		}
	}
	switch {
	case deletedBy < source:
		return s.Skip(deletedBy, it.toSkip(it.cover.tombstone.Range))
	case it.reverse:
		return s.PrevKey()
	}
	return s.NextKey()
}

// skipEmpty reports whether it had some sources skip an empty range around key.
func (it *Iterator) skipEmpty(key []byte) bool {
	d, seq := &it.dead, it.ref.Seq
	empty := it.reader.empty.find(key, seq, it.time)
	d.known = cmp.Or(empty, d.known)
	if empty == nil || !it.sources.skipEmpty(empty, it.toSkip(empty.Range), seq, max(seq, it.reader.parts.Tree.Visible())) {
		return false
	}
	d.skipped = max(d.skipped, empty.entries-d.stepped)
	d.rechecked = int(min(seq-empty.seq, worthRecording))
	return true
}

// toSkip returns r without an end if that is beyond the span, where no source need go.
func (it *Iterator) toSkip(r base.Range) base.Range {
	if it.reverse && bytes.Compare(r.Start, it.span.Start) <= 0 {
		r.Start = nil
	} else if !it.reverse && !base.EndBelow(r.End, it.span.End) {
		r.End = nil
	}
	return r
}

// endStretch follows the dead keys before e, or before the end of the span if e is nil.
func (it *Iterator) endStretch(e *base.Entry) {
	if d := &it.dead; d.stepped >= firstSkipAt && max(d.stepped, d.rechecked) >= worthRecording {
		it.recordEmpty(e)
	}
}

func (it *Iterator) recordEmpty(e *base.Entry) {
	d, span := &it.dead, it.span
	if it.reverse {
		if span.End = base.Successor(d.first); e != nil {
			span.Start = base.Successor(e.Key)
		}
	} else if span.Start = d.first; e != nil {
		span.End = e.Key
	}
	switch span = span.Clone(); {
	case d.own:
		it.txn.FoundEmpty(span)
	case it.snapshot == nil || it.snapshot.Settled():
		it.reader.empty.add(&emptyRange{span, it.ref.Seq, it.time, d.stepped + d.skipped}, d.known)
	}
	if d.inMemory >= 2*worthRecording {
		it.reader.parts.Wasted(it.ref.Stripe, Waste{DeadInMemory: d.inMemory})
	}
}
