package read

import (
	"bytes"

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
	stepped int    // one by one
	skipAt  int    // the value of stepped at which to look for an empty range
	first   []byte // in a transaction
	own     bool   // the transaction has deleted some of them
	shared  sharedStretch
}

// A sharedStretch is the dead keys since the last that the transaction deleted. Other scans find them dead too.
type sharedStretch struct {
	first     []byte
	stepped   int
	inMemory  int         // those of them that are in memtables
	skipped   int         // in empty ranges
	rechecked int         // writes since those ranges were found empty
	known     *emptyRange // the last empty range that it found to be in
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
		if live := it.ifLive(e); live != nil {
			it.endStretch(e)
			return it.arrive(live)
		} else if it.err != nil {
			return it.fail(it.err)
		}
		e = it.passDead(e)
	}
	if err := s.Err(); err != nil {
		return it.fail(err)
	}
	it.endStretch(nil)
	return it.arrive(nil)
}

// ifLive returns the entry to stand on for e, or nil if its key is dead.
func (it *Iterator) ifLive(e *base.Entry) *base.Entry {
	switch {
	case it.cover.deletes(e, it.sources.Source()):
	case it.live(e):
		return e
	case e.Kind == base.KindMerge:
		return it.resolved(e)
	}
	return nil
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
		*d = deadStretch{skipAt: firstSkipAt, first: d.first, shared: sharedStretch{first: d.shared.first}}
		if it.txn != nil {
			d.first = append(d.first[:0], e.Key...)
		}
	}
	deletedBy := source
	if it.cover.deletes(e, source) {
		deletedBy = it.cover.source
	}
	if deletedBy < s.firstMem {
		it.endShared(e)
		d.own, d.shared = true, sharedStretch{first: d.shared.first}
	} else {
		d.shared.add(e.Key, source < s.firstRun)
	}
	if d.stepped++; d.stepped == d.skipAt && it.skipEmpty(e.Key) {
		return s.Resume()
	}
	switch {
	case deletedBy < source:
		return s.Skip(deletedBy, it.toSkip(it.cover.tombstone.Range))
	case it.reverse:
		return s.PrevKey()
	}
	return s.NextKey()
}

func (s *sharedStretch) add(key []byte, inMemory bool) {
	if s.stepped++; s.stepped == 1 {
		s.first = append(s.first[:0], key...)
	}
	if inMemory {
		s.inMemory++
	}
}

// skipEmpty reports whether it had some sources skip an empty range around key.
func (it *Iterator) skipEmpty(key []byte) bool {
	d, seq := &it.dead, it.ref.Seq
	d.skipAt *= 2
	empty, known := it.reader.empty.find(it.keyspace.ID, key, it.ref.ReadState, it.time), d.shared.known
	if empty == nil {
		return false
	}
	d.shared.known = empty
	it.from = append(it.from[:0], key...) // key is in a source that is about to move
	if !it.sources.skipEmpty(empty, it.toSkip(empty.Range), it.from, it.reverse, seq, max(seq, it.reader.parts.Tree.Visible())) {
		return false
	}
	if empty != known { // others may follow it
		d.skipAt = d.stepped + firstSkipAt
	}
	d.shared.skipped = max(d.shared.skipped, empty.entries-d.shared.stepped)
	d.shared.rechecked = max(d.shared.rechecked, int(min(seq-empty.seq, worthRecording)))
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
	if it.dead.stepped >= firstSkipAt {
		it.record(e)
	}
}

func (it *Iterator) record(e *base.Entry) {
	it.endShared(e)
	if d := &it.dead; d.own && d.stepped >= worthRecording {
		it.txn.FoundEmpty(it.between(d.first, e))
	}
}

// endShared tells other scans of the shared stretch, which ends before e, if that will repay them.
func (it *Iterator) endShared(e *base.Entry) {
	s := &it.dead.shared
	if s.stepped == 0 || max(s.stepped, s.rechecked) < worthRecording {
		return
	}
	if it.snapshot == nil || it.snapshot.Settled() {
		it.reader.empty.add(&emptyRange{it.between(s.first, e), it.keyspace.ID, it.ref.View.Generation, it.ref.Seq, it.time, s.stepped + s.skipped}, s.known)
	}
	if s.inMemory >= 2*worthRecording {
		it.reader.parts.Wasted(it.ref.Stripe, Waste{Keyspace: it.keyspace.ID, DeadInMemory: s.inMemory})
	}
}

// between returns, in new memory, the keys from first up to e, or to the end of the span if e is nil.
func (it *Iterator) between(first []byte, e *base.Entry) base.Range {
	span := it.span
	if it.reverse {
		if span.End = base.Successor(first); e != nil {
			span.Start = base.Successor(e.Key)
		}
	} else if span.Start = first; e != nil {
		span.End = e.Key
	}
	return span.Clone()
}
