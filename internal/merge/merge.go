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

	entries []*base.Entry // where each source stands
	// queue has the sources that stand on an entry, the next first. It is a sorted
	// array, not a heap: it is short, and a source that stays first costs one comparison.
	queue []place
	flip  uint64 // all ones in reverse, where it inverts the heads
	err   error
}

type place struct {
	head   uint64
	source int
}

// Source returns the index of the source that gave the current entry.
func (m *Iterator) Source() int { return m.queue[0].source }

// Alone reports whether the heads show that no other source stands on the current key.
func (m *Iterator) Alone() bool { return len(m.queue) == 1 || m.queue[0].head != m.queue[1].head }

// Err implements base.Iterator.
func (m *Iterator) Err() error { return m.err }

// Release forgets the sources, and keeps the buffers.
func (m *Iterator) Release() {
	clear(m.Sources)
	clear(m.entries)
	m.Sources, m.queue, m.err = m.Sources[:0], m.queue[:0], nil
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
	m.flip, m.entries = flip, m.entries[:0]
	for _, s := range m.Sources {
		m.entries = append(m.entries, move(s))
	}
	return m.requeue()
}

// Skip moves every source after the given one past span, in the direction of travel.
func (m *Iterator) Skip(after int, span base.Range) *base.Entry {
	for i := after + 1; i < len(m.entries); i++ {
		switch e := m.entries[i]; {
		case e == nil || !span.Contains(e.Key):
		case m.flip != 0:
			m.entries[i] = m.Sources[i].SeekLT(span.Start)
		case span.End != nil:
			m.entries[i] = m.Sources[i].SeekGE(span.End)
		default:
			m.entries[i] = nil
		}
	}
	return m.requeue()
}

func (m *Iterator) requeue() *base.Entry {
	m.queue, m.err = m.queue[:0], nil
	for i, e := range m.entries {
		if e != nil {
			m.queue = append(m.queue, place{})
			copy(m.queue[1:], m.queue)
			m.sink(place{base.Head(e.Key) ^ m.flip, i})
		} else if m.err = m.Sources[i].Err(); m.err != nil {
			return nil
		}
	}
	return m.current()
}

func (m *Iterator) current() *base.Entry {
	if len(m.queue) == 0 {
		return nil
	}
	return m.entries[m.queue[0].source]
}

// Next implements base.Iterator.
func (m *Iterator) Next() *base.Entry { return m.replace(m.Sources[m.Source()].Next()) }

// Prev implements base.Iterator.
func (m *Iterator) Prev() *base.Entry { return m.replace(m.Sources[m.Source()].Prev()) }

// replace records that the first source has moved to e.
func (m *Iterator) replace(e *base.Entry) *base.Entry {
	q, source := m.queue, m.Source()
	if m.entries[source] = e; e != nil {
		if len(q) == 1 {
			return e
		}
		if q[0].head = base.Head(e.Key) ^ m.flip; q[0].head < q[1].head {
			return e
		}
		m.sink(q[0])
	} else if m.err = m.Sources[source].Err(); m.err != nil {
		return nil
	} else {
		m.queue = m.queue[:copy(m.queue, m.queue[1:])]
	}
	return m.current()
}

// sink puts p in the queue, in place of its first element.
func (m *Iterator) sink(p place) {
	q, i := m.queue, 1
	for ; i < len(q) && (q[i].head < p.head || q[i].head == p.head && m.before(q[i].source, p.source)); i++ {
		q[i-1] = q[i]
	}
	q[i-1] = p
}

func (m *Iterator) before(a, b int) bool {
	if c := bytes.Compare(m.entries[a].Key, m.entries[b].Key); c != 0 {
		return (c < 0) == (m.flip == 0)
	}
	return a < b
}
