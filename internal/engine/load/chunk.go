package load

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/manifest"
)

// A chunk is a part of a bulk load: puts encoded as a batch, and an index by which to sort
// them. It is a compaction.Source.
type chunk struct {
	data     []byte
	index    []chunkEntry
	lastKey  []byte
	unsorted bool

	at    int
	entry base.Entry

	built  chan struct{} // closed when tables and err are set
	tables []*manifest.Table
	err    error
}

type chunkEntry struct {
	head  uint64 // set by sort
	start uint32
}

const chunkEntryCost = 32 // its place in the index, and its encoding

func (c *chunk) fits(op *base.Entry, size int) bool {
	return len(c.index) == 0 || len(c.data)+len(op.Key)+len(op.Value)+(len(c.index)+1)*chunkEntryCost <= size
}

func (c *chunk) add(op *base.Entry, size int) {
	if len(c.data) > size/64 && cap(c.data) < size { // it is going to fill
		c.data = slices.Grow(c.data, size-len(c.data))
	}
	c.unsorted = c.unsorted || len(c.index) > 0 && bytes.Compare(c.lastKey, op.Key) >= 0
	c.lastKey = append(c.lastKey[:0], op.Key...)
	c.index = append(c.index, chunkEntry{start: uint32(len(c.data))})
	c.data = batch.Append(c.data, op)
}

func (c *chunk) read(at chunkEntry, e *base.Entry) *base.Entry {
	r := batch.NewReader(c.data[at.start:])
	r.Next(e)
	return e
}

// sort orders the puts by key and then from last to first, as if later ones were newer.
func (c *chunk) sort() {
	if !c.unsorted {
		return
	}
	var x, y base.Entry
	shared := c.lastKey
	for _, at := range c.index {
		shared = shared[:base.SharedLen(shared, c.read(at, &x).Key)]
	}
	for i, at := range c.index {
		c.index[i].head = base.Head(c.read(at, &x).Key[len(shared):])
	}
	slices.SortFunc(c.index, func(a, b chunkEntry) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return cmp.Or(bytes.Compare(c.read(a, &x).Key, c.read(b, &y).Key), cmp.Compare(b.start, a.start))
	})
}

func (c *chunk) SeekGE([]byte) *base.Entry { return c.Next() }

func (c *chunk) Next() *base.Entry {
	if c.at == len(c.index) {
		return nil
	}
	c.at++
	return c.read(c.index[c.at-1], &c.entry)
}

func (c *chunk) Err() error { return nil }
