package engine

import (
	"bytes"

	"github.com/google/btree"

	"github.com/winnow/winnow/internal/base"
)

// An overlay is a transaction's own writes, in order of key. They are numbered on from its
// snapshot, so a scan treats them as one more source, the newest.
type overlay struct {
	entries    *btree.BTreeG[*base.Entry] // the last write to each key; nil if there is none
	tombstones *base.Tombstones
	lastSeq    uint64
}

func (o *overlay) add(op base.Entry) {
	if o.entries == nil {
		o.entries = btree.NewG(8, func(a, b *base.Entry) bool { return bytes.Compare(a.Key, b.Key) < 0 })
	}
	o.lastSeq++
	if op.Seq = o.lastSeq; op.Kind == base.KindDeleteRange {
		o.tombstones = o.tombstones.With(base.RangeTombstone{Range: base.Range{Start: op.Key, End: op.Value}, Seq: op.Seq})
	} else {
		o.entries.ReplaceOrInsert(&op)
	}
}

// get reports whether key has been written, and returns its entry unless it was deleted.
func (o *overlay) get(key []byte) (e *base.Entry, written bool) {
	if o.entries == nil {
		return nil, false
	}
	// The copy keeps every caller's key, in a transaction or not, from escaping to the heap.
	e, written = o.entries.Get(&base.Entry{Key: bytes.Clone(key)})
	if span := o.tombstones.Find(key, base.MaxSeq); span != nil && (!written || span.Seq > e.Seq) {
		return nil, true
	}
	if written && e.Kind == base.KindDelete {
		return nil, true
	}
	return e, written
}

// addTo adds the writes so far to a scan. Later ones do not show in it.
func (o *overlay) addTo(s *sources) {
	if o.entries != nil {
		s.add(&overlayIterator{entries: o.entries.Clone()}, o.tombstones, base.MaxSeq)
	}
}

// overlayIterator is a base.Iterator that searches the tree again at every move.
type overlayIterator struct {
	entries *btree.BTreeG[*base.Entry]
	at      *base.Entry
}

// move stands on the first entry that walk yields from key, other than at key if strict.
func (it *overlayIterator) move(walk func(*base.Entry, btree.ItemIteratorG[*base.Entry]), key []byte, strict bool) *base.Entry {
	it.at = nil
	walk(&base.Entry{Key: key}, func(e *base.Entry) bool {
		if !strict || !bytes.Equal(e.Key, key) {
			it.at = e
		}
		return it.at == nil
	})
	return it.at
}

func (it *overlayIterator) SeekGE(key []byte) *base.Entry {
	return it.move(it.entries.AscendGreaterOrEqual, key, false)
}

func (it *overlayIterator) SeekLT(key []byte) *base.Entry {
	return it.move(it.entries.DescendLessOrEqual, key, true)
}

func (it *overlayIterator) Next() *base.Entry {
	return it.move(it.entries.AscendGreaterOrEqual, it.at.Key, true)
}

func (it *overlayIterator) Prev() *base.Entry { return it.SeekLT(it.at.Key) }

func (it *overlayIterator) Last() *base.Entry {
	it.at, _ = it.entries.Max()
	return it.at
}

func (it *overlayIterator) Err() error { return nil }
