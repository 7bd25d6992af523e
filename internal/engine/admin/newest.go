package admin

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/merge"
	"github.com/winnow/winnow/memtable"
)

// newest is a compaction.Source of what makes each key's value in one keyspace: its put with the
// highest sequence number, unless that is deleted, and the operands since.
type newest struct {
	merged merge.Iterator
	spans  []base.RangeTombstone
	next   *base.Entry

	key      []byte
	operands []base.Entry // of key, yet to be given
	settling base.Entry   // its newest put or deletion
	hasPut   bool         // that is yet to be given
	counted  bool         // key is among keys

	keys    int64
	lastSeq uint64 // of an operand

	readBlob func(dst []byte, e *base.Entry) ([]byte, error)
	resolved base.Entry
	err      error
}

func (n *newest) add(source base.Iterator, tombstones *base.Tombstones) {
	n.merged.Sources = append(n.merged.Sources, source)
	n.spans = slices.AppendSeq(n.spans, tombstones.All())
}

func (n *newest) SeekGE(key []byte) *base.Entry {
	n.spans = base.Flatten(n.spans)
	n.next = n.merged.SeekGE(key)
	return n.Next()
}

func (n *newest) Next() (e *base.Entry) {
	for e == nil && n.err == nil {
		switch {
		case len(n.operands) > 0:
			e, n.operands = &n.operands[0], n.operands[1:]
			n.lastSeq = max(n.lastSeq, e.Seq)
		case n.hasPut:
			e, n.hasPut = n.resolve(&n.settling), false
		case n.next == nil:
			return nil
		default:
			n.gather()
		}
	}
	if e != nil && !n.counted {
		n.counted = true
		n.keys++
	}
	return e
}

// gather takes in all versions of the next key.
func (n *newest) gather() {
	n.key, n.counted = append(n.key[:0], n.next.Key...), false
	var deletedBefore uint64
	if span := base.Fragments(n.spans).Find(n.key); span != nil {
		deletedBefore = span.Seq
	}
	best, settled := &n.settling, false
	for ; n.next != nil && bytes.Equal(n.next.Key, n.key); n.next = n.merged.Next() {
		switch e := n.next; {
		case e.Seq < deletedBefore || settled && e.Seq <= best.Seq:
		case e.Kind == base.KindMerge:
			n.operands = append(n.operands, base.Entry{Key: n.key, Value: bytes.Clone(e.Value), Seq: e.Seq, Expiry: e.Expiry, Kind: e.Kind})
		default:
			*best, settled = base.Entry{Key: n.key, Value: append(best.Value[:0], e.Value...), Seq: e.Seq, Expiry: e.Expiry, Kind: e.Kind}, true
		}
	}
	n.hasPut = settled && best.Kind.IsPut()
	n.operands = slices.DeleteFunc(n.operands, func(e base.Entry) bool { return settled && e.Seq <= best.Seq })
	// Without a manifest, a write may be found both in a table and in the one that replaced it.
	slices.SortStableFunc(n.operands, func(a, b base.Entry) int { return cmp.Compare(b.Seq, a.Seq) })
	n.operands = slices.CompactFunc(n.operands, func(a, b base.Entry) bool { return a.Seq == b.Seq })
}

// resolve returns e with its value, or nil if that cannot be read.
func (n *newest) resolve(e *base.Entry) *base.Entry {
	if e.Kind != base.KindBlob {
		return e
	}
	var value []byte
	if value, n.err = n.readBlob(n.resolved.Value[:0], e); value == nil {
		return nil
	}
	n.resolved = *e
	n.resolved.Kind, n.resolved.Value = base.KindPut, value
	return &n.resolved
}

func (n *newest) Err() error { return errors.Join(n.err, n.merged.Err()) }

// A dumpIterator is a memtable's dump as a source that only goes forward.
type dumpIterator struct {
	*memtable.Dump
}

func (dumpIterator) SeekLT([]byte) *base.Entry { return nil }
func (dumpIterator) Last() *base.Entry         { return nil }
func (dumpIterator) Prev() *base.Entry         { return nil }
