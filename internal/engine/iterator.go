package engine

import (
	"bytes"
	"math"
	"sync"

	"github.com/winnow/winnow/internal/base"
)

// Iterator walks the live keys of a range at one moment. It is recycled by Close, and
// must not be touched afterwards.
type Iterator struct {
	engine  *Engine
	hold    hold
	time    int64
	span    base.Range
	sources sources
	txn     *Txn
	read    *base.Range // the part of txn's read set that this stretch of travel extends

	entry    base.Entry  // the current key and its value
	alone    bool        // as sources.alone said of it, so Next need not compare keys
	borrowed bool        // the value is in a memtable, where nobody must write
	pending  *base.Entry // in reverse, the merge has already moved on to this
	reverse  bool
	valid    bool
	err      error

	seeks, steps int

	start, end, key, value, from []byte // buffers
}

var iteratorPool = sync.Pool{New: func() any { return new(Iterator) }}

// NewIterator returns an iterator over span, which it copies. It stands on no key.
func (e *Engine) NewIterator(span base.Range, q Query) (*Iterator, error) {
	if q.Txn != nil {
		q.Snapshot = q.Txn.snapshot
	}
	h, now, err := e.holdWithTime(q.Snapshot)
	if err != nil {
		return nil, err
	}
	it := iteratorPool.Get().(*Iterator)
	it.engine, it.hold, it.time, it.txn = e, h, now, q.Txn
	it.start = append(it.start[:0], span.Start...)
	if it.span = (base.Range{Start: it.start}); span.End != nil {
		it.end = append(append(it.end[:0], span.End...), 0) // so that an empty end is not nil
		it.span.End = it.end[:len(span.End)]
	}
	if !it.span.Empty() {
		if q.Txn != nil {
			q.Txn.writes.addTo(&it.sources)
		}
		it.sources.addMoment(h.moment, it.span)
	}
	e.stats.stripes[h.stripe].iterators.Add(1)
	return it, nil
}

// holdWithTime holds a moment, and returns a time at which that moment was the present.
// A later one would show keys as expired that a write in between has renewed.
func (e *Engine) holdWithTime(s *Snapshot) (hold, int64, error) {
	for before := int64(math.MinInt64); ; {
		h, err := e.tree.hold(s)
		if err != nil {
			return h, 0, err
		}
		if s != nil {
			return h, s.time, nil
		}
		now := e.clock.now()
		if now == before || e.tree.visible.Load() == h.seq {
			return h, now, nil
		}
		before = now
		e.tree.release(h)
	}
}

// Close releases the iterator.
func (it *Iterator) Close() {
	stats := &it.engine.stats.stripes[it.hold.stripe]
	stats.iterators.Add(-1)
	it.engine.flattener.scanned(it.hold.stripe, it.sources.extraRuns(), it.seeks, it.steps)
	it.seeks, it.steps = 0, 0
	it.sources.release(stats)
	it.engine.tree.release(it.hold)
	it.engine, it.hold, it.txn, it.read, it.pending = nil, hold{}, nil, nil, nil
	it.entry, it.valid, it.err = base.Entry{}, false, nil
	if cap(it.value) > maxScratch {
		it.value = nil
	}
	iteratorPool.Put(it)
}

// Valid reports whether the iterator stands on a key.
func (it *Iterator) Valid() bool { return it.valid }

// Err returns the error that stopped the iterator for good, or nil.
func (it *Iterator) Err() error { return it.err }

// Key returns the current key.
func (it *Iterator) Key() []byte { return it.entry.Key[:len(it.entry.Key):len(it.entry.Key)] }

// Expiry returns the current key's expiry.
func (it *Iterator) Expiry() int64 { return it.entry.Expiry }

// Value returns the current value, in memory that only this iterator uses.
func (it *Iterator) Value() []byte {
	if it.borrowed {
		it.ownValue()
	}
	return it.entry.Value
}

func (it *Iterator) ownKey(key []byte) {
	it.key = append(it.key[:0], key...)
	it.entry.Key = it.key
}

func (it *Iterator) ownValue() {
	it.value = append(it.value[:0], it.entry.Value...)
	it.entry.Value, it.borrowed = it.value[:len(it.value):len(it.value)], false
}

// SeekGE moves to the first key at or above key.
func (it *Iterator) SeekGE(key []byte) bool {
	if !it.usable() {
		return false
	}
	if bytes.Compare(key, it.span.Start) < 0 {
		key = it.span.Start
	}
	it.from, it.reverse = append(it.from[:0], key...), false
	it.seeks++
	it.beginRead()
	if !base.Below(it.from, it.span.End) {
		return it.stop(nil)
	}
	return it.forward(it.sources.SeekGE(it.from), false)
}

// SeekLT moves to the last key below key. With a nil key it moves to the last of all.
func (it *Iterator) SeekLT(key []byte) bool {
	if !it.usable() {
		return false
	}
	if key == nil || !base.Below(key, it.span.End) {
		key = it.span.End
	}
	it.from, it.reverse = append(it.from[:0], key...), true
	it.seeks++
	it.beginRead()
	switch {
	case key == nil:
		if it.read != nil {
			it.read.End = nil
		}
		return it.backward(it.sources.Last())
	case bytes.Compare(it.from, it.span.Start) <= 0:
		return it.stop(nil)
	}
	return it.backward(it.sources.SeekLT(it.from))
}

