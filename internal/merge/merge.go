// Package merge joins sorted iterators into one. Scans and compactions share it.
package merge

import (
	"bytes"

	"github.com/winnow/winnow/internal/base"
)

// Iterator is a base.Iterator over the entries of all its sources. Entries with the
// same key come in the order of their sources. The first error ends it.
type Iterator struct {
	// Sources go from newest to oldest. They may change between a move and a seek.
	Sources []base.Iterator
	// Steps counts the moves of sources, seeks included, until the caller clears it.
	Steps int64

	entries []*base.Entry // where each source stands
	// queue has the sources that stand on an entry, the next first. It is a sorted
	// array, not a heap: it is short, and a source that stays first costs one comparison.
	queue []place
	stale bool   // SkipIn has moved a source since queue was sorted
	flip  uint64 // all ones in reverse, where it inverts the heads
	// prefix is what keys near the current one share. Heads are taken from what follows it.
	prefix []byte
	misses int // comparisons of different keys that heads have not settled, since prefix was chosen
	err    error
}

// Source returns the index of the source that gave the current entry.
func (m *Iterator) Source() int { return int(m.queue[0].source) }

// Holds returns the entry on which a source stands, or nil.
func (m *Iterator) Holds(source int) *base.Entry {
	if source >= len(m.entries) {
		return nil
	}
	return m.entries[source]
}

// Err implements base.Iterator.
func (m *Iterator) Err() error { return m.err }

// Release forgets the sources, and keeps the buffers.
func (m *Iterator) Release() {
	clear(m.Sources)
	clear(m.entries)
	m.Sources = m.Sources[:0]
	m.queue = m.queue[:0]
	m.err = nil
}

// SeekGE implements base.Iterator.
func (m *Iterator) SeekGE(key []byte) *base.Entry {
	return m.seek(0, func(s base.Iterator) *base.Entry { return s.SeekGE(key) })
}

// SeekLT implements base.Iterator.
func (m *Iterator) SeekLT(key []byte) *base.Entry {
	return m.seek(^uint64(0), func(s base.Iterator) *base.Entry { return s.SeekLT(key) })
}

// Last implements base.Iterator.
func (m *Iterator) Last() *base.Entry { return m.seek(^uint64(0), base.Iterator.Last) }

func (m *Iterator) seek(flip uint64, move func(base.Iterator) *base.Entry) *base.Entry {
	m.flip = flip
	m.prefix = m.prefix[:0]
	m.misses = 0
	m.entries = m.entries[:0]
	for _, s := range m.Sources {
		m.entries = append(m.entries, move(s))
	}
	m.Steps += int64(len(m.Sources))
	return m.requeue()
}

// Next implements base.Iterator.
func (m *Iterator) Next() *base.Entry { return m.replace(m.Sources[m.Source()].Next()) }

// Prev implements base.Iterator.
func (m *Iterator) Prev() *base.Entry { return m.replace(m.Sources[m.Source()].Prev()) }

// NextKey moves every source that stands on the current key past it. The source that
// gave the current entry must have no other for that key. The rest may.
func (m *Iterator) NextKey() *base.Entry {
	if m.queue[0].tied && !m.passTies(base.Iterator.Next) {
		return nil
	}
	return m.replace(m.Sources[m.Source()].Next())
}

// PrevKey is NextKey in reverse.
func (m *Iterator) PrevKey() *base.Entry {
	if m.queue[0].tied && !m.passTies(base.Iterator.Prev) {
		return nil
	}
	return m.replace(m.Sources[m.Source()].Prev())
}

// passTies moves all sources but the first past the current key, and reports whether none
// failed. The first source stays, so the key is still there to compare with.
func (m *Iterator) passTies(move func(base.Iterator) *base.Entry) bool {
	first, key := &m.queue[0], m.current().Key
	for first.tied {
		source := m.queue[1].source
		tied := m.queue[1].tied
		e := move(m.Sources[source])
		m.entries[source] = e
		m.Steps++
		if e == nil {
			if !m.remove(1) {
				return false
			}
		} else if head := m.head(e.Key); head == first.head && bytes.Equal(e.Key, key) {
			continue
		} else {
			m.sink(m.queue[1:], place{head: head, source: source})
		}
		first.tied = tied
	}
	return true
}

// replace records that the first source has moved to e.
func (m *Iterator) replace(e *base.Entry) *base.Entry {
	q := m.queue
	m.entries[q[0].source] = e
	m.Steps++
	if e == nil {
		if !m.remove(0) {
			return nil
		}
		return m.current()
	}
	if len(q) == 1 {
		return e
	}
	var head uint64
	if len(m.prefix) == 0 { // spelled out, since m.head is too long to be inlined
		head = base.Head(e.Key) ^ m.flip
	} else {
		head = m.head(e.Key)
	}
	if head < q[1].head {
		q[0].head = head
		q[0].tied = false
		return e
	}
	m.sink(q, place{head: head, source: q[0].source})
	if m.misses >= maxMisses {
		m.choosePrefix()
	}
	return m.current()
}

// Skip moves every source after the given one past span, in the direction of travel.
func (m *Iterator) Skip(after int, span base.Range) *base.Entry {
	for source := after + 1; source < len(m.entries); source++ {
		m.SkipIn(source, span)
	}
	return m.Resume()
}

// SkipIn moves one source past span in the direction of travel, if it stands in span.
// Only Holds, SkipIn and seeks may follow it before Resume.
func (m *Iterator) SkipIn(source int, span base.Range) {
	if e := m.entries[source]; e == nil || !span.Contains(e.Key) {
		return
	}
	m.stale = true
	m.Steps++
	switch reverse := m.flip != 0; {
	case reverse && len(span.Start) > 0:
		m.entries[source] = m.Sources[source].SeekLT(span.Start)
	case !reverse && span.End != nil:
		m.entries[source] = m.Sources[source].SeekGE(span.End)
	default: // no key lies beyond span
		m.entries[source] = nil
	}
}

// Resume puts the sources back in order after SkipIn, and returns the current entry.
func (m *Iterator) Resume() *base.Entry {
	switch {
	case m.err != nil:
		return nil
	case m.stale:
		return m.requeue()
	}
	return m.current()
}
