package txn

import (
	"bytes"
	"iter"
	"math"

	"github.com/google/btree"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
)

// ownSeq is the sequence number of a transaction's puts and deletes, to its own scans.
const ownSeq = base.MaxSeq - 1

// An overlay is a transaction's writes to one keyspace: an index, in order of key, of the batch to commit.
//
// A range deletion takes the writes that it covers out of the index. So those that are there
// are above all its tombstones, which hide only what the store has.
type overlay struct {
	batch      *batch.Batch
	keyspace   uint32
	written    bool
	replaced   []write              // that operands follow
	index      *btree.BTreeG[write] // the last write to each key; nil until a read needs it
	indexed    int                  // how much of the batch the index covers
	tombstones *base.Tombstones
	lastSeq    uint64 // of the tombstones, which are numbered on from the snapshot
	sought     []byte
}

// A write is where an operation and its key are in the batch, which may move as it grows.
type write struct {
	start, keyAt, keyLen uint32
	older                uint32 // for an operand, 1 + the index in replaced of the write before it, or 0
}

// soughtKey stands for overlay.sought in a search.
var soughtKey = write{start: math.MaxUint32}

func (o *overlay) keyOf(w write) []byte {
	if w == soughtKey {
		return o.sought
	}
	return o.batch.Data[w.keyAt:][:w.keyLen]
}

// seek copies key, so that no caller's has to escape to the heap.
func (o *overlay) seek(key []byte) write {
	o.sought = append(o.sought[:0], key...)
	return soughtKey
}

func (o *overlay) entryOf(w write) (e base.Entry) {
	r := batch.NewReader(o.batch.Data[w.start:])
	r.Next(&e)
	e.Seq = ownSeq
	return e
}

// catchUp brings the index up to date, and reports whether anything was written.
func (o *overlay) catchUp() bool {
	if !o.written {
		return false
	}
	if o.index == nil {
		o.index = btree.NewG(16, func(a, b write) bool { return bytes.Compare(o.keyOf(a), o.keyOf(b)) < 0 })
	}
	var op base.Entry
	for r := batch.NewReader(o.batch.Data[o.indexed:]); r.Next(&op); o.indexed += batch.EncodedLen(&op) {
		switch {
		case op.Keyspace != o.keyspace:
		case op.Kind == base.KindDeleteRange:
			o.hide(base.Range{Start: op.Key, End: op.Value}, math.MaxInt64)
		default:
			o.insert(&op)
		}
	}
	return true
}

// insert indexes op, which begins at o.indexed.
func (o *overlay) insert(op *base.Entry) {
	w := write{start: uint32(o.indexed), keyAt: uint32(o.indexed + batch.KeyOffset(op)), keyLen: uint32(len(op.Key))}
	if op.Kind == base.KindMerge {
		if older, found := o.index.Get(w); found {
			o.replaced = append(o.replaced, older)
			w.older = uint32(len(o.replaced))
		}
	}
	o.index.ReplaceOrInsert(w)
}

// chain yields w and the writes that it builds on, from newest to oldest. It ends with an operand
// only if that builds on what the store has.
func (o *overlay) chain(w write, tombstones *base.Tombstones) iter.Seq[*base.Entry] {
	return func(yield func(*base.Entry) bool) {
		e := o.entryOf(w)
		for w := w; w.older > 0; e = o.entryOf(w) {
			if !yield(&e) {
				return
			}
			w = o.replaced[w.older-1]
		}
		if yield(&e) && e.Kind == base.KindMerge && tombstones.Find(e.Key, base.MaxSeq) != nil {
			yield(&base.Entry{Kind: base.KindDelete})
		}
	}
}

// hide hides what the store has in r, and drops the writes there that leave no value at the given
// time. It also serves for a range that a scan found empty, so that later scans can skip it.
func (o *overlay) hide(r base.Range, time int64) {
	var dropped []write
	o.index.AscendGreaterOrEqual(o.seek(r.Start), func(w write) bool {
		e := o.entryOf(w)
		inside := base.Below(e.Key, r.End)
		if e.Kind == base.KindMerge {
			e.Expiry = base.Never // what it builds on may outlast it
		}
		if inside && (e.Kind == base.KindDelete || e.Expiry <= time) {
			dropped = append(dropped, w)
		}
		return inside
	})
	for _, w := range dropped {
		o.index.Delete(w)
	}
	o.lastSeq++
	o.tombstones = o.tombstones.With(base.RangeTombstone{Range: r, Seq: o.lastSeq})
}

// get returns the last write to key, if there is one and, for an operand, its chain.
func (o *overlay) get(key []byte) (e base.Entry, chain iter.Seq[*base.Entry], written bool) {
	if !o.catchUp() {
		return e, nil, false
	}
	w, found := o.index.Get(o.seek(key))
	if !found {
		return base.Entry{Kind: base.KindDelete}, nil, o.tombstones.Find(key, base.MaxSeq) != nil
	}
	if e = o.entryOf(w); e.Kind == base.KindMerge {
		chain = o.chain(w, o.tombstones)
	}
	return e, chain, true
}

// source returns the writes so far, for a scan, or nil. Later ones do not show in it.
func (o *overlay) source() *overlayIterator {
	if !o.catchUp() {
		return nil
	}
	return &overlayIterator{overlay: o, index: o.index.Clone(), tombstones: o.tombstones}
}

// overlayIterator is a base.Iterator that searches the index again at every move.
type overlayIterator struct {
	overlay    *overlay
	index      *btree.BTreeG[write]
	tombstones *base.Tombstones
	at         write
	entry      base.Entry
}

// move stands on the first write that walk yields from pivot, other than for pivot's key if strict.
func (it *overlayIterator) move(walk func(write, btree.ItemIteratorG[write]), pivot write, strict bool) (e *base.Entry) {
	o := it.overlay
	walk(pivot, func(w write) bool {
		if !strict || !bytes.Equal(o.keyOf(w), o.keyOf(pivot)) {
			e = it.standOn(w)
		}
		return e == nil
	})
	return e
}

func (it *overlayIterator) standOn(w write) *base.Entry {
	it.at, it.entry = w, it.overlay.entryOf(w)
	return &it.entry
}

func (it *overlayIterator) SeekGE(key []byte) *base.Entry {
	return it.move(it.index.AscendGreaterOrEqual, it.overlay.seek(key), false)
}

func (it *overlayIterator) SeekLT(key []byte) *base.Entry {
	return it.move(it.index.DescendLessOrEqual, it.overlay.seek(key), true)
}

func (it *overlayIterator) Next() *base.Entry {
	return it.move(it.index.AscendGreaterOrEqual, it.at, true)
}

func (it *overlayIterator) Prev() *base.Entry {
	return it.move(it.index.DescendLessOrEqual, it.at, true)
}

func (it *overlayIterator) Last() *base.Entry {
	if w, found := it.index.Max(); found {
		return it.standOn(w)
	}
	return nil
}

func (it *overlayIterator) Err() error { return nil }
