package read

import (
	"bytes"
	"iter"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
)

// maxBuffer is the largest copy of a value that is kept for the next iterator.
const maxBuffer = 1 << 20

// A Transaction is what one scan needs of the transaction that it is in.
type Transaction interface {
	// Writes returns the transaction's own writes, which are newer than all others, or nil.
	Writes() (base.Iterator, *base.Tombstones)
	// Chain yields those of them that are to the key on which that iterator stands, from newest to oldest.
	Chain() iter.Seq[*base.Entry]
	// HoldsUntil tells of the time at which a merged value that the scan has given changes by itself.
	HoldsUntil(time int64)
	// Err returns ErrClosed once the transaction has ended.
	Err() error
	// Began tells of a seek to from, which in reverse is nil for the end of all keys.
	Began(from []byte, reverse bool)
	// Reached tells that the scan has read all from there to e or, if that is nil, to its end.
	Reached(e *base.Entry)
	// FoundEmpty tells of a range in which the transaction's writes have left no live key.
	FoundEmpty(base.Range)
}

// Iterator walks the live keys of a range in one state. It is recycled by Close, and
// must not be touched afterwards.
type Iterator struct {
	reader   *Reader
	ref      tree.ViewRef
	keyspace *manifest.Keyspace
	snapshot *tree.Snapshot
	time     int64
	span     base.Range
	sources  sources
	txn      Transaction

	entry   *base.Entry // in the source that stands on it; nil if the iterator is on no key
	copied  uint8       // which of its key and value are in the buffers
	reverse bool
	err     error

	// A live entry before limit, in the direction of travel, with a sequence number from floor
	// on, is in the span and under no range deletion.
	limit []byte
	floor uint64
	cover cover

	dead         deadStretch
	seeks, steps int

	operand base.Entry // stands for a key with operands
	lookup  lookup     // resolves those
	part    base.Entry // that Parts last yielded

	start, end, key, value, from []byte // buffers
}

const (
	keyCopied = 1 << iota
	valueCopied
)

var iteratorPool = sync.Pool{New: func() any { return new(Iterator) }}

// NewIterator returns an iterator over span, which it copies, as s or else the present has it.
// It stands on no key. Outside a transaction, txn is nil.
func (r *Reader) NewIterator(keyspace uint32, span base.Range, s *tree.Snapshot, txn Transaction) (*Iterator, error) {
	ref, now, err := r.acquire(s)
	if err != nil {
		return nil, err
	}
	k, err := ref.View.Keyspace(keyspace)
	if err != nil {
		r.parts.Tree.Release(ref)
		return nil, err
	}
	it := iteratorPool.Get().(*Iterator)
	it.reader, it.txn, it.keyspace = r, txn, k
	it.ref, it.snapshot, it.time = ref, s, now
	it.start = append(it.start[:0], span.Start...)
	if it.span = (base.Range{Start: it.start}); span.End != nil {
		it.end = append(append(it.end[:0], span.End...), 0) // so that an empty end is not nil
		it.span.End = it.end[:len(span.End)]
	}
	if !it.span.Empty() {
		if txn != nil {
			if writes, tombstones := txn.Writes(); writes != nil {
				it.sources.add(writes, tombstones, base.MaxSeq)
			}
		}
		it.sources.addState(ref.ReadState, k, it.span)
	}
	r.parts.Counters.Stripes[ref.Stripe].Iterators.Add(1)
	return it, nil
}

// Keyspaces yields each keyspace of the iterator's state, and has the iterator walk that one
// meanwhile. It is not for a transaction.
func (it *Iterator) Keyspaces() iter.Seq[*manifest.Keyspace] {
	return func(yield func(*manifest.Keyspace) bool) {
		for _, k := range it.ref.View.Keyspaces.All {
			it.leaveKeyspace()
			it.keyspace, it.entry = k, nil
			if it.sources.addState(it.ref.ReadState, k, it.span); !yield(k) {
				return
			}
		}
	}
}

