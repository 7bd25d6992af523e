package merge

import (
	"bytes"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

// maxMisses is how many comparisons of whole keys pay for choosing another prefix.
const maxMisses = 16

// A place is a source in the queue.
type place struct {
	head   uint64 // places with different heads are in the order of their heads
	source int32
	tied   bool // the next place stands on the same key
}

func (m *Iterator) current() *base.Entry {
	if len(m.queue) == 0 {
		return nil
	}
	return m.entries[m.queue[0].source]
}

// head returns the eight bytes of key that follow the prefix. A key without the prefix gets
// the least or the greatest head, so any prefix keeps the order.
func (m *Iterator) head(key []byte) uint64 {
	if n := len(m.prefix); n == 0 || len(key) >= n && string(key[:n]) == string(m.prefix) {
		return base.Head(key[n:]) ^ m.flip
	}
	if bytes.Compare(key, m.prefix) < 0 {
		return m.flip
	}
	return math.MaxUint64 ^ m.flip
}

// choosePrefix makes heads cover the byte at which the next two keys differ, and a few bytes
// before it, since those change as the sources move on.
func (m *Iterator) choosePrefix() {
	const headSize, margin = 8, 4
	m.misses = 0
	last := slices.IndexFunc(m.queue, func(p place) bool { return !p.tied })
	if last == len(m.queue)-1 {
		return
	}
	a, b := m.current().Key, m.entries[m.queue[last+1].source].Key
	m.prefix = m.prefix[:0]
	if shared := base.SharedLen(a, b); shared >= headSize {
		// A head that lies wholly within its key is quicker to load.
		m.prefix = append(m.prefix, a[:min(shared-margin, max(len(a), len(b))-headSize)]...)
	}
	for i, p := range m.queue {
		m.queue[i].head = m.head(m.entries[p.source].Key)
	}
}

// requeue sorts the sources anew, and returns the current entry.
func (m *Iterator) requeue() *base.Entry {
	m.queue = m.queue[:0]
	m.stale = false
	m.err = nil
	for i, e := range m.entries {
		if e != nil {
			m.queue = append(m.queue, place{})
			copy(m.queue[1:], m.queue)
			m.sink(m.queue, place{head: m.head(e.Key), source: int32(i)})
		} else if m.err = m.Sources[i].Err(); m.err != nil {
			return nil
		}
	}
	return m.current()
}

// remove takes a source that has ended out of the queue, and reports whether it ended well.
func (m *Iterator) remove(at int) bool {
	if m.err = m.Sources[m.queue[at].source].Err(); m.err != nil {
		return false
	}
	m.queue = slices.Delete(m.queue, at, at+1)
	return true
}

// sink puts p in q, in place of its first element. It compares p with both of its new
// neighbors, which is how ties are known.
func (m *Iterator) sink(q []place, p place) {
	i, follows := 1, false
	for ; i < len(q) && q[i].head <= p.head; i++ {
		same := false
		if q[i].head == p.head {
			c := bytes.Compare(m.entries[q[i].source].Key, m.entries[p.source].Key)
			if same = c == 0; !same {
				m.misses++
			}
			if same && p.source < q[i].source || !same && (c > 0) == (m.flip == 0) {
				p.tied = same
				break
			}
		}
		q[i-1] = q[i]
		follows = same
	}
	if follows {
		q[i-2].tied = true
	}
	q[i-1] = p
}