// Next moves to the next key.
func (it *Iterator) Next() bool {
	switch {
	case !it.valid || !it.usable():
		return false
	case it.reverse:
		return it.SeekGE(append(it.entry.Key, 0))
	}
	e := it.sources.Next()
	if !it.alone || e == nil || !it.plain(e) {
		return it.forward(e, !it.alone)
	}
	it.entry.Key, it.entry.Value, it.entry.Expiry = e.Key, e.Value, e.Expiry
	it.steps++
	return true
}

// plain reports whether e, the first entry of its key, needs none of forward's care: it is
// live, in range, alone and in a table, and no transaction has to hear of it.
func (it *Iterator) plain(e *base.Entry) bool {
	return it.live(e) && it.sources.alone() && len(it.sources.deleters) == 0 && it.read == nil && base.Below(e.Key, it.span.End)
}

func (it *Iterator) live(e *base.Entry) bool { return e.Kind == base.KindPut && e.Expiry > it.time }

// Prev moves to the previous key.
func (it *Iterator) Prev() bool {
	switch {
	case !it.valid || !it.usable():
		return false
	case !it.reverse:
		return it.SeekLT(append(it.entry.Key, 0)[:len(it.entry.Key)])
	}
	return it.backward(it.pending)
}

func (it *Iterator) usable() bool {
	if it.err == nil && (it.engine.life.closed.Load() || it.txn != nil && it.txn.snapshot.closed.Load()) {
		it.err, it.valid = base.ErrClosed, false
	}
	return it.err == nil
}

// forward settles on the first live key from e on. The first entry of a key is its newest;
// if onKey, those of the current key are passed over too.
func (it *Iterator) forward(e *base.Entry, onKey bool) bool {
	dead := 0
	for e != nil && base.Below(e.Key, it.span.End) {
		if onKey && bytes.Equal(e.Key, it.entry.Key) {
			e = it.sources.Next()
			continue
		}
		it.ownKey(e.Key)
		onKey = true
		source := it.sources.Source()
		live, skip, in := it.judge(e, source)
		switch {
		case live:
			it.entry.Value, it.entry.Seq, it.entry.Expiry = e.Value, e.Seq, e.Expiry
			it.borrowed, it.alone = source < it.sources.inMemory, it.sources.alone()
			return it.arrive(dead)
		case it.err != nil:
			return it.stop(it.err)
		case skip != nil:
			e = it.sources.Skip(in, skip.Range)
		default:
			dead, e = it.countDead(dead), it.sources.Next()
		}
	}
	it.reportDead(dead)
	return it.stop(it.sources.Err())
}

// backward settles on the first live key from e back. A table gives a key's entries from
// oldest to newest, so it has to see them all, and keep the value of the best so far.
func (it *Iterator) backward(e *base.Entry) bool {
	dead := 0
	for e != nil && bytes.Compare(e.Key, it.span.Start) >= 0 {
		it.ownKey(e.Key)
		source := -1
		for ; e != nil && bytes.Equal(e.Key, it.entry.Key); e = it.sources.Prev() {
			if source < 0 || source == it.sources.Source() {
				source = it.sources.Source()
				it.entry.Value, it.entry.Seq, it.entry.Kind, it.entry.Expiry = e.Value, e.Seq, e.Kind, e.Expiry
				if it.borrowed = source < it.sources.inMemory; !it.borrowed {
					it.ownValue()
				}
			}
		}
		if it.sources.Err() != nil {
			break
		}
		live, skip, in := it.judge(&it.entry, source)
		switch {
		case live:
			it.pending = e
			return it.arrive(dead)
		case it.err != nil:
			return it.stop(it.err)
		case skip != nil:
			e = it.sources.Skip(in, skip.Range)
		default:
			dead = it.countDead(dead)
		}
	}
	it.reportDead(dead)
	return it.stop(it.sources.Err())
}

// judge says whether e, a key's newest entry, is live. If a range deletion in a newer
// source deletes it, the sources after that one can skip the whole range.
func (it *Iterator) judge(e *base.Entry, source int) (live bool, skip *base.RangeTombstone, in int) {
	if len(it.sources.deleters) > 0 {
		if skip, in, it.err = it.sources.deletion(e, source); skip != nil && in < source {
			return false, skip, in
		} else if skip != nil || it.err != nil {
			return false, nil, 0
		}
	}
	return it.live(e), nil, 0
}

// countDead keeps the first key of a stretch of dead ones in from.
func (it *Iterator) countDead(dead int) int {
	if dead == 0 {
		it.from = append(it.from[:0], it.entry.Key...)
	}
	return dead + 1
}

func (it *Iterator) reportDead(dead int) {
	if dead < minDeadStretch {
		return
	}
	span := base.Range{Start: it.from, End: it.entry.Key}
	if it.reverse {
		span.Start, span.End = span.End, span.Start
	}
	it.engine.tidier.steppedOver(span, dead)
}

func (it *Iterator) arrive(dead int) bool {
	if it.steps++; dead > 0 {
		it.reportDead(dead)
	}
	if it.valid = true; it.read != nil {
		it.txn.reads.reach(it.read, &it.entry, it.reverse)
	}
	return true
}

// stop ends a move at the end of the range, or at an error.
func (it *Iterator) stop(err error) bool {
	if it.valid, it.err = false, err; it.read == nil {
		return false
	}
	if it.reverse {
		it.read.Start = bytes.Clone(it.span.Start)
	} else {
		it.read.End = bytes.Clone(it.span.End)
	}
	return false
}

// beginRead adds an empty range at from to the transaction's reads, for the moves to extend.
func (it *Iterator) beginRead() {
	if it.txn != nil {
		it.read = &base.Range{Start: append([]byte{}, it.from...), End: append([]byte{}, it.from...)}
		it.txn.reads.spans = append(it.txn.reads.spans, it.read)
	}
}