// Seq returns the number of the last write that the iterator sees.
func (it *Iterator) Seq() uint64 { return it.ref.Seq }

func (it *Iterator) leaveKeyspace() {
	p := &it.reader.parts
	if extra := it.sources.extraRuns(); extra > 0 {
		p.Wasted(it.ref.Stripe, Waste{Keyspace: it.keyspace.ID, ExtraRuns: extra, Seeks: it.seeks, Steps: it.steps})
	}
	it.seeks, it.steps = 0, 0
	it.sources.release(&p.Counters.Stripes[it.ref.Stripe])
	if it.operand.Kind == base.KindMerge {
		it.lookup.finish()
		it.operand, it.lookup = base.Entry{}, lookup{}
	}
}

// Close releases the iterator.
func (it *Iterator) Close() {
	p := &it.reader.parts
	p.Counters.Stripes[it.ref.Stripe].Iterators.Add(-1)
	it.leaveKeyspace()
	p.Tree.Release(it.ref)
	it.reader, it.txn, it.keyspace = nil, nil, nil
	it.ref, it.snapshot = tree.ViewRef{}, nil
	it.entry, it.part, it.err = nil, base.Entry{}, nil
	it.limit, it.cover = nil, cover{}
	if cap(it.value) > maxBuffer {
		it.value = nil
	}
	iteratorPool.Put(it)
}

// Valid reports whether the iterator stands on a key.
func (it *Iterator) Valid() bool { return it.entry != nil }

// Err returns the error that stopped the iterator for good, or nil.
func (it *Iterator) Err() error { return it.err }

// Expiry returns the current key's expiry.
func (it *Iterator) Expiry() int64 { return it.entry.Expiry }

// Key returns the current key, in memory that only this iterator uses.
func (it *Iterator) Key() []byte { return it.own(it.entry.Key, &it.key, keyCopied) }

// Value is Key for the current value. If that is in a blob file or has to be merged, and that fails,
// it returns nil, Err says why, and the next move fails.
func (it *Iterator) Value() []byte {
	if it.entry.Kind != base.KindPut {
		return it.lateValue()
	}
	if run := it.run(); run != nil && !run.Table.Value() {
		it.failValue(run)
	}
	if it.err != nil {
		return nil
	}
	return it.own(it.entry.Value, &it.value, valueCopied)
}

// run returns the iterator that gave the current entry, or nil if no table did.
func (it *Iterator) run() *manifest.RunIterator {
	if i := it.sources.Source() - it.sources.firstRun; i >= 0 {
		return it.sources.runs[i]
	}
	return nil
}

func (it *Iterator) failValue(run *manifest.RunIterator) {
	it.err = run.Current().NoteError(run.Table.Err())
}

func (it *Iterator) lateValue() []byte {
	if it.copied&valueCopied == 0 {
		if it.value = it.readValue(it.value[:0]); it.err != nil {
			return nil
		}
		it.copied |= valueCopied
	}
	return it.value[:len(it.value):len(it.value)]
}

// NewLateValue returns the current value in new memory if it is read only on demand, and otherwise nil.
// It fails as Value does.
func (it *Iterator) NewLateValue() []byte {
	if it.entry.Kind == base.KindPut {
		return nil
	}
	return it.readValue([]byte{})
}

func (it *Iterator) readValue(dst []byte) []byte {
	if it.err != nil {
		return dst
	}
	if it.entry.Kind == base.KindMerge {
		return it.readMerged(dst)
	}
	if run := it.run(); run != nil && !run.Table.Value() {
		it.failValue(run)
		return dst
	}
	p := &it.reader.parts
	pin, err := p.Tree.Tables.Cache.Enter()
	if it.err = err; err != nil {
		return dst
	}
	defer pin.Leave()
	p.Counters.Stripes[pin.Stripe].Blobs.Add(1)
	dst, it.err = it.keyspace.Version.Blobs.Read(dst, it.entry.Value)
	return dst
}

// own returns a part of the current entry, or a copy if that is in a memtable or a transaction.
func (it *Iterator) own(part []byte, buffer *[]byte, bit uint8) []byte {
	if it.sources.Source() < it.sources.firstRun {
		if it.copied&bit == 0 {
			it.copied |= bit
			*buffer = append((*buffer)[:0], part...)
		}
		part = *buffer
	}
	return part[:len(part):len(part)]
}

// SeekGE moves to the first key at or above key.
func (it *Iterator) SeekGE(key []byte) bool {
	if bytes.Compare(key, it.span.Start) < 0 {
		key = it.span.Start
	}
	it.from = append(it.from[:0], key...)
	return it.seek(false, true)
}

// SeekLT moves to the last key below key. With a nil key it moves to the last of all.
func (it *Iterator) SeekLT(key []byte) bool {
	if key == nil || !base.Below(key, it.span.End) {
		key = it.span.End
	}
	it.from = append(it.from[:0], key...)
	return it.seek(true, key != nil)
}

// seek starts from it.from or, if that is not bounded, from the end of all keys.
func (it *Iterator) seek(reverse, bounded bool) bool {
	if !it.usable() {
		return false
	}
	it.reverse = reverse
	it.seeks++
	it.setCover(cover{known: len(it.sources.deleters) == 0})
	if it.txn != nil {
		var from []byte
		if bounded {
			from = append([]byte{}, it.from...)
		}
		it.txn.Began(from, reverse)
	}
	switch {
	case !reverse && base.Below(it.from, it.span.End):
		return it.settle(it.sources.SeekGE(it.from))
	case !bounded:
		return it.settle(it.sources.Last())
	case reverse && bytes.Compare(it.from, it.span.Start) > 0:
		return it.settle(it.sources.SeekLT(it.from))
	}
	return it.arrive(nil)
}

// Next moves to the next key.
func (it *Iterator) Next() bool {
	switch {
	case it.entry == nil || !it.plainlyUsable() && !it.usable():
		return false
	case it.reverse:
		it.from = append(append(it.from[:0], it.entry.Key...), 0)
		return it.seek(false, true)
	}
	e := it.sources.NextKey()
	if e != nil && it.live(e) && e.Seq >= it.floor && base.Below(e.Key, it.limit) {
		return it.arrive(e)
	}
	return it.settle(e)
}

// Prev moves to the previous key.
func (it *Iterator) Prev() bool {
	switch {
	case it.entry == nil || !it.plainlyUsable() && !it.usable():
		return false
	case !it.reverse:
		it.from = append(it.from[:0], it.entry.Key...)
		return it.seek(true, true)
	}
	e := it.sources.PrevKey()
	if e != nil && it.live(e) && e.Seq >= it.floor && bytes.Compare(e.Key, it.limit) >= 0 {
		return it.arrive(e)
	}
	return it.settle(e)
}

func (it *Iterator) live(e *base.Entry) bool { return e.Kind.IsPut() && e.Expiry > it.time }

func (it *Iterator) usable() bool {
	if it.err == nil && (it.reader.parts.Group.Err() != nil || it.txn != nil && it.txn.Err() != nil) {
		it.err = base.ErrClosed
	}
	if it.err != nil {
		it.entry = nil
	}
	return it.err == nil
}

// plainlyUsable is the usual case of usable, and is inlined.
func (it *Iterator) plainlyUsable() bool {
	return it.err == nil && it.txn == nil && it.reader.parts.Group.Err() == nil
}

// arrive ends a move on e or, if that is nil, at the end of the span.
func (it *Iterator) arrive(e *base.Entry) bool {
	it.entry = e
	it.copied = 0
	it.steps++
	if it.txn != nil {
		it.txn.Reached(e)
	}
	return e != nil
}
